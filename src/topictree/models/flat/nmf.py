"""The flat model X ≈ WH, with scikit-learn's arguments."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from topictree.blocks import Block, Blocks, serial_blas
from topictree.blocks.checks import check_entries
from topictree.errors import InputError, nonnegative, one_of
from topictree.models.anchor.anchors import recover_topics
from topictree.models.base import (
    TopicEstimator,
    check_levels,
    check_stopping,
    generator,
    warn_of_no_convergence,
)
from topictree.models.flat import hals, kl
from topictree.models.flat.capacity import warn_of_spare_topics
from topictree.models.flat.descent import Factorization, Penalties
from topictree.models.flat.kl_rows import divergence_weights
from topictree.models.flat.least_squares import Basis, row_weights
from topictree.models.flat.missing import has_gaps
from topictree.models.flat.precision import in_float64, in_range
from topictree.models.flat.starts import balanced, column_means, random_start, svd_start
from topictree.models.footprint import reserve_memory

_LOSSES = {"frobenius": "frobenius", 2: "frobenius", "kl": "kl", "kullback-leibler": "kl", 1: "kl"}
_INITS = [None, "nndsvd", "nndsvda", "nndsvdar", "anchors", "random", "custom"]
_FLOAT32_ERROR = 0.02  # below this relative error, float32 sums can't tell a good step from a bad


class NMF(TopicEstimator):
    """Nonnegative matrix factorization X ≈ WH of a dense or sparse matrix.

    NaN in a dense matrix marks a missing cell, which is left out of the loss.

    Parameters
    ----------
    n_components : int, "auto" or None
        The number of topics. The default is the number of columns, or that of a custom `H`.
    loss : {"frobenius", "kl"}
        Squared error, or the Kullback–Leibler divergence, which suits counts.
    init : {None, "nndsvd", "anchors", "random", "custom"}
        The first topics. None, "nndsvda" and "nndsvdar" mean "nndsvd". With "custom", pass `H`.
    tol : float
        Stop when 10 iterations lower the error by less than this share of it.
    max_iter : int
        The most passes over the data.
    random_state : int, Generator, RandomState or None
    alpha_W, alpha_H : float
        Sizes of the penalties on W and H, scaled as in scikit-learn. `alpha_H` may be "same".
    l1_ratio : float
        The share of each penalty that is L1. The rest is L2.
    beta_loss : {None, "frobenius", "kullback-leibler", 2, 1}
        scikit-learn's name for `loss`, which it overrides.
    solver, shuffle
        Accepted for scripts written for scikit-learn. The loss decides the solver.
    verbose : int
        If not 0, print the error after each iteration once the fit has ended.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        H. Without penalties, rows have length 1 (squared error) or sum 1 (divergence).
    reconstruction_err_ : float
        ‖X − WH‖, or the square root of twice the divergence, for `W = transform(X)`.
    n_components_, n_iter_ : int
    converged_ : bool
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        loss: str = "frobenius",
        *,
        init: str | None = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        beta_loss: str | float | None = None,
        solver: str = "cd",
        shuffle: bool = False,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.init = init
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.beta_loss = beta_loss
        self.solver = solver
        self.shuffle = shuffle
        self.verbose = verbose

    @serial_blas()
    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> "NMF":
        """Learn the topics. The arguments are those of `fit_transform`."""
        self._fit(self._blocks(X, fitting=True), H)
        return self

    @serial_blas()
    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> np.ndarray:
        """Learn the topics of X (rows × terms), and give its weights (rows × topics).

        With `init="custom"`, `H` holds the first topics. `W` is not needed: it follows from `H`.
        """
        given = self._blocks(X, fitting=True)
        weights = (
            given.stack(_kept_weights) if self._fit(given, H) is given else self._weights(given)
        )
        return weights.astype(given.dtype, copy=False)

    def _fit(self, given: Blocks, H: Any) -> Blocks:
        """Gives the blocks that hold the weights, which may be a copy in higher precision."""
        self._check_settings(H)
        rng, blocks = generator(self.random_state), in_range(given)
        start = self._start(blocks, H, rng)
        if any(self._penalties(given.shape[0])) and H is None:
            start = balanced(blocks, start)
        fit = self._factorize(blocks, start, self.max_iter)
        close = fit.relative_error < _FLOAT32_ERROR
        if close and blocks.dtype == np.float32 and fit.n_iter < self.max_iter:
            blocks, done = in_float64(given), fit.errors
            fit = self._factorize(blocks, fit.components, self.max_iter - len(done))
            fit = replace(fit, errors=done + fit.errors)
        self.components_ = fit.components.astype(given.dtype, copy=False)
        self.n_components_, self.reconstruction_err_ = len(start), fit.error
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        if self.verbose:
            print(*(f"Iteration {i}: error {e:.6g}" for i, e in enumerate(fit.errors, 1)), sep="\n")
        if not fit.converged and self.tol > 0:
            warn_of_no_convergence(self.max_iter)
        sizes = np.sqrt(blocks.sum(_squared_weights))
        warn_of_spare_topics(blocks, [fit.components], [sizes[None]], fit.relative_error, rng)
        return blocks

    @serial_blas()
    def transform(self, X: Any) -> np.ndarray:
        """The weights (rows × topics) that fit each row of X best, whatever the other rows are."""
        blocks = self._blocks(X, fitting=False)
        return self._weights(blocks).astype(blocks.dtype, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The model's values (rows × terms) for the weights X, also in cells that were missing."""
        check_is_fitted(self)
        return check_array(X, accept_sparse=True) @ self.components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _loss(self) -> str:
        given = self.loss if self.beta_loss is None else self.beta_loss
        one_of(given, "loss", _LOSSES)
        return _LOSSES[given]

    def _penalties(self, n_rows: int) -> Penalties:
        on_weights = self.n_features_in_ * self.alpha_W
        on_topics = n_rows * (self.alpha_W if self.alpha_H == "same" else float(self.alpha_H))
        l1, l2 = self.l1_ratio, 1 - self.l1_ratio
        return Penalties(
            *(float(size * share) for size in (on_weights, on_topics) for share in (l1, l2))
        )

    def _check_settings(self, H: Any) -> None:
        one_of(self.init, "init", _INITS)
        if (self.init == "custom") != (H is not None):
            raise InputError("To start from your own topics, give both init='custom' and H.")
        one_of(self.solver, "solver", ("cd", "mu"))
        check_stopping(self.max_iter, self.tol)
        nonnegative(self.alpha_W, "alpha_W")
        nonnegative(0 if self.alpha_H == "same" else self.alpha_H, "alpha_H")
        nonnegative(self.l1_ratio, "l1_ratio", 1)

    def _n_topics(self, H: np.ndarray | None) -> int:
        k: Any = self.n_components
        if k is None or (isinstance(k, str) and k == "auto"):
            k = self.n_features_in_ if H is None else len(H)
        if np.ndim(k):
            raise InputError(f"n_components is {k!r}. For several levels, use HierarchicalNMF.")
        return check_levels(k)[0]

    def _start(self, blocks: Blocks, H: Any, rng: np.random.Generator) -> np.ndarray:
        if H is not None:
            H = check_array(H, dtype=np.float64, ensure_all_finite=False, input_name="H")
            check_entries(H, "H")
        reserve_memory(blocks, k := self._n_topics(H))
        if H is not None:
            if H.shape != (shape := (k, blocks.shape[1])):
                raise InputError(f"H has shape {H.shape}. Give it topics × terms, {shape}.")
            start = H * (column_means(blocks) > 0)
        elif self.init == "random":
            start = random_start(blocks, k, rng)
        elif self.init == "anchors":
            start = _anchor_start(blocks, k, rng)
        else:
            return (kl.default_start if self._loss == "kl" else svd_start)(blocks, k, rng)
        return kl.with_background(blocks, start, rng) if self._loss == "kl" else start

    def _factorize(self, blocks: Blocks, start: np.ndarray, max_iter: int) -> Factorization:
        factorize = kl.factorize if self._loss == "kl" else hals.factorize
        penalties = self._penalties(blocks.shape[0])
        return factorize(blocks, start, max_iter=max_iter, tol=self.tol, penalties=penalties)

    def _weights(self, blocks: Blocks) -> np.ndarray:
        l1, l2, *_ = self._penalties(blocks.shape[0])
        if self._loss == "kl":
            return blocks.stack(divergence_weights, self.components_, l1, l2)
        return blocks.stack(row_weights, Basis.of(self.components_, blocks.dtype), None, l1, l2)


def _anchor_start(blocks: Blocks, k: int, rng: np.random.Generator) -> np.ndarray:
    if has_gaps(blocks):
        raise InputError("Anchor words need counts with no missing cell. Leave `init` out.")
    found, start = recover_topics(blocks, k, rng).topics, np.zeros((k, blocks.shape[1]))
    start[: len(found)] = found
    return start


def _kept_weights(block: Block) -> np.ndarray:
    return block.state["weights"]


def _squared_weights(block: Block) -> np.ndarray:
    weights = block.state["weights"]
    return np.einsum("ij,ij->j", weights, weights, dtype=np.float64)
