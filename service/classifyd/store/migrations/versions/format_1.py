"""Format 1: the first tables."""

from uuid import uuid4

from alembic import op

from classifyd.store.schema import metadata

revision = "1"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
    op.execute("INSERT INTO generation VALUES (0)")
    op.execute(f"INSERT INTO identity VALUES ('{uuid4().hex}', false)")
