"""A job's training, in slices of time: a fit that is validated, and the one that completes it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from classifyd.errors import Damaged
from classifyd.limits import Limits
from classifyd.model.classifier import Classifier
from classifyd.model.fitting.fit import Fit
from classifyd.model.fitting.fitted import Fitted
from classifyd.model.inputs.codes import as_codes
from classifyd.model.metrics import score
from classifyd.model.outcome import Outcome, conclude
from classifyd.model.second_opinion import with_second_opinion
from classifyd.model.splits import BY_ROWS, Mask
from classifyd.model.validation.choice import Choice
from classifyd.tables.typed import Dataset


class Training:
    """After a split by time, the fit is repeated on all rows: the latest have the most to teach.

    After a split by group, a second fit learns the groups themselves, for when they come again.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Mapping[str, Any],
        choice: Choice,
        *,
        parent: Classifier | None = None,
        limits: Limits,
        checkpoint: bytes | None = None,
    ) -> None:
        self._dataset, self._choice, self._parent = dataset, choice, parent
        self._limits = limits
        self._count = 2 if choice.scheme.by == "time" or self._learns_groups() else 1
        self._settings = choice.settings_for(dataset, settings, parent)
        self._max_seconds = self._settings.get("max_seconds")
        if self._max_seconds:
            self._settings["max_seconds"] /= self._count
        self._start = partial(
            Fit,
            dataset,
            scheme=choice.scheme,
            left_out=choice.left_out,
            parent=parent,
            limits=limits,
        )
        saved = {} if checkpoint is None else _unpack(checkpoint)
        self._fits = [self._start(self._settings, checkpoint=saved.get("0"))]
        self._fitted: list[Fitted] = []
        self._move_on(saved.get("1"))

    @property
    def done(self) -> bool:
        return len(self._fitted) == self._count

    @property
    def progress(self) -> float:
        return sum(fit.progress for fit in self._fits) / self._count

    @property
    def history(self) -> list[dict[str, Any]]:
        return self._fits[0].history

    def advance(self, seconds: float, threads: int) -> None:
        self._fits[-1].advance(seconds, threads)
        self._move_on(None)

    def checkpoint(self) -> bytes:
        states = (np.frombuffer(fit.checkpoint(), np.uint8) for fit in self._fits)
        return safetensors.numpy.save({str(index): state for index, state in enumerate(states)})

    def finish(self, among: Mask | None = None) -> Outcome:
        """Only the held-out rows `among` those given are measured."""
        validated, last, choice = self._fitted[0], self._fitted[-1], self._choice
        final = last.classifier
        if choice.scheme.by == "group" and last is not validated:
            final = replace(validated.classifier, familiar=last.classifier)
            choice = replace(choice, familiar=_scores(last, self._dataset))
        settings = validated.classifier.settings | {"max_seconds": self._max_seconds}
        final = replace(final, settings=settings)
        outcome = conclude(self._dataset, choice, validated, final, among)
        final = outcome.classifier
        held_out = with_second_opinion(final.held_out, self._dataset, validated, self._limits)
        return replace(outcome, classifier=replace(final, held_out=held_out))

    def _learns_groups(self) -> bool:
        if self._parent:
            return self._parent.familiar is not None
        scheme, left_out = self._choice.scheme, self._choice.left_out
        is_input = left_out.categories or as_codes(self._dataset, scheme.column)
        return scheme.by == "group" and bool(is_input)

    def _move_on(self, checkpoint: bytes | None) -> None:
        while not self.done and self._fits[-1].done:
            self._fitted.append(fitted := self._fits[-1].finish())
            if self._choice.scheme.by == "time" and fitted.why_no_validation:
                self._count = len(self._fitted)  # It has learned from every row.
            elif not self.done:
                self._fits.append(self._second_fit(fitted, checkpoint))

    def _second_fit(self, first: Fitted, checkpoint: bytes | None) -> Fit:
        scheme, left_out = self._choice.scheme, self._choice.left_out
        if scheme.by == "time":
            on_all = self._settings | {"validation_fraction": 0, "patience": None}
            return self._start(on_all, repeats=first, checkpoint=checkpoint)
        return self._start(
            self._settings,
            scheme=BY_ROWS,
            left_out=replace(left_out, categories=(), group=scheme.column),
            parent=self._parent.familiar if self._parent else None,
            checkpoint=checkpoint,
        )


def _scores(fitted: Fitted, dataset: Dataset) -> dict[str, float] | None:
    if not len(fitted.rows):
        return None
    metrics = score(fitted.prediction, dataset.targets[fitted.rows], dataset.classes)
    return {name: metrics[name] for name in ("accuracy", "log_loss")}


def _unpack(checkpoint: bytes) -> dict[str, bytes]:
    try:
        return {name: state.tobytes() for name, state in safetensors.numpy.load(checkpoint).items()}
    except SafetensorError as error:
        raise Damaged("damaged_checkpoint", "The checkpoint does not fit this job.") from error
