"""The tables, the same on SQLite and PostgreSQL. model_store/README.md explains them."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    text,
)

FORMAT = 2
"""The stored format's number, which is also the newest migration's revision."""

metadata = MetaData()

# As SQLite does, whatever the language of the PostgreSQL server.
_ORDERED_BY_CODE = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _owner() -> Column[str]:
    return Column("network_id", Text, ForeignKey("networks.id", ondelete="CASCADE"), nullable=False)


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


networks = Table(
    "networks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", _ORDERED_BY_CODE, nullable=False, unique=True),
    _required("label", Text),
    Column("classes", JSON(none_as_null=True)),
    _required("kinds", JSON),
    _required("settings", JSON),
    _required("summary", JSON),
    _required("clock", BigInteger),
    _required("last_version", Integer),
    Column("live_version", Integer),
    _required("live_clock", BigInteger),
    _required("created_at", Double),
    _required("policy", JSON),
    Column("previous_version", Integer),
    _required("new_rows", BigInteger),
    _required("replaced_rows", JSON),
)

batches = Table(
    "batches",
    metadata,
    Column("key", Text, primary_key=True),
    _owner(),
    _required("id", Text),
    _required("position", BigInteger),
    _required("added", BigInteger),
    Column("removed", BigInteger),
    _required("rows", BigInteger),
    _required("warnings", JSON),
    _required("created_at", Double),
    _required("sha256", Text),
    Column("file", Text),
    _required("summary", JSON),
    Column("inline", LargeBinary),
    Column("edited_after", Integer),
    Index("batches_in_order", "network_id", "position"),
    Index("batches_by_id", "network_id", "id"),
    Index("batches_by_revision", "network_id", "added", "removed"),
    _partial_index("batches_in_files", "network_id", "file", "sha256", where="file IS NOT NULL"),
    _partial_index("batches_removed", "removed", where="removed IS NOT NULL"),
)

row_keys = Table(
    "row_keys",
    metadata,
    _owner(),
    _required("added", BigInteger),
    _required("bucket", Integer),
    _required("entries", LargeBinary),
    Index("row_keys_by_batch", "network_id", "added", "bucket"),
    Index("row_keys_by_bucket", "network_id", "bucket", "added"),
)

range_summaries = Table(
    "range_summaries",
    metadata,
    _owner(),
    _required("size", BigInteger),
    _required("start", BigInteger),
    _required("summary", JSON),
    PrimaryKeyConstraint("network_id", "size", "start"),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    _required("number", Integer),
    _required("created_at", Double),
    _required("sha256", Text),
    _required("file", Text),
    _required("description", JSON),
    Column("reference", JSON(none_as_null=True)),
    Column("knows_erased_rows", Boolean),
    Column("clock", BigInteger),
    Column("first_clock", BigInteger),
    Index("versions_by_clock", "network_id", "clock"),
    Index("versions_by_number", "network_id", "number", unique=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    _required("clock", BigInteger),
    _required("state", Text),
    _required("attempt", Integer),
    _required("crashes", Integer),
    Column("due_at", Double),
    _required("created_at", Double),
    Column("started_at", Double),
    Column("ended_at", Double),
    Column("sha256", Text),
    Column("file", Text),
    Column("version", Integer),
    Column("promoted", Boolean),
    Column("promotion_reason", Text),
    _required("progress", Double),
    _required("plan", JSON),
    Column("error", JSON(none_as_null=True)),
    _required("warnings", JSON),
    _required("history", JSON),
    Column("search_id", Text),
    Column("trial", Integer),
    Column("findings", JSON(none_as_null=True)),
    _required("kind", Text),
    Column("comparison", JSON(none_as_null=True)),
    Column("lease_seconds", Double),
    Index("jobs_in_order", "network_id", "clock"),
    Index("jobs_by_state", "state", "due_at"),
    Index("trials_in_order", "search_id", "trial", unique=True),
)

tallies = Table(
    "tallies",
    metadata,
    _owner(),
    _required("hour", Integer),
    _required("version", Integer),
    *(_required(name, BigInteger) for name in ("predictions", "unanswered", "dropped")),
    *(_required(name, BigInteger) for name in ("outcomes", "correct", "answers", "right_answers")),
    *(_required(name, Double) for name in ("confidence", "outcome_confidence", "loss")),
    _required("labels", JSON),
    Column("counts", LargeBinary),
    Column("recent", LargeBinary),
    PrimaryKeyConstraint("network_id", "hour", "version"),
)

predictions = Table(
    "predictions",
    metadata,
    _owner(),
    _required("key", _ORDERED_BY_CODE),
    _required("predicted_at", Double),
    _required("version", Integer),
    _required("confidence", Double),
    _required("percent", Integer),
    _required("answer", Integer),
    _required("probabilities", LargeBinary),
    _required("cells", LargeBinary),
    Column("outcome", Text),
    Column("outcome_at", Double),
    Index("predictions_by_key", "network_id", "key", "predicted_at"),
    Index("predictions_by_age", "network_id", "predicted_at"),
    _partial_index("predictions_to_label", "network_id", "percent", where="outcome IS NULL"),
)

erasures = Table(
    "erasures",
    metadata,
    _owner(),
    _required("key_hash", Text),
    _required("erased_at", Double),
    Index("erasures_by_age", "network_id", "erased_at"),
)

encoders = Table(
    "encoders",
    metadata,
    Column("sha256", Text, primary_key=True),
    _required("file", Text),
    _required("name", Text),
    _required("width", Integer),
    _required("wanted_at", Double),
)

vectors = Table(
    "vectors",
    metadata,
    _owner(),
    _required("digest", LargeBinary),
    _required("encoder", Text),
    Column("batch_key", Text, ForeignKey("batches.key", ondelete="CASCADE"), nullable=False),
    _required("vector", LargeBinary),
    PrimaryKeyConstraint("network_id", "digest", "encoder"),
    Index("vectors_by_batch", "batch_key"),
)

retries = Table(
    "retries",
    metadata,
    Column("key", Text, primary_key=True),
    _owner(),
    _required("fingerprint", Text),
    _required("created_at", Double),
    _required("reply", JSON),
    Column("subject", Text),
    Index("retries_by_subject", "network_id", "subject"),
    Index("retries_by_age", "created_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("due_at", Double),
    Column("lease_seconds", Double),
    Column("saved_until", Double),
    Column("asked_at", Double),
)

generation = Table("generation", metadata, _required("number", BigInteger))

identity = Table("identity", metadata, _required("id", Text), _required("paired", Boolean))

swept = Table("swept", metadata, Column("file", Text, primary_key=True))
