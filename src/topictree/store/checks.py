"""Whether what a model file held is a whole model. Any exception here means that it is not."""

import re
from itertools import pairwise
from typing import Any

import numpy as np

from topictree.analysis.fitted import Fitted
from topictree.data.encoding import Encoding
from topictree.models.stacked.layered import LayeredNMF

_ID = re.compile(r"T[0-9]{1,9}(\.[0-9]{1,9})*")
_ANY_SIZE = 1e37  # in the units of the data, which float32 must hold
_UNITLESS = 1e12  # far above any weight or count, and safe to square in float32


def require(value: Any, kind: Any) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"it holds a {type(value).__name__} where none belongs")


def check_model(fitted: Fitted, settings: dict[str, Any]) -> None:
    """Kernels check no index, so every size and index that reaches one is checked here."""
    encoding, estimator = fitted.encoding, fitted.estimator
    _check_encoding(encoding)
    _texts(settings["stop_words"])
    n_terms, sizes = len(encoding.terms), [len(topics) for topics in estimator.level_components_]
    if estimator.n_features_in_ != n_terms or not all([n_terms, *sizes]):
        raise ValueError("its terms do not fit its topics")
    _numbers(estimator.components_, (sizes[-1], n_terms))
    for topics in estimator.level_components_:
        _numbers(topics, (len(topics), n_terms))
    for links, shape in zip(estimator.links_, pairwise(sizes), strict=True):
        _numbers(links, shape)
    if fitted.method == "anchor":
        _check_anchor(estimator, sizes, encoding)
    elif isinstance(estimator, LayeredNMF):
        _check_layers(estimator, sizes)
    _check_levels(fitted, sizes)
    if (choice := fitted.choice) is not None:
        for curve in choice.fitted, choice.strength, choice.noise:
            _numbers(curve, (len(choice.fitted),), -np.inf, np.inf)
        for size in choice.levels:
            require(size, int)


def _check_encoding(encoding: Encoding) -> None:
    require(encoding.named, bool)
    _texts(encoding.terms)
    _texts(encoding.labels)
    _texts(encoding.text_columns)
    if encoding.kind not in ("text", "survey", "counts", "matrix"):
        raise ValueError("its kind is unknown")
    held = encoding.vocabulary is not None, encoding.codebook is not None
    if held != (encoding.kind == "text", encoding.kind == "survey"):
        raise ValueError("its kind does not fit its contents")
    if encoding.vocabulary is not None:
        encoding.vocabulary.check()
    if (book := encoding.codebook) and not (
        book.is_fitted and len(book.terms) == len(encoding.terms)
    ):
        raise ValueError("its codebook does not fit its topics")
    if encoding.idf is not None:
        _numbers(encoding.idf, (len(encoding.terms),), 1)


def _check_anchor(estimator: Any, sizes: list[int], encoding: Encoding) -> None:
    by_term = (len(encoding.terms),)
    widest = _UNITLESS if encoding.vocabulary else np.inf  # a matrix may be in any unit
    require(estimator.damped_, bool)
    if not (
        1 / widest < estimator.token_size_ < widest
        and 1 / _UNITLESS < estimator.document_prior_ < _UNITLESS
        and estimator.term_weights_.max() > 1 / _UNITLESS
    ):
        raise ValueError("a setting is out of range")
    _numbers(estimator.emphasis_, by_term, 1 / _UNITLESS)
    _numbers(estimator.term_weights_, by_term)
    _numbers(estimator.term_documents_, by_term, kind="i")
    _numbers(estimator.topic_sizes_, (sizes[-1],), 0, _UNITLESS**2)
    for memberships, shape in zip(estimator.memberships_, pairwise(sizes), strict=True):
        _numbers(memberships, shape[::-1])


def _check_layers(estimator: Any, sizes: list[int]) -> None:
    estimator._check_settings()
    if pools := estimator._pools():
        for (windows, gains), size in zip(pools, sizes[:0:-1], strict=True):
            _numbers(windows, (size,), 0, len(np.unique(windows)) - 1, kind="i")
            _numbers(gains, (size,))
    if hasattr(estimator, "classes_"):
        (n_classes,) = estimator.classes_.shape
        _numbers(estimator.coef_, (n_classes, sum(sizes)), -_ANY_SIZE, _ANY_SIZE)
        _numbers(estimator.intercept_, (n_classes,), -_ANY_SIZE, _ANY_SIZE)


def _check_levels(fitted: Fitted, sizes: list[int]) -> None:
    levels, n_terms = fitted.hierarchy.levels, len(fitted.encoding.terms)
    is_survey, above = fitted.encoding.kind == "survey", 0
    for level, _ in zip(levels, sizes, strict=True):
        k = len(level.ids)
        _texts(level.given_names)
        if len(level.given_names) != k or not (k and all(map(_ID.fullmatch, level.ids))):
            raise ValueError("the topic IDs are malformed")
        _numbers(level.shares, (k,), 0, 1.001)
        _numbers(level.topics, (k, n_terms), -_ANY_SIZE * is_survey, _ANY_SIZE)
        _numbers(level.memberships, (k, above), 0, 1.001)
        _numbers(level.from_model, (sizes[level.source], k), 0, _ANY_SIZE)
        above = k
    if len({name for level in levels for name in level.ids}) < sum(len(v.ids) for v in levels):
        raise ValueError("a topic ID is repeated")
    for explained, _ in zip(fitted.explained, levels if is_survey else (), strict=True):
        _numbers(np.where(np.isnan(explained), 0, explained), (n_terms,), -np.inf, 1.001)


def _numbers(
    array: Any, shape: tuple[int, ...], low: float = 0, high: float = _UNITLESS, kind: str = "f"
) -> None:
    if array.shape != shape or array.dtype not in (f"{kind}4", f"{kind}8"):
        raise ValueError("its arrays do not fit together")
    ends = (float(array.min()), float(array.max())) if array.size else ()
    if not all(low <= end <= high and np.isfinite(end) for end in ends):
        raise ValueError("a number is out of range")


def _texts(texts: Any) -> None:
    require(texts, list)
    "".join(texts).encode()  # refuses all but strings, and half a surrogate pair
