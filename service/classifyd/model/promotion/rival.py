"""The live version, with a new job's rows as it reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from classifyd.model.classifier import Classifier
from classifyd.model.splits import Ranks
from classifyd.tables.parse.labels import renamed
from classifyd.tables.slots import lay_out
from classifyd.tables.typed import UNSEEN, Dataset, Features, Label


@dataclass(frozen=True)
class Rival:
    classifier: Classifier
    dataset: Dataset
    """The job's rows, read as for a job that starts from `classifier`."""
    class_map: Mapping[str, Label]

    @cached_property
    def targets(self) -> Ranks:
        """Each row's class among its own, or -1."""
        return self.classifier.places_of(self.dataset.classes)[self.dataset.targets]

    def classes_in(self, other: Classifier) -> Ranks:
        """For each of its classes, the place among the other's of the one it has become, or -1."""
        return other.places_of(renamed(self.classifier.classes, self.class_map))

    def features(self, rows: Ranks) -> Features:
        """Without the columns and the values that have come since."""
        features, columns = self.dataset.features.take(rows), self.classifier.columns
        layout = lay_out(columns)
        known = [len(column.values) for column in columns if column.kind == "category"]
        codes = features.codes[:, : layout.categories]
        return replace(
            features,
            numbers=np.ascontiguousarray(features.numbers[:, : layout.numbers]),
            codes=np.where(codes < np.array(known, np.int32), codes, np.int32(UNSEEN)),
            texts=features.texts[: sum(column.kind == "text" for column in columns)],
        )
