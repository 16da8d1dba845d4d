"""A classifier behind HTTP. `from classifyd import Client` gives its Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Client", "JobFailed", "Network", "ServiceError", "ServiceWarning", "Unreachable"]

if TYPE_CHECKING:
    from classifyd.client import (
        Client,
        JobFailed,
        Network,
        ServiceError,
        ServiceWarning,
        Unreachable,
    )
else:

    def __getattr__(name: str) -> object:
        """The client loads on first use, so that the service's processes never pay for it."""
        if name in __all__:
            return getattr(import_module("classifyd.client"), name)
        raise AttributeError(f"module 'classifyd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
