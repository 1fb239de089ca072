"""Separable NMF, in which each topic has a column of X to itself."""

from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from topictree.blocks import Block, Blocks, serial_blas
from topictree.blocks.checks import check_entries
from topictree.errors import InputError, one_of
from topictree.models.anchor.anchors import farthest_points
from topictree.models.base import TopicEstimator, check_levels, generator, warn_of_few_topics
from topictree.models.flat.least_squares import Basis, row_weights, squared_error, squared_norm
from topictree.models.flat.precision import in_range
from topictree.models.geometric.extreme_points import Columns, column_points, extreme_points
from topictree.models.scaling import as_shares
from topictree.solvers.pivoting import solve_normal

MOST_LP_COLUMNS = 2_000
_SAME = 1e-9  # the relative distance within which a point repeats another


class SeparableNMF(TopicEstimator):
    """X ≈ WH, where the columns of W are multiples of some columns of X: the anchors.

    Parameters
    ----------
    n_components : int
        The number of topics. If the data carries fewer, the model has fewer, with a warning.
    method : {"distance", "lp"}
        Take in turn the column farthest from the span of those already taken, or test each column
        by a linear program. The second is far slower and takes at most 2,000 nonzero columns, but
        also finds anchors that outnumber the rank of X.
    random_state : int, Generator, RandomState or None
        Seeds the search for the leading singular vectors.

    Attributes
    ----------
    components_ : ndarray of shape (topics, terms)
        H. Its rows sum to 1.
    anchors_ : ndarray of shape (topics,)
        The column that belongs to each topic alone. Of multiples of one column, it is the largest.
    separability_ : float
        The p for which H is p-separable: the least share that an anchor has of its topic.
    relative_error_ : float
        ‖X − WH‖ / ‖X‖, for the W that `transform` gives.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        method: Literal["distance", "lp"] = "distance",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit X (rows × terms), dense or sparse."""
        (wanted,) = check_levels([self.n_components])
        one_of(self.method, "method", ("distance", "lp"))
        blocks = Blocks(in_range(self._checked(X, fitting=True)))
        columns = column_points(blocks, wanted, generator(self.random_state))
        if len(columns.indices) == 0:
            raise InputError("X holds only zeros, so it has no topics. Check how it was made.")
        anchors, corners = self._corners(columns, wanted)
        anchors, topics = _topics(columns, anchors, corners)

        self.anchors_ = columns.indices[anchors]
        self.components_ = np.zeros((len(anchors), blocks.shape[1]))
        self.components_[:, columns.indices] = topics
        self.separability_ = float(topics[:, anchors].diagonal().min())
        error, norm = blocks.sum(_error_and_norm, Basis.of(self.components_, blocks.dtype))
        self.relative_error_ = (error / norm) ** 0.5
        warn_of_few_topics(len(anchors), wanted, f"The model has {len(anchors)}.")
        return self

    @serial_blas()
    def transform(self, X: Any) -> np.ndarray:
        """W (rows × topics), by exact nonnegative least squares on all the columns."""
        X = self._checked(X, fitting=False)
        return Blocks(X).stack(row_weights, Basis.of(self.components_, X.dtype))

    def _corners(self, columns: Columns, count: int) -> tuple[np.ndarray, np.ndarray]:
        if self.method == "distance":
            return farthest_points(columns.points, count, columns.noise)
        if len(columns.indices) > MOST_LP_COLUMNS:
            raise InputError(
                f"method='lp' takes at most {MOST_LP_COLUMNS:,} nonzero columns, and X has "
                f"{len(columns.indices):,}. Use method='distance'."
            )
        anchors = extreme_points(columns, count)
        return anchors, columns.points[anchors]


def separability(components: Any, purity: float = 0.99) -> np.ndarray:
    """For each topic of any model, the probability of its likeliest anchor, or 0 if it has none.

    The model is p-separable for the least of these.

    Parameters
    ----------
    components : array-like of shape (topics, terms)
        Nonnegative. Each row is scaled to sum to 1.
    purity : float
        A term is an anchor of the topic that has at least this share of its column. Fitted models
        seldom hold exact zeros, which a purity of 1 asks for.
    """
    topics = np.asarray(components, np.float64)
    if topics.ndim != 2 or topics.size == 0:
        raise InputError("Give a matrix of topics × terms, such as a model's components_.")
    if not isinstance(purity, Real) or not 0.5 < float(purity) <= 1:
        raise InputError(f"purity must be above 0.5 and at most 1, not {purity!r}.")
    check_entries(topics, "components")
    topics = as_shares(topics)
    return (topics * (topics >= purity * topics.sum(axis=0))).max(axis=1)


def _topics(
    columns: Columns, anchors: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The largest repeat of each anchor, and H from each point's place among the corners."""
    places = solve_normal(corners @ corners.T, columns.points @ corners.T).T
    places[:, anchors] = np.eye(len(anchors))
    topics = places * columns.sums
    points, largest = columns.points, []
    for topic, anchor in zip(topics, points[anchors], strict=True):
        repeats = np.linalg.norm(points - anchor, axis=1) <= _SAME * np.linalg.norm(anchor)
        largest.append(np.argmax(topic * repeats))
    topics[:, largest] *= np.eye(len(anchors))
    return np.array(largest), as_shares(topics)


def _error_and_norm(block: Block, basis: Basis) -> tuple[float, float]:
    return squared_error(block, row_weights(block, basis), basis), squared_norm(block)
