"""Which batch a file becomes, so that training on it again neither doubles nor loses rows.

A file's batch is named after its full path, so the same path replaces it. From a new path, the
file is compared with the batches that it might be a copy of, as the service has read them both.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from classifyd.cli.terminal import counted
from classifyd.client import Network, ServiceError
from classifyd.client.bodies import seekable
from classifyd.client.replies import Batch

_MARK_LENGTH = 8


@dataclass(frozen=True)
class Upload:
    batch: Batch
    replaced: list[Batch]


def upload_file(
    network: Network, source: Path | IO[bytes], chosen_id: str | None, reading: dict[str, Any]
) -> Upload:
    before = {batch["id"]: batch for batch in network.batches()}
    with seekable(source) as file:
        batch_id = chosen_id or _batch_id(source, file, reading["sheet"])
        try:
            batch = network.upload(file, batch=batch_id, **reading)
        except ServiceError as error:
            if error.code in ("missing_column", "misspelt_column"):
                error.detail += (
                    f" If these rows do not belong in {network.name!r}, choose another --name."
                )
            raise
    if batch_id in before:
        return Upload(batch, [before[batch_id]])
    suspects = [other for other in before.values() if not chosen_id and _may_repeat(batch, other)]
    return Upload(batch, _remove_copies(network, batch, suspects) if suspects else [])


def _batch_id(source: Path | IO[bytes], file: Any, sheet: str | None) -> str:
    if isinstance(source, Path) and source.is_file():
        name, identity = source.name, str(source.resolve())
    else:
        start = file.tell()
        name, identity = "piped", hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(start)
    mark = hashlib.sha256(ascii([identity, sheet]).encode()).hexdigest()[:_MARK_LENGTH]
    return f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', name).lstrip('.-')[:100]}-{mark}"


def _may_repeat(batch: Batch, other: Batch) -> bool:
    same_name = batch["id"][:-_MARK_LENGTH] == other["id"][:-_MARK_LENGTH]
    return same_name or batch["rows"] == other["rows"]


def _remove_copies(network: Network, batch: Batch, suspects: list[Batch]) -> list[Batch]:
    """Removes the batches that the new one repeats in full, or the new one if that is unclear."""
    try:
        with _downloaded(network, batch) as new:
            copies = [other for other in suspects if _is_repeated(network, other, new)]
    except BaseException:
        # Were it kept, the next run would take it for settled, and the rows would stay doubled.
        network.delete_batch(batch["id"])
        raise
    for copy in copies:
        network.delete_batch(copy["id"])
    return copies


def _is_repeated(network: Network, other: Batch, new: IO[bytes]) -> bool:
    """Whether the new rows begin with all of the other batch's."""
    with _downloaded(network, other) as old:
        new.seek(0)
        if all(line == new.readline() for line in old):
            return True
        old_lines, new_lines = _line_hashes(old), _line_hashes(new)
    if 2 * len(old_lines & new_lines) > min(len(old_lines), len(new_lines)):
        detail = (
            f"The file has most of its rows in common with the batch {other['id']} "
            f"({counted(other['rows'], 'row')}), so nothing was changed. To replace that batch, "
            f"add --batch {other['id']}. To keep both, add --batch with a new id."
        )
        raise ServiceError("similar_batch", detail)
    return False


def _line_hashes(rows: IO[bytes]) -> set[int]:
    rows.seek(0)
    rows.readline()
    return set(map(hash, rows))


def _downloaded(network: Network, batch: Batch) -> IO[bytes]:
    file = TemporaryFile()  # noqa: SIM115 - the caller closes it
    network.download_batch(batch["id"], file)
    file.seek(0)
    return file
