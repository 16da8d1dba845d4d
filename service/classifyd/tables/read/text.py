"""Which encoding a text file is in, and which files are no table that we read."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import chardet

from classifyd.errors import Malformed, Notice
from classifyd.limits import MEBIBYTE

_SAMPLE_BYTES = 2**16
_WESTERN = "Windows-1252"
_CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5"]
_WORD_BEYOND_ASCII = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][^\0-\x1f\x22,;|]{0,60}")
_OTHER_FORMATS = {
    "an ARFF file": re.compile(rb"(?i)(?:\s*+%.*+)*+\s*+@relation\s"),
    "a web page or XML": re.compile(rb"(?i)\s*<(?:!doctype|html|\?xml)"),
    "a PDF file": re.compile(rb"%PDF-"),
    "an xls workbook, or one with a password": re.compile(rb"\xd0\xcf\x11\xe0"),
}


def find_encoding(file: BinaryIO, declared: str | None) -> tuple[str, tuple[Notice, ...]]:
    """A byte-order mark wins, then what was declared. A guess comes with a warning."""
    block = file.read(_SAMPLE_BYTES)
    if block.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-8-sig" if block.startswith(codecs.BOM_UTF8) else "utf-16", ()
    if declared:
        return declared, ()
    first = block
    while block and block.isascii():
        block = file.read(_SAMPLE_BYTES)
    # Hardly any other text is valid UTF-8 by chance. The block may end inside a character.
    as_utf8 = codecs.utf_8_decode(block, "replace", len(block) < _SAMPLE_BYTES)[0]
    if (invalid := as_utf8.count("\ufffd") - block.count("\ufffd".encode())) == 0:
        return "utf-8", ()
    refuse_other_format(first)
    if re.search(rb"[\x02-\x06]", first[:256]):
        raise unsupported_format()
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > 2 * invalid:
        raise mixed_encodings()
    sample = b" ".join(dict.fromkeys(_WORD_BEYOND_ASCII.findall(block)))
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    # A few accents fit many code pages, of which the Western one is by far the commonest.
    best = max(
        guesses, key=lambda one: one["confidence"] * (3 if one["encoding"] == _WESTERN else 1)
    )
    encoding = best["encoding"]
    if encoding is None:
        raise unsupported_format()
    shown = sample[:60].decode(encoding, "ignore")
    message = f"The text is not UTF-8, and was read as {encoding}: {shown!r}."
    return encoding, (Notice("guessed_charset", f"{message} If that is wrong, set _charset."),)


def recoded(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    """The file as UTF-8."""
    file.seek(0)
    try:
        blocks = iter(partial(file.read, MEBIBYTE), b"")
        yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeError:
        detail = f"Not all of the text is {encoding}. Save it as UTF-8, or set _charset."
        raise Malformed("malformed_file", detail) from None


def mixed_encodings() -> Malformed:
    detail = "Not all of the text is UTF-8: it mixes UTF-8 and Windows-1252, or another encoding."
    return Malformed("malformed_file", f"{detail} Save all of it as UTF-8.")


def refuse_other_format(start: bytes) -> None:
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start):
            detail = f"The body is {name}, which is not read. Save its table as CSV, with a header."
            raise Malformed("unsupported_format", detail)
    if b"\0" in start.partition(b"\n")[0]:
        raise unsupported_format()


def unsupported_format() -> Malformed:
    detail = (
        "The body is not CSV, TSV, JSON, JSON Lines, Parquet, Arrow or xlsx, nor one of them in "
        "gzip. UTF-16 needs a byte-order mark."
    )
    return Malformed("unsupported_format", detail)
