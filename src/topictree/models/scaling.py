"""Divisions in which zeros stay zeros."""

import numpy as np


def as_shares(weights: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Scaled to sum to 1 along the last axis. Zeros stay zeros."""
    sums = weights.sum(axis=-1, keepdims=True)
    return np.divide(weights, np.where(sums > 0, sums, 1), out=out)


def unit_rows(topics: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1. Rows of zeros stay."""
    lengths = np.sqrt(np.einsum("ij,ij->i", topics, topics))
    return topics / np.where(lengths > 0, lengths, 1)[:, None]


def ratio(part: np.ndarray, whole: np.ndarray | float, otherwise: float = 0.0) -> np.ndarray:
    """part / whole, and `otherwise` where the whole is nothing."""
    shape = np.broadcast_shapes(np.shape(part), np.shape(whole))
    return np.divide(part, whole, out=np.full(shape, otherwise), where=np.greater(whole, 0))
