"""A stored batch without one of its rows."""

from dataclasses import replace
from typing import Any

from classifyd.tables.batch import Batch
from classifyd.tables.batch_file import BatchFile
from classifyd.tables.infer.profile import CELL_COUNTS, Profile, profile_of
from classifyd.tables.infer.summary import Summary


def erase_row(data: bytes, position: int, summary: Summary) -> Batch | None:
    """None if it was the only row. Neither the file nor its summary keeps a value of it."""
    file = BatchFile(data)
    numbers = [file.row_numbers[position]]
    if (remainder := file.without_rows(numbers)) is None:
        return None
    rest, row = BatchFile(remainder[0]), file.read_rows(numbers)
    profiles = {}
    for place, (name, profile) in enumerate(summary.profiles.items()):
        own = profile_of(file.column(name, row.columns[place]), leads=False)
        if _shows(profile, own):
            serials = max(0, profile.serials - 1)
            profiles[name] = replace(
                profile_of(rest.column(name), leads=place == 0), serials=serials
            )
        else:
            profiles[name] = _less(profile, own)
    return Batch(remainder[0], Summary(summary.rows - 1, 1, profiles, remainder[1]), [])


def _shows(profile: Profile, cell: Profile) -> bool:
    """Whether the cell is one of the column's extremes, or among the hashes of its values."""
    is_extreme = cell.lowest is not None and cell.lowest in (profile.lowest, profile.highest)
    return is_extreme or any(key in profile.sketch for key in cell.sketch)


def _less(profile: Profile, cell: Profile) -> Profile:
    counts: dict[str, Any] = {
        name: max(0, vars(profile)[name] - vars(cell)[name]) for name in CELL_COUNTS
    }
    return replace(profile, **counts, total=profile.total - cell.total)
