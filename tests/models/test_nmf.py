import warnings

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import decomposition
from sklearn.datasets import load_digits

from topictree.blocks import Blocks, serial_blas
from topictree.errors import InputError
from topictree.models.base import FewerTopicsWarning
from topictree.models.flat import hals
from topictree.models.flat.nmf import NMF

both_losses = pytest.mark.parametrize("loss", ["frobenius", "kl"])


def planted(n_rows=300, n_terms=40, k=4, seed=0):
    """Factors with enough zeros to be the only ones with their product."""
    rng = np.random.default_rng(seed)
    W = rng.gamma(2, 1, (n_rows, k)) * (rng.random((n_rows, k)) < 0.5)
    H = rng.gamma(2, 1, (k, n_terms)) * (rng.random((k, n_terms)) < 0.5)
    return W, H


def counts(**shape):
    W, H = planted(**shape)
    return np.random.default_rng(1).poisson(W @ H + 0.1).astype(float)


def hidden(X, share, seed=2):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def loss_of(X, Y, loss):
    return np.nansum(special.kl_div(X, Y) if loss == "kl" else (X - Y) ** 2 / 2)


def worst_match(found, truth):
    found, truth = (M / np.linalg.norm(M, axis=1, keepdims=True) for M in (found, truth))
    return (truth @ found.T).max(axis=1).min()


@both_losses
@pytest.mark.parametrize("init", [None, "random", "anchors"])
def test_planted_topics_are_found(loss, init):
    model = NMF(4, loss, init=init, random_state=0).fit(sparse.csr_array(counts()))
    assert model.converged_
    assert worst_match(model.components_, planted()[1]) > 0.99


@both_losses
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_exact_product_is_fitted_closely(loss, dtype):
    W, H = planted()
    model = NMF(4, loss, random_state=0)
    fitted = model.inverse_transform(model.fit_transform((W @ H).astype(dtype)))
    assert fitted.dtype == dtype
    assert np.linalg.norm(fitted - W @ H) < 1e-4 * np.linalg.norm(W @ H)


@both_losses
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.01, 0), (0.01, 0.5), (0.01, 1)])
def test_the_fit_meets_the_optimality_conditions(loss, missing, alpha, l1_ratio):
    X = hidden(counts(), missing)
    model = NMF(4, loss, alpha_W=alpha, l1_ratio=l1_ratio, tol=1e-11, max_iter=5000, random_state=0)
    W, H = model.fit_transform(X), model.components_
    Y = W @ H
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(2 * loss_of(X, Y, loss)))
    slope = np.nan_to_num(1 - X / np.maximum(Y, 1e-300) if loss == "kl" else Y - X)
    for factor, gradient, other in (W, slope @ H.T, H.T), (H.T, slope.T @ W, W):
        gradient = gradient + len(other) * alpha * (l1_ratio + (1 - l1_ratio) * factor)
        gradient /= other.sum(axis=0)
        assert factor.min() >= 0
        assert gradient.min() > -2e-3
        assert abs(gradient * factor / factor.max(axis=0)).max() < 2e-4


@both_losses
@pytest.mark.parametrize("missing", [0, 0.4])
def test_transform_is_as_good_as_scipy(loss, missing):
    model = NMF(9, loss, random_state=0).fit(counts(k=9))
    X, H = hidden(counts(n_rows=12, seed=5), missing), model.components_
    for x, w in zip(X, model.transform(X), strict=True):
        best = optimize.minimize(
            lambda v, x=x: loss_of(x, v @ H, loss), w + 1, bounds=[(1e-9, None)] * 9, tol=1e-13
        )
        assert loss_of(x, w @ H, loss) <= best.fun * (1 + 1e-9)


@both_losses
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_missing_cells_are_predicted(loss, share):
    W, H = planted(n_terms=120)
    X = hidden(W @ H, share)
    model = NMF(4, loss, random_state=0)
    errors = (model.inverse_transform(model.fit_transform(X)) - W @ H)[np.isnan(X)]
    assert np.linalg.norm(errors) < 1e-2 * np.linalg.norm((W @ H)[np.isnan(X)])


@both_losses
def test_a_question_that_few_were_asked_is_still_fitted(loss):
    W, H = planted(n_rows=3000)
    truth = W @ H + 0.3 * np.random.default_rng(0).random((3000, 40))
    X = truth.copy()
    X[30:, :3] = np.nan
    model = NMF(4, loss, random_state=0)
    fitted = model.inverse_transform(model.fit_transform(X))
    assert np.linalg.norm((fitted - truth)[:, :3]) < 0.06 * np.linalg.norm(truth[:, :3])


