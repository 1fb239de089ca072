"""Likelihood refinement of topics, at one level or at several at once.

Only the finest topics are free. A parent is a mixture of its children, and every level has to
explain the documents. In each pass the parents' shares in a document set the prior of their
children there, and the tokens that a parent takes re-estimate its links.
"""

from dataclasses import dataclass, field

import numpy as np

from topictree.blocks import Block
from topictree.blocks.products import times
from topictree.blocks.simd import padded
from topictree.models.anchor.anchors import Recovery
from topictree.models.anchor.cooccurrence import Cooccurrence, dirichlet_prior
from topictree.models.anchor.responsibilities import collapsed_pass
from topictree.models.anchor.seeding import louder, pin
from topictree.models.anchor.word_table import extrapolate, word_say, word_table
from topictree.models.grouping import improved_groups, ward_groups
from topictree.models.scaling import as_shares, unit_rows

SURPLUS = 1.75  # anchors found for each topic wanted; merging them avoids many poor optima
_LEAST_PRIOR = 0.01
_MIXED_PRIOR = 0.02
_SAY_POWER = 1.15
_CRAWL = 0.93
_PASSES_BEFORE_MERGING = 4
_PASSES_BEFORE_PRIOR = 3
_SHORT = 20  # tokens
_INHERITED = 0.5  # the part of a document's prior that follows its parents' shares
_OPEN_LINKS = 0.1  # the part of a child that starts out shared among all parents


@dataclass
class Refinement:
    """A fit in progress. Each block keeps its documents' topic counts, one array for each level."""

    C: Cooccurrence
    active: np.ndarray
    counts: np.ndarray  # the tokens of each word in each finest topic, words × padded topics
    mass: np.ndarray
    prior: float = _LEAST_PRIOR  # Dirichlet, for each topic
    memberships: list[np.ndarray] = field(default_factory=list)  # Pr[parent | child], top first
    changes: list[float] = field(default_factory=list)  # the share of tokens that each pass moved
    earlier: np.ndarray | None = None  # the part of `counts` from documents that are gone
    chosen: list[np.ndarray] = field(default_factory=list)  # the words of the first topics
    _ahead: np.ndarray | None = None  # the counts, with momentum

    @classmethod
    def start(cls, recovery: Recovery, active: np.ndarray) -> "Refinement":
        C, posterior = recovery.cooccurrence, padded(recovery.posterior, np.float32)
        C.tokens.map(_start_documents, posterior * active[:, None])
        mass = (C.frequency * active) @ recovery.posterior
        return cls(C, active, padded(posterior * C.frequency[:, None], np.float32), mass)

    @property
    def topics(self) -> np.ndarray:
        """Pr[word | topic], topics × words."""
        return as_shares(self.counts[:, : len(self.mass)].T.astype(np.float64))

    def say(self, counts: np.ndarray, speaking: np.ndarray) -> np.ndarray:
        sizes = (self.active.astype(np.float32) @ counts)[: len(self.mass)]
        # Where documents mix many topics, a strong say would sharpen them without end.
        power = _SAY_POWER * min(1, _MIXED_PRIOR / self.prior) ** 0.75
        say = word_say(counts, sizes, self.C.documents, self.C.frequency * speaking, power)
        return louder(say, counts, self.chosen[: len(self.mass)], len(self.mass))

    def run(self, max_iter: int, tol: float = 0.0) -> bool:
        """Make passes until one moves under `tol` of the tokens, or `max_iter` were made in all."""
        while len(self.changes) < max_iter:
            self._pass()
            earlier, change = self.changes[-2:][0], self.changes[-1]
            # A large corpus ends in a long crawl that no longer changes what its topics are.
            if change < tol or _CRAWL * earlier < change < min(earlier, 2 * tol):
                return True
        return False

    def settle(self, n_topics: int, n_chosen: int, max_iter: int) -> None:
        """The first passes: merge the surplus topics, and estimate how mixed documents are."""
        self.run(min(max_iter, _PASSES_BEFORE_MERGING))
        say = self.say(self.counts, self.active)
        profiles = unit_rows(np.sqrt(self.counts[:, : len(self.mass)].T * say))
        (groups,) = ward_groups(profiles, [n_topics], self.mass, apart=n_chosen)
        self.combine(np.eye(groups.max() + 1, dtype=np.float32)[groups])
        self.run(min(max_iter, _PASSES_BEFORE_MERGING + _PASSES_BEFORE_PRIOR))
        # The collapsed step already spreads a document, so a lower prior recovers topics better.
        estimate = dirichlet_prior(self.C.second_moments(self.topics)).mean()
        self.prior = float(np.clip(estimate / 4, _LEAST_PRIOR, 1))

    def combine(self, into: np.ndarray) -> None:
        """Add up, drop or reorder the topics of a single level, by an old × new matrix."""
        self.counts = padded(self.counts[:, : len(into)] @ into, np.float32)
        self.mass, self._ahead = self.mass @ into, None
        self.C.tokens.map(_combine_documents, into)

    def add_parents(self, sizes: list[int]) -> None:
        """Start upper levels from groups of topics that keep the same company."""
        k, say = len(self.mass), self.say(self.counts, self.active)
        posterior = self.counts * (say / np.maximum(self.C.frequency, 1e-30))[:, None]
        gram, sums = self.C.tokens.sum(_company, padded(posterior, np.float32), k)
        covariance = gram - np.outer(sums, sums) / self.C.tokens.shape[0]
        spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
        profiles = unit_rows(covariance / np.outer(spread, spread))
        mass = np.sqrt(self.mass)
        for size in reversed(sizes):
            groups = improved_groups(profiles, ward_groups(profiles, [size], mass)[0], mass)
            members = np.eye(groups.max() + 1)[groups]
            self.memberships.insert(
                0, (1 - _OPEN_LINKS) * members + _OPEN_LINKS * members.mean(1)[:, None]
            )
            profiles, mass = as_shares(members.T * mass) @ profiles, mass @ members
        self.C.tokens.map(_start_parents, self.memberships)

    def _pass(self) -> None:
        ahead = self.counts if self._ahead is None else self._ahead
        fine = word_table(ahead, self.say(ahead, self.active), len(self.mass))
        self.mass = fine.mass
        links = links_of(self.memberships, fine.mass)
        tables = level_tables(fine.likelihood, links)
        *taken, counts = self.C.tokens.sum(
            _share_tokens, tables, self.memberships, len(fine.mass), fine.say, self.prior
        )
        for level, link in enumerate(links):
            parents, children = link.shape
            excess = taken[level][:, :parents] * fine.say[:, None] / tables[level][:, :parents]
            joint = link * (excess.T @ tables[level + 1][:, :children]) + 1e-20
            self.memberships[level] = (joint / joint.sum(axis=0)).T
        if self.earlier is not None:
            counts += self.earlier
        pin(counts, self.chosen[: len(self.mass)])
        self.changes.append(extrapolate(counts, self.counts) / self.C.frequency.sum())
        self._ahead, self.counts = self.counts, counts


