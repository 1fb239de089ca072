"""Topics from anchor words (Arora, Ge and Moitra 2012; Arora and others 2013).

Each word is a point: its row of the co-occurrence matrix, scaled to sum to 1. The points lie in a
simplex whose corners are the anchors, and a word's place in it is Pr[topic | word].
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from topictree.blocks import Blocks, thread_map
from topictree.blocks.simd import padded_width
from topictree.models.anchor.cooccurrence import Cooccurrence
from topictree.models.anchor.counts import Reading, as_tokens, choose_reading
from topictree.models.scaling import as_shares
from topictree.models.subspace import subspace_iteration, tall_times
from topictree.solvers.pivoting import solve_normal

_POWER_STEPS = 5
_SETTLED = 0.05
_SPARE_DIRECTIONS = 4
_NEGLIGIBLE = 1e-5  # an eigenvalue, relative to the largest, that float32 cannot tell from 0
_ANCHOR_DOCUMENTS = 0.05  # an anchor is in at least this share of an average topic's documents
_NEIGHBOURS = 10


class Recovery(NamedTuple):
    anchors: np.ndarray  # one word for each topic
    posterior: np.ndarray  # Pr[topic | word], words × topics
    cooccurrence: Cooccurrence

    @property
    def topics(self) -> np.ndarray:
        """Pr[word | topic] by Bayes' rule, topics × words."""
        return as_shares(self.posterior.T * self.cooccurrence.frequency.astype(np.float64))


def recover_topics(blocks: Blocks, n_topics: int, rng: np.random.Generator) -> Recovery:
    """The anchor algorithm on any nonnegative matrix. It finds fewer topics if there are fewer."""
    tokens = blocks.derived(as_tokens, Reading(choose_reading(blocks, n_topics).unit, False))
    return recover(tokens, np.ones(blocks.shape[1], bool), n_topics, n_topics, rng)


def recover(
    tokens: Blocks,
    active: np.ndarray,
    fewest: int,
    most: int,
    rng: np.random.Generator,
    chosen: Sequence[np.ndarray] = (),
) -> Recovery:
    """Up to `most` topics of the `active` words, and under `fewest` only if X's rank is.

    Each entry of `chosen` holds words that together anchor one of the first topics.
    """
    for self_pairs in False, True:  # a tiny corpus may have too few pairs of different tokens
        C = Cooccurrence.of(tokens, active, self_pairs)
        points = word_points(C, most, rng)
        if points.shape[1] >= fewest:
            break
    if points.shape[1] == 0:
        return Recovery(np.zeros(0, np.int64), points, C)
    anchors, corners = find_anchors(points, C, chosen)
    return Recovery(anchors, convex_weights(points, corners, C.margin), C)


def word_points(C: Cooccurrence, n_topics: int, rng: np.random.Generator) -> np.ndarray:
    """The words' points in the leading eigenspace of D^-½ C D^-½, found by subspace iteration."""
    present = C.margin > 0
    if not present.any():
        return np.zeros((len(present), 0))
    # D holds C's row sums, raised so that a few rare words cannot take over an eigenvector.
    scale = (present / np.sqrt(C.margin + C.margin[present].mean()))[:, None]
    width = padded_width(n_topics + _SPARE_DIRECTIONS, np.float32)
    start = rng.random((len(scale), width), np.float32)
    start -= 0.5
    start *= scale * C.margin[:, None]
    for step, ritz in enumerate(subspace_iteration(partial(C.between, scale), start), 1):
        # Each step shrinks the error by the gap after the wanted eigenvalues.
        rest, least = abs(ritz.values[:-n_topics]).max(initial=0), ritz.values[-n_topics:][0]
        if step == _POWER_STEPS or (step > 1 and rest <= _SETTLED ** (1 / (step - 1)) * least):
            break
    # Weak directions are mostly noise, so they are only half whitened.
    points = tall_times(ritz.image, ritz.leading(n_topics, _NEGLIGIBLE))
    points /= np.where(present[:, None], scale * C.margin[:, None], 1)
    return points


def find_anchors(
    points: np.ndarray, C: Cooccurrence, chosen: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The anchor words, and the corners of the simplex that they stand for."""
    n_topics = points.shape[1]
    documents = C.documents * (C.margin > 0)
    usual = _ANCHOR_DOCUMENTS * C.tokens.shape[0] / n_topics
    floor = min(usual, np.sort(documents)[-5 * n_topics :][0])
    eligible = documents >= max(floor, 1)
    for words in chosen:
        eligible[words] = True
    candidates = np.flatnonzero(eligible)
    # A word's point is a mean over its documents, so its error falls as their number grows.
    spread = C.margin @ np.einsum("ij,ij->i", points, points) / C.margin.sum()
    found, corners = farthest_points(
        points[candidates],
        n_topics,
        noise=np.sqrt(spread / np.maximum(documents[candidates], 1)),
        first=[np.searchsorted(candidates, words) for words in chosen],
    )
    return candidates[found], corners


def farthest_points(
    points: np.ndarray, count: int, noise: np.ndarray, first: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Repeatedly take the point farthest from the span of those already taken.

    `noise` is each point's standard error in any direction. A point must be far in spite of it, and
    its corner is the mean of the points that are as far as it is to within their noise.
    """
    distances = np.einsum("ij,ij->i", points, points)  # squared, from the span
    rounding = 1e-12 * distances.max()
    precision = 1 / np.maximum(noise, 1e-100) ** 2
    basis = np.zeros((0, points.shape[1]))
    found: list[int] = []
    corners: list[np.ndarray] = []
    while len(found) < count:
        if len(found) < len(first):
            near = first[len(found)]
            best = near[0]
        else:
            far = distances > rounding
            if not far.any():
                break
            best = np.argmax(np.where(far, np.sqrt(abs(distances)) - 2 * noise, -np.inf))
            along = tall_times(points, _unit_residual(points[best], basis))
            near = np.argpartition(-along, min(_NEIGHBOURS, len(along)) - 1)[:_NEIGHBOURS]
            slack = np.minimum(3 * np.hypot(noise[best], noise[near]), 0.4 * along[best])
            near = np.union1d(near[along[near] >= along[best] - slack], [best])
        found.append(best)
        corners.append(np.average(points[near], axis=0, weights=precision[near]))
        basis = np.vstack([basis, _unit_residual(corners[-1], basis)])
        distances -= tall_times(points, basis[-1]) ** 2
        distances[best] = 0
    return np.array(found, np.int64), np.array(corners)


def convex_weights(points: np.ndarray, corners: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Each point as a convex combination of the corners.

    The points lie on a plane that misses the origin, so the nearest point of the corners' cone,
    scaled back onto the plane, is such a combination. A word with no point gets the mean weights.
    """
    gram = corners @ corners.T
    parts = np.array_split(points, -(-len(points) // 2048))
    solved = thread_map(lambda part: as_shares(solve_normal(gram, part @ corners.T)), parts)
    weights = np.concatenate(list(solved))
    weights[~weights.any(axis=1)] = as_shares(margin @ weights)
    return weights


def _unit_residual(point: np.ndarray, basis: np.ndarray) -> np.ndarray:
    residual = point - (basis @ point) @ basis
    return residual / (np.linalg.norm(residual) or 1)
