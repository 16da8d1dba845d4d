"""The dashboard and the API's page. Links in them are relative, so they work under any prefix."""

from importlib.util import find_spec
from pathlib import Path

from flask import Blueprint, Response, send_from_directory

blueprint = Blueprint("pages", __name__)

_WEB = Path(__file__).parents[1]
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def _send(folder: Path, name: str) -> Response:
    response = send_from_directory(folder, name)
    response.headers["Content-Security-Policy"] = _POLICY
    return response


@blueprint.get("/", defaults={"name": "index.html"})
@blueprint.get("/dashboard/<path:name>")
def dashboard(name: str) -> Response:
    return _send(_WEB / "dashboard", name)


@blueprint.get("/docs")
def api_page() -> Response:
    return _send(_WEB / "api_page", "index.html")


@blueprint.get("/docs/")
def api_page_with_slash() -> Response:
    """The page's relative links would break at this address."""
    return Response(status=308, headers={"Location": "../docs"})


@blueprint.get("/docs/<name>")
def api_page_asset(name: str) -> Response:
    if name == "start.js":
        return _send(_WEB / "api_page", name)
    package = find_spec("flask_swagger_ui")
    assert package and package.origin
    return _send(Path(package.origin).with_name("dist"), name)
