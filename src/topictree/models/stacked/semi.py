"""Deep semi-NMF (Trigeorgis and others 2016): signed data and topics, nonnegative weights.

Layers count from the data up, so layer l has the topics Cₗ = Zₗ⋯Z₀ and X ≈ SₗCₗ with Sₗ ≥ 0. The
loss is Σₗ ‖X − SₗCₗ‖². With the paper's loss, the top level's alone, nothing holds the lower ones.
A ridge Σ ‖s‖²‖c‖², over each topic c and its weights s, is added. Without it the topics of centred
data drift apart until they nearly cancel, under ever larger weights.

Each pass solves exactly for every Sₗ and then for each Zₗ in turn, so the loss never rises.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.preprocessing import normalize

from topictree.blocks import Block, Blocks, serial_blas
from topictree.blocks.products import times, transposed_times
from topictree.errors import InputError, nonnegative
from topictree.models.base import (
    TopicEstimator,
    check_levels,
    check_stopping,
    generator,
    level_index,
    warn_of_no_convergence,
)
from topictree.models.flat.capacity import warn_of_spare_topics
from topictree.models.flat.descent import Descent
from topictree.models.flat.least_squares import Basis, normal_equations, row_weights, squared_norm
from topictree.models.grouping import ward_groups
from topictree.models.scaling import unit_rows
from topictree.models.stacked.network import Network, unit_topics
from topictree.solvers.pivoting import solve_normal

_SAMPLED_ROWS = 100  # for each topic, to seed k-means
_CLUSTERING_PASSES = 15
_SINGULAR = 1e-10


class DeepSemiNMF(TopicEstimator):
    """A hierarchy of signed topics with nonnegative weights, for data such as embeddings.

    Parameters
    ----------
    levels : int or sequence of int
        The number of topics at each level, in either order. One level is plain semi-NMF.
    ridge : float
        Each level's weights minimize ‖x − s·topics‖² + ridge ‖s‖².
    max_iter : int
    tol : float
        The fit ends when ten passes lower the error by less than this share of it.
    random_state : int, Generator, RandomState or None

    Attributes
    ----------
    level_components_ : list of ndarray of shape (topics, terms)
        The topics, each of length 1, from the top level down. `components_` holds the finest.
    links_ : list of ndarray of shape (parents, children)
        Signed. `level_components_[i]` is `links_[i] @ level_components_[i + 1]`.
    level_errors_ : list of float
        ‖X − X̂‖ / ‖X‖, for the weights that `transform` gives.
    loss_curve_ : ndarray of shape (n_iter_,)
        The loss in each pass, relative to ‖X‖².
    n_iter_ : int
    converged_ : bool
    """

    level_components_: list[np.ndarray]
    converged_: bool

    def __init__(
        self,
        levels: int | Sequence[int] = (3, 10),
        *,
        ridge: float = 0.02,
        max_iter: int = 500,
        tol: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.levels = levels
        self.ridge = ridge
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit X (rows × terms), dense or sparse."""
        sizes = check_levels(self.levels)[::-1]
        check_stopping(self.max_iter, self.tol)
        nonnegative(self.ridge, "ridge")
        blocks = Blocks(self._checked(X, fitting=True).astype(np.float64, copy=False))
        if not 0 < (norm := blocks.sum(squared_norm)) < np.inf:
            raise InputError("X is all zeros, or too large or small to square. Check its scale.")
        rng = generator(self.random_state)
        factors = cluster_start(blocks, sizes, rng)
        descent = Descent(norm**0.5, self.max_iter, self.tol)
        while True:
            network = Network.of(factors, blocks.dtype)
            explained, moments, products = blocks.sum(_improve_weights, network, self.ridge)
            errors = np.maximum(norm - explained, 0)
            descent.record(errors.sum() + self.ridge * sum(map(np.trace, moments)))
            if descent.finished:
                break
            grams = [moment + self.ridge * np.diag(moment.diagonal()) for moment in moments]
            factors = improve_factors(factors, grams, products)

        self.level_components_, self.links_ = network.topics[::-1], factors[:0:-1]
        self.components_ = factors[0]
        self.level_errors_ = np.sqrt(errors[::-1] / norm).tolist()
        self.loss_curve_ = np.square(descent.errors) / norm
        self.n_iter_, self.converged_ = len(descent.errors), descent.converged
        if not self.converged_:
            warn_of_no_convergence(self.max_iter)
        # The ridge keeps the error up, so the rank is always looked at.
        warn_of_spare_topics(blocks, network.topics, moments, 0.0, rng)
        return self

    @serial_blas()
    def transform(self, X: Any, level: int = -1) -> np.ndarray:
        """Each row's weights (rows × topics) at that level: 0 is the top, and -1 the finest."""
        X = self._checked(X, fitting=False)
        topics = self.level_components_[level_index(level, len(self.level_components_))]
        return Blocks(X).stack(row_weights, Basis.of(topics, X.dtype), None, 0, self.ridge)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags


