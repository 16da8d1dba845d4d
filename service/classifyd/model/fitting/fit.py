"""Training in slices of time. The members move in step, so one number says where a job is."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from classifyd.errors import Damaged, TrainingFailed
from classifyd.limits import Limits
from classifyd.model.classifier import Classifier
from classifyd.model.fitting.fitted import Fitted, calibrate
from classifyd.model.fitting.stopping import Verdict, held_out_sums, verdict
from classifyd.model.fitting.task import prepare, start_learner
from classifyd.model.fitting.thread_map import ThreadMap
from classifyd.model.inputs.left_out import NOTHING, LeftOut
from classifyd.model.splits import BY_ROWS, Scheme
from classifyd.network.architecture import zero_weights
from classifyd.network.compiling import Doubles, Floats
from classifyd.network.training import train_steps
from classifyd.tables.typed import Dataset

_HISTORY_ENTRIES = 500
_RUNAWAY = 1e6
"""No network that is learning has a weight this large."""


@dataclass
class _Position:
    step: int = 0
    seconds: float = 0.0
    done: bool = False
    checked_step: int = 0
    best_step: int = 0
    best_error: float = math.inf
    history: list[dict[str, Any]] = field(default_factory=list)


class Fit:
    """Trains the members once. The result depends neither on the slices nor on the threads."""

    def __init__(
        self,
        dataset: Dataset,
        settings: Mapping[str, Any],
        *,
        scheme: Scheme = BY_ROWS,
        left_out: LeftOut = NOTHING,
        repeats: Fitted | None = None,
        parent: Classifier | None = None,
        limits: Limits,
        checkpoint: bytes | None = None,
    ) -> None:
        """A fit that `repeats` another stops as far through its steps as that one was best."""
        self._task = task = prepare(dataset, settings, scheme, left_out, parent, limits)
        self._repeats = repeats
        members = task.settings["members"]
        self._learners = [start_learner(task, member, parent) for member in range(members)]
        self._best = zero_weights(task.network, members)
        self._steps_per_epoch = task.steps_per_epoch
        self._planned_steps = task.plan.epochs * self._steps_per_epoch
        self._steps = math.ceil(self._planned_steps * (repeats.best_share if repeats else 1))
        epochs_per_check = math.ceil(task.plan.epochs / _HISTORY_ENTRIES)
        if task.settings["patience"]:
            epochs_per_check = 1
        self._steps_per_check = epochs_per_check * self._steps_per_epoch
        self._steps_per_second = 0.0
        self._at = _Position()
        if checkpoint is not None:
            self._restore(checkpoint)

    @property
    def done(self) -> bool:
        return self._at.done

    @property
    def progress(self) -> float:
        by_time: float = self._at.seconds / (self._task.settings["max_seconds"] or math.inf)
        return 1.0 if self.done else min(max(self._at.step / self._steps, by_time), 1.0)

    @property
    def history(self) -> list[dict[str, Any]]:
        return list(self._at.history)

    def advance(self, seconds: float, threads: int) -> None:
        """Trains for about this long, and for at least one step."""
        at, limit = self._at, self._task.settings["max_seconds"] or math.inf
        until = min(at.seconds + seconds, limit)
        with ThreadMap(min(threads, len(self._learners))) as pool:
            while not at.done:
                self._round(min(until - at.seconds, 1.0), pool)
                if at.seconds >= until:
                    break
        if at.seconds >= limit and not at.done:
            if at.checked_step < at.step:
                self._check([self._validate(member) for member in range(len(self._learners))])
            at.done = True

    def run(self) -> Fitted:
        """Trains to the end on one thread, for a fit too brief to need slices."""
        while not self.done:
            self.advance(math.inf, threads=1)
        return self.finish()

    def checkpoint(self) -> bytes:
        position = np.frombuffer(json.dumps(asdict(self._at)).encode(), np.uint8)
        return safetensors.numpy.save({**self._state(), "position": position})

    def finish(self) -> Fitted:
        if not self.done:
            raise RuntimeError("Training has not ended.")
        for weights in (*self._best, *(each.parameters.weights for each in self._learners)):
            if not np.abs(weights).max() < _RUNAWAY:
                raise self._divergence("the weights grew without bound")
        at, task = self._at, self._task
        if task.settings["linear_path"] and at.seconds >= (
            task.settings["max_seconds"] or math.inf
        ):
            task = replace(
                task, settings=task.settings | {"linear_path": False}
            )  # No time is left.
        share, epochs = at.best_step / self._planned_steps, at.step / self._steps_per_epoch
        return calibrate(task, self._best, share, epochs, self._repeats)

    def _round(self, seconds: float, pool: ThreadMap) -> None:
        """Takes every member to the next check, or as far towards it as the time allows."""
        at, began = self._at, time.perf_counter()
        next_check = min(at.checked_step + self._steps_per_check, self._steps)
        last = min(at.step + 1 + int(seconds * self._steps_per_second), next_check)
        train = partial(self._train, last=last, validate=last == next_check)
        sums = pool.map(train, len(self._learners))
        steps, at.step = last - at.step, last
        if last == next_check:
            self._check(sums)
        elapsed = max(time.perf_counter() - began, 1e-9)
        self._steps_per_second = steps / elapsed
        at.seconds += elapsed

    def _train(self, member: int, last: int, validate: bool) -> Doubles:
        task, learner = self._task, self._learners[member]
        problem = (task.network, task.inputs.encoder, task.rows, task.goal, task.plan)
        train_steps(*problem, learner, self._steps_per_epoch, self._at.step, last)
        if not math.isfinite(learner.loss[0]):
            raise self._divergence("the loss is no longer a finite number")
        return self._validate(member) if validate else np.empty(0)

    def _current(self, member: int) -> Floats:
        parameters = self._learners[member].parameters
        return parameters.average if self._task.plan.averaging else parameters.weights

    def _validate(self, member: int) -> Doubles:
        return held_out_sums(self._task, member, self._current(member))

    def _check(self, sums: list[Doubles]) -> None:
        """Records the epoch, keeps the weights if they are the best yet, and decides to stop."""
        at, task = self._at, self._task
        held_out = verdict(task, sums)
        if held_out and not math.isfinite(held_out.loss):
            raise self._divergence("the validation loss is no longer a finite number")
        if held_out is None or held_out.error < at.best_error:
            at.best_step, at.best_error = at.step, held_out.error if held_out else math.inf
            for member, best in enumerate(self._best):
                best[:] = self._current(member)
        self._record(held_out)
        at.checked_step = at.step
        stale_epochs = (at.step - at.best_step) / self._steps_per_epoch
        at.done = at.step == self._steps or stale_epochs >= (task.settings["patience"] or math.inf)

    def _record(self, held_out: Verdict | None) -> None:
        at, total, seen = self._at, 0.0, 0.0
        for learner in self._learners:
            total, seen = total + learner.loss[0], seen + learner.loss[1]
            learner.loss[:] = 0
        if len(at.history) == _HISTORY_ENTRIES:
            del at.history[1::2]
        entry = {
            "epoch": math.ceil(at.step / self._steps_per_epoch),
            "loss": float(total / seen),
            "validation_loss": held_out.loss if held_out else None,
            "validation_accuracy": held_out.accuracy if held_out else None,
        }
        at.history.append(entry)

    def _divergence(self, symptom: str) -> TrainingFailed:
        settings = self._task.settings
        advice = f"Try a learning_rate well below {settings['learning_rate']:g}"
        if settings["scaling"] == "none":
            advice += ", or a scaling other than 'none'"
        return TrainingFailed("diverged", f"Training diverged: {symptom}. {advice}.")

    def _state(self) -> dict[str, NDArray[Any]]:
        """The arrays that change. A gradient is zero between steps, and an order is redrawn."""
        state: dict[str, NDArray[Any]] = {"best": self._best}
        for member, learner in enumerate(self._learners):
            state |= {f"{member}.gains": learner.gains, f"{member}.loss": learner.loss}
            for part in ("parameters", "whitened"):
                for name, array in getattr(learner, part)._asdict().items():
                    if name != "gradient":
                        state[f"{member}.{part}.{name}"] = array
        return state

    def _restore(self, checkpoint: bytes) -> None:
        try:
            saved = safetensors.numpy.load(checkpoint)
            self._at = _Position(**json.loads(saved["position"].tobytes()))
            for name, array in self._state().items():
                array[:] = saved[name].reshape(array.shape)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise Damaged("damaged_checkpoint", "The checkpoint does not fit this job.") from error
