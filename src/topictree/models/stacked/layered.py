"""What the three estimators that stack NMF layers share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import ClassifierTags

from topictree.blocks import serial_blas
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
from topictree.models.flat.precision import in_range
from topictree.models.footprint import reserve_memory
from topictree.models.stacked.labels import (
    Classifier,
    class_probabilities,
    encode_labels,
    fit_classifier,
)
from topictree.models.stacked.layerwise import Stack
from topictree.models.stacked.network import (
    Network,
    Pool,
    Solver,
    all_weights,
    squared_errors,
    top_weights,
)
from topictree.solvers import pivoting


class LayeredNMF(TopicEstimator):
    """A hierarchy X ≈ S₀H₀, S₀ ≈ S₁H₁, …, whose weights are exact nonnegative least squares.

    Parameters
    ----------
    levels : int or sequence of int
        The number of topics at each level, in either order.
    label_weight : float
        How strongly labels shape the topics. With 0, only the classifier sees them.
    max_iter : int
        The most passes in each stage of the fit.
    tol : float
        A stage ends when three steps together change no error by more than this share of it.
    random_state : int, Generator, RandomState or None
        Seeds the start.

    Attributes
    ----------
    level_components_ : list of ndarray of shape (topics, terms)
        The topics, each of length 1, from the top level down. `components_` holds the finest.
    links_ : list of ndarray of shape (parents, children)
        `level_components_[i]` is `links_[i] @ level_components_[i + 1]`.
    level_errors_ : list of float
        ‖X − X̂‖ / ‖X‖ over the observed cells, for the weights that `transform` gives.
    loss_curve_ : ndarray of shape (n_iter_,)
        The lowest loss so far after each pass, relative to ‖X‖².
    n_iter_ : int
    converged_ : bool
    classes_, coef_, intercept_ : ndarray
        After a fit with labels: logistic regression on the weights of all levels, top first.
    """

    def __init__(
        self,
        levels: int | Sequence[int] = (3, 10),
        *,
        label_weight: float = 1.0,
        max_iter: int = 1000,
        tol: float = 5e-4,
        random_state: Any = None,
    ) -> None:
        self.levels = levels
        self.label_weight = label_weight
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit_stack(self, stack: Stack, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _solver(self) -> Solver:
        return pivoting.solve_normal

    def _pools(self) -> list[Pool]:
        return []

    @serial_blas()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the hierarchy to X (rows × terms), in which NaN marks a missing cell if X is dense.

        `y` holds a number or string for each row: -1, None, NaN or "" where the label is unknown.
        """
        sizes = check_levels(self.levels)[::-1]
        self._check_settings()
        blocks, classes = in_range(self._blocks(X, fitting=True)), np.zeros(0)
        reserve_memory(blocks, sum(sizes))
        if y is not None:
            classes, codes = encode_labels(y, blocks.shape[0])
            blocks.attach("codes", codes)
        stack = Stack(blocks, sizes, self.max_iter, self.tol, len(classes), self.label_weight)
        rng = generator(self.random_state)
        self._fit_stack(stack, rng)

        self.level_components_ = stack.network().topics[::-1]
        self.components_ = self.level_components_[-1]
        self.links_ = stack.factors[:0:-1]
        self.loss_curve_, self.n_iter_ = np.array(stack.losses), len(stack.losses)
        self.converged_ = stack.converged
        network = self._network(blocks.dtype)
        errors, masses = blocks.sum(squared_errors, network)
        self.level_errors_ = np.sqrt(errors[::-1] / stack.norm).tolist()
        for name in "classes_", "coef_", "intercept_":
            self.__dict__.pop(name, None)
        if len(classes):
            self.classes_ = classes
            self.coef_, self.intercept_ = fit_classifier(blocks, network, len(classes))
        if not self.converged_:
            warn_of_no_convergence(self.max_iter)
        used = np.hsplit(masses[None], np.cumsum(sizes[:-1], dtype=int))
        warn_of_spare_topics(blocks, network.topics, used, self.level_errors_[-1], rng)
        return self

    @serial_blas()
    def transform(self, X: Any, level: int = -1) -> np.ndarray:
        """Each row's weights (rows × topics) at that level: 0 is the top, and -1 the finest."""
        blocks = self._blocks(X, fitting=False)
        depth = len(self.level_components_) - level_index(level, len(self.level_components_))
        return blocks.stack(top_weights, self._network(blocks.dtype, depth))

    @serial_blas()
    def level_weights(self, X: Any) -> list[np.ndarray]:
        """`transform` at every level from the top down, in one pass."""
        blocks = self._blocks(X, fitting=False)
        ends = np.cumsum([len(topics) for topics in self.level_components_])
        return np.hsplit(blocks.stack(all_weights, self._network(blocks.dtype)), ends[:-1])

    @serial_blas()
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_` (rows × classes)."""
        blocks = self._blocks(X, fitting=False)
        if not hasattr(self, "classes_"):
            raise InputError("This model was fitted without labels. Call fit(X, y) to predict.")
        classifier = Classifier(self.coef_, self.intercept_)
        return blocks.stack(class_probabilities, self._network(blocks.dtype), classifier)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _network(self, dtype: np.dtype, depth: int | None = None) -> Network:
        factors = [self.components_, *self.links_[::-1]]
        return Network.of(factors[:depth], dtype, self._solver(), self._pools())

    def _check_settings(self) -> None:
        check_stopping(self.max_iter, self.tol)
        nonnegative(self.label_weight, "label_weight")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags = ClassifierTags()  # read for anything that has `predict_proba`
        return tags
