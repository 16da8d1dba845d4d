"""The tables that guard the files."""

from sqlalchemy import Boolean, Column, Table, Text

from classifyd.store.schema import metadata

identity = Table(
    "identity",
    metadata,
    Column("id", Text, nullable=False),
    Column("paired", Boolean, nullable=False),
)

swept = Table("swept", metadata, Column("file", Text, primary_key=True))
