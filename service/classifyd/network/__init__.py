"""The mathematics: a multilayer perceptron, backpropagation and its optimisers, on arrays."""
