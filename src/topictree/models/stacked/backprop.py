"""Neural NMF's loss, and its exact gradient through every least-squares layer.

For S = argmin ‖Z − SH‖ over S ≥ 0 and an incoming gradient g, let u solve (H Hᵀ)_TT u_T = g_T on
each row's support T. Then ∂Z = UH and ∂H = Uᵀ(Z − SH) − SᵀUH. All gradients here are those of half
the loss.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topictree.blocks import Block, Blocks
from topictree.blocks.products import transposed_times
from topictree.models.flat.least_squares import Basis, fitted_times
from topictree.models.flat.missing import gaps, known
from topictree.models.stacked.labels import label_misses, label_sums
from topictree.models.stacked.network import Layer, Network, forward, rebuild
from topictree.solvers.pivoting import solve_on_support

LOSSES = ("levels", "last", "layers")


class Loss(NamedTuple):
    """How much each term counts, for each layer from the data up."""

    data: np.ndarray  # ‖X − SₗCₗ‖²
    own: np.ndarray  # ‖Sₗ₋₁ − SₗHₗ‖², from layer 1 on

    @classmethod
    def named(cls, name: str, depth: int) -> "Loss":
        ones, one = np.ones(depth), np.eye(depth)
        data = {"levels": ones, "last": one[-1], "layers": one[0]}[name]
        return cls(data, (ones - one[0]) * (name == "layers"))


class Sums(NamedTuple):
    """What one pass adds up over the rows. Tuples have an entry for each layer."""

    loss: float
    squared_errors: np.ndarray  # ‖X − SₗCₗ‖²
    factors: tuple[np.ndarray, ...]  # the gradient for Hₗ where it acts as one layer's factor,
    mixtures: tuple[np.ndarray, ...]  # for Hₗ⋯H₁ where it reconstructs X,
    squares: tuple[np.ndarray, ...]  # and for Cₗ² where it gives the coverage
    moments: tuple[np.ndarray, ...]  # SₗᵀSₗ
    observed_moments: np.ndarray  # the diagonal of S₀ᵀS₀ over the rows that have each term
    readouts: tuple[tuple[np.ndarray, np.ndarray], ...]  # SₗᵀSₗ and SₗᵀY over the labelled rows


def loss_and_gradients(
    blocks: Blocks, network: Network, loss: Loss, readouts: Sequence[np.ndarray] = ()
) -> tuple[Sums, list[np.ndarray]]:
    """One pass: the loss and the gradient for each factor, at topics of length 1.

    `readouts` Bₗ add ‖Y − SₗBₗ‖² for the first layers, over the rows that have `state["targets"]`.
    """
    sums = Sums(*blocks.sum(_backpropagate, network, loss, readouts))
    factors, mixtures = network.factors, network.mixtures
    gradients = [gradient.astype(np.float64) for gradient in sums.factors]
    from_above = np.zeros(mixtures[-1].shape)
    for at in reversed(range(len(factors))):
        of_mixture = sums.mixtures[at] + from_above
        if at + 1 < len(factors):
            of_topics = 2 * sums.squares[at] * network.topics[at]
            gradients[0] += mixtures[at].T @ of_topics if at else of_topics
            if at:
                of_mixture += of_topics @ factors[0].T
        if at:
            gradients[at] += of_mixture @ mixtures[at - 1].T
            from_above = factors[at].T @ of_mixture
    return sums, gradients


def topic_gradient(
    block: Block,
    basis: Basis,
    data_side: np.ndarray,
    pairs: Sequence[tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """data_sideᵀX + Σ Lᵀ(R·topics) for the pairs (L, R), over the observed cells, k × terms."""
    gradient = transposed_times(known(block), data_side)
    if gaps(block) is None:
        mixing = np.sum([right.T @ left for left, right in pairs], axis=0)
        gradient += basis.columns[:, : len(mixing)] @ mixing.astype(gradient.dtype)
    else:
        for left, right in pairs:
            gradient += fitted_times(block, right, basis, left)
    return gradient.T


def _backpropagate(
    block: Block, network: Network, loss: Loss, readouts: Sequence[np.ndarray]
) -> Sums:
    state = block.state
    layers = forward(block, network, state.get("layers", ()))
    state["layers"] = weights = [layer.weights for layer in layers]
    finest = layers[0]

    rebuilt = [rebuild(block, network, layers, at) for at in range(len(layers))]
    errors = np.array([each.squared_error for each in rebuilt])
    total = float(loss.data @ errors)
    incoming, of_mixtures = [loss.data[0] * (rebuilt[0].fitted - finest.rhs)], [np.zeros(1)]
    for at in range(1, len(layers)):
        slope = rebuilt[at].fitted - finest.rhs
        incoming.append(loss.data[at] * (slope @ network.mixtures[at].T))
        of_mixtures.append(loss.data[at] * (weights[at].T @ slope))
    for at, readout in enumerate(readouts):
        misses = label_misses(block, at, weights[at], readout)
        total += float(np.vdot(misses, misses))
        incoming[at][state["labelled"]] += misses @ readout.T

    of_factors, of_squares = [], []
    for at in range(len(layers) - 1, 0, -1):
        back = _through_links(
            layers[at], weights[at - 1], network.factors[at], incoming[at], loss.own[at]
        )
        total += back.loss
        incoming[at - 1] += back.inputs
        of_factors.append(back.links)
        of_squares.append(_through_coverage(block, layers[at].coverage, back.coverage))

    S = finest.weights
    U = solve_on_support(finest.gram, incoming[0], S)
    pairs = [(S, loss.data[0] * S - U), (-U, S)]
    data_side = U - loss.data[0] * S
    for share, upper in zip(loss.data[1:], rebuilt[1:], strict=True):
        if share:
            pairs.append((share * upper.weights, upper.weights))
            data_side -= pairs[-1][0]
    of_topics = topic_gradient(block, network.basis, data_side, pairs)
    of_factors.append(of_topics + ridge_gradient(block, network.factors[0], finest, U))

    return Sums(
        total,
        errors,
        tuple(reversed(of_factors)),
        tuple(of_mixtures),
        tuple(reversed(of_squares)),
        tuple(each.T @ each for each in weights),
        sum_by_term(block, S * S),
        tuple(label_sums(block, at, weights[at]) for at in range(len(readouts))),
    )


def sum_by_term(block: Block, values: np.ndarray) -> np.ndarray:
    """For each term, the sum of `values` over the rows that have it. Sparse rows have all terms."""
    if (found := gaps(block)) is not None:
        return (values.T.astype(block.X.dtype, copy=False) @ found.observed).astype(np.float64)
    sums = np.einsum("ij->j", values)[:, None]
    return sums.repeat(block.X.shape[1], axis=1) if isinstance(block.X, np.ndarray) else sums


def ridge_gradient(
    block: Block, topics: np.ndarray, finest: Layer, U: np.ndarray
) -> np.ndarray | float:
    """The part of the topics' gradient that runs through the ridge, which their coverage sets."""
    if finest.ridge is None or (found := gaps(block)) is None:
        return 0.0
    of_ridge = -U * finest.weights * (finest.ridge > 0)
    return 2 * topics * (of_ridge.T @ found.least_coverage - sum_by_term(block, of_ridge))


