"""Format 1's batch."""

from classifyd.limits import Limits
from classifyd.tables import Summary, load_batch, prepare_batch
from classifyd.tables.typed import Label


def upgrade_batch(old: bytes, label: str, classes: list[Label] | None) -> tuple[bytes, Summary]:
    limits = Limits(max_columns=2**31, max_classes=2**31)
    batch = prepare_batch(
        load_batch(old), label=label, classes=None, columns={}, known=Summary(), limits=limits
    )
    return old, batch.summary
