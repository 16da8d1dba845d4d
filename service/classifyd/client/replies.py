"""The service's replies. They are plain dictionaries; these types name their keys."""

from typing import Any, Literal, NotRequired, TypedDict

Label = str | int | float | bool
Kind = Literal["number", "category", "date", "text", "ignore"]


# <!-- generated --> from the schemas in classifyd.web, by `make docs`
class ValidationPolicy(TypedDict):
    by: Literal["auto", "rows", "time", "group"]
    column: NotRequired[str]


class DecisionPolicy(TypedDict):
    miss_costs: NotRequired[dict[str, float]]
    min_accuracy: NotRequired[float]


class TrainOn(TypedDict):
    days: NotRequired[int]
    rows: NotRequired[int]


class NetworkState(TypedDict):
    validation: ValidationPolicy
    class_map: dict[str, Label]
    decision: DecisionPolicy | None
    key: str | None
    record_days: int
    train_on: TrainOn | None
    retrain_after_rows: int | None
    keep_versions: int | None
    name: str
    label: str
    classes: list[Label]
    classes_declared: bool
    class_counts: dict[str, int]
    columns: dict[str, Kind]
    column_overrides: dict[str, Kind]
    settings: dict[str, Any]
    rows: int
    live_version: int | None
    created_at: str


class Notice(TypedDict):
    code: str
    message: str
    column: NotRequired[str]


class Batch(TypedDict):
    id: str
    revision: int
    rows: int
    warnings: list[Notice]
    created_at: str


class RowLabel(TypedDict):
    label: Label


class Scores(TypedDict):
    accuracy: float
    log_loss: float


class Comparison(TypedDict):
    version: int
    rows: int
    live: Scores
    new: Scores


class Failure(TypedDict):
    code: str
    detail: str
    row: NotRequired[int]
    column: NotRequired[str]
    choices: NotRequired[list[str]]


class Search(TypedDict):
    trials: NotRequired[int]
    max_seconds: NotRequired[float | None]
    space: NotRequired[dict[str, Any] | None]


class ListedJob(TypedDict):
    id: str
    network: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    version: int | None
    promoted: bool | None
    promotion_reason: str | None
    comparison: Comparison | None
    error: Failure | None
    warnings: list[Notice]
    settings: dict[str, Any]
    from_version: int | None
    search: Search | None
    attempts: int
    created_at: str
    started_at: str | None
    ended_at: str | None


class Trial(TypedDict):
    trial: int
    state: Literal["succeeded", "running", "queued", "pruned", "cancelled", "failed"]
    settings: dict[str, Any]
    validation_log_loss: float | None
    validation_accuracy: float | None
    seconds: float | None
    error: Failure | None


class Epoch(TypedDict):
    epoch: int
    loss: float | None
    validation_loss: NotRequired[float | None]
    validation_accuracy: NotRequired[float | None]


class Job(TypedDict):
    id: str
    network: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    version: int | None
    promoted: bool | None
    promotion_reason: str | None
    comparison: Comparison | None
    error: Failure | None
    warnings: list[Notice]
    settings: dict[str, Any]
    from_version: int | None
    search: Search | None
    leaderboard: list[Trial] | None
    attempts: int
    created_at: str
    started_at: str | None
    ended_at: str | None
    history: list[Epoch]


class TextEncoder(TypedDict):
    name: str
    sha256: str


class Familiar(TypedDict):
    accuracy: float
    log_loss: float


class Validation(TypedDict):
    by: Literal["rows", "time", "group"]
    column: str | None
    rows: int
    rows_id: str | None
    reason: str
    familiar: Familiar | None


class ListedMetrics(TypedDict):
    rows: int
    accuracy: float
    accuracy_interval: NotRequired[list[float] | None]
    balanced_accuracy: float
    macro_f1: float
    log_loss: float
    baseline_accuracy: float
    baseline_log_loss: float
    roc_auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]


class ListedVersion(TypedDict):
    version: int
    network: str
    live: bool
    created_at: str
    label: str
    classes: list[Label]
    columns: dict[str, Kind]
    settings: dict[str, Any]
    text_encoder: TextEncoder | None
    job: str | None
    rows: int | None
    validation: Validation | None
    metrics: ListedMetrics | None
    promisable_accuracy: float | None
    importance: dict[str, float]
    warnings: list[Notice]


class Content(TypedDict):
    batch: str
    revision: int
    rows: int
    created_at: str
    current: bool


