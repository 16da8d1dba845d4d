"""Features that a version reads, and makes no inputs of."""

from dataclasses import dataclass, replace

from classifyd.tables.typed import UNSEEN, Dataset


@dataclass(frozen=True)
class LeftOut:
    numbers: tuple[int, ...] = ()
    """Columns of `Features.numbers`."""
    categories: tuple[int, ...] = ()
    """Columns of `Features.codes`."""
    group: str | None = None
    """A column that names groups. Even if it is a number, each of its values gets an input."""

    def __or__(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(self.numbers + other.numbers, self.categories + other.categories, self.group)

    def blanked(self, dataset: Dataset) -> Dataset:
        """Inputs that are chosen from these rows ignore those features."""
        numbers, codes = dataset.features.numbers, dataset.features.codes
        if self.numbers:
            numbers = numbers.copy()
            numbers[:, self.numbers] = 0
        if self.categories:
            codes = codes.copy()
            codes[:, self.categories] = UNSEEN
        return replace(dataset, features=replace(dataset.features, numbers=numbers, codes=codes))


NOTHING = LeftOut()
