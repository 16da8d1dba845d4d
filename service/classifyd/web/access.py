"""Who may ask for what."""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from classifyd.web.problems import Forbidden, Unauthorized


class Access(Enum):
    PROBE = auto()
    """Open to anyone, from anywhere."""
    PAGE = auto()
    """Holds no user's data, so it needs no key."""
    PREDICT = auto()
    FULL = auto()


@dataclass(frozen=True)
class Keys:
    api: str | None = field(default=None, repr=False)
    predict: str | None = field(default=None, repr=False)


_PROXY_HEADERS = frozenset(
    [
        "HTTP_FORWARDED",
        "HTTP_VIA",
        "HTTP_X_FORWARDED_FOR",
        "HTTP_X_FORWARDED_HOST",
        "HTTP_X_FORWARDED_PREFIX",
        "HTTP_X_FORWARDED_PROTO",
        "HTTP_X_REAL_IP",
    ]
)
_SET_A_KEY = "To serve others, set CLASSIFYD_API_KEY."


def admit(environ: Mapping[str, Any], needed: Access, keys: Keys) -> None:
    if needed is Access.PROBE:
        return
    if keys.api is None:
        _admit_local(environ, needed)
    elif needed is not Access.PAGE:
        _admit_key(environ.get("HTTP_AUTHORIZATION", ""), needed, keys)


def _admit_key(authorization: str, needed: Access, keys: Keys) -> None:
    scheme, _, key = authorization.partition(" ")
    given = key.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    if keys.api and hmac.compare_digest(given, keys.api.encode()):
        return
    if not (keys.predict and hmac.compare_digest(given, keys.predict.encode())):
        detail = "The key is wrong." if given else "Send a key as `Authorization: Bearer KEY`."
        raise Unauthorized("unauthorized", detail)
    if needed is not Access.PREDICT:
        raise Forbidden("predict_key", "This key allows only predictions.")


def _admit_local(environ: Mapping[str, Any], needed: Access) -> None:
    """With no key, only programs on this machine and our own pages get in."""
    # HTTP/1.0 is the only trace that nginx leaves when it is not told to add headers.
    if not _PROXY_HEADERS.isdisjoint(environ) or environ["SERVER_PROTOCOL"] == "HTTP/1.0":
        raise Forbidden(
            "proxy_without_key",
            f"The request has a proxy's headers or uses HTTP/1.0, as proxies do. {_SET_A_KEY}",
        )
    host = environ.get("HTTP_HOST", "")
    if not _names_this_machine(host):
        raise Forbidden("foreign_host", f"The Host header is not a loopback name. {_SET_A_KEY}")
    own_origin = f"http://{host}"
    foreign = environ.get("HTTP_ORIGIN", own_origin) != own_origin
    foreign |= environ.get("HTTP_SEC_FETCH_SITE", "none") not in ("none", "same-origin")
    # Another site may link to a page, which shows it nothing.
    if foreign and needed is not Access.PAGE:
        raise Forbidden("foreign_origin", f"A page from another origin sent this. {_SET_A_KEY}")


@lru_cache(maxsize=64)
def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"
