"""Which settings a trial tries. That depends only on its number and the trials it is shown."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from classifyd.search.bookkeeping import pooled
from classifyd.search.design import Design
from classifyd.search.space import Settings, applied
from classifyd.settings import SETTINGS
from classifyd.store.records.jobs import Job

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

_RANDOM_TRIALS = 6
_TRIES_FOR_A_NEW_ONE = 20


def planned_trials(design: Design, asked: int) -> int:
    """Fewer than asked for if the space holds no more: a repeat would give the same result."""
    return len(_whole_space(design, asked)) or asked


def propose(design: Design, number: int, asked: int, earlier: Sequence[Job]) -> Settings:
    """What the trial changes."""
    if number == 1:
        return {}
    if everything := _whole_space(design, asked):
        return everything[number - 1]
    tried = [trial.findings["changes"] for trial in earlier]
    for changes in islice(_suggestions(design, number, earlier), _TRIES_FOR_A_NEW_ONE):
        if changes not in tried:
            break
    return changes


def _whole_space(design: Design, most: int) -> list[Settings]:
    """No change and then every combination, if the space is of choices and that small."""
    lists = [dimension for dimension in design.space.values() if isinstance(dimension, list)]
    if len(lists) < len(design.space) or math.prod(map(len, lists)) > most:
        return []
    everything: list[Settings] = [{}]
    for values in product(*lists):
        changes = _changes(design, dict(zip(design.space, values, strict=True)))
        if changes not in everything:
            everything.append(changes)
    return everything[:most]


def _changes(design: Design, values: Settings) -> Settings:
    """Those that have a meaning and are not what the job would use anyway."""
    given = applied(design.own, values)
    return {
        name: value
        for name, value in values.items()
        if value != design.resolved[name] and name in (design.own if value is None else given)
    }


def _suggestions(design: Design, number: int, earlier: Sequence[Job]) -> Iterator[Settings]:
    import optuna  # It takes half a second, which a service that never searches need not spend.

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seed = hash((design.resolved["seed"], number)) % 2**32
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    distributions = {name: _distribution(name, each) for name, each in design.space.items()}
    states = optuna.trial.TrialState
    for trial in earlier:
        rounds, succeeded = trial.findings["rounds"], trial.state == "succeeded"
        point = _point(design, design.resolved | trial.findings["changes"])
        if point is not None:
            # Told as pruned, a trial that failed marks its surroundings as ones to avoid.
            past = optuna.trial.create_trial(
                state=states.COMPLETE if succeeded else states.PRUNED,
                value=pooled(rounds, "log_loss") if succeeded else None,
                intermediate_values={0: rounds[0]["log_loss"] if rounds else math.inf},
                params=point,
                distributions={name: distributions[name] for name in point},
            )
            study.add_trial(past)
    while True:
        point = study.ask(distributions).params
        yield _changes(design, {name: _value(design.space[name], point[name]) for name in point})


def _distribution(name: str, dimension: Any) -> "BaseDistribution":
    from optuna import distributions

    if isinstance(dimension, list):
        # By place, since Optuna's choices cannot be lists or maps.
        return distributions.CategoricalDistribution(range(len(dimension)))
    whole = SETTINGS[name].schema["type"] == "integer"
    kind = distributions.IntDistribution if whole else distributions.FloatDistribution
    return kind(**dimension)


def _point(design: Design, settings: Settings) -> dict[str, Any] | None:
    """Where the settings lie, in Optuna's terms. The job's own may be outside the space."""
    point = {}
    for name, dimension in design.space.items():
        value = settings[name]
        if isinstance(dimension, list) and (value in dimension or None in dimension):
            point[name] = dimension.index(value if value in dimension else None)
        elif value is None:
            continue
        elif isinstance(dimension, dict) and dimension["low"] <= value <= dimension["high"]:
            point[name] = value
        else:
            return None
    return point


def _value(dimension: Any, drawn: Any) -> Any:
    if isinstance(dimension, list):
        return dimension[drawn]
    if isinstance(drawn, int):
        return drawn
    readable = float(f"{drawn:.3g}")
    return readable if dimension["low"] <= readable <= dimension["high"] else drawn
