"""The store's text encoders. Each is kept once, by checksum, for every version that needs it."""

import hashlib
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from classifyd.catalog import encoder_source
from classifyd.errors import Conflict, Damaged
from classifyd.model.inputs.text_encoder import TextEncoder
from classifyd.store import Store, records
from classifyd.store.records.encoders import EncoderRecord
from classifyd.tables import Table
from classifyd.tables.arrays import distinct
from classifyd.tables.parse.column import with_decimal_point

_HOUR, _MONTH = 3600, 30 * 86_400

# A process loads an encoder once, however many versions use it.
_in_use: WeakValueDictionary[tuple[Store, str], TextEncoder] = WeakValueDictionary()


def install(store: Store, source: str) -> str:
    """The checksum of the encoder in that folder, or of that name on the hub.

    A name is downloaded only once, so it means the same on every node and with the hub away.
    """
    with store.reading() as transaction:
        stored = records.encoders.every(transaction)
    if (folder := Path(source).expanduser()).is_dir():
        name = folder.resolve().name
    else:
        for record in stored.values():
            if f"{record.name}@".startswith(f"{source}@") and _is_intact(store, record):
                return record.sha256
        folder = encoder_source.download(source)
        name = f"{source.partition('@')[0]}@{folder.name}"
    files, width = encoder_source.read_folder(folder, source)
    data = files.to_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    if sha256 not in stored or not _is_intact(store, stored[sha256]):
        with store.blobs.staged(data, "encoder") as blob, store.writing() as transaction:
            store.blobs.confirm(blob)
            records.encoders.put(transaction, EncoderRecord(sha256, blob.file or "", name, width))
    return sha256


def remove_unwanted(store: Store, offered: str | None) -> None:
    """An encoder goes once no service has been run with it for a month, and nothing needs it."""
    with store.reading() as transaction:
        is_due = any(offered == it.sha256 for it in records.encoders.stale(transaction, _HOUR))
        if not (is_due or records.encoders.stale(transaction, _MONTH)):
            return
    with store.deleting() as transaction:
        records.encoders.mark_wanted(transaction, offered or "")
        files, stale = [], records.encoders.stale(transaction, _MONTH)
        needed = records.encoders.needed(transaction) if stale else set()
        for record in stale:
            if record.sha256 in needed:
                records.encoders.mark_wanted(transaction, record.sha256)
            else:
                records.encoders.remove(transaction, record)
                files.append(record.file)
    store.blobs.discard(files)


def _is_intact(store: Store, record: EncoderRecord) -> bool:
    try:
        return bool(_read(store, record.sha256))
    except Damaged:
        return False


def _read(store: Store, sha256: str) -> bytes:
    """Its file is looked up now, since another node may have stored it anew."""
    with store.reading() as transaction:
        record = records.encoders.every(transaction)[sha256]
    return store.blobs.read(record.blob, f"the text encoder {record.name!r}")


def find(store: Store, sha256: str, name: str = "") -> TextEncoder:
    """`name` is what a version calls it, for the refusal."""
    if encoder := _in_use.get((store, sha256)):
        return encoder
    with store.reading() as transaction:
        record = records.encoders.every(transaction).get(sha256)
    if record is None:
        raise Conflict(
            "text_encoder_missing",
            f"The version needs the text encoder {name!r:.200} (SHA-256 {sha256:.64}), which this "
            "store lacks. Start the service once with --text-encoder naming it.",
        )
    read = partial(_read, store, sha256)
    return _in_use.setdefault((store, sha256), TextEncoder(record.name, sha256, record.width, read))


def digest(text: str) -> bytes:
    """What a text's vector is stored under."""
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def digests_of(table: Table) -> set[bytes]:
    """Those of all its cells, since any column may have been text to some job."""
    texts = {text for cells in table.columns for text in distinct(cells).texts}
    return set(map(digest, texts | set(map(with_decimal_point, texts))))
