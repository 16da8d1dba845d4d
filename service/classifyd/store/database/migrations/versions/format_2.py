"""Format 2. Spelled out, because schema.py moves on and this must not."""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

from classifyd.store.database.migrations.batches_1 import upgrade_batch
from classifyd.store.database.migrations.rewriting import rewrite_batches, table

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("networks", sa.Column("policy", sa.JSON, nullable=False, server_default="{}"))
    _index_batches()
    _give_jobs_kinds()
    _add_monitoring()
    _add_row_keys()
    _add_recording()
    _add_text_encoders()
    _restart_unfinished_jobs()
    _give_retries_subjects()
    _give_versions_clocks()
    for name in ("jobs", "workers"):
        op.add_column(name, sa.Column("lease_seconds", sa.Double))
    for name in ("saved_until", "asked_at"):
        op.add_column("workers", sa.Column(name, sa.Double))
    op.execute("DELETE FROM workers")
    rewrite_batches(upgrade_batch)


def _index_batches() -> None:
    op.drop_table("shelves")
    op.create_table(
        "range_summaries",
        _owner(),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("network_id", "size", "start"),
    )
    op.create_index("batches_by_revision", "batches", ["network_id", "added", "removed"])
    in_files = _only("file IS NOT NULL")
    op.create_index("batches_in_files", "batches", ["network_id", "file", "sha256"], **in_files)


def _give_jobs_kinds() -> None:
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="train"))
    op.add_column("jobs", sa.Column("comparison", sa.JSON))
    jobs = table("jobs", "id", "search_id", "kind", json=("plan",))
    submitted = sa.select(jobs.c.id, jobs.c.plan).where(jobs.c.search_id.is_(None))
    for job_id, plan in op.get_bind().execute(submitted).all():
        planned = plan.pop("planned", 0)
        plan |= {"policy": {}, "search": plan["search"] or {}, "planned_trials": planned}
        kind = "finish_search" if planned else "open_search" if plan["search"] else "train"
        op.execute(jobs.update().where(jobs.c.id == job_id).values(kind=kind, plan=plan))
        op.execute(jobs.update().where(jobs.c.search_id == job_id).values(kind="trial", plan=plan))


