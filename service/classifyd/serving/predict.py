"""The one path from rows to answers, behind GET, POST, CSV, evaluations and /v2."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifyd.errors import Invalid
from classifyd.model import Classifier, Prediction, score_pieces
from classifyd.model.decision import decision_for
from classifyd.model.explain import Explainer
from classifyd.policy import Policy
from classifyd.serving.cost import Cost
from classifyd.serving.monitor import Watch
from classifyd.serving.oddities import note_oddities
from classifyd.serving.options import PredictOptions
from classifyd.serving.reasons import reasons
from classifyd.tables import Converter, Features, Label, Notes, Table

# Rows are predicted a piece at a time, so that memory does not grow as rows times classes.
_PROBABILITIES_IN_A_PIECE = 2**18
_EXPLAINED_IN_A_PIECE = 64


class Predictor:
    """A loaded version, under its network's policy. It is shared by threads."""

    def __init__(self, number: int, classifier: Classifier, policy: Policy, watch: Watch) -> None:
        self.number = number
        self.classifier = classifier
        self.policy = policy
        self.watch = watch
        self.decision = decision_for(classifier, policy)
        self.cost = Cost(classifier)
        self.converter = Converter(classifier.columns, classifier.label, classifier.classes)
        self.labels = np.array([*classifier.classes, None], dtype=object)
        """By a class's index, or by WITHHELD."""

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.classifier)


@dataclass(slots=True)
class Piece:
    """The answers to some consecutive rows."""

    table: Table
    rows: slice
    """Where they are in the table that was sent."""
    features: Features
    prediction: Prediction
    """With the class that was decided on, even where it is withheld."""
    choices: NDArray[np.int64]
    """The index of the class that each row is answered with, or WITHHELD."""
    lists: dict[str, Any]
    """What the options ask for, by its name in a reply. Each has an entry for each row."""


@dataclass(slots=True)
class Answer:
    version: int
    classes: tuple[Label, ...]
    pieces: Iterator[Piece]
    """At least one. Rows are read and predicted as this is consumed."""
    _notes: Notes

    @property
    def warnings(self) -> list[dict[str, str]]:
        """Complete once the pieces have been consumed."""
        return [notice.to_json() for notice in self._notes.to_list()]


def predict(predictor: Predictor, tables: Iterable[Table], options: PredictOptions) -> Answer:
    notes = Notes()

    def pieces() -> Iterator[Piece]:
        for table in map(predictor.converter.shaped, tables):
            features = predictor.converter.features(table, notes)
            for piece in _pieces(predictor, table, features, options, notes):
                predictor.watch.observe(
                    piece.table, piece.features, piece.prediction, piece.choices
                )
                yield piece

    return Answer(predictor.number, predictor.classifier.classes, pieces(), notes)


def evaluate(
    predictor: Predictor, tables: Iterable[Table], options: PredictOptions
) -> dict[str, Any]:
    """Predict labelled rows, and score the answers."""
    notes, classes = Notes(), predictor.classifier.classes

    def scored() -> Iterator[tuple[Prediction, NDArray[np.int32]]]:
        rows = 0
        for sent in tables:
            table, features, targets = predictor.converter.labelled(
                sent, notes, predictor.policy.class_map
            )
            rows += len(targets)
            for piece in _pieces(predictor, table, features, options, notes):
                answers = piece.prediction._replace(indices=piece.choices)
                yield answers, targets[piece.rows]
        if not rows:
            found = " ".join(notice.message for notice in notes.to_list()[:2])
            raise Invalid("no_rows", f"No row has a label that this version knows. {found}")

    metrics = score_pieces(scored(), classes)
    metrics |= predictor.decision.report(metrics["confusion_matrix"], metrics["rows"])
    warnings = [notice.to_json() for notice in notes.to_list()]
    return {"version": predictor.number, "classes": classes, **metrics, "warnings": warnings}


def _pieces(
    predictor: Predictor, table: Table, features: Features, options: PredictOptions, notes: Notes
) -> Iterator[Piece]:
    notes.extend(predictor.decision.warnings)
    note_oddities(predictor.classifier, table, features, notes)
    if options.strict and (notices := notes.to_list()):
        raise Invalid(notices[0].code, notices[0].message, column=notices[0].column)
    count = len(features)
    size = max(1, _PROBABILITIES_IN_A_PIECE // len(predictor.classifier.classes))
    if options.explain:
        size = min(size, _EXPLAINED_IN_A_PIECE)
    for start in range(0, count, size):
        rows, own, some = slice(start, start + size), table, features
        if count > size:
            own, some = table.take(np.arange(*rows.indices(count))), features.take(rows)
        piece = Piece(own, rows, some, *_answer(predictor, some, options))
        if options.explain:
            cells, chosen = predictor.converter.cells(own), piece.prediction.indices.tolist()
            found = reasons(predictor.explainer, some, cells, chosen, options.explain)
            piece.lists["reasons"] = found
        yield piece


def _answer(
    predictor: Predictor, features: Features, options: PredictOptions
) -> tuple[Prediction, NDArray[np.int64], dict[str, Any]]:
    prediction = predictor.decision.choose(predictor.classifier.predict(features))
    choices = predictor.decision.answers(prediction, options.min_confidence)
    lists = {"labels": predictor.labels[choices].tolist(), "confidences": prediction.confidences}
    if options.probabilities:
        lists["probabilities"] = prediction.probabilities
    if options.activations:
        lists["activations"] = prediction.activations
    if options.top:
        lists["top"] = _likeliest(predictor, prediction.probabilities, options.top)
    return prediction, choices, lists


def _likeliest(
    predictor: Predictor, probabilities: NDArray[np.float64], count: int
) -> list[list[dict[str, Any]]]:
    order = np.argsort(-probabilities, kind="stable")[:, :count]
    labels, chances = predictor.labels[order], np.take_along_axis(probabilities, order, axis=1)
    return [
        [{"label": label, "probability": chance} for label, chance in zip(*row, strict=True)]
        for row in zip(labels.tolist(), chances.tolist(), strict=True)
    ]
