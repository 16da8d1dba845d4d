"""The keyword arguments that several calls share. Each is the API's option of the same name."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from classifyd.client.replies import DecisionPolicy, Kind, Label, TrainOn, ValidationPolicy


class ReadOptions(TypedDict, total=False):
    """They settle an ambiguous file."""

    sheet: str | None
    header_row: int | None
    skip_rows: int | None
    separator: str | None
    escape: str | None
    charset: str | None
    decimal: str | None
    date_order: str | None


class EvaluationOptions(ReadOptions, total=False):
    version: int | None
    strict: bool
    min_confidence: float | None


class PredictionOptions(EvaluationOptions, total=False):
    probabilities: bool
    activations: bool
    top: int | None
    explain: int | None


class ListOptions(TypedDict, total=False):
    limit: int | None
    order: Literal["oldest", "newest"]


class JobOptions(TypedDict, total=False):
    settings: Mapping[str, Any] | None
    search: int | Mapping[str, Any] | None
    """A number of trials, or {"trials": ..., "max_seconds": ..., "space": ...}."""
    from_version: int | None
    promote: bool | Literal["auto"] | None


class NetworkFields(TypedDict, total=False):
    classes: Sequence[Label] | None
    columns: Mapping[str, Kind | None] | None
    settings: Mapping[str, Any] | None
    validation: ValidationPolicy | None
    class_map: Mapping[str, Label] | None
    decision: DecisionPolicy | None
    key: str | None
    record_days: int | None
    train_on: TrainOn | None
    retrain_after_rows: int | None
    keep_versions: int | None


def as_query(options: Mapping[str, object], known: type) -> dict[str, object]:
    """The service would take an option that it does not know for a cell, so that is caught here."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"Unknown option {name!r}. Known: {', '.join(known.__annotations__)}.")
    return {f"_{name}": value for name, value in options.items() if value is not None}
