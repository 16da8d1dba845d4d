"""Format 1: the first tables. Spelled out, because schema.py moves on and this must not."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    _create_tables()
    _create_indexes()
    op.execute("INSERT INTO generation VALUES (0)")
    op.execute(f"INSERT INTO identity VALUES ('{uuid4().hex}', false)")


def _network_id() -> sa.Column[str]:
    owner = sa.ForeignKey("networks.id", ondelete="CASCADE")
    return sa.Column("network_id", sa.Text, owner, nullable=False)


def _create_tables() -> None:
    ordered_by_code = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "networks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", ordered_by_code, nullable=False, unique=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("classes", sa.JSON),
        sa.Column("kinds", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("clock", sa.BigInteger, nullable=False),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("live_version", sa.Integer),
        sa.Column("live_clock", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "batches",
        sa.Column("key", sa.Text, primary_key=True),
        _network_id(),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("added", sa.BigInteger, nullable=False),
        sa.Column("removed", sa.BigInteger),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("file", sa.Text),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("inline", sa.LargeBinary),
    )
    op.create_table(
        "shelves",
        _network_id(),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("network_id", "number"),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Text, primary_key=True),
        _network_id(),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("description", sa.JSON, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        _network_id(),
        sa.Column("clock", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("ended_at", sa.Double),
        sa.Column("sha256", sa.Text),
        sa.Column("file", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("promoted", sa.Boolean),
        sa.Column("promotion_reason", sa.Text),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("plan", sa.JSON, nullable=False),
        sa.Column("error", sa.JSON),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("history", sa.JSON, nullable=False),
        sa.Column("search_id", sa.Text),
        sa.Column("trial", sa.Integer),
        sa.Column("findings", sa.JSON),
    )
    op.create_table(
        "retries",
        sa.Column("key", sa.Text, primary_key=True),
        _network_id(),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("reply", sa.JSON, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("due_at", sa.Double, nullable=False),
    )
    op.create_table("generation", sa.Column("number", sa.BigInteger, nullable=False))
    op.create_table(
        "identity",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("paired", sa.Boolean, nullable=False),
    )
    op.create_table("swept", sa.Column("file", sa.Text, primary_key=True))


def _create_indexes() -> None:
    removed = sa.text("removed IS NOT NULL")
    op.create_index("batches_by_id", "batches", ["network_id", "id"])
    op.create_index("batches_in_order", "batches", ["network_id", "position"])
    op.create_index(
        "batches_removed", "batches", ["removed"], sqlite_where=removed, postgresql_where=removed
    )
    op.create_index("versions_by_number", "versions", ["network_id", "number"], unique=True)
    op.create_index("jobs_by_state", "jobs", ["state", "due_at"])
    op.create_index("jobs_in_order", "jobs", ["network_id", "clock"])
    op.create_index("trials_in_order", "jobs", ["search_id", "trial"], unique=True)
    op.create_index("retries_by_age", "retries", ["created_at"])
    op.create_index("retries_by_network", "retries", ["network_id"])
