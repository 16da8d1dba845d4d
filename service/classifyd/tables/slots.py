"""Where each used column goes among the features."""

from collections.abc import Iterable
from dataclasses import dataclass

from classifyd.tables.typed import DATE_PARTS, Column


@dataclass(frozen=True, slots=True)
class Slot:
    column: Column
    place: int
    """Its first column in Features.numbers, or its column in Features.codes; 0 for text."""

    @property
    def places(self) -> slice:
        return slice(
            self.place, self.place + (len(DATE_PARTS) if self.column.kind == "date" else 1)
        )


@dataclass(frozen=True)
class Layout:
    slots: list[Slot]
    numbers: int
    categories: int


def lay_out(columns: Iterable[Column]) -> Layout:
    slots = []
    numbers = categories = 0
    for column in columns:
        if column.kind in ("number", "date"):
            slots.append(Slot(column, numbers))
            numbers = slots[-1].places.stop
        elif column.kind == "category":
            slots.append(Slot(column, categories))
            categories += 1
        elif column.kind == "text":
            slots.append(Slot(column, 0))
    return Layout(slots, numbers, categories)


def slot_of(columns: Iterable[Column], name: str | None) -> Slot | None:
    """None if no used column has that name."""
    return next((slot for slot in lay_out(columns).slots if slot.column.name == name), None)
