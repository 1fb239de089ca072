"""What `AnchorTopics` and `AnchorHierarchy` share: the steps of a fit, and document shares."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from topictree.blocks import Block
from topictree.blocks.simd import padded
from topictree.errors import InputError
from topictree.models.anchor.anchors import recover
from topictree.models.anchor.cooccurrence import dirichlet_prior, topic_correlation
from topictree.models.anchor.counts import Reading, as_tokens, choose_reading
from topictree.models.anchor.kl_recovery import recover_by_divergence
from topictree.models.anchor.refinement import SURPLUS, Refinement, level_tables, links_of
from topictree.models.anchor.responsibilities import fold_in
from topictree.models.anchor.word_table import word_table
from topictree.models.base import (
    TopicEstimator,
    check_stopping,
    generator,
    level_index,
    warn_of_few_topics,
    warn_of_no_convergence,
)
from topictree.models.footprint import reserve_memory
from topictree.models.scaling import as_shares, unit_rows

_FLAT_SLACK = 3  # the finest level alone stops this much sooner when a joint fit follows
_FEWEST_JOINT_PASSES = 6
_REPEAT = 0.999  # the cosine above which two topics are one


class Inference(NamedTuple):
    reading: Reading
    tables: list[np.ndarray]  # see `level_tables`
    ups: list[np.ndarray]  # Pr[topic of a level | finest topic]
    say: np.ndarray
    prior: float


class AnchorModel(TopicEstimator):
    anchors: Sequence[Any] | None
    max_iter: int
    tol: float
    random_state: Any

    def _fit(self, X: Any, sizes: list[int], passive: Any, refine: bool, kl: bool = False) -> None:
        check_stopping(self.max_iter, self.tol)
        blocks, wanted = self._blocks(X, fitting=True), sizes[-1]
        reserve_memory(blocks, wanted)
        active = _active(passive, blocks.shape[1])
        chosen = _chosen(self.anchors, wanted, active)
        reading = choose_reading(blocks, wanted)
        tokens = blocks.derived(as_tokens, reading)
        most = round(SURPLUS * wanted) if refine else wanted
        recovery = recover(tokens, active, wanted, most, generator(self.random_state), chosen)
        if len(recovery.anchors) == 0:
            raise InputError("X holds only zeros, so it has no topics. Check how it was counted.")

        fit = Refinement.start(recover_by_divergence(recovery) if kl else recovery, active)
        fit.chosen = chosen
        self.converged_ = True
        if refine:
            fit.settle(wanted, len(chosen), self.max_iter)
            self.converged_ = fit.run(self.max_iter, self.tol * (_FLAT_SLACK if sizes[1:] else 1))
        kept = _distinct(fit, len(chosen))
        fit.combine(np.eye(len(fit.mass), dtype=np.float32)[:, kept])
        if sizes[1:]:
            fit.add_parents(sizes[:-1])
            fit.run(min(self.max_iter, len(fit.changes) + _FEWEST_JOINT_PASSES - 1))
            self.converged_ = fit.run(self.max_iter, self.tol)

        topics = self._keep_topics(fit, emphasized=reading.damped and refine)
        self.anchors_ = _purest_words(fit) if refine else recovery.anchors[kept]
        self.anchors_[: len(chosen)] = [words[0] for words in chosen][: len(kept)]
        moments = fit.C.second_moments(topics)
        self.topic_correlation_, self.alpha_ = topic_correlation(moments), dirichlet_prior(moments)
        self.token_size_, self.damped_ = reading
        self.document_prior_ = fit.prior
        self.loss_curve_, self.n_iter_ = np.array(fit.changes), max(len(fit.changes), 1)
        self._fit_levels(fit)
        self.__dict__.pop("_inference", None)
        _ = self._inference  # now, so that `transform` changes nothing
        warn_of_few_topics(len(topics), wanted, f"The model has {len(topics)}.")
        if not self.converged_:
            warn_of_no_convergence(self.max_iter)

    def _keep_topics(self, fit: Refinement, emphasized: bool) -> np.ndarray:
        """Set the attributes that follow from the words' counts, and give the plain topics."""
        topics = fit.topics
        self.emphasis_ = np.ones(len(fit.active), np.float32)
        if emphasized:
            # In prose, words that all topics share would otherwise head every one of them.
            self.emphasis_ = np.sqrt(fit.say(fit.counts, self.emphasis_ > 0) + np.float32(1e-9))
        self.components_ = as_shares(topics * self.emphasis_)
        self.topic_sizes_ = fit.counts[:, : len(topics)].sum(axis=0, dtype=np.float64)
        self.term_weights_ = fit.say(fit.counts, fit.active)
        self.term_documents_ = fit.C.documents
        return topics

    def _word_counts(self) -> np.ndarray:
        """The tokens of each word in each finest topic."""
        return as_shares(self.components_ / self.emphasis_).T * self.topic_sizes_

    def _fit_levels(self, fit: Refinement) -> None:
        """Keep what the fit found above the finest level."""

    @cached_property
    def _inference(self) -> Inference:
        k, memberships = len(self.components_), getattr(self, "memberships_", [])
        counts = padded(self._word_counts(), np.float32)
        finest = word_table(counts, np.array(self.term_weights_, np.float32), k)
        tables = level_tables(finest.likelihood, links_of(memberships, finest.mass))
        ups = [np.eye(k)]
        for membership in reversed(memberships):
            ups.insert(0, ups[0] @ membership)
        reading = Reading(self.token_size_, self.damped_)
        return Inference(reading, tables, ups, finest.say, self.document_prior_)

    def _shares(self, X: Any, level: int) -> np.ndarray:
        blocks, inference = self._blocks(X, fitting=False), self._inference
        return blocks.stack(_document_shares, inference, level_index(level, len(inference.tables)))


