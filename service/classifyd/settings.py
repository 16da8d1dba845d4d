"""Every training setting, declared once: its meaning, its allowed values and its defaults."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from classifyd.errors import Invalid, suggestion

Schema = dict[str, Any]

RECIPES = ("auto", "plain", "classic")
FROM_THE_DATA = "from the data"


@dataclass(frozen=True)
class Setting:
    name: str
    help: str
    schema: Schema
    """JSON Schema of the value."""
    defaults: dict[str, Any]
    """For each recipe: the value, FROM_THE_DATA, or None where the setting is off."""
    needs: tuple[str, str] | None = None
    """Another setting and the value it must have for this one to mean anything."""


def _choice(*options: str) -> Schema:
    return {"type": "string", "enum": list(options)}


def _integer(minimum: int, maximum: int) -> Schema:
    return {"type": "integer", "minimum": minimum, "maximum": maximum}


def _number(minimum: float, maximum: float) -> Schema:
    return {"type": "number", "minimum": minimum, "maximum": maximum}


def _positive(maximum: float) -> Schema:
    return {"type": "number", "exclusiveMinimum": 0, "maximum": maximum}


def _pair(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 2, "maxItems": 2}


def _by_recipe(auto: Any, plain: Any, classic: Any) -> dict[str, Any]:
    return dict(zip(RECIPES, (auto, plain, classic), strict=True))


def _always(value: Any) -> dict[str, Any]:
    return dict.fromkeys(RECIPES, value)


_DECLARED = (
    Setting(
        "recipe",
        "A set of defaults: auto is the most accurate for the time, plain is one ordinary "
        "network, classic is the textbook algorithm.",
        _choice(*RECIPES),
        _by_recipe(*RECIPES),
    ),
    Setting(
        "encoding",
        "argmax has an output neuron per class; floor has one, and an interval of it per class.",
        _choice("argmax", "floor"),
        _always("argmax"),
    ),
    Setting(
        "hidden_layers",
        "The width of each hidden layer; empty for none.",
        {"type": "array", "items": _integer(1, 65_536), "maxItems": 32},
        _by_recipe(FROM_THE_DATA, [100], [16]),
    ),
    Setting(
        "activation",
        "The function of the hidden neurons.",
        _choice("sigmoid", "tanh", "linear", "relu", "leaky_relu", "elu"),
        _by_recipe("relu", "relu", "sigmoid"),
    ),
    Setting(
        "loss",
        "The error that training lowers.",
        _choice("cross_entropy", "squared_error"),
        _by_recipe("cross_entropy", "cross_entropy", "squared_error"),
    ),
    Setting(
        "optimizer",
        "How a gradient becomes a change of the weights.",
        _choice("adam", "sgd"),
        _by_recipe("adam", "adam", "sgd"),
    ),
    Setting(
        "learning_rate",
        "The size of a step; its peak, under a linear schedule. With adam or cross_entropy, "
        "classic takes 0.01.",
        _positive(1e12),
        _by_recipe(FROM_THE_DATA, 0.001, 0.25),
    ),
    Setting(
        "schedule",
        "constant keeps the learning rate; linear warms it up, then lowers it to zero.",
        _choice("constant", "linear"),
        _by_recipe("linear", "constant", "constant"),
    ),
    Setting(
        "momentum",
        "The share of the previous change that is added to the next.",
        _number(0, 0.9999),
        _always(0.9),
        needs=("optimizer", "sgd"),
    ),
    Setting(
        "final_momentum",
        "The momentum of the last epoch, reached in equal steps; unchanged if not set.",
        _number(0, 0.9999),
        _always(None),
        needs=("optimizer", "sgd"),
    ),
    Setting(
        "beta1",
        "How much of its average of gradients Adam keeps at each step.",
        _number(0, 0.9999),
        _by_recipe(FROM_THE_DATA, 0.9, 0.9),
        needs=("optimizer", "adam"),
    ),
    Setting(
        "beta2",
        "How much of its average of squared gradients Adam keeps at each step.",
        _number(0.5, 0.99999),
        _by_recipe(0.95, 0.999, 0.999),
        needs=("optimizer", "adam"),
    ),
    Setting(
        "gain_rate",
        "How fast a gain on each input is learned, as a multiple of the learning rate; 0 for none.",
        _number(0, 100),
        _by_recipe(4.0, 0.0, 0.0),
        needs=("optimizer", "adam"),
    ),
    Setting(
        "proportional_steps",
        "Let larger first-layer weights take larger steps, so that a neuron reads few inputs.",
        {"type": "boolean"},
        _by_recipe(True, False, False),
        needs=("optimizer", "adam"),
    ),
    Setting(
        "whitening",
        "The size of a second step, taken as if the numbers were uncorrelated; 0 for none.",
        _number(0, 10),
        _by_recipe(FROM_THE_DATA, 0.0, 0.0),
        needs=("optimizer", "adam"),
    ),
    Setting(
        "batch_size",
        "Rows in each step.",
        _integer(1, 10**9),
        _by_recipe(FROM_THE_DATA, 200, 1),
    ),
    Setting(
        "epochs",
        "The most passes over the rows. On tiny data classic takes enough for 20,000 steps.",
        _integer(1, 10**9),
        _by_recipe(FROM_THE_DATA, 200, 500),
    ),
    Setting(
        "validation_fraction",
        "The share of rows that each member holds out; 0 trains on all for exactly `epochs`.",
        _number(0, 0.9),
        _by_recipe(FROM_THE_DATA, 0.1, 0.1),
    ),
    Setting(
        "patience",
        "Stop after this many epochs without a lower validation error.",
        _integer(1, 10**9),
        _always(FROM_THE_DATA),
    ),
    Setting(
        "stop_by",
        "The validation error: the loss, or the Brier score after calibration.",
        _choice("loss", "brier"),
        _by_recipe("brier", "loss", "loss"),
    ),
    Setting(
        "max_seconds",
        "Stop after training for this long, and keep the best weights so far.",
        _positive(1e9),
        _always(None),
    ),
    Setting(
        "init",
        "How the first weights are drawn.",
        _choice("uniform", "fan_in", "glorot", "he", "nguyen_widrow"),
        _by_recipe("fan_in", "glorot", "uniform"),
    ),
    Setting(
        "zero_output",
        "Start the output layer's weights at zero, whatever `init` is.",
        {"type": "boolean"},
        _by_recipe(True, False, False),
    ),
    Setting(
        "scaling",
        "How numbers are scaled: robust by median and quartiles, standard by mean and deviation, "
        "unit to [0, 1], symmetric to [-1, 1].",
        _choice("robust", "standard", "unit", "symmetric", "none"),
        _by_recipe("robust", "standard", "unit"),
    ),
    Setting(
        "bins",
        "Extra inputs for each number, each a ramp across one range of its values; 0 for none.",
        _integer(0, 64),
        _by_recipe(FROM_THE_DATA, 0, 0),
    ),
    Setting(
        "text_encoder",
        "Add each text's vector to its inputs. auto does so where the service has an encoder.",
        {"type": "boolean"},
        _by_recipe(FROM_THE_DATA, False, False),
    ),
    Setting(
        "text_scale",
        "The factor on a text's inputs. A small one lets the other columns be learned first.",
        _number(0.001, 100),
        _by_recipe(FROM_THE_DATA, 1.0, 1.0),
    ),
    Setting(
        "members",
        "Networks that are trained and averaged.",
        _integer(1, 64),
        _by_recipe(FROM_THE_DATA, 1, 1),
    ),
    Setting(
        "pruning",
        "The share by which the log loss may rise so that fewer members have to answer.",
        _number(0, 1),
        _by_recipe(0.01, 0.0, 0.0),
    ),
    Setting(
        "linear_path",
        "Add a linear path from the inputs to the outputs, and biases, weighted on held-out rows.",
        {"type": "boolean"},
        _by_recipe(True, False, False),
        needs=("loss", "cross_entropy"),
    ),
    Setting("steepness", "The factor on a sigmoid's net input.", _number(0.001, 1000), _always(1)),
    Setting(
        "sigmoid_range",
        "The lowest and highest value of a sigmoid.",
        _pair(_number(-1000, 1000)),
        _always([0, 1]),
    ),
    Setting(
        "targets",
        "The low and high target under argmax, as fractions of the sigmoid's range.",
        _pair(_number(0, 1)),
        _always([0.1, 0.9]),
        needs=("loss", "squared_error"),
    ),
    Setting(
        "label_smoothing",
        "The share of each target that is spread over all classes; under floor, only for two.",
        _number(0, 0.5),
        _by_recipe(FROM_THE_DATA, 0.0, 0.0),
        needs=("loss", "cross_entropy"),
    ),
    Setting(
        "bias_input",
        "The constant that each bias weight multiplies; 0 for no biases.",
        {"type": "integer", "enum": [1, -1, 0]},
        _always(1),
    ),
    Setting("shuffle", "Reorder the rows for each epoch.", {"type": "boolean"}, _always(True)),
    Setting(
        "dropout",
        "The share of hidden neurons that is silenced for each training row.",
        _number(0, 0.95),
        _by_recipe(FROM_THE_DATA, 0.0, 0.0),
    ),
    Setting(
        "text_dropout",
        "The share of a text's terms that is silenced for each training row.",
        _number(0, 0.95),
        _by_recipe(0.5, 0.0, 0.0),
    ),
    Setting(
        "weight_decay",
        "Each step shrinks the weights by this times the learning rate.",
        _number(0, 100),
        _by_recipe(FROM_THE_DATA, 0.0, 0.0),
    ),
    Setting(
        "fading",
        "Lower dropout and weight decay to zero over the epochs.",
        {"type": "boolean"},
        _by_recipe(True, False, False),
    ),
    Setting(
        "averaging",
        "Use a moving average of the weights over about this share of the steps; 0 for none.",
        _number(0, 1),
        _by_recipe(0.05, 0.0, 0.0),
    ),
    Setting(
        "class_weights",
        'How much each class counts: "balanced", or a map from class to weight (1 if left out).',
        {
            "anyOf": [
                _choice("balanced"),
                {"type": "object", "additionalProperties": _number(1e-6, 1e6)},
            ]
        },
        _always(None),
    ),
    Setting("seed", "The source of all randomness.", _integer(0, 2**53), _always(0)),
)

SETTINGS = {setting.name: setting for setting in _DECLARED}


def check_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings, if each is valid and they agree. A null counts as not given."""
    for name, value in given.items():
        if name not in SETTINGS:
            hint = suggestion(str(name), SETTINGS)
            raise Invalid("unknown_setting", f"There is no setting {name!r:.80}.{hint}")
        if value is not None:
            _check_value(SETTINGS[name], value)
    checked = {name: value for name, value in given.items() if value is not None}
    _check_agreement(checked)
    return checked


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting: as given, else its recipe's default, and None where it has no meaning."""
    recipe = given.get("recipe", RECIPES[0])
    full = {name: given.get(name, setting.defaults[recipe]) for name, setting in SETTINGS.items()}
    for name, setting in SETTINGS.items():
        if setting.needs and full[setting.needs[0]] != setting.needs[1]:
            full[name] = None
    return full


