"""Which encoding a text file is in, and which files are no table that we read."""

import codecs
import re
from typing import BinaryIO

import chardet

from classifyd.errors import Malformed, Notice

_SAMPLE_BYTES = 2**16
_WESTERN = "Windows-1252"
_CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5"]
_WORD_BEYOND_ASCII = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][^\0-\x1f\x22,;|]{0,60}")
_OTHER_FORMATS = {
    "an ARFF file": re.compile(rb"(?i)(?:\s*+%.*+)*+\s*+@relation\s"),
    "a web page or XML": re.compile(rb"(?i)\s*<(?:!doctype|html|\?xml)"),
    "a PDF file": re.compile(rb"%PDF-"),
    "an xls workbook, or one with a password": re.compile(rb"\xd0\xcf\x11\xe0"),
    "binary data, or UTF-16 without a byte-order mark": re.compile(rb".*\0|\x89PNG"),
}


def find_encoding(file: BinaryIO, declared: str | None) -> tuple[str, tuple[Notice, ...]]:
    """A byte-order mark wins, then what was declared. A guess comes with a warning."""
    block = file.read(_SAMPLE_BYTES)
    if block.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-8-sig" if block.startswith(codecs.BOM_UTF8) else "utf-16", ()
    if declared:
        return declared, ()
    refuse_other_format(block)
    while block and block.isascii():
        block = file.read(_SAMPLE_BYTES)
    # Hardly any other text is UTF-8 by chance. The block may end inside a character.
    text, length = codecs.utf_8_decode(block, "ignore", len(block) < _SAMPLE_BYTES)
    if len(text) - len(text.encode("ascii", "ignore")) >= 2 * (length - len(text.encode())):
        return "utf-8", ()
    words = b" ".join(dict.fromkeys(_WORD_BEYOND_ASCII.findall(block)))
    guesses = chardet.detect_all(words, ignore_threshold=True, include_encodings=_CODE_PAGES)
    # A few accents fit many code pages, of which the Western one is by far the commonest.
    best = max(
        guesses, key=lambda one: one["confidence"] * (3 if one["encoding"] == _WESTERN else 1)
    )
    encoding = best["encoding"] or _WESTERN
    shown = words[:60].decode(encoding, "ignore")
    message = f"The text is not UTF-8, and was read as {encoding}: {shown!r}."
    return encoding, (Notice("guessed_charset", f"{message} If that is wrong, set _charset."),)


def undecodable(encoding: str) -> Malformed:
    detail = f"Not all of the text is {encoding}: it is in another encoding, or mixes several."
    return Malformed("malformed_file", f"{detail} Save it as UTF-8, or set _charset.")


def refuse_other_format(start: bytes) -> None:
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start):
            raise unsupported_format(name)


def unsupported_format(name: str) -> Malformed:
    formats = "CSV with a header, JSON, JSON Lines, Parquet, Arrow or xlsx"
    return Malformed("unsupported_format", f"The body is {name}. Send its table as {formats}.")
