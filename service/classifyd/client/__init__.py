"""The Python client. It knows the service only through its public API."""

from classifyd.client.errors import JobFailed, ServiceError, ServiceWarning, Unreachable
from classifyd.client.network import Network
from classifyd.client.service import Client

__all__ = ["Client", "JobFailed", "Network", "ServiceError", "ServiceWarning", "Unreachable"]
