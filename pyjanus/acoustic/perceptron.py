"""A multilayer perceptron: rectified hidden layers and a softmax, trained by Adam on the cross-entropy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyjanus.matrices.dtypes import Singles

Layers = list[Singles]
"""Each is (inputs + 1, outputs): the weights, and a last row of biases."""

WARM_UP_STEPS = 200
WEIGHT_DECAY = 0.1
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99


def random_layers(sizes: Sequence[int], random: np.random.Generator) -> Layers:
    """`sizes` goes from the number of inputs to that of the classes."""
    return [
        np.vstack([random.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


def activations(layers: Layers, inputs: Singles) -> list[Singles]:
    """The inputs, what each hidden layer gives, and the logits. All have a row for each example."""
    values = [inputs]
    for layer in layers:
        values.append(sums := values[-1] @ layer[:-1])
        sums += layer[-1]
        if layer is not layers[-1]:
            np.maximum(sums, 0, out=sums)
    return values


def gradients(layers: Layers, inputs: Singles, classes: NDArray[Any]) -> tuple[float, Layers]:
    """The summed cross-entropy of some examples, and its gradient."""
    *values, errors = activations(layers, inputs)
    errors -= errors.max(axis=1, keepdims=True)
    np.exp(np.maximum(errors, -30, out=errors), out=errors)  # denormal numbers would slow the products
    errors /= errors.sum(axis=1, keepdims=True)
    right = np.arange(len(classes)), classes
    cost = -float(np.log(errors[right]).sum())
    errors[right] -= 1
    found = [np.empty_like(layer) for layer in layers]
    for layer, gradient, below in zip(layers[::-1], found[::-1], values[::-1], strict=True):
        np.matmul(below.T, errors, out=gradient[:-1])
        errors.sum(axis=0, out=gradient[-1])
        if below is not inputs:
            errors = errors @ layer[:-1].T
            errors *= below > 0
    return cost, found


class Adam:
    """Changes the layers in place."""

    def __init__(self, layers: Layers) -> None:
        self.layers, self.step_n = layers, 0
        self.means, self.squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))

    def step(self, inputs: Singles, classes: NDArray[Any], rate: float) -> float:
        """Learn from one batch, and return its summed cross-entropy."""
        cost, found = gradients(self.layers, inputs, classes)
        self.step_n += 1
        rate *= min(1, self.step_n / WARM_UP_STEPS)
        # The running sums lack their factors of 1 - momentum, which are applied here, once.
        size = rate * (1 - MOMENTUM) / (1 - MOMENTUM**self.step_n)
        size *= ((1 - SQUARES_MOMENTUM**self.step_n) / (1 - SQUARES_MOMENTUM)) ** 0.5
        for layer, gradient, mean, square in zip(self.layers, found, self.means, self.squares, strict=True):
            gradient += 1e-12  # or the sums of a dead unit would decay into denormal numbers
            mean *= MOMENTUM
            mean += gradient
            square *= SQUARES_MOMENTUM
            square += np.square(gradient, out=gradient)
            change = np.sqrt(square, out=gradient)
            change += 1e-4
            np.divide(mean, change, out=change)
            change *= size
            layer *= 1 - rate * WEIGHT_DECAY
            layer -= change
        return cost
