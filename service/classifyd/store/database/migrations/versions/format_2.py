"""Format 2. Spelled out, because schema.py moves on and this must not."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("networks", sa.Column("policy", sa.JSON, nullable=False, server_default="{}"))
    op.rename_table("shelves", "range_summaries")
    _give_jobs_kinds()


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
