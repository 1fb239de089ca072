"""Neural NMF: all layers at once, by backpropagation through exact least squares."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from topictree.errors import one_of
from topictree.models.flat.least_squares import squared_norm
from topictree.models.scaling import ratio
from topictree.models.stacked.backprop import LOSSES, Loss, loss_and_gradients
from topictree.models.stacked.layered import LayeredNMF
from topictree.models.stacked.layerwise import (
    Stack,
    add_layer,
    fit_finest,
    normalized,
    step_readout,
)
from topictree.models.stacked.network import Network, Solver
from topictree.models.stacked.projected import Evaluation, Point, descend, step_columns, step_rows

_SOLVERS = {"pivoting": "topictree.solvers.pivoting", "skm": "topictree.solvers.hildreth"}
_FEWEST_SAMPLED, _ROWS_PER_TERM, _ROWS_PER_TOPIC = 10_000, 10, 300
_LIKE_THE_SAMPLE = 1.1  # a higher loss on all rows shows that the sample missed some kind of them


class NeuralNMF(LayeredNMF):
    """Neural NMF (Gao et al. 2019): the topics are the parameters, and pin the weights.

    Parameters
    ----------
    loss : {"levels", "last", "layers"}
        Σₗ ‖X − SₗHₗ⋯H₀‖² over all levels; that term for the top level alone; or each layer's own
        error, Σₗ ‖Sₗ₋₁ − SₗHₗ‖².
    solver : {"pivoting", "skm"}
        How the forward pass solves its least-squares problems: block principal pivoting, or row
        actions chosen by the sampling Kaczmarz–Motzkin rule. Both give the same weights.

    Notes
    -----
    See `LayeredNMF` for the other parameters and the attributes. `n_iter_` and `loss_curve_` count
    the epochs of the joint fit, which starts from flat NMF and a grouping of its topics.
    """

    def __init__(
        self,
        levels: int | Sequence[int] = (3, 10),
        *,
        loss: str = "levels",
        solver: str = "pivoting",
        label_weight: float = 1.0,
        max_iter: int = 1000,
        tol: float = 5e-4,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            levels, label_weight=label_weight, max_iter=max_iter, tol=tol, random_state=random_state
        )
        self.loss = loss
        self.solver = solver

    def _check_settings(self) -> None:
        super()._check_settings()
        one_of(self.loss, "loss", LOSSES)
        one_of(self.solver, "solver", _SOLVERS)

    def _solver(self) -> Solver:
        return import_module(_SOLVERS[self.solver]).solve_normal

    def _fit_stack(self, stack: Stack, rng: np.random.Generator) -> None:
        n_rows, n_terms = stack.blocks.shape
        enough = max(_FEWEST_SAMPLED, _ROWS_PER_TERM * n_terms, _ROWS_PER_TOPIC * stack.sizes[0])
        if n_rows >= 3 * enough and not stack.n_classes:
            # A sample brings the topics close, and all rows then need few epochs.
            sample = replace(stack, blocks=stack.blocks[rng.random(n_rows) < enough / n_rows])
            self._fit_afresh(sample, rng)
            stack.factors, stack.norm = sample.factors, stack.blocks.sum(squared_norm) or 1.0
            self._descend(stack)
            if stack.losses[0] <= _LIKE_THE_SAMPLE * sample.losses[-1]:
                return
        self._fit_afresh(stack, rng)

    def _fit_afresh(self, stack: Stack, rng: np.random.Generator) -> None:
        fit_finest(stack, rng)
        for _ in stack.sizes[1:]:
            add_layer(stack)
        self._descend(stack)

    def _descend(self, stack: Stack) -> None:
        epoch = partial(evaluate, stack, Loss.named(self.loss, len(stack.sizes)), self._solver())
        stack.adopt(descend(epoch, stack.factors + stack.readouts, self.max_iter, self.tol))


def evaluate(stack: Stack, loss: Loss, solve: Solver, point: Point) -> Evaluation:
    """One epoch: the loss at the factors and readouts in `point`, and the step that follows."""
    depth = len(stack.sizes)
    point = normalized(point, depth)
    factors, readouts = point[:depth], point[depth:]
    network = Network.of(factors, stack.blocks.dtype, solve)
    sums, gradients = loss_and_gradients(stack.blocks, network, loss, readouts)
    seen = ratio(sums.observed_moments, np.diag(sums.moments[0])[:, None], 1.0)

    def step(length: float) -> Point:
        stepped, moment = [], sums.moments[-1]
        for at in range(depth - 1, 0, -1):
            below = network.mixtures[at - 1]
            gram = (
                below @ network.basis.gram @ below.T if loss.data[at:].any() else np.eye(len(below))
            )
            stepped.append(
                step_rows(factors[at], length * gradients[at], moment, seen.mean() * gram)
            )
            # A factor also rebuilds X for every layer above it.
            above = factors[at].T @ moment @ factors[at] if loss.data[at:].any() else 0
            moment = sums.moments[at - 1] + above
        stepped.append(step_columns(factors[0], length * gradients[0], moment, seen))
        pairs = zip(readouts, sums.readouts, strict=True)
        return normalized(stepped[::-1] + [step_readout(*pair, length) for pair in pairs], depth)

    relative = sums.loss / stack.norm
    errors = sums.squared_errors[loss.data > 0] / stack.norm
    return Evaluation(point, relative, np.sqrt([*errors, relative]), step)
