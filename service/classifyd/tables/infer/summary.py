"""What is known of a batch, or of all a network's batches, without reading their rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from classifyd.tables.infer.kinds import guess_kind
from classifyd.tables.infer.profile import Profile
from classifyd.tables.parse.labels import classes_of, exact_key, label_places
from classifyd.tables.parse.names import by_known_name, match_names
from classifyd.tables.typed import Kind, Label

_EMPTY = vars(Profile())


@dataclass(frozen=True)
class Summary:
    rows: int = 0
    batches: int = 0
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    labels: Sequence[tuple[Label, int]] = ()
    """Each class as it was first sent, with its number of rows."""

    @staticmethod
    def merge(summaries: Iterable["Summary"]) -> "Summary":
        """The summary of all the batches, which must come in the order of their upload."""
        rows = batches = 0
        profiles: dict[str, list[Profile]] = defaultdict(list)
        labels: dict[str, tuple[Label, int]] = {}
        for summary in summaries:
            rows += summary.rows
            batches += summary.batches
            matches = match_names(summary.profiles, profiles)
            for name, profile in summary.profiles.items():
                profiles[matches.get(name, name)].append(profile)
            for label, count in summary.labels:
                key = exact_key(label)
                first, earlier = labels.get(key, (label, 0))
                labels[key] = first, earlier + count
        merged = {name: Profile.merge(parts) for name, parts in profiles.items()}
        return Summary(rows, batches, merged, list(labels.values()))

    def to_json(self) -> dict[str, Any]:
        # Columns are a list, because a database need not keep the order of an object's keys.
        columns = [
            [name, {key: value for key, value in vars(profile).items() if value != _EMPTY[key]}]
            for name, profile in self.profiles.items()
        ]
        labels = list(map(list, self.labels))
        return {"rows": self.rows, "batches": self.batches, "columns": columns, "labels": labels}

    @staticmethod
    def from_json(document: Mapping[str, Any]) -> "Summary":
        profiles = {name: Profile(**fields) for name, fields in document["columns"]}
        labels = [(label, count) for label, count in document["labels"]]
        return Summary(document["rows"], document["batches"], profiles, labels)

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(self.profiles)

    def in_every_batch(self, name: str) -> bool:
        return self.profiles[name].batches == self.batches

    def class_counts(self, declared: Sequence[Label] | None) -> list[tuple[Label, int]]:
        classes = declared or classes_of(label for label, _ in self.labels)
        counts = [0] * len(classes)
        places = label_places([label for label, _ in self.labels], classes)
        for place, (_, count) in zip(places, self.labels, strict=True):
            counts[place] += count
        return list(zip(classes, counts, strict=True))

    def kinds(self, overrides: Mapping[str, Kind]) -> dict[str, Kind]:
        chosen = by_known_name(overrides, self.profiles)
        several = len(self.profiles) > 2
        return {
            name: chosen.get(name)
            or guess_kind(name, profile, self.rows, leads=several and position == 0)
            for position, (name, profile) in enumerate(self.profiles.items())
        }
