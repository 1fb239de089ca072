import numpy as np
import pytest
from scipy import optimize

from topictree import NMF
from topictree.blocks import Block
from topictree.models.flat import least_squares
from topictree.models.flat.least_squares import Basis


def problem(k):
    """Rows from complete to empty, some with one pattern, and some that hide all of a topic."""
    rng = np.random.default_rng(k)
    X, topics = rng.random((60, 45)), rng.random((k, 45))
    topics[0, 5:] = 0
    missing = rng.random(X.shape) < np.linspace(0, 1, 60)[:, None]
    missing[20:30] = missing[10]
    missing[3:6, :5] = True
    return Block(np.where(missing, np.nan, X), 0), ~missing, topics


def ridges(observed, topics):
    """What each row's squared length of each topic lacks of the documented floor."""
    floor = 0.2 * observed.mean(axis=1, keepdims=True) * np.sum(topics**2, axis=1)
    return np.maximum(floor - observed @ topics.T**2, 0)


@pytest.mark.parametrize("k", [1, 7, 8, 19])
def test_normal_equations_cover_the_observed_cells(k):
    block, observed, topics = problem(k)
    grams, rhs, _ = least_squares.normal_equations(block, Basis.of(topics, block.X.dtype))
    expected = np.einsum("nm,im,jm->nij", observed, topics, topics)
    expected += ridges(observed, topics)[:, None] * np.eye(k)
    np.testing.assert_allclose(grams, expected, rtol=1e-10, atol=0)
    np.testing.assert_allclose(rhs, np.nan_to_num(block.X) @ topics.T)


def test_row_weights_match_scipy_however_the_rows_are_split(monkeypatch):
    monkeypatch.setattr(least_squares, "_GRAM_ENTRIES", 25 * 7)
    block, observed, topics = problem(5)
    basis = Basis.of(topics, block.X.dtype)
    weights = least_squares.row_weights(block, basis)
    damping = ridges(observed, topics)
    best = [
        optimize.nnls(np.r_[topics[:, seen].T, np.diag(ridge**0.5)], np.r_[x[seen], [0] * 5])[1]
        for x, seen, ridge in zip(block.X, observed, damping, strict=True)
    ]
    found = least_squares.squared_error(block, weights, basis) + np.sum(damping * weights**2)
    assert found == pytest.approx(np.sum(np.square(best)))


def test_fitted_times_leaves_out_missing_cells():
    block, observed, topics = problem(5)
    left, right = np.random.default_rng(0).random((2, 60, 5))
    product = least_squares.fitted_times(block, left, Basis.of(topics, block.X.dtype), right)
    np.testing.assert_allclose(product, (observed * (left @ topics)).T @ right)


def test_topics_are_fitted_to_the_damped_weights_of_rows_that_skip_sections():
    rng = np.random.default_rng(0)
    planted = np.kron(np.eye(4), np.ones(6)) + 0.05 * rng.random((4, 24))
    X = rng.gamma(0.5, size=(200, 4)) @ planted + 0.3 * rng.random((200, 24))
    observed = (rng.random((200, 4)) > 0.25).repeat(6, axis=1)
    model = NMF(4, random_state=0)
    W, H = model.fit_transform(np.where(observed, X, np.nan)), model.components_

    def loss(flat):
        return np.sum(observed * (X - W @ flat.reshape(H.shape)) ** 2)

    assert model.converged_
    assert ridges(observed, H).any()
    best = optimize.minimize(loss, H.ravel(), bounds=[(0, None)] * H.size)
    assert loss(H) <= best.fun * (1 + 1e-5)
