"""A loaded version: rows in, predictions or metrics out."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from classifyd.errors import Invalid
from classifyd.model import Classifier, Prediction, score
from classifyd.tables import Converter, Notes, Table
from classifyd.tables.typed import Label


class Predictor:
    def __init__(self, number: int, classifier: Classifier) -> None:
        self.number = number
        self.classifier = classifier
        self._converter = Converter(classifier.columns, classifier.label, classifier.classes)
        self._labels = np.array(classifier.classes, dtype=object)

    def predict(self, table: Table, notes: Notes) -> Prediction:
        return self.classifier.predict(self._converter.features(table, notes))

    def labels(self, prediction: Prediction, min_confidence: float = 0) -> list[Label | None]:
        labels = self._labels[prediction.indices]
        if min_confidence:
            labels[prediction.confidences < min_confidence] = None
        return labels.tolist()  # type: ignore[no-any-return]

    def evaluate(self, tables: Iterable[Table], notes: Notes) -> dict[str, Any]:
        predictions, targets = [], []
        for table in tables:
            features, known = self._converter.labelled(table, notes)
            predictions.append(self.classifier.predict(features))
            targets.append(known)
        if not sum(map(len, targets)):
            raise Invalid("no_rows", "No row has a label that this version knows.")
        joined = Prediction(*map(np.concatenate, zip(*predictions, strict=True)))
        return score(joined, np.concatenate(targets), self.classifier.classes)


def warnings_of(notes: Notes, strict: bool) -> list[dict[str, str]]:
    notices = notes.to_list()
    if strict and notices:
        raise Invalid(notices[0].code, notices[0].message, column=notices[0].column)
    return [notice.to_json() for notice in notices]
