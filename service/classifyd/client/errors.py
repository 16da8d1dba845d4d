"""What the client raises, and how the service's warnings become Python's."""

import inspect
import warnings
from collections.abc import Iterable

from classifyd.client.replies import Job, Notice


class ServiceError(Exception):
    """`code` is stable, for programs; `detail` names the cause."""

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.row = row
        self.column = column

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


class Unreachable(ServiceError):
    """No complete answer came."""


class JobFailed(ServiceError):
    """The job ended without a version."""

    def __init__(self, job: Job) -> None:
        error = job["error"] or {"code": job["state"], "detail": f"The job was {job['state']}."}
        super().__init__(
            error["code"], error["detail"], None, error.get("row"), error.get("column")
        )
        self.args = (job,)  # pickle rebuilds an exception from these
        self.job = job


class ServiceWarning(UserWarning):
    def __init__(self, code: str, message: str, column: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.column = column

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


def pass_on(notices: Iterable[Notice]) -> None:
    for notice in notices:
        warning = ServiceWarning(notice["code"], notice["message"], notice.get("column"))
        warnings.warn(warning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """A warning points at the user's own line, however deep in the client it was raised."""
    depth, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("classifyd.client."):
        depth, frame = depth + 1, frame.f_back
    return depth