def _add_text_encoders() -> None:
    op.create_table(
        "encoders",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("wanted_at", sa.Double, nullable=False),
    )
    network, batch = (
        sa.ForeignKey(to, ondelete="CASCADE") for to in ("networks.id", "batches.key")
    )
    op.create_table(
        "vectors",
        sa.Column("network_id", sa.Text, network, primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("encoder", sa.Text, primary_key=True),
        sa.Column("batch_key", sa.Text, batch, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    op.create_index("vectors_by_batch", "vectors", ["batch_key"])


def _restart_unfinished_jobs() -> None:
    """Other rows are held out now, so checkpoints do not fit and earlier trials do not compare."""
    files = op.get_bind().scalars(sa.text("SELECT file FROM jobs WHERE file IS NOT NULL"))
    context.config.attributes["outdated_files"] += files
    unfinished = "search_id IS NULL AND state IN ('queued', 'running')"
    op.execute(f"DELETE FROM jobs WHERE search_id IN (SELECT id FROM jobs WHERE {unfinished})")
    op.execute(
        f"UPDATE jobs SET kind = 'open_search' WHERE kind = 'finish_search' AND {unfinished}"
    )
    op.execute(
        "UPDATE jobs SET state = 'queued', due_at = created_at, started_at = NULL, progress = 0, "
        f"file = NULL, sha256 = NULL WHERE {unfinished}"
    )


def _give_retries_subjects() -> None:
    op.add_column("retries", sa.Column("subject", sa.Text))
    op.drop_index("retries_by_network")
    op.create_index("retries_by_subject", "retries", ["network_id", "subject"])
    retries = table("retries", "subject", json=("reply",))
    op.execute(retries.update().values(subject=retries.c.reply["id"].as_string()))


def _give_versions_clocks() -> None:
    for name in ("clock", "first_clock"):
        op.add_column("versions", sa.Column(name, sa.BigInteger))
    op.create_index("versions_by_clock", "versions", ["network_id", "clock"])
    versions = table("versions", "id", "network_id", "clock", "first_clock", json=("description",))
    jobs = table("jobs", "id", "network_id", "version", "clock", json=("plan",))
    batches_then = sa.text(
        "SELECT id FROM batches WHERE network_id = :network AND added <= :clock "
        "AND (removed IS NULL OR removed > :clock) ORDER BY position"
    )
    database = op.get_bind()
    clocks: dict[str, int] = {}
    first_clocks: dict[tuple[str, int], int] = {}
    for job in database.execute(jobs.select().where(jobs.c.version > 0).order_by("version")):
        clocks[job.id], parent = job.clock, (job.network_id, job.plan["from_version"])
        first_clocks[job.network_id, job.version] = first_clocks.get(parent, job.clock)
    every = sa.text("SELECT id, network_id, number FROM versions")
    for version_id, network, number in database.execute(every).all():
        own = versions.c.id == version_id
        description = database.execute(sa.select(versions.c.description).where(own)).scalar_one()
        clock = clocks.get(description["job"])
        found = database.scalars(batches_then, {"network": network, "clock": clock or 0}).all()
        # Otherwise some are erased, and this list is all that is known of them.
        if found == description["batches"]:
            del description["batches"]
        readings = {"clock": clock, "first_clock": first_clocks.get((network, number))}
        op.execute(versions.update().where(own).values(description=description, **readings))


def _add_monitoring() -> None:
    op.add_column("versions", sa.Column("reference", sa.JSON))
    counts = ["predictions", "unanswered", "dropped"]
    counts += ["outcomes", "correct", "answers", "right_answers"]
    sums = ("confidence", "outcome_confidence", "loss")
    op.create_table(
        "tallies",
        _owner(),
        sa.Column("hour", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        *(sa.Column(name, sa.Double, nullable=False) for name in sums),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("counts", sa.LargeBinary),
        sa.Column("recent", sa.LargeBinary),
        sa.PrimaryKeyConstraint("network_id", "hour", "version"),
    )


def _add_row_keys() -> None:
    columns: list[sa.Column[Any]] = [
        sa.Column("previous_version", sa.Integer),
        sa.Column("new_rows", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("replaced_rows", sa.JSON, nullable=False, server_default="{}"),
    ]
    for column in columns:
        op.add_column("networks", column)
    # Format 1 kept no trace of earlier promotions by hand, only of those by jobs.
    op.execute(
        "UPDATE networks SET previous_version = (SELECT max(version) FROM jobs WHERE promoted "
        "AND network_id = networks.id AND version <> coalesce(networks.live_version, 0))"
    )
    op.create_table(
        "row_keys",
        _owner(),
        sa.Column("added", sa.BigInteger, nullable=False),
        sa.Column("bucket", sa.Integer, nullable=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sa.Index("row_keys_by_batch", "network_id", "added", "bucket"),
        sa.Index("row_keys_by_bucket", "network_id", "bucket", "added"),
    )
    op.add_column("batches", sa.Column("edited_after", sa.Integer))
    op.add_column("versions", sa.Column("knows_erased_rows", sa.Boolean))


def _add_recording() -> None:
    ordered_by_code = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "predictions",
        _owner(),
        sa.Column("key", ordered_by_code, nullable=False),
        sa.Column("predicted_at", sa.Double, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("percent", sa.Integer, nullable=False),
        sa.Column("answer", sa.Integer, nullable=False),
        sa.Column("probabilities", sa.LargeBinary, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("outcome_at", sa.Double),
        sa.Index("predictions_by_key", "network_id", "key", "predicted_at"),
        sa.Index("predictions_by_age", "network_id", "predicted_at"),
        sa.Index("predictions_to_label", "network_id", "percent", **_only("outcome IS NULL")),
    )
    op.create_table(
        "erasures",
        _owner(),
        sa.Column("key_hash", sa.Text, nullable=False),
        sa.Column("erased_at", sa.Double, nullable=False),
        sa.Index("erasures_by_age", "network_id", "erased_at"),
    )


def _owner() -> sa.Column[str]:
    network = sa.ForeignKey("networks.id", ondelete="CASCADE")
    return sa.Column("network_id", sa.Text, network, nullable=False)


def _only(condition: str) -> dict[str, Any]:
    """The options of a partial index."""
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}
