"""Files under an s3:// address. Credentials, region and endpoint come from the AWS_* variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from classifyd.errors import ClassifydError, Invalid, StorageFull, Unavailable

_ADDRESS = re.compile(r"s3://([\w.-]+)((?:/[\w=+-][\w.=+-]*)*)/?", re.ASCII)
# Without any of these, the client would search the network for a metadata service.
_CREDENTIAL_SOURCES = (
    "AWS_SECRET_ACCESS_KEY",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_FULL = ("QuotaExceeded", "XMinioStorageFull", "InsufficientStorage")


class Bucket:
    """A process that has used one must not fork: the client hangs in the child."""

    def __init__(self, address: str) -> None:
        if not (parts := _ADDRESS.fullmatch(address)):
            raise Invalid(
                "bad_store",
                "An S3 store must look like s3://BUCKET/PREFIX, in letters, digits and . _ - = +. "
                "Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            )
        if not any(map(os.environ.get, _CREDENTIAL_SOURCES)):
            raise Invalid(
                "bad_store",
                "An S3 store needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or AWS_METADATA_ENDPOINT to use the machine's own role.",
            )
        self._endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        if self._endpoint and not re.fullmatch(r"https?://[^\s@]+", self._endpoint):
            raise Invalid("bad_store", "AWS_ENDPOINT_URL must look like https://HOST:PORT.")
        self._name, self._prefix = parts[1], parts[2].strip("/")

    @cached_property
    def _client(self) -> S3Store:
        return S3Store(
            self._name,
            prefix=self._prefix or None,
            client_options={
                "allow_http": self._endpoint.startswith("http://"),
                "connect_timeout": "3s",
                # A large file may take long, but may not stall.
                "read_timeout": "30s",
                "timeout": "1h",
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
        )

    def create(self) -> None:
        """A prefix needs no making, and the bucket is its owner's to make."""

    def check(self) -> None:
        """S3 has no way to ask whether a write would be allowed."""

    def write(self, name: str, data: bytes) -> None:
        with _clear_errors():
            self._client.put(name, data, max_concurrency=4)

    def read(self, name: str) -> bytes | None:
        with _clear_errors(), suppress(FileNotFoundError):
            return bytes(self._client.get(name).bytes())
        return None

    def exists(self, name: str) -> bool:
        with _clear_errors(), suppress(FileNotFoundError):
            self._client.head(name)
            return True
        return False

    def remove(self, name: str) -> None:
        with _clear_errors(), suppress(FileNotFoundError):
            self._client.delete(name)

    def written_at(self) -> dict[str, float]:
        with _clear_errors():
            found = self._client.list_with_delimiter()["objects"]
        return {each["path"]: each["last_modified"].timestamp() for each in found}


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise _explain(error) from None


def _explain(error: Exception) -> ClassifydError:
    """Only the server's code is passed on: the rest of its reply may quote a session token."""
    found = re.search(r"<Code>(\w+)</Code>", str(error))
    if found and found[1] in _FULL:
        return StorageFull("storage_full", "The bucket is full. Nothing was stored.")
    if found:
        cause = f"the server answered {found[1]}"
    elif isinstance(error, PermissionDeniedError | UnauthenticatedError):
        cause = "the credentials were refused"
    else:
        cause = "the server is out of reach, or its endpoint, region or credentials are wrong"
    return Unavailable("store_unavailable", f"The store's bucket cannot be used: {cause}.")
