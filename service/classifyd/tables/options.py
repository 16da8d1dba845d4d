"""What a request may say about its file, to settle what the file leaves open."""

from dataclasses import dataclass

from classifyd.errors import Invalid

_LAYOUT = ("header_row", "skip_rows")
_TAKEN_BY = {
    "CSV": (*_LAYOUT, "separator", "escape", "charset"),
    "xlsx": (*_LAYOUT, "sheet"),
    "JSON": ("charset",),
}
FILE_OPTIONS = (*_TAKEN_BY["CSV"], "sheet")
"""Those that only some formats take."""


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    separator: str | None = None
    escape: str | None = None
    charset: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    content_charset: str | None = None
    """That of the content type, which clients may add to a body of any format."""

    def check_fit(self, form: str) -> None:
        for option in FILE_OPTIONS:
            if getattr(self, option) is not None and option not in _TAKEN_BY.get(form, ()):
                raise inapplicable(option, f"the body, which is {form}")


def inapplicable(option: str, what: str) -> Invalid:
    """Were it ignored, the caller would take it to have been applied."""
    return Invalid("inapplicable_option", f"_{option} does not apply to {what}. Leave it out.")


NO_OPTIONS = ReadOptions()
