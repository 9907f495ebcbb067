"""What the relevances of latent axes say. Each is a squared slope; a table of them has a row per view."""

import numpy as np

_ACTIVE_SLOPE = 0.05
_USED_SLOPE = 0.25


def active_axes(relevance: np.ndarray) -> np.ndarray:
    """Whether each axis has at least 5% of the steepest slope in its view."""
    return _shares(relevance) >= _ACTIVE_SLOPE**2


def used_axes(relevance: np.ndarray) -> np.ndarray:
    """Active, with at least a quarter of the relative slope that the axis has in any view.

    Independent posteriors tilt the axes a little, so a private one leaks into other views.
    """
    shares = _shares(relevance)
    return active_axes(relevance) & (shares >= _USED_SLOPE**2 * shares.max(axis=0))


def axis_order(relevance: np.ndarray) -> np.ndarray:
    """The axes from the most relevant on. Every view counts the same."""
    return np.argsort(-np.atleast_2d(_shares(relevance)).sum(axis=0), kind="stable")


def _shares(relevance: np.ndarray) -> np.ndarray:
    return relevance / relevance.max(axis=-1, keepdims=True).clip(1e-300)
