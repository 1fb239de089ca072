"""A flat topic model from anchor words."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from topictree.blocks import serial_blas
from topictree.errors import one_of
from topictree.models.anchor.anchor_model import AnchorModel
from topictree.models.base import check_levels


class AnchorTopics(AnchorModel):
    """Topics of a count matrix, from anchor words and then by likelihood.

    Parameters
    ----------
    n_components : int
        The number of topics. If the data carries fewer, the model has fewer, with a warning.
    refine : bool
        Whether to improve the anchor algorithm's topics by likelihood.
    recovery : {"squared", "kl"}
        How a word is fitted as a mixture of anchors. "kl" is slower, and closer on long documents.
    anchors : sequence, optional
        For each of the first topics, a column of X or a list of columns to start it from.
    max_iter : int
        The most passes of refinement.
    tol : float
        Refinement ends when a pass moves less than this share of the tokens to other topics,
        or under twice that and hardly less than the pass before.
    random_state : int, RandomState or None

    Attributes
    ----------
    components_ : ndarray of shape (topics, terms)
        Pr[term | topic], times `emphasis_`. Rows sum to 1, and larger topics come first.
    emphasis_ : ndarray of shape (terms,)
        All 1, except after refinement on prose (`damped_`): then the root of each term's weight.
    anchors_ : ndarray of shape (topics,)
        The column of each topic's anchor word. After refinement it is the topic's purest word.
    topic_correlation_ : ndarray of shape (topics, topics)
        Correlations of the topics' shares across documents.
    alpha_ : ndarray of shape (topics,)
        The Dirichlet prior that matches the moments of those shares.
    topic_sizes_ : ndarray of shape (topics,)
        How many tokens each topic has.
    term_weights_ : ndarray of shape (terms,)
        How much a token of each term counts toward a document's topics. The average token has 1.
    term_documents_ : ndarray of shape (terms,)
        How many documents hold each term.
    token_size_, damped_, document_prior_
        How X was read: the entry that stands for one token, whether a count x became 1 + log x,
        and the smoothing of a document's topic counts.
    loss_curve_ : ndarray
        The share of the tokens that each pass moved.
    n_iter_ : int
    converged_ : bool
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        refine: bool = True,
        recovery: str = "squared",
        anchors: Sequence[Any] | None = None,
        max_iter: int = 200,
        tol: float = 2e-3,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.refine = refine
        self.recovery = recovery
        self.anchors = anchors
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any = None, passive: Any = None) -> Self:
        """Fit X (documents × terms).

        `passive` marks columns that are placed in topics but shape none, such as phrases whose
        words have columns of their own.
        """
        one_of(self.recovery, "recovery", ("squared", "kl"))
        self._fit(X, check_levels([self.n_components]), passive, self.refine, self.recovery == "kl")
        return self

    @serial_blas()
    def transform(self, X: Any) -> np.ndarray:
        """Topic shares (documents × topics) that sum to 1, or zeros where no word is known."""
        return self._shares(X, -1)
