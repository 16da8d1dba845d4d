"""Roughly how long a prediction will take, before it is made."""

from itertools import pairwise

from classifyd.model import Classifier
from classifyd.model.explain import most_steps
from classifyd.network.knots import worth_a_table
from classifyd.serving.options import PredictOptions

# Seconds for one of each, on one core.
_MULTIPLICATION = 0.02e-9
_BYTE = 5e-9
_BYTE_OF_TEXT = 100e-9
_COLUMN = 30e-6
"""Of several rows. One row is read without making columns."""
_CELL = 20e-9
_PROBABILITY = 5e-9
_NUMBER_AS_JSON = 50e-9
_OBJECT_OR_CSV_CELL = 300e-9
_EXPLAINING = 200e-6
_LOADING_AN_ENCODER = 0.3
"""Counted every time, so that no web worker ever loads one, or waits for a long text."""


class Cost:
    def __init__(self, classifier: Classifier) -> None:
        self._columns, self._classes = len(classifier.columns), len(classifier.classes)
        voters, encoder = classifier.weights[: classifier.voters], classifier.inputs.encoder
        numbers = len(classifier.inputs.centres)
        dense = 2 * numbers if worth_a_table(encoder, voters) else classifier.network.dense
        # A row sets few of the sparse inputs. Those of its texts are counted by the byte.
        layers = pairwise([dense + self._columns, *classifier.network.widths[1:].tolist()])
        multiplications = len(voters) * sum(before * after for before, after in layers)
        self._row = multiplications * _MULTIPLICATION
        self._row += self._columns * _CELL + self._classes * _PROBABILITY
        self._explaining_steps = most_steps(classifier)
        reads_text = any(column.kind == "text" for column in classifier.columns)
        self._byte = _BYTE_OF_TEXT if reads_text else _BYTE
        self._fixed = _LOADING_AN_ENCODER if classifier.inputs.text_encoder else 0

    def seconds(self, options: PredictOptions, rows: int, size: int, as_csv: bool) -> float:
        """`size` is that of the rows as they were sent, in bytes."""
        listed = self._classes * (options.probabilities + options.activations + bool(options.top))
        row = self._row + listed * _NUMBER_AS_JSON
        row += min(options.top, self._classes) * _OBJECT_OR_CSV_CELL
        if options.explain:
            row += _EXPLAINING + self._explaining_steps * self._row
        if as_csv:
            row += (self._columns + listed) * _OBJECT_OR_CSV_CELL
        by_column = self._columns * _COLUMN if rows > 1 or as_csv else 0
        return self._fixed + by_column + rows * row + size * self._byte