def links_of(memberships: list[np.ndarray], mass: np.ndarray) -> list[np.ndarray]:
    """Pr[child | parent] for each level, by Bayes' rule from the mass of the finest topics."""
    links: list[np.ndarray] = []
    for membership in reversed(memberships):
        joint = membership.T * mass + 1e-30
        mass = joint.sum(axis=1)
        links.insert(0, joint / mass[:, None])
    return links


def level_tables(finest: np.ndarray, links: list[np.ndarray]) -> list[np.ndarray]:
    """Pr[word | topic] for each level from the top, as words × padded topics."""
    tables = [finest]
    for link in reversed(links):
        tables.insert(0, padded(times(tables[0][:, : link.shape[1]], link.T), np.float32))
    return tables


def _start_documents(block: Block, posterior: np.ndarray) -> None:
    block.state["topic_counts"] = [padded(times(block.X, posterior), np.float32)]


def _combine_documents(block: Block, into: np.ndarray) -> None:
    (counts,) = block.state["topic_counts"]
    block.state["topic_counts"] = [padded(counts[:, : len(into)] @ into, np.float32)]


def _start_parents(block: Block, memberships: list[np.ndarray]) -> None:
    levels = block.state["topic_counts"]
    for membership in reversed(memberships):
        levels.insert(0, padded(levels[0][:, : len(membership)] @ membership, np.float32))


def _company(block: Block, posterior: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Moments of the roots of the documents' topic shares.

    A short document is given to one topic, and so would link none. The shorter it is, the more it
    counts as the topics that its words suggest when each is taken alone.
    """
    counts, suggested = block.state["topic_counts"][0][:, :k], times(block.X, posterior)[:, :k]
    length = counts.sum(axis=1, keepdims=True)
    roots = np.sqrt(as_shares(length * counts + _SHORT**2 * as_shares(suggested)))
    return (roots.T @ roots).astype(np.float64), roots.sum(axis=0, dtype=np.float64)


def _share_tokens(
    block: Block,
    tables: list[np.ndarray],
    memberships: list[np.ndarray],
    n_finest: int,
    say: np.ndarray,
    prior: float,
) -> tuple[np.ndarray, ...]:
    """One collapsed pass at each level, from the top down."""
    taken = []
    priors = np.full((1, memberships[0].shape[1] if memberships else n_finest), prior)
    for level, (table, counts) in enumerate(zip(tables, block.state["topic_counts"], strict=True)):
        taken.append(collapsed_pass(block.X, table, say, padded(priors, np.float32), counts))
        if level < len(memberships):
            # Evenly among a parent's children: by their sizes, the small ones would starve.
            link = as_shares(memberships[level].T).astype(np.float32)
            priors = as_shares(counts[:, : len(link)] + np.float32(prior)) @ link
            priors = prior * (1 - _INHERITED + _INHERITED * link.shape[1] * priors)
    return tuple(taken)
