"""Requests to the service: the key, timeouts, and retries that have one effect."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlsplit

import orjson
import requests
from urllib3.exceptions import InvalidHeader, NewConnectionError
from urllib3.util import Retry

from classifyd.client.bodies import BLOCK_BYTES, Body
from classifyd.client.errors import ServiceError, Unreachable, pass_on

_CONNECT_SECONDS = 20
_LONGEST_PAGE = 1000
_WORTH_RETRYING = (429, 502, 503, 504)
# It sets the pauses. Mounted on the session, it would count attempts in place of seconds, and
# would not see an answer that breaks off in its body.
_BACKOFF = Retry(total=None, backoff_factor=0.1, backoff_max=3, backoff_jitter=0.2)

Query = Mapping[str, Any]


def route(*parts: object, slashes: bool = False) -> str:
    """A path in which no name can reach past its own segment. A row's key may hold slashes."""
    for part in parts:
        pieces = str(part).split("/")
        if part == "" or {".", ".."} & set(pieces) or (len(pieces) > 1 and not slashes):
            raise ValueError(f"{part!r} cannot be the name of anything in the service.")
    return "".join(f"/{quote(str(part), safe='')}" for part in parts)


def _pass_on_header(response: requests.Response) -> None:
    if warnings := response.headers.get("Classifyd-Warnings"):
        pass_on(orjson.loads(warnings))


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float, retry_seconds: float) -> None:
        self.url = _checked_address(url)
        self.timeout = timeout
        self._retry_seconds = retry_seconds
        self._has_connected = False
        self._session = requests.Session()
        # Read once: for each request, it would cost more than a prediction.
        found = self._session.merge_environment_settings(self.url, {}, None, None, None)
        self._session.proxies, self._session.verify = dict(found["proxies"]), found["verify"]
        self._session.trust_env = False
        if key and (key := key.strip()):
            if not key.isprintable():
                raise ValueError("The key holds a line break or another control character.")
            self._session.headers["Authorization"] = f"Bearer {key}".encode()

    def close(self) -> None:
        self._session.close()

    def call(
        self, method: str, path: str, body: Body | None = None, query: Query | None = None
    ) -> Any:
        response = self.send(method, path, body, query)
        if method == "DELETE" and response.status_code != 200:
            return None
        _pass_on_header(response)
        try:
            return orjson.loads(response.content)
        except orjson.JSONDecodeError:
            raise self._foreign_answer(response) from None

    def items(self, path: str, limit: int | None = None, order: str | None = None) -> list[Any]:
        """A list's first `limit` items, or all of them, over as many pages as that takes."""
        query: Query = {"limit": min(limit or _LONGEST_PAGE, _LONGEST_PAGE), "order": order}
        items: list[Any] = []
        while query and (limit is None or len(items) < limit):
            page = self.call("GET", path, query=query)
            if "items" not in page:
                detail = f"{self.url} does not answer as classifyd does."
                raise ServiceError("unexpected_answer", detail)
            items += page["items"]
            # Only the query is taken: behind a proxy, the service may not know its own address.
            query = dict(parse_qsl(urlsplit(page["next"] or "").query))
        return items[:limit]

    def copy_csv(
        self,
        method: str,
        path: str,
        output: IO[bytes],
        body: Body | None = None,
        query: Query | None = None,
    ) -> None:
        """Writes the answer as it arrives."""
        with self.send(method, path, body, query, as_csv=True) as response:
            if not response.headers.get("Content-Type", "").startswith("text/csv"):
                raise self._foreign_answer(response)
            for block in self._blocks(response):
                output.write(block)
        _pass_on_header(response)

    def _blocks(self, response: requests.Response) -> Iterator[bytes]:
        try:
            yield from response.iter_content(BLOCK_BYTES)
        except requests.RequestException:
            detail = f"The answer from {self.url} broke off, so the output is incomplete."
            raise Unreachable("incomplete_answer", detail) from None

    def send(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        query: Query | None = None,
        as_csv: bool = False,
    ) -> requests.Response:
        headers = {"Accept": "text/csv"} if as_csv else {}
        if method == "POST":
            headers["Idempotency-Key"] = os.urandom(16).hex()
        retry, deadline = _BACKOFF, time.monotonic() + self._retry_seconds
        while True:
            asked_pause = 0.0
            try:
                response = self._session.request(
                    method,
                    f"{self.url}/v1{path}",
                    params=query,
                    data=body,
                    headers=headers,
                    timeout=(min(self.timeout, _CONNECT_SECONDS), self.timeout),
                    stream=as_csv,
                    allow_redirects=False,  # one would turn a POST into a GET
                )
            except requests.RequestException as failure:
                error, passing = self._unreachable(failure)
            else:
                self._has_connected = True
                # The attempt whose answer was lost may have done the deleting.
                gone = retry.history and method == "DELETE" and response.status_code == 404
                if response.status_code < 300 or gone:
                    return response
                error = self._refusal(response)
                passing = error.status in _WORTH_RETRYING and error.code != "damaged_file"
                with suppress(InvalidHeader):
                    asked_pause = retry.get_retry_after(response.raw) or 0
            left = deadline - time.monotonic()
            if not passing or left <= asked_pause:
                raise error
            retry = retry.increment()
            time.sleep(asked_pause or min(retry.get_backoff_time(), left))

    def _unreachable(self, failure: requests.RequestException) -> tuple[ServiceError, bool]:
        """The error, and whether it may pass."""
        if isinstance(failure, requests.ReadTimeout):
            detail = f"{self.url} did not answer within {self.timeout:g} seconds."
            return Unreachable("timeout", detail), False
        causes = list(_causes(failure))
        reason = getattr(causes[-1], "strerror", None) or causes[-1]
        if isinstance(failure, requests.exceptions.SSLError):
            detail = f"There is no secure connection to {self.url} ({reason})."
            return Unreachable("tls_failed", detail), False
        if isinstance(failure, requests.exceptions.ProxyError):
            detail = f"The proxy set in the environment does not lead to {self.url} ({reason})."
            return Unreachable("proxy_failed", detail), self._has_connected
        if any(isinstance(each, NewConnectionError | requests.ConnectTimeout) for each in causes):
            # A service that was there is restarting. One that never was is not worth a wait.
            detail = f"No service answers at {self.url} ({reason})."
            return Unreachable("no_service", detail), self._has_connected
        self._has_connected = True
        return Unreachable("connection_lost", f"The connection to {self.url} broke off."), True

    def _refusal(self, response: requests.Response) -> ServiceError:
        try:
            problem = response.json()
            place = problem.get("row"), problem.get("column")
            return ServiceError(problem["code"], problem["detail"], response.status_code, *place)
        except (requests.RequestException, AttributeError, KeyError):
            return self._foreign_answer(response)

    def _foreign_answer(self, response: requests.Response) -> ServiceError:
        status = response.status_code
        detail = f"{self.url} answered {status} {response.reason}, and not as classifyd does."
        if response.is_redirect:
            detail += f" It redirects to {response.headers['Location']}."
        return ServiceError("unexpected_answer", detail, status)


def _causes(failure: BaseException | None) -> Iterator[BaseException]:
    """From the failure down to the operating system's own error."""
    while failure:
        yield failure
        if isinstance(failure, OSError) and failure.errno:
            return
        failure = failure.__cause__ or failure.__context__


def _checked_address(url: str) -> str:
    if "@" in url:
        raise ValueError("The address cannot hold a password. Set CLASSIFYD_API_KEY to the key.")
    with suppress(ValueError):
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        address = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1')}"
        requests.Request("GET", address).prepare()  # fails on a host or port that cannot be
        if parts.scheme in ("http", "https"):
            return address
    raise ValueError(f"{url!r} is not an address such as http://127.0.0.1:8000.")
