"""Labels on some rows, as one more observation of the top latent space."""

from itertools import compress
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float, Int
from scipy.special import softmax

from latentmotion.core import cluster
from latentmotion.core.networks import Dense
from latentmotion.core.preprocessor import Prepared
from latentmotion.errors import InputError

UNLABELLED = -1
# As text, since NumPy turns a list of names and numbers into strings.
_NO_LABEL = ("", "-1", "-1.0", "nan", "<NA>")
_WEIGHT_VARIANCE = 10.0


def step_labels(clips: list[Prepared]) -> tuple[np.ndarray, Int[np.ndarray, " steps"]]:
    """The classes, and each step's index among them. None, NaN, "" and -1 mean that there is no label."""
    given = [label for clip in clips for label in _labels_of(clip)]
    labelled = np.array([label is not None and str(label) not in _NO_LABEL for label in given])
    own = list(compress(given, labelled))
    classes = np.unique([label for part in cluster.gather(np.unique(own).tolist()) for label in part])
    if len(classes) < 2:
        raise InputError(
            f"use_labels=True needs labels of at least two classes, but X and y have {len(classes)}"
        )
    indices = np.full(len(given), UNLABELLED)
    indices[labelled] = np.searchsorted(classes, own) if own else UNLABELLED
    return classes, indices


def _labels_of(clip: Prepared) -> list[Any]:
    by_frame = clip.recording.frame_labels
    if by_frame is None:
        return [clip.recording.label] * len(clip.steps)
    return by_frame[clip.frame_of_step].tolist()


def start_readout(n_axes: int, n_classes: int) -> Dense:
    return Dense(np.zeros((n_axes, n_classes)), np.zeros(n_classes))


def reordered_readout(readout: Dense | None, order: np.ndarray) -> Dense | None:
    return None if readout is None else Dense(readout.weight[order], readout.bias)


def label_fit(
    readout: Dense, mean: Float[Array, "n q"], variance: Float[Array, "n q"], labels: Int[Array, " n"]
) -> Float[Array, ""]:
    """A lower bound, by Jensen's inequality, on Σ E log softmax(readout(x))[label] over the labelled rows."""
    logits = readout(mean)
    normalizer = logsumexp(logits + variance @ readout.weight**2 / 2, axis=1)
    own = (logits * (labels[:, None] == jnp.arange(logits.shape[1]))).sum(1)
    return jnp.sum((own - normalizer) * (labels != UNLABELLED))


def label_probabilities(readout: Dense, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """MacKay's approximation to the softmax's mean over uncertain points."""
    blur = np.sqrt(1 + np.pi / 8 * variance @ (2 * readout.weight.var(axis=1, keepdims=True)))
    return softmax((mean @ readout.weight + readout.bias) / blur, axis=1)


def readout_penalty(readout: Dense) -> Float[Array, ""]:
    """Keeps the weights finite where the classes can be separated."""
    return jnp.sum(readout.weight**2) / (2 * _WEIGHT_VARIANCE)
