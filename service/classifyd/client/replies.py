"""The service's replies. They are plain dictionaries; these types name their keys."""

from typing import Any, Literal, NotRequired, TypedDict

Label = str | int | float | bool
Kind = Literal["number", "category", "date", "text", "ignore"]


class Notice(TypedDict):
    code: str
    message: str
    column: NotRequired[str]


class Failure(TypedDict):
    code: str
    detail: str
    row: NotRequired[int]
    column: NotRequired[str]


class NetworkState(TypedDict):
    name: str
    label: str
    classes: list[Label]
    classes_declared: bool
    class_counts: dict[str, int]
    columns: dict[str, Kind]
    column_overrides: dict[str, Kind]
    settings: dict[str, Any]
    validation: dict[str, str]
    class_map: dict[str, Label]
    decision: dict[str, Any] | None
    key: str | None
    record_days: int
    train_on: dict[str, int] | None
    retrain_after_rows: int | None
    keep_versions: int | None
    rows: int
    live_version: int | None
    created_at: str


class Batch(TypedDict):
    id: str
    rows: int
    warnings: list[Notice]
    created_at: str


class ClassMetrics(TypedDict):
    label: Label
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class Metrics(TypedDict):
    rows: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    log_loss: float
    baseline_accuracy: float
    baseline_log_loss: float
    roc_auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    per_class: list[ClassMetrics]
    confusion_matrix: list[list[int]]


class Evaluation(Metrics):
    version: int
    classes: list[Label]
    warnings: list[Notice]


class Trial(TypedDict):
    trial: int
    state: str
    settings: dict[str, Any]
    validation_log_loss: float | None
    validation_accuracy: float | None
    seconds: float | None


class Job(TypedDict):
    id: str
    network: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    version: int | None
    promoted: bool | None
    promotion_reason: str | None
    comparison: dict[str, Any] | None
    error: Failure | None
    warnings: list[Notice]
    settings: dict[str, Any]
    from_version: int | None
    search: dict[str, Any] | None
    leaderboard: list[Trial] | None
    attempts: int
    created_at: str
    started_at: str | None
    ended_at: str | None
    history: list[dict[str, float | None]]


class Training(Job):
    """A job that has succeeded, with its version's metrics."""

    metrics: Metrics | None


class Version(TypedDict):
    version: int
    network: str
    live: bool
    created_at: str
    label: str
    classes: list[Label]
    columns: dict[str, Kind]
    categories: dict[str, list[str]]
    settings: dict[str, Any]
    job: str | None
    rows: int | None
    batches: list[str]
    metrics: Metrics | None
    importance: dict[str, float]
    warnings: list[Notice]


class Prediction(TypedDict):
    version: int
    label: Label | None
    confidence: float
    classes: list[Label]
    probabilities: list[float]
    activations: NotRequired[list[float]]
    warnings: list[Notice]


class Predictions(TypedDict):
    version: int
    labels: list[Label | None]
    confidences: list[float]
    classes: NotRequired[list[Label]]
    probabilities: NotRequired[list[list[float]]]
    activations: NotRequired[list[list[float]]]
    warnings: list[Notice]
