"""Unfolded NMF (Le Roux, Hershey and Weninger 2015)."""

import numpy as np
import torch

from topictree.blocks.checks import check_entries
from topictree.errors import InputError, whole_number

_FLOOR = 1e-6  # of a topic's largest entry: a logarithm cannot start at 0


class UnfoldedNMF(torch.nn.Module):
    """A fixed number of multiplicative updates of the weights, each with topics of its own.

    It maps nonnegative rows (..., in_features) to weights (..., n_components). While all steps have
    the same topics, these are Lee and Seung's updates for the Kullback–Leibler divergence. Training
    unties them for the task at hand.

    Attributes
    ----------
    log_topics : Parameter of shape (n_steps, n_components, in_features)
        A gradient step on a logarithm is multiplicative, so the `topics` stay positive.
    """

    def __init__(self, in_features: int, n_components: int, n_steps: int = 5) -> None:
        super().__init__()
        whole_number(n_steps, "n_steps")
        start = torch.randn(n_components, in_features)
        self.log_topics = torch.nn.Parameter(start.repeat(n_steps, 1, 1))

    @classmethod
    def from_topics(cls, topics: np.ndarray | torch.Tensor, n_steps: int = 5) -> "UnfoldedNMF":
        """A network whose steps all start at a fitted model's `components_`."""
        start = torch.as_tensor(topics).detach()
        check_entries(start.double().cpu().numpy(), "topics")
        if start.ndim != 2 or not start.any(dim=1).all():
            raise InputError("Give a matrix of topics × features, with no topic of zeros.")
        network = cls(start.shape[1], len(start), n_steps)
        start = torch.maximum(start, _FLOOR * start.amax(dim=1, keepdim=True))
        network.log_topics = torch.nn.Parameter(start.log().repeat(n_steps, 1, 1))
        return network

    @property
    def topics(self) -> torch.Tensor:
        """Each step's topics, as rows that sum to 1."""
        return self.log_topics.softmax(dim=-1)

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        _, k, n_features = self.log_topics.shape
        if X.layout != torch.strided or X.shape[-1:] != (n_features,):
            raise InputError(
                f"X must be dense, of shape (..., {n_features}), not {tuple(X.shape)}."
            )
        if not (X.isfinite() & (X >= 0)).all():
            check_entries(X.detach().reshape(-1, n_features).double().cpu().numpy())
        X = X.to(self.log_topics)
        weights = X.new_ones(*X.shape[:-1], k)
        for topics in self.topics:
            fitted = weights @ topics
            weights = weights * ((X / torch.where(fitted > 0, fitted, 1)) @ topics.T)
        return weights

    def extra_repr(self) -> str:
        n_steps, k, n_features = self.log_topics.shape
        return f"in_features={n_features}, n_components={k}, n_steps={n_steps}"
