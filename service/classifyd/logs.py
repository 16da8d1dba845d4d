"""One line per event, as text or as JSON. Keys and the values in users' rows never go here."""

import logging
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import orjson

_logger = logging.getLogger("classifyd")


class _LineFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        moment = f"{moment}.{int(record.msecs):03d}Z"
        level, event = record.levelname.lower(), record.getMessage()
        fields: dict[str, Any] = getattr(record, "fields", {})
        if record.exc_info and record.exc_info[1]:
            fields = fields | _without_values(record.exc_info[1])
        if self._as_json:
            return orjson.dumps({"time": moment, "level": level, "event": event, **fields}).decode()
        pairs = [f"{name}={orjson.dumps(value).decode()}" for name, value in fields.items()]
        return " ".join([moment, level, *event.splitlines(), *pairs])


def _without_values(error: BaseException) -> dict[str, Any]:
    """An exception's message may quote a user's cell, so only its type and place are kept."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return {"error": type(error).__name__, "at": places}


def configure_logs(level: str, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_LineFormatter(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.raiseExceptions = False  # A full disk must not fail the work being logged.
    _logger.setLevel(level.upper())


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    if _logger.isEnabledFor(level):
        # Built directly: Logger.log would search the stack for a caller that is never printed.
        record = logging.LogRecord(_logger.name, level, "", 0, event, None, None)
        record.fields = fields
        _logger.handle(record)


def log_failure(event: str, error: BaseException, /, **fields: object) -> None:
    log(event, logging.ERROR, **fields, **_without_values(error))
