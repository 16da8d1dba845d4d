"""The classifier: fitting, predicting, scoring and its serialised forms. It does no I/O."""

from classifyd.model.classifier import Classifier
from classifyd.model.export.formats import (
    from_json,
    from_safetensors,
    safetensors_document,
    to_json,
    to_safetensors,
)
from classifyd.model.fitting.budget import check_job
from classifyd.model.fitting.fit import Fit
from classifyd.model.metrics import score, score_pieces
from classifyd.model.outcome import Outcome
from classifyd.model.training import Training
from classifyd.network.inference import Prediction

__all__ = [
    "Classifier",
    "Fit",
    "Outcome",
    "Prediction",
    "Training",
    "check_job",
    "from_json",
    "from_safetensors",
    "safetensors_document",
    "score",
    "score_pieces",
    "to_json",
    "to_safetensors",
]
