"""A start for tables, whose topics are mostly groups of columns that rise and fall together."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from topictree.blocks import Block, Blocks
from topictree.models.flat.missing import gaps, known
from topictree.models.flat.starts import column_means
from topictree.models.scaling import unit_rows

_MOST_COLUMNS = 1_000  # their correlations cost rows × columns²
_CONSTANT = 1e-5  # a variance relative to the mean square
_DIGITS = 6  # equal correlations must tie, whatever the scale and storage of the data


def column_start(blocks: Blocks, k: int) -> np.ndarray | None:
    """One topic for each Ward cluster of the columns' correlations, k × terms.

    None if there are too many columns, or too few that vary. A missing cell counts as its column's
    mean here, which adds nothing to any covariance.
    """
    n_rows, n_terms = blocks.shape
    if not 1 < k < n_terms <= _MOST_COLUMNS:
        return None
    means = column_means(blocks)
    scatter = blocks.sum(_scatter, means)
    varied = np.flatnonzero(np.diag(scatter) > _CONSTANT * n_rows * means**2)
    if len(varied) <= k:
        return None
    spreads = np.sqrt(np.diag(scatter)[varied])
    correlations = scatter[np.ix_(varied, varied)] / np.outer(spreads, spreads)
    distances = np.sqrt(np.maximum(1 - correlations.round(_DIGITS), 0))
    merges = hierarchy.ward(squareform(distances, checks=False))
    merges[:, 2] = np.arange(len(merges))  # ranks as heights, so that ties still leave k clusters
    clusters = hierarchy.fcluster(merges, k, "maxclust") - 1
    topics = np.zeros((k, n_terms))
    topics[clusters, varied] = spreads
    return unit_rows(topics).astype(blocks.dtype)


def _scatter(block: Block, means: np.ndarray) -> np.ndarray:
    """(X − means)ᵀ(X − means). Sparse data stays sparse."""
    X = known(block)
    if isinstance(X, np.ndarray):
        centred = X - means.astype(X.dtype)
        if (found := gaps(block)) is not None:
            centred *= found.observed
        return (centred.T @ centred).astype(np.float64)
    X = X.astype(np.float64)
    cross = np.outer(X.sum(axis=0) - X.shape[0] / 2 * means, means)
    return (X.T @ X).toarray() - cross - cross.T
