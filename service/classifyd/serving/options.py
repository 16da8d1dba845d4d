"""What a caller may ask of a prediction."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PredictOptions:
    strict: bool = False
    probabilities: bool = False
    activations: bool = False
    min_confidence: float = 0
    top: int = 0
    explain: int = 0
