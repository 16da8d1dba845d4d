"""Which batch a file becomes, so that training on it again neither doubles nor loses rows.

A batch's id is the file's name, a hash of its path and a hash of its bytes. So a changed file never
overwrites a batch: it is uploaded beside it, and the two are compared as the service has read them.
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
from classifyd.client.errors import pass_on
from classifyd.client.replies import Batch

_HASH_LENGTH = 8


@dataclass(frozen=True)
class Upload:
    batch: Batch
    replaced: list[Batch]
    was_stored: bool = False
    """The network had this very file already, and it was not sent again."""


def upload_file(
    network: Network, source: Path | IO[bytes], chosen_id: str | None, reading: dict[str, Any]
) -> Upload:
    before = {batch["id"]: batch for batch in network.batches()}
    with seekable(source) as file:
        id_parts = _id_parts(source, file, reading["sheet"])
        batch_id = chosen_id or "-".join(id_parts)
        if not chosen_id and batch_id in before and not _rereads(reading):
            # Sending it again would undo the corrections and erasures made since.
            pass_on(before[batch_id]["warnings"])
            return Upload(before[batch_id], [], was_stored=True)
        try:
            batch = network.upload(file, batch=batch_id, **reading)
        except ServiceError as error:
            if error.code in ("missing_column", "misspelt_column"):
                error.detail += (
                    " To replace a batch with these rows, give its id as --batch. If they do not "
                    f"belong in {network.name!r}, choose another --name."
                )
            raise
    if chosen_id or batch_id in before:
        return Upload(batch, [before[batch_id]] if batch_id in before else [])
    name, path_hash, _ = id_parts
    candidates = [
        other
        for other in before.values()
        if other["id"].startswith(f"{name}-") or other["rows"] == batch["rows"]
    ]
    try:
        rows = _row_hashes(network, batch) if candidates else set()
        replaced = [
            other
            for other in candidates
            if _replaces(rows, _row_hashes(network, other), other, f"{name}-{path_hash}")
        ]
    except BaseException:
        # Were it kept, the next run would take it for settled, and the rows would stay doubled.
        network.delete_batch(batch_id)
        raise
    for other in replaced:
        network.delete_batch(other["id"])
    return Upload(batch, replaced)


def _rereads(reading: dict[str, Any]) -> bool:
    """Other reading options may give other rows. The sheet is a part of the id."""
    return any(value is not None for option, value in reading.items() if option != "sheet")


def _id_parts(source: Path | IO[bytes], file: Any, sheet: str | None) -> tuple[str, str, str]:
    start = file.tell()
    content = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(start)
    if isinstance(source, Path) and source.is_file():
        name, path = source.name, str(source.resolve())
    else:
        name, path = "piped", content
    return (
        re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip(".-")[:100],
        hashlib.sha256(ascii([path, sheet]).encode()).hexdigest()[:_HASH_LENGTH],
        content[:_HASH_LENGTH],
    )


def _replaces(new: set[int], old: set[int], batch: Batch, own_prefix: str) -> bool:
    """Whether the new rows take the place of the batch. Refuses where only the user can know."""
    shared, same_path = len(new & old), batch["id"].startswith(own_prefix)
    if shared == len(old) or (same_path and 2 * shared > len(old)):
        return True
    if not same_path and 2 * shared <= min(len(old), len(new)):
        return False
    code, cause = (
        ("overwritten_file", "no longer has most of the rows that it gave to")
        if same_path
        else ("similar_batch", "has most of its rows in common with")
    )
    detail = (
        f"The file {cause} the batch {batch['id']} ({counted(batch['rows'], 'row')}), so nothing "
        f"was changed. To replace that batch, add --batch {batch['id']}. To keep both, add --batch "
        "with a new id."
    )
    raise ServiceError(code, detail)


def _row_hashes(network: Network, batch: Batch) -> set[int]:
    with TemporaryFile() as file:
        network.download_batch(batch["id"], file)
        file.seek(0)
        file.readline()
        return set(map(hash, file))
