"""Query strings. No option is ever ignored: the caller would take it to have been applied."""

from collections.abc import Collection, Iterable
from urllib.parse import unquote_plus

from marshmallow import Schema

from classifyd.errors import Invalid, suggestion

Pair = tuple[str, str]


def query_pairs(query: str) -> list[Pair]:
    """`query` is as WSGI gives it. `parse_qsl` would take a fifth of a one-row prediction."""
    pairs = [part.partition("=")[::2] for part in query.split("&") if part]
    if query.isascii() and "%" not in query and "+" not in query:
        return pairs
    return [(_decoded(name), _decoded(value)) for name, value in pairs]


def _decoded(text: str) -> str:
    return unquote_plus(text if text.isascii() else text.encode("latin-1").decode(errors="replace"))


def option_names(schema: type[Schema]) -> frozenset[str]:
    return frozenset(field.data_key or name for name, field in schema().fields.items())


def check_options(names: Iterable[str], options: Collection[str]) -> None:
    seen = set()
    for name in names:
        if name not in options:
            known = f" It takes {', '.join(sorted(options)) or 'none'}."
            hint = suggestion(name, options) or known
            raise Invalid("unknown_option", f"This route has no query option {name!r}.{hint}")
        if name in seen:
            raise Invalid("repeated_option", f"The query option {name!r} is given more than once.")
        seen.add(name)
