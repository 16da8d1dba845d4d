"""Format 2. Spelled out, because schema.py moves on and this must not."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("networks", sa.Column("policy", sa.JSON, nullable=False, server_default="{}"))
    op.rename_table("shelves", "range_summaries")
    _give_jobs_kinds()
    _add_monitoring()
    _add_row_keys()
    _add_recording()


def _give_jobs_kinds() -> None:
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="train"))
    op.add_column("jobs", sa.Column("comparison", sa.JSON))
    jobs = sa.table(
        "jobs", *map(sa.column, ["id", "search_id", "kind"]), sa.column("plan", sa.JSON)
    )
    submitted = sa.select(jobs.c.id, jobs.c.plan).where(jobs.c.search_id.is_(None))
    for job_id, plan in op.get_bind().execute(submitted).all():
        planned = plan.pop("planned", 0)
        plan |= {"policy": {}, "search": plan["search"] or {}, "planned_trials": planned}
        kind = "finish_search" if planned else "open_search" if plan["search"] else "train"
        op.execute(jobs.update().where(jobs.c.id == job_id).values(kind=kind, plan=plan))
        op.execute(jobs.update().where(jobs.c.search_id == job_id).values(kind="trial", plan=plan))


def _add_monitoring() -> None:
    op.add_column("versions", sa.Column("reference", sa.JSON))
    counts = ("predictions", "unanswered", "dropped", "outcomes", "correct")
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
    op.add_column("batches", sa.Column("row_keys", sa.LargeBinary))
    op.add_column("versions", sa.Column("knows_erased_rows", sa.Boolean))


def _add_recording() -> None:
    ordered_by_code = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    unlabelled = sa.text("outcome IS NULL")
    op.create_table(
        "predictions",
        _owner(),
        sa.Column("key", ordered_by_code, nullable=False),
        sa.Column("predicted_at", sa.Double, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("probabilities", sa.LargeBinary, nullable=False),
        sa.Column("cells", sa.LargeBinary, nullable=False),
        sa.Column("outcome", sa.Text),
        sa.Column("outcome_at", sa.Double),
        sa.Index("predictions_by_key", "network_id", "key", "predicted_at"),
        sa.Index("predictions_by_age", "network_id", "predicted_at"),
        sa.Index(
            "predictions_to_label",
            "network_id",
            "confidence",
            "key",
            sqlite_where=unlabelled,
            postgresql_where=unlabelled,
        ),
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
