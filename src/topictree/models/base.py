"""What all estimators share: the checks of their input, and scikit-learn's conventions."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from topictree.blocks import Blocks, Matrix
from topictree.blocks.checks import as_csr, check_entries
from topictree.blocks.cluster import is_dask
from topictree.errors import InputError, nonnegative, warn, whole_number
from topictree.models.distributed import dask_blocks

MOST_TOPICS = 2_000


class FewerTopicsWarning(UserWarning):
    """The data carries fewer distinct topics than were asked for."""


class TopicEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer of nonnegative matrices, whose fit sets `components_` (topics × terms).

    A hierarchy also sets `level_components_`, `links_` and `level_errors_`, from the top level
    down, and has `transform(X, level=-1)`. Every fitted attribute is a number, a string, an array
    or a list of those, because the model file stores them as they are.
    """

    components_: np.ndarray

    def _blocks(self, X: Any, *, fitting: bool) -> Blocks:
        """X, checked, in memory or on its Dask cluster. `Blocks` were checked by their maker."""
        if not (isinstance(X, Blocks) or is_dask(X)):
            return Blocks(self._checked(X, fitting=fitting))
        if not fitting:
            check_is_fitted(self)
        tags = self.__sklearn_tags__().input_tags
        blocks = (
            dask_blocks(X, signed=not tags.positive_only, nan=tags.allow_nan) if is_dask(X) else X
        )
        stand_in = getattr(X, "_meta", None)  # no rows, but a Dask frame's column names
        if not hasattr(stand_in, "columns"):
            stand_in = np.empty((1, blocks.shape[1]))
        validate_data(self, stand_in, reset=fitting, skip_check_array=True)
        return blocks

    def _checked(self, X: Any, *, fitting: bool) -> Matrix:
        """X as a float32 or float64 array or CSR array, which may share memory with the input."""
        if not fitting:
            check_is_fitted(self)
        if sparse.issparse(X):
            X = as_csr(X)
        X = validate_data(
            self,
            X,
            reset=fitting,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )
        tags = self.__sklearn_tags__().input_tags
        nan = tags.allow_nan and isinstance(X, np.ndarray)
        check_entries(X, signed=not tags.positive_only, nan=nan)
        return X

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = True
        return tags


def check_levels(levels: int | Sequence[int]) -> list[int]:
    """Topic counts, given in either order, from the top level down."""
    sizes: list[Any] = list(np.atleast_1d(np.asarray(levels, dtype=object)))
    if not sizes or not all(isinstance(size, Integral) and int(size) >= 1 for size in sizes):
        raise InputError(f"Topic counts must be whole numbers from 1 up, not {levels!r}.")
    if len(set(sizes)) < len(sizes):
        raise InputError(f"Each level needs a different number of topics, unlike {levels!r}.")
    if max(sizes) > MOST_TOPICS:
        raise InputError(f"A level can have at most {MOST_TOPICS:,} topics, not {max(sizes):,}.")
    return sorted(int(size) for size in sizes)


def level_index(level: int, n_levels: int) -> int:
    """A level counted from the top (0) or from the finest (-1), as an index from the top."""
    if not isinstance(level, Integral) or not -n_levels <= level < n_levels:
        raise InputError(
            f"There is no level {level!r}. Use 0 (the top) to {n_levels - 1}, or -1 for the finest."
        )
    return level % n_levels


def check_stopping(max_iter: int, tol: float) -> None:
    whole_number(max_iter, "max_iter")
    nonnegative(tol, "tol")


def warn_of_few_topics(carried: int, wanted: int, advice: str) -> None:
    if carried < wanted:
        message = f"The data carries only {carried} of the {wanted} topics asked for. {advice}"
        warn(message, FewerTopicsWarning)


def warn_of_no_convergence(max_iter: int) -> None:
    message = f"The fit was still improving at max_iter={max_iter}. Raise max_iter or tol."
    warn(message, ConvergenceWarning)


def generator(random_state: Any) -> np.random.Generator:
    """A generator from None, a seed, a Generator or a RandomState."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise InputError(f"The seed must be from 0 to 2³² − 1, not {random_state!r}.") from error
