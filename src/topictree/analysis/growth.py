"""New documents, folded into a fitted tree whose IDs and names stay."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from topictree.analysis.fitted import Fitted, examples_of, phrases, progress
from topictree.analysis.hierarchy import Hierarchy, Level, Usage, usage_of
from topictree.analysis.stored import StoredRows
from topictree.analysis.tables import Rows, rows_under
from topictree.blocks import as_blocks
from topictree.data.dataset import Dataset
from topictree.data.encoding import Encoding
from topictree.data.stream import StoredTexts
from topictree.errors import InputError
from topictree.models.scaling import as_shares


def check_growable(fitted: Fitted) -> None:
    if fitted.encoding.vocabulary is None or fitted.method != "anchor":
        raise InputError(
            "partial_fit needs a model of text by the anchor method, the default for text. "
            "Fit this one again on all of the rows."
        )


def grown(
    fitted: Fitted, dataset: Dataset | StoredTexts, stop_words: Iterable[str]
) -> tuple[Fitted, Rows | StoredRows]:
    """The model after these documents too, and their rows. `fitted` is left as it was."""
    assert fitted.encoding.vocabulary is not None
    progress.info("Counting terms")
    vocabulary = fitted.encoding.vocabulary.extended(dataset.texts, stop_words)
    encoding = replace(fitted.encoding, terms=vocabulary.terms, vocabulary=vocabulary)
    counts = encoding.matrix(dataset)
    progress.info("Finding topics")
    estimator = fitted.estimator.grown(as_blocks(examples_of(counts, encoding)), phrases(encoding))
    fitted = replace(fitted, estimator=estimator)

    progress.info("Weighing each row")
    if isinstance(dataset, StoredTexts):
        stored = StoredRows.weighed(dataset, counts, estimator, encoding)
        return _updated(fitted, encoding, stored.usage(estimator), len(dataset)), stored
    raw = estimator.level_weights(counts)
    sizes = [topics.sum(axis=1) for topics in estimator.level_components_]
    fitted = _updated(fitted, encoding, usage_of(raw, sizes, counts_words=True), len(dataset))
    return fitted, rows_under(fitted.hierarchy, dataset, counts, raw)


def _updated(fitted: Fitted, encoding: Encoding, usage: Usage, n_new: int) -> Fitted:
    before = fitted.hierarchy
    levels = [_level(level, fitted.estimator, fitted.n_rows, usage) for level in before.levels]
    # A name that came from the top words is fixed, once those words would change it.
    for level, old, new in zip(
        levels, before.names, Hierarchy(levels, encoding).names, strict=True
    ):
        for topic in np.flatnonzero(np.not_equal(old, new)):
            level.given_names[topic] = old[topic]
    return replace(fitted, hierarchy=Hierarchy(levels, encoding), n_rows=fitted.n_rows + n_new)


def _level(level: Level, estimator: Any, n_earlier: int, usage: Usage) -> Level:
    sizes = estimator.topic_sizes_
    for membership in reversed(estimator.memberships_[level.source :]):
        sizes = sizes @ membership
    mix = as_shares(level.from_model.T * sizes)  # more than a reordering only after an edit
    return replace(
        level,
        given_names=list(level.given_names),
        shares=as_shares(n_earlier * level.shares + usage[level.source][1] @ level.from_model),
        topics=(mix @ estimator.level_components_[level.source]).astype(np.float32),
    )