@both_losses
@pytest.mark.parametrize("init", [None, "random"])
def test_rows_and_columns_with_no_answer_get_zeros(loss, init):
    X = hidden(counts(), 0.1)
    X[3], X[:, 5], X[7, 2:] = np.nan, np.nan, np.nan
    model = NMF(4, loss, init=init, random_state=0)
    W = model.fit_transform(X)
    assert not W[3].any()
    assert not model.components_[:, 5].any()
    np.testing.assert_allclose(W, np.vstack([model.transform(x[None]) for x in X]), atol=1e-8)


@both_losses
@pytest.mark.parametrize("start", ["zero", "repeated"])
def test_dead_and_repeated_topics_are_revived(loss, start):
    truth = planted()[1]
    H = truth.copy()
    H[2:] = 0 if start == "zero" else H[0]
    with warnings.catch_warnings(action="error"):
        model = NMF(loss=loss, init="custom", random_state=0).fit(counts(), H=H)
    assert worst_match(model.components_, truth) > 0.99


def test_penalties_that_empty_a_topic_are_reported():
    with pytest.warns(FewerTopicsWarning, match="only 0 of the 4.*penalty"):
        NMF(4, alpha_W=100, l1_ratio=1, random_state=0).fit(counts())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "arguments",
    [
        {"init": "nndsvda", "max_iter": 300},
        {"solver": "mu", "beta_loss": "kullback-leibler"},
        {"alpha_W": 1e-3, "alpha_H": 2e-3, "l1_ratio": 0.5, "shuffle": True},
    ],
)
def test_a_script_for_scikit_learn_runs_and_fits_as_well(arguments):
    X = load_digits().data[:500]
    ours, theirs = (
        kind(n_components=5, random_state=0, **arguments).fit(X)
        for kind in (NMF, decomposition.NMF)
    )
    assert ours.reconstruction_err_ < 1.005 * theirs.reconstruction_err_
    assert {name for name in vars(theirs) if name[0] != "_"} <= set(vars(ours))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("k", [1, 5, 8, 19])
@serial_blas()
def test_the_recorded_error_is_that_of_real_factors(k):
    X = counts(n_rows=1201, n_terms=67)
    fit = hals.factorize(Blocks(X), np.random.default_rng(0).random((k, 67)), tol=1e-7)
    assert fit.errors == sorted(fit.errors, reverse=True)
    assert fit.error <= fit.errors[-1] * (1 + 1e-12)
    assert fit.error == pytest.approx(fit.errors[-1], rel=1e-5)


@both_losses
def test_the_number_of_threads_changes_nothing(loss, monkeypatch):
    X, results = counts(n_rows=1200), []
    X[:50] = hidden(X[:50], 0.2)
    for threads in "1", "3":
        monkeypatch.setenv("TOPICTREE_THREADS", threads)
        results.append(NMF(4, loss, random_state=0).fit_transform(X))
    np.testing.assert_array_equal(*results)


@both_losses
@pytest.mark.parametrize("scale", [1e-25, 1e-9, 1e7, 1e25])
def test_float32_takes_any_scale(loss, scale):
    X = counts().astype(np.float32)
    plain, scaled = (NMF(4, loss, random_state=0).fit(X * factor) for factor in (1, scale))
    np.testing.assert_allclose(scaled.components_, plain.components_, atol=5e-3)


@pytest.mark.parametrize(
    ("arguments", "given", "message"),
    [
        ({"beta_loss": "itakura-saito"}, {}, "loss must be one of"),
        ({"init": "svd"}, {}, "init must be one of"),
        ({"init": "custom"}, {}, "both init"),
        ({"init": "custom"}, {"H": np.ones((2, 3))}, r"\(2, 40\)"),
        ({"init": "custom"}, {"H": -np.ones((2, 40))}, "Negative"),
        ({"n_components": 2.5}, {}, "whole numbers"),
        ({"n_components": (2, 4)}, {}, "HierarchicalNMF"),
        ({"max_iter": 0}, {}, "max_iter"),
        ({"alpha_H": "other"}, {}, "alpha_H"),
        ({"l1_ratio": 2}, {}, "l1_ratio"),
        ({"init": "anchors"}, {"X": hidden(counts(), 0.1)}, "missing cell"),
        ({}, {"X": counts() * 1e200}, "Scale X"),
        ({}, {"X": sparse.csr_array(hidden(counts(), 0.1))}, "NaN"),
    ],
)
def test_bad_arguments_are_named(arguments, given, message):
    with pytest.raises(InputError, match=message):
        NMF(**{"n_components": 2} | arguments).fit(**{"X": counts()} | given)


@both_losses
@pytest.mark.parametrize("trace", [1e-9, 1e-4])
def test_a_trace_of_a_topic_gets_no_huge_weight(loss, trace):
    model = NMF(2, loss, random_state=0).fit(counts(n_terms=4))
    model.components_ = np.array([[0.5, 0.5, 0, 0], [trace, 0, 0.5, 0.5]])
    weights = model.transform([[3, 1, np.nan, np.nan]])
    np.testing.assert_allclose(model.inverse_transform(weights), [[2, 2, 0, 0]], atol=0.05)
