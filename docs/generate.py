"""Rewrites what comes from the code, in docs/ and in the client: python -m docs.generate"""

import json
import re
from pathlib import Path

from classifyd.cli.service_commands import serve
from classifyd.settings import FROM_THE_DATA, RECIPES, SETTINGS
from docs.reply_types import reply_types

DOCS = Path(__file__).parent
REPLIES = DOCS.parent / "service" / "classifyd" / "client" / "replies.py"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _code(value: object) -> str:
    if value is None or value == FROM_THE_DATA:
        return value or "not set"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _allowed(schema: dict) -> str:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(map(_allowed, options))
    if "enum" in schema:
        return ", ".join(map(_code, schema["enum"]))
    if schema["type"] == "array":
        return f"a list, each {_allowed(schema['items'])}"
    if schema["type"] == "object":
        return f"a map, each {_allowed(schema['additionalProperties'])}"
    if schema["type"] == "boolean":
        return "`true`, `false`"
    lowest = schema.get("minimum", f"above {schema.get('exclusiveMinimum')}")
    return f"{lowest} to {schema['maximum']:{',' if schema['type'] == 'integer' else 'g'}}"


def settings_table() -> str:
    rows = [
        [
            _code(name),
            setting.help + (" Only with `{}: {}`.".format(*setting.needs) if setting.needs else ""),
            _allowed(setting.schema),
            *(_code(setting.defaults[recipe]) for recipe in RECIPES),
        ]
        for name, setting in SETTINGS.items()
    ]
    return _table(["Setting", "Meaning", "Values", *map(_code, RECIPES)], rows)


def options_table() -> str:
    rows = []
    for option in serve.params:
        default = option.to_info_dict()["default"]
        shown = "one a core, up to 4" if option.name.endswith("_workers") else _code(default)
        choices = ", ".join(map(_code, getattr(option.type, "choices", ())))
        rows.append([_code(option.opts[0]), shown, option.help or choices])
    return _table(["Option", "Default", "Meaning"], rows)


def fresh_pages() -> dict[Path, str]:
    """Each file as it should be. Its generated part stands between two comments."""
    between = re.compile(r"(<!-- generated -->[^\n]*\n).*^([^\n]*<!-- end -->)", re.S | re.M)
    parts = {
        DOCS / "settings.md": settings_table(),
        DOCS / "options.md": options_table(),
        REPLIES: reply_types() + "\n\n",
    }
    pages = {}
    for page, part in parts.items():
        before, opening, closing, after = between.split(page.read_text())
        pages[page] = before + opening + part + closing + after
    return pages


if __name__ == "__main__":
    for page, text in fresh_pages().items():
        page.write_text(text)
