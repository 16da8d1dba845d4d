"""Request bodies: bounded, decompressed, and kept on disk when they are large."""

import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import flask
import orjson
from marshmallow import ValidationError
from werkzeug.formparser import MultiPartParser
from werkzeug.local import LocalProxy

from classifyd.errors import Invalid, Malformed, TooLarge
from classifyd.limits import MEBIBYTE, Limits
from classifyd.store.records.retries import Retry
from classifyd.tables import ReadOptions
from classifyd.web.schemas import encoding_named

IN_MEMORY_BYTES = MEBIBYTE
_DOCUMENT_BYTES = 16 * MEBIBYTE
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

Source = bytes | BinaryIO


class Request(flask.Request):
    limits: Limits

    @cached_property
    def source(self) -> Source:
        """The body, or its multipart field `file`, whatever its content type claims."""
        self.check_length()
        parts = self.raw_parts()
        if (encoding := self.environ.get("HTTP_CONTENT_ENCODING", "identity")) != "identity":
            parts = _inflated(parts, encoding)
        source = self._gather(parts)
        if self.environ.get("CONTENT_TYPE", "").lower().startswith("multipart/form-data"):
            return self._uploaded_file(source)
        return source

    def with_charset(self, options: ReadOptions) -> ReadOptions:
        """The options, with the content type's charset. UTF-8 is often declared and not true."""
        if "charset" in self.environ.get("CONTENT_TYPE", "").lower():
            with suppress(ValidationError):  # such as "binary"
                if (name := encoding_named(self.mimetype_params.get("charset", ""))) != "utf-8":
                    return replace(options, content_charset=name)
        return options

    @property
    def declared_length(self) -> int:
        """The server has checked that it is a number."""
        return int(self.environ.get("CONTENT_LENGTH") or 0)

    @property
    def wants_csv(self) -> bool:
        return (
            "text/csv" in self.environ.get("HTTP_ACCEPT", "")
            and self.accept_mimetypes.best_match(["application/json", "text/csv"]) == "text/csv"
        )

    def check_length(self) -> None:
        self._check_size(self.declared_length)

    def _check_size(self, size: int) -> None:
        if size > self.limits.max_body_bytes:
            detail = f"The body is larger than the {self.limits.max_body_mb} MiB allowed."
            raise TooLarge("body_too_large", f"{detail} Send it in parts.")

    def raw_parts(self) -> Iterator[bytes]:
        """The body as sent. One that is cut short raises, so half a file is never taken for one."""
        received = 0
        try:
            while part := self.environ["wsgi.input"].read(MEBIBYTE):
                received += len(part)
                self._check_size(received)
                yield part
        except OSError as error:
            raise _incomplete() from error
        if received < self.declared_length:
            raise _incomplete()

    def _gather(self, parts: Iterator[bytes]) -> Source:
        held = b""
        for part in parts:
            held += part
            if len(held) > IN_MEMORY_BYTES:
                break
        else:
            return held
        file = self.temporary_file()
        size = file.write(held)
        for part in parts:
            size += file.write(part)
            self._check_size(size)
        file.seek(0)
        return file

    def _uploaded_file(self, form: Source) -> Source:
        parser = MultiPartParser(
            lambda *_, **__: self.temporary_file(),
            max_form_memory_size=2 * MEBIBYTE,
            buffer_size=MEBIBYTE,
            max_form_parts=100,
        )
        boundary = self.mimetype_params.get("boundary", "").encode()
        try:
            _, files = parser.parse(as_file(form), boundary, None)
        except ValueError as error:
            raise Malformed("malformed_multipart", "The multipart body cannot be read.") from error
        uploads = files.getlist("file")
        if len(uploads) != 1:
            detail = f"The form must hold one file in the field `file`; it holds {len(uploads)}."
            raise Invalid("no_file", detail)
        file: Any = uploads[0].stream
        start: bytes = file.read(IN_MEMORY_BYTES + 1)
        file.seek(0)
        return start if len(start) <= IN_MEMORY_BYTES else file

    @cached_property
    def _temporary_files(self) -> ExitStack:
        return ExitStack()

    def temporary_file(self) -> BinaryIO:
        """It has no name, so that no crash can leave it behind."""
        return self._temporary_files.enter_context(TemporaryFile())

    def close(self) -> None:
        if "_temporary_files" in self.__dict__:
            self._temporary_files.close()

    def whole_body(self) -> bytes:
        file = as_file(self.source)
        file.seek(0)
        return file.read()

    def document(self) -> Any:
        """A small JSON body. An empty one counts as {}."""
        if as_file(self.source).seek(0, io.SEEK_END) > _DOCUMENT_BYTES:
            raise TooLarge("body_too_large", "This route takes a small JSON object, not rows.")
        return parse_json(self.whole_body().strip() or b"{}")

    def retry(self) -> Retry | None:
        key = self.headers.get("Idempotency-Key")
        if not key:
            return None
        file = as_file(self.source)
        file.seek(0)
        content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        file.seek(0)
        # How long the caller waits is no part of the effect.
        options = sorted(pair for pair in self.args.items(multi=True) if pair[0] != "wait")
        return Retry(_digest(key), _digest([self.path, options, content]))


def as_file(source: Source) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source


def parse_json(data: bytes | memoryview) -> Any:
    try:
        return orjson.loads(data[3:] if data[:3] == b"\xef\xbb\xbf" else data)
    except orjson.JSONDecodeError as error:
        detail = f"The body is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Malformed("malformed_json", detail) from error


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _incomplete() -> Malformed:
    return Malformed("incomplete_body", "The body ended before all of it had arrived.")


def _inflated(parts: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if encoding.lower() not in ("gzip", "x-gzip", "deflate"):
        raise Malformed("bad_compression", f"Content-Encoding {encoding!r} is not gzip or deflate.")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for part in parts:
            while part:
                if inflater.eof:  # A gzip file may hold several members.
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield inflater.decompress(part, MEBIBYTE)
                part = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error as error:
        raise Malformed("bad_compression", f"The body is not valid {encoding}.") from error
    if not inflater.eof:
        raise _incomplete()


current_request: ContextVar[Request] = ContextVar("request")
request: Request = LocalProxy(current_request)  # type: ignore[assignment]
