"""A classifier as an ONNX graph, from raw columns to labels and probabilities."""

import itertools
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from classifyd.errors import Invalid
from classifyd.model.classifier import Classifier
from classifyd.model.decision import WITHHELD, Decision
from classifyd.model.export.class_array import class_array
from classifyd.model.inputs.codes import LARGEST_CODE
from classifyd.model.inputs.encoding import Inputs
from classifyd.network.activations import LEAK
from classifyd.network.architecture import Activation, Layer, Network, linear_network
from classifyd.network.inputs import LARGEST_INPUT, SQUASH_LIMIT
from classifyd.tables.parse.categories import Lookup
from classifyd.tables.typed import MISSING, Column

_OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
_IR_VERSION = 8
_MISSING_SPELLINGS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "?", "null", "NULL", "NaN", "nan")
_HIDDEN: dict[Activation, tuple[str, dict[str, Any]]] = {
    Activation.RELU: ("Relu", {}),
    Activation.TANH: ("Tanh", {}),
    Activation.LINEAR: ("Identity", {}),
    Activation.ELU: ("Elu", {}),
    Activation.LEAKY_RELU: ("LeakyRelu", {"alpha": LEAK}),
}

Value = str
"""The name of a tensor in the graph."""


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._names = (f"classifyd/{number}" for number in itertools.count())

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> Value:
        """Adds a node. An input that is no Value becomes a constant, float32 if it is a float."""
        name = name or next(self._names)
        values = [each if isinstance(each, Value) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, values, [name], **attributes))
        return name

    def _constant(self, value: Any) -> Value:
        array = np.asarray(value, np.float32 if type(value) is float else None)
        self.constants.append(numpy_helper.from_array(array.copy(), next(self._names)))
        return self.constants[-1].name


