"""The libraries that only some services need are installed on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from classifyd.errors import Invalid


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise Invalid(
            "missing_extra",
            f"{purpose} needs the `{extra}` extra. In classifyd's source folder, with the Python "
            f'that runs it: pip install ".[{extra}]"',
        ) from error
