"""Rows, in any of the forms that a caller has them in, as the body of a request.

numpy, pandas and polars are recognised by what they can do, so none is imported for nothing.
"""

import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Protocol, TypeGuard

import orjson

from classifyd.client.progress import Bar

BLOCK_BYTES = 256 * 1024


class _Array(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


File = str | os.PathLike[str] | bytes | IO[Any]
Values = Iterable[Any]
Rows = File | Mapping[str, Any] | Iterable[Mapping[str, Any] | Sequence[Any]] | _Array


class FileBody:
    """The rest of a file. Each attempt to send it reads it afresh, a block at a time."""

    def __init__(self, file: IO[bytes], bar: Bar) -> None:
        self._file, self._bar = file, bar
        self._start = file.tell()
        self._size = file.seek(0, os.SEEK_END) - self._start

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(self._start)
        left = self._size
        while left:
            block = self._file.read(min(left, BLOCK_BYTES))
            if not block:
                raise ValueError("The file shrank while it was being sent.")
            yield block
            left -= len(block)
            self._bar.show("Sending" if left else "Reading the rows", 1 - left / self._size)


Body = bytes | FileBody


def is_file(rows: object) -> TypeGuard[File]:
    return isinstance(rows, str | os.PathLike | bytes) or hasattr(type(rows), "read")


def is_one_row(rows: Any) -> bool:
    """A mapping, or a pandas Series."""
    return isinstance(rows, Mapping) or (hasattr(rows, "iloc") and rows.ndim == 1)


@contextmanager
def seekable(source: File) -> Iterator[IO[bytes]]:
    """A pipe is copied to disk first, since a retry must send it again."""
    with ExitStack() as files:
        file: IO[Any]
        if isinstance(source, str | os.PathLike):
            file = files.enter_context(Path(source).expanduser().open("rb"))
        elif isinstance(source, bytes):
            file = io.BytesIO(source)
        else:
            file = io.BytesIO(source.read().encode()) if source.read(0) == "" else source
        if not file.seekable():
            pipe, file = file, files.enter_context(TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        yield file


@contextmanager
def body_of(
    rows: Rows,
    bar: Bar,
    columns: Values | None = None,
    labels: Values | None = None,
    label_column: Callable[[], str] = str,
) -> Iterator[Body]:
    if not is_file(rows):
        yield in_memory(rows, columns).labelled(labels, label_column)
    elif labels is not None or columns is not None:
        raise TypeError("A file holds its own column names and labels.")
    else:
        with seekable(rows) as file:
            yield FileBody(file, bar)


def in_memory(rows: Any, columns: Values | None) -> "Listed | Frame":
    if is_one_row(rows):
        row = dict(rows)
        if len(row) > 1 and all(isinstance(v, list) or getattr(v, "ndim", 0) for v in row.values()):
            raise TypeError(
                "A dict is one row, and this one looks like columns. Make a frame of it, or put it "
                "in a list if it is one row."
            )
        return Listed([row], columns)
    if hasattr(rows, "iloc") or hasattr(rows, "__arrow_c_stream__"):
        if columns is not None:
            raise TypeError("A frame holds its own column names.")
        return Frame(_arrow_table(rows))
    if hasattr(rows, "flags"):
        if rows.ndim != (1 if rows.dtype.names else 2):
            raise ValueError(f"An array needs rows and columns, not the shape {rows.shape}.")
        return Listed(rows, rows.dtype.names if columns is None else columns)
    return Listed(rows if isinstance(rows, list) else list(rows), columns)


@dataclass(frozen=True)
class Listed:
    """A list or an array of rows, sent as JSON."""

    rows: Any
    columns: Values | None

    @property
    def shape(self) -> tuple[int, int]:
        first = self.rows[0] if len(self.rows) else ()
        return len(self.rows), len(first) if hasattr(first, "__len__") else 1

    def part(self, start: int, stop: int) -> bytes:
        return self._envelope(self.rows[start:stop])

    def labelled(self, labels: Values | None, _: Callable[[], str]) -> bytes:
        return self._envelope(self.rows, labels)

    def _envelope(self, rows: Any, labels: Values | None = None) -> bytes:
        if hasattr(rows, "flags"):
            # Only in this layout can orjson write an array without making an object of each cell.
            rows = rows.astype(rows.dtype.newbyteorder("="), order="C", copy=False)
        fields = {"rows": rows, "columns": self.columns, "labels": labels}
        return as_json({name: value for name, value in fields.items() if value is not None})


@dataclass(frozen=True)
class Frame:
    """An Arrow table, sent as Arrow: its types stay, and no number is spelled out as text."""

    table: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.num_rows, self.table.num_columns

    def part(self, start: int, stop: int) -> bytes:
        return _as_arrow(self.table.slice(start, stop - start))

    def labelled(self, labels: Values | None, label_column: Callable[[], str]) -> bytes:
        if labels is None:
            return _as_arrow(self.table)
        column = _arrow_column(labels)
        if len(column) != len(self.table):
            raise ValueError(f"There are {len(column):,} labels for {len(self.table):,} rows.")
        return _as_arrow(self.table.append_column(label_column(), column))


def as_json(document: object) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(document, default=_json_value, option=options)


def _json_value(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    # The service reads a frame's durations as seconds.
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if type(value).__name__ == "timedelta64":
        return float(value / type(value)(1, "s"))
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "__float__"):
        return float(value)
    raise TypeError


def _arrow_table(frame: Any) -> Any:
    import pyarrow as pa

    if not hasattr(frame, "iloc"):
        return pa.table(frame)
    columns = [_arrow_column(column) for _, column in frame.items()]
    return pa.table(columns, names=list(map(str, frame.columns)))


def _arrow_column(values: Any) -> Any:
    import pyarrow as pa

    if str(getattr(values, "dtype", "")).startswith(("period", "interval", "category")):
        values = values.astype(object)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # pandas lets a column mix numbers and words. As text, they read as they would in a file.
        missing = values.isna().to_numpy() if hasattr(values, "isna") else None
        return pa.array([None if value is None else str(value) for value in values], mask=missing)


def _as_arrow(table: Any) -> bytes:
    import pyarrow as pa

    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