def _check_value(setting: Setting, value: Any) -> None:
    if not _matches(value, setting.schema):
        hint = (
            suggestion(value, setting.schema.get("enum", ())) if _is_choice(setting, value) else ""
        )
        problem = f"must be {_describe(setting.schema)}, not {value!r:.80}.{hint}"
    elif setting.schema.get("minItems") == 2 and value[1] - value[0] < 0.001:
        problem = f"must be a low value and then a higher one, not {value!r}."
    else:
        return
    raise Invalid("invalid_setting", f"The setting {setting.name!r} {problem}")


def _is_choice(setting: Setting, value: Any) -> bool:
    return isinstance(value, str) and setting.schema.get("type") == "string"


def _check_agreement(given: Mapping[str, Any]) -> None:
    full = with_defaults(given)
    for name in given:
        if (needs := SETTINGS[name].needs) and full[name] is None:
            other, value = needs
            raise Invalid(
                "conflicting_settings",
                f"The setting {name!r} applies only when {other!r} is {value!r}, and here that is "
                f"{full[other]!r}. Set {other!r} too, or leave {name!r} out.",
            )
    if "patience" in given and full["validation_fraction"] == 0:
        raise Invalid(
            "conflicting_settings",
            "The setting 'patience' needs validation rows, and 'validation_fraction' is 0.",
        )


