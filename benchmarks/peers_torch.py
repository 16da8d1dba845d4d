"""An ordinary PyTorch training loop, with the interface of scikit-learn's MLP."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin


class TorchNetwork(ClassifierMixin, BaseEstimator):
    """PyTorch has no default network, so these are scikit-learn's with a quarter of the epochs."""

    def __init__(
        self, hidden_layer_sizes: Sequence[int] = (100,), batch_size: int = 200, max_iter: int = 50
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.batch_size = batch_size
        self.max_iter = max_iter

    def fit(self, rows: np.ndarray, labels: np.ndarray) -> Self:
        torch.manual_seed(0)
        torch.set_num_threads(1)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        inputs, targets = torch.tensor(rows, dtype=torch.float32), torch.tensor(indices)
        widths = pairwise([rows.shape[1], *self.hidden_layer_sizes, len(self.classes_)])
        layers = [part for pair in widths for part in (torch.nn.Linear(*pair), torch.nn.ReLU())]
        self.network_ = torch.nn.Sequential(*layers[:-1])
        optimizer = torch.optim.Adam(self.network_.parameters(), fused=True)
        for _ in range(self.max_iter):
            for batch in torch.randperm(len(inputs)).split(self.batch_size):
                optimizer.zero_grad()
                nets = self.network_(inputs[batch])
                torch.nn.functional.cross_entropy(nets, targets[batch]).backward()
                optimizer.step()
        return self

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return (
                self.network_(torch.tensor(rows, dtype=torch.float32)).double().softmax(1).numpy()
            )
