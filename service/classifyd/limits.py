"""The service's limits. Each is also a command-line option and an environment variable."""

from dataclasses import dataclass, field

MEBIBYTE = 2**20


def _limit(default: int, meaning: str) -> int:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Limits:
    max_body_mb: int = _limit(1024, "Size of a request body in MiB, after decompression too.")
    max_document_mb: int = _limit(
        128,
        "Size of one JSON document in MiB, counting a value as 8 bytes or more. "
        "A workbook may unpack to twice that.",
    )
    max_rows: int = _limit(20_000_000, "Rows in a table.")
    max_columns: int = _limit(10_000, "Columns in a table and in a network, besides the label.")
    max_classes: int = _limit(2_000, "Classes in a network.")
    max_json_depth: int = _limit(32, "Nesting of JSON objects and lists.")
    max_parameters: int = _limit(50_000_000, "Weights and biases in a network, over all members.")
    max_job_memory_mb: int = _limit(8_192, "Memory in MiB that a job is estimated to need.")
    max_queued_jobs: int = _limit(1_000, "Jobs waiting for a training worker.")

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * MEBIBYTE
