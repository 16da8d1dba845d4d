"""Format 2. Spelled out, because schema.py moves on and this must not."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("networks", sa.Column("policy", sa.JSON, nullable=False, server_default="{}"))
    op.rename_table("shelves", "range_summaries")
    _give_jobs_kinds()
    _add_monitoring()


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


def _owner() -> sa.Column[str]:
    network = sa.ForeignKey("networks.id", ondelete="CASCADE")
    return sa.Column("network_id", sa.Text, network, nullable=False)
