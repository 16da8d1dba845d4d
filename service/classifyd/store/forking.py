"""Runs a step in a child process, so that this one stays fit to fork."""

import os
import traceback
from collections.abc import Callable
from typing import Any

import orjson

from classifyd import errors
from classifyd.errors import ClassifydError, Unavailable


def run_apart(step: Callable[[], Any]) -> Any:
    """Gives what the step gives, which must be JSON. A ClassifydError is raised here too."""
    receiver, sender = os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            os.write(sender, orjson.dumps(step()))
            status = 0
        except ClassifydError as error:
            os.write(sender, orjson.dumps([type(error).__name__, error.code, error.detail]))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)
    os.close(sender)
    with os.fdopen(receiver, "rb") as pipe:
        message = pipe.read()
    _, status = os.waitpid(child, 0)
    if not message:
        raise Unavailable("store_unavailable", "The store could not be opened.")
    if status:
        kind, code, detail = orjson.loads(message)
        raise getattr(errors, kind)(code, detail)
    return orjson.loads(message)