def to_onnx(classifier: Classifier, decision: Decision) -> bytes:
    used = [column for column in classifier.columns if column.kind != "ignore"]
    classes, describe = class_array(*classifier.classes), helper.make_tensor_value_info
    outputs = [
        describe("label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["N"]),
        describe("probabilities", TensorProto.FLOAT, ["N", len(classifier.classes)]),
    ]
    if decision.min_confidence:
        outputs.append(describe("answered", TensorProto.BOOL, ["N"]))
    _refuse_inexpressible(used, [output.name for output in outputs])
    graph = _Graph()
    indices, probabilities = _predict(graph, classifier)
    if classifier.familiar:
        inputs = classifier.familiar.inputs
        found = _sparse_input(graph, inputs, classifier.group)
        is_known = graph("Less", found, np.int64(inputs.sparse))
        own_indices, own = _predict(graph, classifier.familiar)
        indices = graph("Where", graph("Squeeze", is_known, np.array([1])), own_indices, indices)
        probabilities = graph("Where", is_known, own, probabilities)
    graph("Gather", classes, _decide(graph, decision, indices, probabilities), name="label")
    graph("Identity", probabilities, name="probabilities")

    types = {"number": TensorProto.DOUBLE, "category": TensorProto.STRING}
    body = helper.make_graph(
        graph.nodes,
        "classifyd",
        [describe(column.name, types[column.kind], ["N", 1]) for column in used],
        outputs,
        graph.constants,
    )
    model = helper.make_model(
        body, opset_imports=_OPSETS, ir_version=_IR_VERSION, producer_name="classifyd"
    )
    helper.set_model_props(model, {"classes": orjson.dumps(classifier.classes).decode()})
    return bytes(model.SerializeToString())


def _predict(graph: _Graph, classifier: Classifier) -> tuple[Value, Value]:
    """The classes' indices, and the probabilities."""
    network, inputs = classifier.network, classifier.inputs
    dense = _dense_inputs(graph, inputs) if inputs.dense else None
    sparse = _sparse_inputs(graph, inputs)
    voters = classifier.members[: classifier.voters]
    nets = graph("Mean", *(_member(graph, network, layers, dense, sparse) for layers in voters))
    if paths := classifier.linear_paths:
        average = Layer(*(np.mean(part, axis=0) for part in zip(*paths, strict=True)))
        nets = graph("Add", nets, _member(graph, linear_network(network), [average], dense, sparse))
    decode = _decode_floor if network.floor else _decode_argmax
    indices, weighted = decode(graph, network, nets, classifier.temperature)
    shares = graph("Div", weighted, classifier.class_weights.astype(np.float32))
    probabilities = graph("Div", shares, graph("ReduceSum", shares, np.array([1])))
    return indices, probabilities


def _refuse_inexpressible(columns: list[Column], outputs: list[str]) -> None:
    for column in columns:
        if column.kind in ("date", "text"):
            cause = f"is of the kind {column.kind!r}, which an ONNX graph cannot read"
        elif column.name in ("", *outputs):
            cause = "cannot name an input of the ONNX graph, whose outputs are so named"
        else:
            continue
        detail = f"The column {column.name!r} {cause}. Train without it, or export as safetensors."
        raise Invalid("not_exportable", detail, column=column.name)


def _dense_inputs(graph: _Graph, inputs: Inputs) -> Value:
    names = [column.name for column in inputs.columns if column.kind == "number"]
    numbers = graph("Concat", *names, axis=1)
    is_present = graph("Less", graph("Abs", numbers), np.float64("inf"))
    scaled = graph("Mul", graph("Sub", numbers, inputs.centres), inputs.scales)
    z = graph("Clip", graph("Cast", scaled, to=TensorProto.FLOAT), -LARGEST_INPUT, LARGEST_INPUT)
    if inputs.squash:
        square = graph("Mul", graph("Mul", z, z), SQUASH_LIMIT**-2)
        z = graph("Div", z, graph("Sqrt", graph("Add", square, 1.0)))
    z, is_present = (graph("Gather", each, inputs.sources, axis=1) for each in (z, is_present))
    line = graph("Add", graph("Mul", z, inputs.slopes), inputs.intercepts)
    ramp = graph("Min", graph("Max", line, inputs.lows), inputs.highs)
    return graph("Where", is_present, ramp, inputs.fills)


def _sparse_inputs(graph: _Graph, inputs: Inputs) -> Value | None:
    """[N, columns that have any]"""
    found = [_sparse_input(graph, inputs, owner) for owner in np.unique(inputs.owners)]
    return graph("Concat", *found, axis=1) if found else None


def _sparse_input(graph: _Graph, inputs: Inputs, owner: int) -> Value:
    """[N, 1]: the sparse input that the column's cell sets, or one past the last for none."""
    column, own = inputs.columns[owner], np.flatnonzero(inputs.owners == owner)
    input_of = dict(zip(inputs.keys[own].tolist(), own.tolist(), strict=True))
    keys: dict[str, Any]
    if column.kind == "category":
        lookup = Lookup(column.values)
        missing = {text: MISSING for text in _MISSING_SPELLINGS if lookup.code(text) == MISSING}
        code_of = lookup.exact | missing
        cells, codes, keys = column.name, list(code_of.values()), {"keys_strings": list(code_of)}
    else:
        codes = list(input_of) or [0]  # The operator needs a key.
        cells, keys = _whole_numbers(graph, column.name), {"keys_int64s": codes}
    found = [input_of.get(code, inputs.sparse) for code in codes]
    options = {"values_int64s": found, "default_int64": inputs.sparse, **keys}
    return graph("LabelEncoder", cells, domain="ai.onnx.ml", **options)


def _whole_numbers(graph: _Graph, numbers: Value) -> Value:
    """As integers; one that is no code stands for any that has a fraction or is missing."""
    whole = graph("Cast", numbers, to=TensorProto.INT64)
    is_whole = graph("Equal", graph("Cast", whole, to=TensorProto.DOUBLE), numbers)
    return graph("Where", is_whole, whole, np.int64(LARGEST_CODE + 1))


def _member(
    graph: _Graph, network: Network, layers: list[Layer], dense: Value | None, sparse: Value | None
) -> Value:
    """The net inputs of one member's output neurons."""
    first, *later = layers
    terms = []
    if dense:
        terms.append(graph("MatMul", dense, first.weights[: network.dense]))
    if sparse:
        rows: NDArray[Any] = np.pad(first.weights[network.dense :], ((0, 1), (0, 0)))
        terms.append(graph("ReduceSum", graph("Gather", rows, sparse), np.array([1]), keepdims=0))
    nets = graph("Add", graph("Sum", *terms), first.biases * network.bias_input)
    for layer in later:
        products = graph("MatMul", _activate(graph, network, nets), layer.weights)
        nets = graph("Add", products, layer.biases * network.bias_input)
    return nets


def _activate(graph: _Graph, network: Network, nets: Value) -> Value:
    if network.activation == Activation.SIGMOID:
        fraction = _logistic(graph, nets, network.steepness)
        return graph("Add", graph("Mul", fraction, network.high - network.low), network.low)
    operator, attributes = _HIDDEN[Activation(network.activation)]
    return graph(operator, nets, **attributes)


def _logistic(graph: _Graph, value: Value, steepness: float) -> Value:
    """Spelled out, since onnxruntime's Sigmoid is a coarser approximation near 0 and 1."""
    return graph("Reciprocal", graph("Add", graph("Exp", graph("Mul", value, -steepness)), 1.0))


def _decide(graph: _Graph, decision: Decision, indices: Value, probabilities: Value) -> Value:
    """The steps of `Decision.choose` and `Decision.answers`."""
    if decision.miss_costs is not None:
        risks = graph("Mul", probabilities, decision.miss_costs.astype(np.float32))
        indices = graph("ArgMax", risks, axis=1, keepdims=0)
    if not decision.min_confidence:
        return indices
    axis = np.array([1])
    chosen = graph("GatherElements", probabilities, graph("Unsqueeze", indices, axis), axis=1)
    confidences = graph("Squeeze", chosen, axis)
    answered = graph("GreaterOrEqual", confidences, decision.min_confidence, name="answered")
    return graph("Where", answered, indices, np.int64(WITHHELD))


def _decode_argmax(
    graph: _Graph, network: Network, nets: Value, temperature: float
) -> tuple[Value, Value]:
    activations = _logistic(graph, nets, network.steepness) if network.squared_error else nets
    return (
        graph("ArgMax", activations, axis=1, keepdims=0),
        graph("Softmax", graph("Div", nets, float(temperature)), axis=1),
    )


def _decode_floor(
    graph: _Graph, network: Network, net: Value, spread: float
) -> tuple[Value, Value]:
    count = network.classes
    interval = graph("Floor", graph("Mul", _logistic(graph, net, network.steepness), float(count)))
    index = graph("Cast", graph("Min", interval, float(count - 1)), to=TensorProto.INT64)
    # The outermost edges are infinite, and give P(class < 0) = 0 and P(class < C) = 1.
    with np.errstate(divide="ignore"):
        edges = np.log(np.arange(count + 1) / np.arange(count, -1, -1)).astype(np.float32)
    shifted = graph("Mul", net, network.steepness)
    lower, upper = (
        _logistic(graph, graph("Sub", each, shifted), 1 / spread)
        for each in (edges[:-1], edges[1:])
    )
    return graph("Reshape", index, np.array([-1])), graph("Sub", upper, lower)
