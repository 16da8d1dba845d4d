"""The training steps. All randomness comes from the seed and the step, so any cut can resume."""

import math
from typing import NamedTuple

import numpy as np

from classifyd.network.architecture import CHUNK_ROWS, Network, scratch_size, stored_size
from classifyd.network.compiling import (
    Doubles,
    Flags,
    Floats,
    Indices,
    Matrix,
    Offsets,
    compiled,
    inlined,
    kernel,
)
from classifyd.network.inputs import Encoder, Rows, expand, sparse_count, sparse_input
from classifyd.network.optimizers import (
    Parameters,
    Update,
    apply_gradient,
    apply_whitened,
    apply_with_gains,
    varied,
    zero_parameters,
)
from classifyd.network.outputs import Goal, error_signals
from classifyd.network.propagation import Chunk, backward, forward, level, random_bits
from classifyd.network.vectors import LANES, aligned_zeros

WARM_UP = 0.05
_LOG_SPREAD_BOUND = 6.0


class Plan(NamedTuple):
    """The settings that the steps follow."""

    epochs: int
    batch_size: int
    shuffle: bool
    adam: bool
    learning_rate: float
    linear_schedule: bool
    momentum: float
    final_momentum: float
    beta2: float
    gain_rate: float
    proportional_steps: bool
    whitener: Matrix
    """[k, k]: decorrelates the first k inputs. It may be empty."""
    weight_decay: float
    dropout: float
    text_dropout: float
    fading: bool
    averaging: float
    eager_inputs: int
    """Later inputs are rare: their weights change only in steps whose rows have them."""
    rare_gains: Floats
    """[inputs]: the share of a step that each rare input takes."""


class Learner(NamedTuple):
    """One network in training."""

    seed: int
    parameters: Parameters
    gains: Matrix
    """[eager inputs, 3]: each gain, and Adam's two averages for it."""
    whitened: Parameters
    loss: Doubles
    """[2]: the sum of the training rows' losses since it was last cleared, and their number."""
    rows: Indices
    order: Indices
    """`rows` in the order of the epoch in `ordered_for`."""
    ordered_for: Offsets
    updated: Flags
    """[inputs], all false between steps."""
    activations: Floats
    spare: Floats


def new_learner(network: Network, rows: Rows, plan: Plan, own_rows: Indices, seed: int) -> Learner:
    """A learner with all of its weights at zero."""
    size, scratch = stored_size(network), scratch_size(network, plan.batch_size)
    whitened = len(plan.whitener) * network.strides[1]
    transposed = max(network.strides[1:-1] * network.strides[2:], default=0)
    gains = np.zeros((plan.eager_inputs, 3), np.float32)
    gains[:, 0] = 1
    return Learner(
        seed=seed,
        parameters=zero_parameters(size, adam=plan.adam, averaged=plan.averaging > 0),
        gains=gains,
        whitened=zero_parameters(whitened, adam=plan.adam, averaged=False),
        loss=np.zeros(2),
        rows=own_rows,
        order=own_rows.copy(),
        ordered_for=np.full(1, -1, np.int64),
        updated=np.zeros(network.widths[0], bool),
        activations=aligned_zeros(scratch),
        spare=aligned_zeros(scratch + transposed + rows.numbers.shape[1]),
    )


@inlined
def _shuffle(learner: Learner, epoch: int) -> None:
    seed, order = random_bits(learner.seed, -1 - epoch), learner.order
    for index, row in enumerate(learner.rows):
        other = (random_bits(seed, index) >> 31) * (index + 1) >> 32
        order[index] = order[other]
        order[other] = row
    learner.ordered_for[0] = epoch


@inlined
def _restraint(plan: Plan, step: int, steps_per_epoch: int) -> float:
    """The share of the dropout and of the weight decay that applies at a step."""
    return (1 - step / steps_per_epoch / plan.epochs) ** 2 if plan.fading else 1.0