class ClassMetrics(TypedDict):
    label: Label
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class Metrics(TypedDict):
    rows: int
    accuracy: float
    accuracy_interval: NotRequired[list[float] | None]
    balanced_accuracy: float
    macro_f1: float
    log_loss: float
    baseline_accuracy: float
    baseline_log_loss: float
    roc_auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    per_class: list[ClassMetrics]
    confusion_matrix: list[list[int]]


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
    text_encoder: TextEncoder | None
    job: str | None
    rows: int | None
    batches: list[str]
    contents: list[Content]
    validation: Validation | None
    metrics: Metrics | None
    promisable_accuracy: float | None
    importance: dict[str, float]
    warnings: list[Notice]


class CoveragePoint(TypedDict):
    confidence: float
    answered: float
    accuracy: float
    promised: float


class ThresholdPoint(TypedDict):
    threshold: float
    precision: float
    recall: float
    flagged: float


class DecidedMetrics(TypedDict):
    rows: int
    accuracy: float | None
    accuracy_interval: NotRequired[list[float] | None]
    balanced_accuracy: float | None
    macro_f1: float | None
    log_loss: float
    baseline_accuracy: float | None
    baseline_log_loss: float
    roc_auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    per_class: list[ClassMetrics]
    confusion_matrix: list[list[int]]
    answered: float
    cost: NotRequired[float | None]


class Tradeoffs(TypedDict):
    version: int
    rows: int
    coverage: list[CoveragePoint]
    label: NotRequired[Label]
    share: NotRequired[float]
    thresholds: NotRequired[list[ThresholdPoint]]
    decided: DecidedMetrics | None


class Suspect(TypedDict):
    batch: str
    row: int
    key: str | None
    label: Label
    suggested: Label
    confidence: float
    cells: dict[str, Any]


class LikelyClass(TypedDict):
    label: Label
    probability: float


class Reason(TypedDict):
    column: str
    value: str | float | None
    effect: float


class Prediction(TypedDict):
    version: int
    label: Label | None
    confidence: float
    classes: list[Label]
    probabilities: list[float]
    activations: NotRequired[list[float]]
    top: NotRequired[list[LikelyClass]]
    reasons: NotRequired[list[Reason]]
    warnings: list[Notice]


class Predictions(TypedDict):
    version: int
    labels: list[Label | None]
    confidences: list[float]
    classes: NotRequired[list[Label]]
    probabilities: NotRequired[list[list[float]]]
    activations: NotRequired[list[list[float]]]
    top: NotRequired[list[list[LikelyClass]]]
    reasons: NotRequired[list[list[Reason]]]
    warnings: list[Notice]


class Evaluation(TypedDict):
    rows: int
    accuracy: float | None
    accuracy_interval: NotRequired[list[float] | None]
    balanced_accuracy: float | None
    macro_f1: float | None
    log_loss: float
    baseline_accuracy: float | None
    baseline_log_loss: float
    roc_auc: NotRequired[float | None]
    average_precision: NotRequired[float | None]
    per_class: list[ClassMetrics]
    confusion_matrix: list[list[int]]
    answered: float
    cost: NotRequired[float | None]
    version: int
    classes: list[Label]
    warnings: list[Notice]


class Preview(TypedDict):
    rows: int
    columns: list[str]
    sample: list[list[str | None]]


class Erasure(TypedDict):
    versions: list[int]


class Outcomes(TypedDict):
    matched: int
    unmatched: int
    batch: NotRequired[str]
    warnings: list[Notice]


class Unlabelled(TypedDict):
    key: str
    label: Label
    confidence: float
    answer: Label | None
    version: int
    predicted_at: str
    row: dict[str, Any]


class ColumnDrift(TypedDict):
    drift: float | None
    drifted: bool
    missing: float
    unseen: float


class OutcomeScores(TypedDict):
    rows: int
    answered: float
    accuracy: float | None
    log_loss: float


class MonitorStep(TypedDict):
    start: str
    predictions: int
    unanswered: int
    outcomes: int
    accuracy: float | None
    drift: float | None


class Monitor(TypedDict):
    version: int | None
    predictions: int
    unanswered: int
    dropped: int
    labels: dict[str, int]
    columns: dict[str, ColumnDrift]
    outcomes: OutcomeScores | None
    alerts: list[Notice]
    step: Literal["hour", "day"]
    series: list[MonitorStep]


class Alert(TypedDict):
    code: str
    message: str
    column: NotRequired[str]
    network: str


# <!-- end -->
class Training(Job):
    """A job that has succeeded, with its version's metrics."""

    metrics: Metrics | None
