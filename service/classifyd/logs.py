"""One line per event, as text or as JSON. Keys and the values in users' rows never go here."""

import logging
import os
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import orjson

_STANDARD_ERROR = 2


@dataclass
class _Options:
    level: int = logging.WARNING
    as_json: bool = False


_options = _Options()


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        event = " ".join(record.getMessage().splitlines())
        log(event, record.levelno, **(_without_values(error) if error else {}))


def configure_logs(level: str, as_json: bool) -> None:
    _options.level, _options.as_json = logging.getLevelNamesMapping()[level.upper()], as_json
    logging.basicConfig(handlers=[_LibraryHandler()], level=logging.WARNING, force=True)


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Written directly, since `logging` takes as long as the prediction that it would record."""
    if level < _options.level:
        return
    seconds, milliseconds = divmod(time.time_ns() // 10**6, 1000)
    moment = f"{_second(seconds)}.{milliseconds:03d}Z"
    name = logging.getLevelName(level).lower()
    if _options.as_json:
        line = orjson.dumps({"time": moment, "level": name, "event": event, **fields})
    else:
        pairs = [b" %b=%b" % (key.encode(), orjson.dumps(value)) for key, value in fields.items()]
        line = b"".join([f"{moment} {name} {event}".encode(), *pairs])
    with suppress(OSError):  # A full disk must not fail the work being logged.
        os.write(_STANDARD_ERROR, line + b"\n")


def log_failure(event: str, error: BaseException, /, **fields: object) -> None:
    log(event, logging.ERROR, **fields, **_without_values(error))


def _without_values(error: BaseException) -> dict[str, object]:
    """An exception's message may quote a user's cell, so only its type and place are kept."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return {"error": type(error).__name__, "at": places}


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
