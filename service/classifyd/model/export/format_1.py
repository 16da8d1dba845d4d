"""Export format 1, which stored format 1 also kept its versions in, as today's format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from classifyd.model.export.checks import field, floats, indices
from classifyd.model.held_out import NO_RECORD
from classifyd.model.ranges import unbounded
from classifyd.model.splits import BY_ROWS, CIRCLE


def upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Each field that it lacks gets the value with which it answers as it did."""
    inputs = field(document, "inputs", dict)
    centres = floats(inputs, "centres", np.float64, None)
    return document | {
        "settings": {"text_encoder": False, "text_scale": 1.0} | field(document, "settings", dict),
        "text_vectors": None,
        "linear": [],
        "voters": len(field(document, "members", list)),
        "class_weights": np.ones(len(field(document, "classes", list))),
        "holdout": _holdout(document),
        "familiar": None,
        "held_out": asdict(NO_RECORD),
        "ranges": unbounded(centres)._asdict(),
    }


def _holdout(document: dict[str, Any]) -> dict[str, Any]:
    holdout: dict[str, Any] = field(document, "holdout", dict) | {"scheme": asdict(BY_ROWS)}
    kinds = [field(column, "kind", str) for column in field(document, "columns", list)]
    if "text" in kinds or holdout.get("copies"):
        # Such rows were hashed in another way, so its arcs no longer tell which it has seen.
        shape = len(field(document, "members", list)), len(field(document, "classes", list))
        holdout["lengths"] = np.zeros_like(indices(holdout, "lengths", np.int64, shape, 0, CIRCLE))
    return holdout
