"""RecoverKL (Arora and others 2013): each word as the likeliest mixture of the anchors.

A word's profile is the distribution of the words around it, and is a convex combination of the
anchors' profiles. That stays true when the words around it are pooled into classes. Pooled by their
topics under the squared-error fit, they make a words × topics matrix, with less noise in it than
the words × words matrix has.
"""

import numpy as np

from topictree.blocks import Blocks
from topictree.models.anchor.anchors import Recovery
from topictree.models.flat.kl_rows import divergence_weights
from topictree.models.scaling import as_shares

_MOST_SLACK = 0.1  # how much less pure than the anchor a word of its corner may be
_UNSEEN = 1e-4  # the part of a corner's profile that is the corpus's, so no divergence is infinite


def recover_by_divergence(recovery: Recovery) -> Recovery:
    """The same anchors, with Pr[topic | word] that minimizes the Kullback–Leibler divergence."""
    if len(recovery.anchors) < 2:
        return recovery
    C = recovery.cooccurrence
    profiles = np.maximum(C @ recovery.posterior, 0, dtype=np.float64)
    weights = Blocks(profiles).stack(divergence_weights, _corners(profiles, recovery), 0.0, 0.0)
    sums = weights.sum(axis=1, keepdims=True)
    posterior = np.divide(weights, sums, out=recovery.posterior.copy(), where=sums > 0)
    return recovery._replace(posterior=posterior)


def _corners(profiles: np.ndarray, recovery: Recovery) -> np.ndarray:
    """Each anchor's profile, pooled with those of the words that are as pure, within its noise."""
    anchors, posterior, C = recovery
    slack = np.minimum(2 / np.sqrt(np.maximum(C.documents[anchors], 1)), _MOST_SLACK)
    corners = (posterior >= (1 - slack) * posterior[anchors].diagonal()).T @ profiles
    return (1 - _UNSEEN) * as_shares(corners) + _UNSEEN * as_shares(profiles.sum(axis=0))