def _document_shares(block: Block, inference: Inference, level: int) -> np.ndarray:
    """Every level reads the document, and each meets the finest halfway on its own topics' shares.

    The shares of a level are then sums of the finest ones, so a parent's is that of its children.
    """
    reading, tables, ups, say, prior = inference
    tokens = as_tokens(block, reading)
    *above, shares = (
        fold_in(tokens, table, say, padded(np.full((1, k), prior), np.float32))[:, :k].astype(float)
        for table, (_, k) in zip(tables, map(np.shape, ups), strict=True)
    )
    for own, up in zip(above, ups, strict=False):
        shares *= np.sqrt((own + 1e-6) / (shares @ up + 1e-6)) @ up.T
    shares = as_shares(shares)
    return shares @ ups[level] if level < len(above) else shares


def _distinct(fit: Refinement, n_chosen: int) -> np.ndarray:
    """The topics that are neither empty nor repeats: chosen ones first, then the largest."""
    order = np.argsort(
        np.where(np.arange(len(fit.mass)) < n_chosen, -np.inf, -fit.mass), kind="stable"
    )
    profiles = unit_rows(fit.counts[:, order].T)
    repeats = np.triu(profiles @ profiles.T > _REPEAT, 1).any(axis=0)
    return order[~repeats & (fit.mass[order] > 1e-4 * fit.mass.mean())]


def _purest_words(fit: Refinement) -> np.ndarray:
    """For each topic, the word that most surely belongs to it alone."""
    documents = fit.C.documents * fit.active
    sureness = documents / (documents + 10) / np.maximum(fit.C.frequency, 1e-30)
    return np.argmax(fit.counts[:, : len(fit.mass)].T * sureness.astype(np.float32), axis=1)


def _active(passive: Any, n_terms: int) -> np.ndarray:
    if passive is None:
        return np.ones(n_terms, bool)
    if np.shape(passive) != (n_terms,):
        raise InputError(f"passive needs one True or False for each of X's {n_terms} columns.")
    return ~np.asarray(passive, bool)


def _chosen(anchors: Sequence[Any] | None, n_topics: int, active: np.ndarray) -> list[np.ndarray]:
    chosen = [] if anchors is None else [np.atleast_1d(words) for words in anchors]
    if len(chosen) > n_topics:
        raise InputError(f"There are {len(chosen)} anchors for {n_topics} topics. Give fewer.")
    for words in chosen:
        if not (
            words.size and words.dtype.kind in "iu" and np.isin(words, np.flatnonzero(active)).all()
        ):
            raise InputError(
                f"Anchors are columns of X from 0 to {len(active) - 1} that are not passive, "
                f"unlike {words.tolist()}."
            )
    return chosen
