"""What the training of both networks shares.

A layer is one matrix, as in the classifier's file: a row for each input, and then the biases.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Layers = dict[str, Array]


def random_layer(inputs: int, outputs: int, random: np.random.Generator) -> Array:
    """Weights that keep the variance of their inputs, and no biases."""
    layer = random.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(np.float32)
    layer[-1] = 0
    return layer


def forward(layer: Array, rows: Array) -> Array:
    """A layer's outputs."""
    outputs = rows @ layer[:-1]
    outputs += layer[-1]
    return outputs


def gradient(rows: Array, errors: Array) -> Array:
    """The loss's gradient for a layer, from its inputs and the gradient for its outputs."""
    return np.vstack([rows.T @ errors, np.ones(len(errors), np.float32) @ errors])


def sigmoid(logits: Array) -> Array:
    """Probabilities."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


class Adam:
    """AdamW, with a rate that rises for a twentieth of the steps and then falls to zero."""

    def __init__(self, weights: Layers, steps: int, rate: float, decay: float) -> None:
        self.weights = weights
        self.steps = steps
        self.rate = rate
        self.decay = decay
        self.taken = 0
        self.means = {name: np.zeros_like(array) for name, array in weights.items()}
        self.squares = {name: np.zeros_like(array) for name, array in weights.items()}

    def step(self, gradients: Layers) -> None:
        """Changes the weights in place."""
        self.taken += 1
        progress = self.taken / self.steps
        rate = self.rate * min(20 * progress, 1 - progress)
        for name, slope in gradients.items():
            self.means[name] += 0.1 * (slope - self.means[name])
            self.squares[name] += 0.01 * (slope * slope - self.squares[name])
            spread = np.sqrt(self.squares[name] / (1 - 0.99**self.taken)) + 1e-8
            self.weights[name] -= rate * (
                self.means[name] / spread + self.decay * self.weights[name]
            )