def cluster_start(blocks: Blocks, sizes: list[int], rng: np.random.Generator) -> list[np.ndarray]:
    """The finest topics by k-means on the rows' directions, and links from their Ward groups."""
    k, seed = sizes[0], int(rng.integers(2**31))
    share = _SAMPLED_ROWS * k / blocks.sum(_count_rows)
    sample = normalize(sparse.vstack(blocks.map(_sample_rows, share, seed), format="csr"))
    topics, n_seeds = np.zeros((k, blocks.shape[1])), min(k, sample.shape[0])
    topics[:n_seeds] = kmeans_plusplus(sample, n_seeds, random_state=seed)[0]
    for _ in range(_CLUSTERING_PASSES):
        sums = blocks.sum(_cluster_sums, topics.T).T
        topics = np.where(sums.any(axis=1, keepdims=True), unit_rows(sums), topics)
    factors, children = [topics], np.arange(k)
    mass = np.linalg.norm(sums, axis=1)
    for size, parents in zip(sizes[1:], ward_groups(topics, sizes, mass)[1:], strict=True):
        factors.append(np.zeros((size, len(factors[-1]))))
        np.add.at(factors[-1], (parents, children), mass)
        children = parents
    return unit_topics(factors)[0]


def improve_factors(
    factors: list[np.ndarray], moments: Sequence[np.ndarray], products: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Least squares for each Zₗ in turn, from every level's SᵀS and SᵀX."""
    improved: list[np.ndarray] = []
    below = None  # the topics of the layer below
    for at, factor in enumerate(factors):
        gram, rhs, above = moments[at], products[at], np.eye(len(factor))
        for upper in range(at + 1, len(factors)):
            above = factors[upper] @ above
            gram, rhs = gram + above.T @ moments[upper] @ above, rhs + above.T @ products[upper]
        # Solving for the change leaves a topic that no row uses where it is.
        step = _inverse(gram) @ (rhs - gram @ (factor if below is None else factor @ below))
        if below is None:
            improved.append(below := factor + step)
        else:
            improved.append(factor + step @ below.T @ _inverse(below @ below.T))
            below = improved[-1] @ below
    return unit_topics(improved)[0]


def _inverse(gram: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(gram, rcond=_SINGULAR, hermitian=True)


def _nonzero_rows(block: Block) -> np.ndarray:
    return np.flatnonzero(abs(block.X).sum(axis=1))


def _count_rows(block: Block) -> int:
    return len(_nonzero_rows(block))


def _sample_rows(block: Block, share: float, seed: int) -> sparse.csr_array:
    """Rows drawn by their numbers alone, so that the split into blocks doesn't matter."""
    rows = _nonzero_rows(block)
    draws = np.random.Generator(np.random.PCG64(seed).advance(block.first_row))
    return sparse.csr_array(block.X[rows[draws.random(block.X.shape[0])[rows] < share]])


def _cluster_sums(block: Block, centres: np.ndarray) -> np.ndarray:
    nearest = times(block.X, centres).argmax(axis=1)
    return transposed_times(block.X, np.eye(centres.shape[1])[nearest])


def _improve_weights(
    block: Block, network: Network, ridge: float
) -> tuple[np.ndarray, tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """For each layer's exact weights S: the part of ‖X‖² that they explain, SᵀS and SᵀX."""
    gram, rhs, _ = normal_equations(block, network.basis)
    starts = block.state.get("weights", [None] * len(network.factors))
    weights, explained = [], []
    for mixture, start in zip(network.mixtures, starts, strict=True):
        own_gram, own_rhs = mixture @ gram @ mixture.T, rhs @ mixture.T
        weights.append(S := solve_normal(own_gram + ridge * np.eye(len(mixture)), own_rhs, start))
        explained.append(np.vdot(S, 2 * own_rhs - S @ own_gram))
    block.state["weights"] = weights
    products = tuple(transposed_times(block.X, S).T for S in weights)
    return np.array(explained), tuple(S.T @ S for S in weights), products