@inlined
def _update_at(plan: Plan, step: int, steps_per_epoch: int) -> Update:
    steps = float(plan.epochs) * steps_per_epoch
    rate = plan.learning_rate
    if plan.linear_schedule:
        done = (step + 0.5) / steps
        rate *= min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
    retention = max(1 - rate * plan.weight_decay * _restraint(plan, step, steps_per_epoch), 0.0)
    if plan.adam:
        rate *= math.sqrt(1 - plan.beta2 ** (step + 1.0)) / (1 - plan.momentum ** (step + 1.0))
    fall = (plan.final_momentum - plan.momentum) / max(plan.epochs - 1, 1)
    momentum = plan.momentum + fall * (step // steps_per_epoch)
    blend = 1 / max(min(plan.averaging * steps, (step + 1) / 2), 1.0)
    return Update(plan.adam, rate, momentum, plan.beta2, retention, blend, False)


@inlined
def _update_dense(network: Network, plan: Plan, learner: Learner, update: Update) -> None:
    parameters = learner.parameters
    if len(plan.whitener):
        apply_whitened(parameters, update, plan.whitener, learner.whitened, network.strides[1])
    undecayed = varied(update, update.rate, 1.0, update.blend, False)
    for layer in range(len(network.widths) - 1):
        stride = network.strides[layer + 1]
        start = network.layer_starts[layer] + stride
        apply_gradient(parameters, undecayed, start - stride, start)
        if layer > 0:
            apply_gradient(parameters, update, start, start + network.widths[layer] * stride)
            continue
        first = varied(update, update.rate, update.retention, update.blend, plan.proportional_steps)
        if plan.gain_rate:
            apply_with_gains(parameters, first, learner.gains, plan.gain_rate, stride)
        else:
            apply_gradient(parameters, first, start, start + plan.eager_inputs * stride)
    if network.floor:
        spread = network.layer_starts[-1]
        apply_gradient(parameters, undecayed, spread, spread + LANES)
        weights = parameters.weights
        weights[spread] = min(max(weights[spread], -_LOG_SPREAD_BOUND), _LOG_SPREAD_BOUND)


@compiled
def _update_rare(
    encoder: Encoder,
    rows: Rows,
    batch: Indices,
    stride: int,
    plan: Plan,
    learner: Learner,
    update: Update,
) -> None:
    """Updates each rare input of the batch once; a second walk clears the marks."""
    for marking in (True, False):
        for row in batch:
            for entry in range(sparse_count(rows, row)):
                index, _ = sparse_input(encoder, rows, row, entry)
                if index >= plan.eager_inputs:
                    if marking and not learner.updated[index]:
                        start, rate = (1 + index) * stride, update.rate * plan.rare_gains[index]
                        # An average that moved only in these steps would lag, so it keeps up.
                        unaveraged = varied(update, rate, update.retention, 1.0, False)
                        apply_gradient(learner.parameters, unaveraged, start, start + stride)
                    learner.updated[index] = marking


@kernel
def train_steps(
    network: Network,
    encoder: Encoder,
    rows: Rows,
    goal: Goal,
    plan: Plan,
    learner: Learner,
    steps_per_epoch: int,
    first: int,
    last: int,
) -> None:
    """Runs the steps from `first` to `last`. A step past the learner's rows does nothing."""
    weights, gradient = learner.parameters.weights, learner.parameters.gradient
    for step in range(first, last):
        epoch, number = divmod(step, steps_per_epoch)
        if plan.shuffle and learner.ordered_for[0] != epoch:
            _shuffle(learner, epoch)
        batch = learner.order[number * plan.batch_size : (number + 1) * plan.batch_size]
        if len(batch) == 0:
            continue
        dropout = plan.dropout * _restraint(plan, step, steps_per_epoch)
        for start in range(0, len(batch), CHUNK_ROWS):
            chosen = batch[start : start + CHUNK_ROWS]
            key = random_bits(learner.seed + start, step)
            chunk = Chunk(chosen, learner.activations, dropout, plan.text_dropout, key)
            inputs = level(network, learner.activations, 0, len(chosen))
            expand(encoder, rows, chosen, inputs, learner.spare)
            forward(network, encoder, rows, weights, chunk)
            nets = level(network, learner.activations, len(network.widths) - 1, len(chosen))
            loss, by_spread = error_signals(network, goal, weights, chosen, nets, 1 / len(batch))
            learner.loss[0] += loss
            gradient[network.layer_starts[-1]] += by_spread
            backward(network, encoder, rows, weights, chunk, gradient, learner.spare)
        learner.loss[1] += len(batch)
        update = _update_at(plan, step, steps_per_epoch)
        _update_dense(network, plan, learner, update)
        if plan.eager_inputs < network.widths[0]:
            _update_rare(encoder, rows, batch, network.strides[1], plan, learner, update)
