"""A network on plain arrays, and the same network in float64 straight from the formulas."""

import numpy as np

from classifyd.network.architecture import design, layers_of
from classifyd.network.inference import decode, net_inputs
from classifyd.network.inputs import Encoder, Rows
from classifyd.network.outputs import Goal
from classifyd.network.training import Plan, new_learner, train_steps
from classifyd.network.vectors import padded

TEXTBOOK = {
    "encoding": "argmax",
    "loss": "squared_error",
    "activation": "sigmoid",
    "steepness": 1.0,
    "sigmoid_range": (0.0, 1.0),
    "bias_input": 1,
}
DESCENT = Plan(
    epochs=1,
    batch_size=10**6,
    shuffle=False,
    adam=False,
    learning_rate=1.0,
    linear_schedule=False,
    momentum=0.0,
    final_momentum=0.0,
    beta2=0.999,
    gain_rate=0.0,
    proportional_steps=False,
    whitener=np.zeros((0, 0), np.float32),
    weight_decay=0.0,
    dropout=0.0,
    text_dropout=0.0,
    fading=False,
    averaging=0.0,
    eager_inputs=0,
    rare_gains=np.ones(1_000, np.float32),
)


class Rig:
    """The inputs are `numbers` as they are, and then one for each value in `codes`."""

    def __init__(self, numbers, targets, hidden, classes, *, codes=(), plan=None, **options):
        numbers = np.array(numbers, np.float64)
        count, dense = numbers.shape
        values = int(max(codes, default=-1)) + 1
        self.options = TEXTBOOK | options
        self.network = design(dense, values, hidden, classes, **self.options)
        self.inputs = np.hstack([numbers, np.eye(values)[codes]]) if values else numbers
        ramps = np.zeros((5, padded(dense)), np.float32)
        ramps[:, :dense] = np.array([[1, 0, -1e9, 1e9, 0]]).T
        self.encoder = Encoder(
            scaling=np.array([np.zeros(dense), np.ones(dense)]),
            squash=False,
            sources=np.arange(dense, dtype=np.int32),
            ramps=ramps,
            lookup_starts=np.array([0, 1 + values]),
            lookup=np.array([-1, *range(dense, dense + values)], np.int32),
        )
        no_words = (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
        self.rows = Rows(numbers, np.array(codes, np.int32).reshape(count, -1), *no_words)
        low, high = (0.1, 0.9) if self.network.squared_error else (0.0, 1.0)
        self.goal = Goal(np.array(targets, np.int32), np.ones(classes), low, high)
        self.plan = DESCENT._replace(**{"eager_inputs": dense + values, **(plan or {})})
        self.every_row = np.arange(count, dtype=np.int32)
        self.learner = new_learner(self.network, self.rows, self.plan, self.every_row, seed=7)
        self.weights = self.learner.parameters.weights
        self.layers = layers_of(self.network, self.weights)
        random = np.random.default_rng(0)
        for layer in self.layers:
            for part in layer:
                part[:] = random.uniform(-0.8, 0.8, part.shape)

    def train(self, first=0, last=1):
        per_epoch = -(-len(self.every_row) // self.plan.batch_size)
        problem = (self.network, self.encoder, self.rows, self.goal, self.plan)
        train_steps(*problem, self.learner, per_epoch, first, last)

    def predict(self, temperature=1.0):
        members = self.weights[np.newaxis]
        nets = net_inputs(self.network, self.encoder, members, self.rows, self.every_row)
        return decode(self.network, nets, temperature)

    def places(self):
        """Where the weights and biases are stored; and the spread, if it is learned."""
        numbered = layers_of(self.network, np.arange(len(self.weights)))
        places = [place for layer in numbered for part in layer for place in part.ravel()]
        learns_spread = self.network.floor and not self.network.squared_error
        return places + [self.network.layer_starts[-1]] * learns_spread

    def textbook_loss(self, weights):
        network, goal, classes = self.network, self.goal, self.network.classes
        low, high, steepness = network.low, network.high, network.steepness
        functions = {
            "sigmoid": lambda net: low + (high - low) * logistic(steepness * net),
            "tanh": np.tanh,
            "linear": lambda net: net,
            "relu": lambda net: np.maximum(net, 0),
            "leaky_relu": lambda net: np.where(net > 0, net, 0.01 * net),
            "elu": lambda net: np.where(net > 0, net, np.expm1(net)),
        }
        values = self.inputs
        for layer in layers_of(network, weights):
            net = values @ layer.weights + layer.biases * network.bias_input
            values = functions[self.options["activation"]](net)
        own = np.eye(classes, dtype=bool)[goal.targets]
        desired = np.where(own, goal.high_target, goal.low_target)
        if network.squared_error:
            if network.floor:
                desired = (goal.targets[:, np.newaxis] + 0.5) / classes
            losses = ((low + (high - low) * desired - functions["sigmoid"](net)) ** 2).sum(1) / 2
        elif network.floor:
            spread = np.exp(weights[network.layer_starts[-1]]) / classes
            edges = np.arange(1, classes) / classes
            below = logistic((np.log(edges / (1 - edges)) - steepness * net) / spread)
            chances = np.diff(below, prepend=0, append=1)
            losses = -(desired * np.log(chances)).sum(1) if classes == 2 else -np.log(chances[own])
        else:
            losses = -(desired * (net - np.log(np.exp(net).sum(1, keepdims=True)))).sum(1)
        return (losses * goal.class_weights[goal.targets]).mean()


def logistic(x):
    return 1 / (1 + np.exp(-x))
