"""The small neural network in which a learnt rule is stored."""

from typing import NamedTuple

import numpy as np

_LEARNT_RANGE = 3  # in standard deviations; a descriptor beyond it is clipped


class Network(NamedTuple):
    """A neural network with one hidden layer. It maps rows of descriptors to rows of outputs."""

    centres: np.ndarray
    spreads: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def inputs(self, descriptors: np.ndarray) -> np.ndarray:
        """Standardise (rows, descriptors) values, and clip them to the learnt range."""
        return ((descriptors - self.centres) / self.spreads).clip(-_LEARNT_RANGE, _LEARNT_RANGE)

    def outputs(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the (rows, outputs) values for (rows, descriptors) values."""
        hidden = np.tanh(self.inputs(descriptors) @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias
