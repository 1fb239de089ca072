"""A hierarchy of topics from anchor words."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from topictree.blocks import Block, Blocks, serial_blas
from topictree.blocks.products import times
from topictree.blocks.simd import padded
from topictree.models.anchor.anchor_model import AnchorModel
from topictree.models.anchor.anchors import Recovery
from topictree.models.anchor.cooccurrence import Cooccurrence
from topictree.models.anchor.counts import Reading, as_tokens
from topictree.models.anchor.refinement import Refinement, links_of
from topictree.models.base import check_levels
from topictree.models.footprint import reserve_memory
from topictree.models.scaling import as_shares

_ROUNDING = 1e-7  # the share of all tokens that float32 moves by itself


class AnchorHierarchy(AnchorModel):
    """Nested topics of a count matrix: anchor words, refinement, grouping, then a joint fit.

    Parameters
    ----------
    levels : int or sequence of int
        The number of topics at each level, in either order.
    anchors, max_iter, tol, random_state
        As for `AnchorTopics`.

    Attributes
    ----------
    level_components_ : list of ndarray of shape (topics, terms)
        Pr[term | topic] from the top level down.
    links_ : list of ndarray of shape (parents, children)
        Pr[child | parent], so `level_components_[i]` is `links_[i] @ level_components_[i + 1]`.
    memberships_ : list of ndarray of shape (children, parents)
        Pr[parent | child], which carries a document's shares up one level.
    level_errors_ : list of float
        ‖X − X̂‖ / ‖X‖ for the counts as read and their expected values.
        The fit does not minimize it.

    The attributes of `AnchorTopics` describe the finest level.
    """

    def __init__(
        self,
        levels: int | Sequence[int] = (3, 10),
        *,
        anchors: Sequence[Any] | None = None,
        max_iter: int = 200,
        tol: float = 2e-3,
        random_state: Any = None,
    ) -> None:
        self.levels = levels
        self.anchors = anchors
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any = None, passive: Any = None) -> Self:
        """Fit X (documents × terms). `passive` is as for `AnchorTopics.fit`."""
        self._fit(X, check_levels(self.levels), passive, refine=True)
        return self

    @serial_blas()
    def transform(self, X: Any, level: int = -1) -> np.ndarray:
        """Topic shares at a level (0 is the top). They sum to 1, or to 0 if no word is known."""
        return self._shares(X, level)

    @serial_blas()
    def grown(self, blocks: Blocks, passive: np.ndarray) -> Self:
        """A copy that has also seen these documents, whose columns may go on past the fitted ones.

        The earlier documents' tokens stay in their topics, and each topic under its parents. The
        correlations, `alpha_` and `level_errors_` remain those of the first fit.
        """
        reserve_memory(blocks, len(self.components_))
        added = (0, blocks.shape[1] - self.n_features_in_)
        earlier = np.pad(self._word_counts(), (added, (0, 0)))
        frequency, active = earlier.sum(axis=1), ~passive
        tokens = blocks.derived(as_tokens, Reading(self.token_size_, self.damped_))
        new = Cooccurrence.of(tokens, active)
        posterior = as_shares(earlier + 1e-3 * as_shares(self.topic_sizes_))
        fit = Refinement.start(Recovery(self.anchors_, posterior, new), active)
        documents = new.documents + np.pad(self.term_documents_, added)
        fit.C = replace(new, documents=documents, frequency=new.frequency + frequency)
        fit.prior, fit.earlier = self.document_prior_, padded(earlier, np.float32)
        fit.counts += fit.earlier
        fit.chosen = [] if self.anchors is None else list(map(np.atleast_1d, self.anchors))
        if share := new.frequency.sum() / fit.C.frequency.sum():
            fit.run(self.max_iter, self.tol * share + _ROUNDING)

        other = copy(self)
        other.__dict__.pop("_inference", None)
        other.n_features_in_ = blocks.shape[1]
        other._keep_topics(fit, emphasized=self.damped_)
        other._link_levels()
        return other

    def _link_levels(self) -> None:
        self.links_ = links_of(self.memberships_, self.topic_sizes_)
        self.level_components_ = [self.components_]
        for link in reversed(self.links_):
            self.level_components_.insert(0, link @ self.level_components_[0])

    def level_weights(self, X: Any) -> list[np.ndarray]:
        """`transform` at every level from the top down, in one pass."""
        weights = [self.transform(X)]
        for membership in reversed(self.memberships_):
            weights.insert(0, weights[0] @ membership)
        return weights

    def _fit_levels(self, fit: Refinement) -> None:
        self.memberships_ = fit.memberships
        self._link_levels()
        down = up = np.eye(len(self.components_))
        spreads = [up]  # from a document's finest shares to those that a level implies
        for link, membership in zip(self.links_[::-1], self.memberships_[::-1], strict=True):
            up, down = up @ membership, link @ down
            spreads.insert(0, up @ down)
        topics = fit.topics
        norm, cross, gram = fit.C.tokens.sum(_moments, padded(topics.T, np.float32), len(topics))
        overlap = topics @ topics.T
        errors = [norm - 2 * np.vdot(S, cross) + np.vdot(S.T @ gram @ S, overlap) for S in spreads]
        self.level_errors_ = np.sqrt(np.maximum(errors, 0) / norm).tolist()


def _moments(block: Block, topics: np.ndarray, k: int) -> tuple[float, np.ndarray, np.ndarray]:
    """‖X‖², WᵀXAᵀ and WᵀW, for the documents' tokens W in each topic."""
    counts = block.state["topic_counts"][-1][:, :k]
    W = counts * (block.X.sum(axis=1) / np.maximum(counts.sum(axis=1), 1e-30))[:, None]
    cross, gram = W.T @ times(block.X, topics)[:, :k], W.T @ W
    return float(block.X.data @ block.X.data), cross.astype(np.float64), gram.astype(np.float64)