def _matches(value: Any, schema: Schema) -> bool:
    """Stricter than JSON Schema, for which 2.0 is an integer. NaN fails every bound."""
    if "anyOf" in schema:
        return any(_matches(value, option) for option in schema["anyOf"])
    if "enum" in schema:
        return any(type(value) is type(option) and value == option for option in schema["enum"])
    match schema["type"], value:
        case "boolean", bool():
            return True
        case _, bool():
            return False
        case ("integer", int()) | ("number", int() | float()):
            above = value >= schema["minimum"] if "minimum" in schema else value > 0
            return bool(above and value <= schema["maximum"])
        case "array", list():
            fits = schema.get("minItems", 0) <= len(value) <= schema["maxItems"]
            return fits and all(_matches(item, schema["items"]) for item in value)
        case "object", dict():
            return all(_matches(item, schema["additionalProperties"]) for item in value.values())
    return False


def _describe(schema: Schema) -> str:
    if "anyOf" in schema:
        return ", or ".join(_describe(option) for option in schema["anyOf"])
    if "enum" in schema:
        return " or ".join(repr(option) for option in schema["enum"])
    match schema["type"]:
        case "boolean":
            return "true or false"
        case "array":
            count = schema["maxItems"] if "minItems" in schema else f"up to {schema['maxItems']}"
            return f"a list of {count} items, each {_describe(schema['items'])}"
        case "object":
            return f"a map with values that are each {_describe(schema['additionalProperties'])}"
    kind = "a whole number" if schema["type"] == "integer" else "a number"
    highest = f"{schema['maximum']:,}".removesuffix(".0")
    lowest = f"from {schema['minimum']}" if "minimum" in schema else "above 0 and up"
    return f"{kind} {lowest} to {highest}"
