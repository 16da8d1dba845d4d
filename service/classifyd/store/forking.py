"""Runs a step in a child process, so that this one stays fit to fork."""

import os
import traceback
from collections.abc import Callable

import orjson

from classifyd import errors
from classifyd.errors import ClassifydError, Unavailable


def run_apart(step: Callable[[], None]) -> None:
    """A ClassifydError that the step raises is raised here."""
    receiver, sender = os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            step()
            status = 0
        except ClassifydError as error:
            os.write(sender, orjson.dumps([type(error).__name__, error.code, error.detail]))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)
    os.close(sender)
    with os.fdopen(receiver, "rb") as pipe:
        failure = pipe.read()
    _, status = os.waitpid(child, 0)
    if failure:
        kind, code, detail = orjson.loads(failure)
        raise getattr(errors, kind)(code, detail)
    if status:
        raise Unavailable("store_unavailable", "The store could not be opened.")
