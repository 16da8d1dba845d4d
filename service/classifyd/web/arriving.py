"""A request as it arrives, and whether it is a prediction too quick to be worth a thread.

This only chooses where the request runs. gunicorn parses it, and Flask routes it, either way.
"""

import re

from classifyd.serving.cache import VersionCache

_PREDICTION = re.compile(
    rb"(?:GET|POST) /v(?:1/networks|2/models)/([\w-]+)/(?:predictions|infer)[ ?]"
)
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,9})\r\n")
_NEEDS_A_THREAD = re.compile(rb"_version=|\r\n(?:expect|content-encoding|transfer-encoding):")
_JSON_OR_ARROW = b"{[\xff"
# Reading takes time in the body's bytes, and the network in those times its weights' bytes.
# Each limit stands for a few milliseconds.
_MOST_BYTES = 2**19
_MOST_WORK = 2**35


class Arriving:
    def __init__(self) -> None:
        self.received = b""
        self.is_quick = False
        self.missing = 0
        """Bytes still to come, if it is quick; below 0 if another request follows it."""
        self._body_start = 0

    def add(self, data: bytes, cache: VersionCache) -> bool:
        """Tells whether the client is still there."""
        if not self.received:
            self._read_head(data, cache)
        self.received += data
        self.missing -= len(data)
        self.is_quick &= self.received[self._body_start : self._body_start + 1] in _JSON_OR_ARROW
        return bool(data)

    def _read_head(self, data: bytes, cache: VersionCache) -> None:
        start, end = _PREDICTION.match(data), data.find(b"\r\n\r\n")
        if not start or end < 0 or _NEEDS_A_THREAD.search(head := data[: end + 2].lower()):
            return
        length = _LENGTH.search(head)
        self._body_start = end + 4
        size = self._body_start + (int(length[1]) if length else 0)
        if size <= _MOST_BYTES and (predictor := cache.loaded(start[1].decode())):
            self.missing = size
            self.is_quick = size * predictor.classifier.weights.nbytes <= _MOST_WORK