def _through_coverage(block: Block, seen: np.ndarray | None, incoming: np.ndarray) -> np.ndarray:
    """The gradient for the topics' squared entries, given that for their coverage."""
    if seen is None or (found := gaps(block)) is None:
        return sum_by_term(block, incoming)
    least = incoming * (seen <= found.least_coverage)
    return sum_by_term(block, incoming - least) + least.T @ found.least_coverage


class _Backward(NamedTuple):
    loss: float
    inputs: np.ndarray
    links: np.ndarray
    coverage: np.ndarray


def _through_links(
    layer: Layer, inputs: np.ndarray, links: np.ndarray, incoming: np.ndarray, own: float
) -> _Backward:
    """An upper layer's own loss, and the gradients for all that its weights depend on."""
    S, seen = layer.weights, 1.0 if layer.coverage is None else layer.coverage
    U = solve_on_support(layer.gram, incoming, S)
    residual, shift = inputs - S @ links, U @ links
    left_over, of_inputs = seen * residual, seen * shift
    of_links, of_coverage = U.T @ left_over - S.T @ of_inputs, shift * residual
    if not own:
        return _Backward(0.0, of_inputs, of_links, of_coverage)
    return _Backward(
        own * float(np.vdot(left_over, residual)),
        of_inputs + own * left_over,
        of_links - own * (S.T @ left_over),
        of_coverage + own / 2 * residual**2,
    )
