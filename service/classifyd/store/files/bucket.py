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
# Unless one of these is set in full, the client searches the network for a metadata service.
_CREDENTIAL_SOURCES = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
_SILENCE = timedelta(seconds=30)
# The client counts the time spent sending as silence. It sends 5 MiB in one request at most.
_LARGE_UPLOAD_BYTES = 256 * 1024
_SILENCE_IN_LARGE_UPLOADS = timedelta(minutes=15)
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
        _require_credentials()
        self._endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), "")
        if self._endpoint and not re.fullmatch(r"https?://[^\s@]+", self._endpoint):
            raise Invalid("bad_store", "AWS_ENDPOINT_URL must look like https://HOST:PORT.")
        self._name, self._prefix = parts[1], parts[2].strip("/")

    @cached_property
    def _client(self) -> S3Store:
        return self._new_client(_SILENCE)

    @cached_property
    def _patient_client(self) -> S3Store:
        return self._new_client(_SILENCE_IN_LARGE_UPLOADS)

    def _new_client(self, silence: timedelta) -> S3Store:
        return S3Store(
            self._name,
            prefix=self._prefix or None,
            disable_bulk_delete=True,  # Not every server has that call.
            client_options={
                "allow_http": self._endpoint.startswith("http://"),
                "connect_timeout": "3s",
                "read_timeout": silence,
                "timeout": "1h",
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
        )

    def create(self) -> None:
        """A prefix needs no making, and the bucket is its owner's to make."""

    def check(self) -> None:
        """S3 has no way to ask whether a write would be allowed."""

    def write(self, name: str, data: bytes) -> None:
        client = self._patient_client if len(data) > _LARGE_UPLOAD_BYTES else self._client
        with _clear_errors():
            client.put(name, data, max_concurrency=4)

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


def _require_credentials() -> None:
    if any(all(map(os.environ.get, source)) for source in _CREDENTIAL_SOURCES):
        return
    advice = (
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
        "or AWS_METADATA_ENDPOINT to use the machine's own role."
    )
    for source in _CREDENTIAL_SOURCES:
        if any(map(os.environ.get, source)):
            advice = f"Set both {' and '.join(source)}."
    raise Invalid("bad_store", f"An S3 store needs credentials. {advice}")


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
