"""The gradient against finite differences, and the forward pass against SciPy."""

import numpy as np
import pytest
from scipy import optimize, sparse

from topictree.blocks import Blocks, matrix
from topictree.models.stacked.backprop import LOSSES, Loss, loss_and_gradients
from topictree.models.stacked.labels import add_targets
from topictree.models.stacked.layerwise import normalized
from topictree.models.stacked.network import Network, Pool


def problem(kind, sizes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((40, 15)) * (rng.random((40, 15)) < 0.7)
    factors = [rng.random(shape) ** 3 for shape in zip(sizes, [15, *sizes], strict=False)]
    if kind in ("gaps", "traces"):
        X[:20][rng.random((20, 15)) < 0.25] = np.nan
    if kind == "traces":
        factors[0][0, 3:] *= 0.03
        X[:12, :3] = X[12] = np.nan
    return sparse.csr_array(X) if kind == "sparse" else X, factors


def reference_loss(X, factors, name):
    """The loss, a row at a time and straight from its definition."""
    topics = [np.linalg.multi_dot([np.eye(len(factors[at])), *factors[at::-1]]) for at in range(3)]
    of_data, own = np.zeros(3), np.zeros(3)
    for x in X:
        known = ~np.isnan(x)
        inputs, seen = np.nan_to_num(x), known * 1.0
        for at, factor in enumerate(factors):
            weights, error = optimize.nnls((factor * seen**0.5).T, inputs * seen**0.5)
            own[at] += error**2
            of_data[at] += np.sum((x - weights @ topics[at])[known] ** 2)
            inputs, seen = weights, np.sum(topics[at][:, known] ** 2, axis=1)
            assert seen.min() > 0.2 * known.mean()  # no ridge
    return {"levels": of_data.sum(), "last": of_data[-1], "layers": own.sum()}[name]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kind", ["dense", "gaps"])
def test_loss_follows_its_definition(kind, name):
    X, factors = problem(kind, [6, 4, 2])
    factors = normalized(factors, 3)
    sums, _ = loss_and_gradients(Blocks(X), Network.of(factors, X.dtype), Loss.named(name, 3))
    assert sums.loss == pytest.approx(reference_loss(X, factors, name), rel=1e-10)


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("sizes", [[5], [6, 3], [7, 5, 3, 2]], ids=str)
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kind", ["dense", "sparse", "gaps", "traces"])
def test_gradient_matches_finite_differences(kind, name, sizes, labels, monkeypatch):
    monkeypatch.setattr(matrix, "_FEWEST_ENTRIES", 100)  # one block with gaps, and one without
    X, factors = problem(kind, sizes)
    rng, depth, blocks = np.random.default_rng(1), len(sizes), Blocks(X)
    readouts = [rng.random((size, 3)) for size in sizes[:2]] if labels else []
    blocks.attach("codes", rng.integers(-1, 3, 40))
    for strength in 0.5, 0.2:
        blocks.map(add_targets, 3, strength)

    def at(point):
        point = normalized(point, depth)
        network = Network.of(point[:depth], X.dtype)
        return loss_and_gradients(blocks, network, Loss.named(name, depth), point[depth:])

    point = normalized(factors + readouts, depth)
    for layer, gradient in enumerate(at(point)[1]):
        direction = 1e-6 * rng.standard_normal(gradient.shape)
        ahead, behind = list(point), list(point)
        ahead[layer], behind[layer] = point[layer] + direction, point[layer] - direction
        difference = (at(ahead)[0].loss - at(behind)[0].loss) / 4
        assert np.vdot(gradient, direction) == pytest.approx(difference, rel=1e-5, abs=1e-13)


def test_pooling_takes_each_windows_largest_weight():
    pool = Pool(np.array([1, 0, 1, 2, 0]), np.array([1, 1, 0.5, 1, 1]))
    np.testing.assert_array_equal(pool(np.array([[4.0, 1, 2, 3, 5]])), [[4, 5, 2, 3, 5]])
