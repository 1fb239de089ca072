"""HierarchicalNMF, DeepNMF and NeuralNMF against planted truth and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.metrics import adjusted_rand_score

from topictree.data.block_matrix import block_matrix
from topictree.errors import InputError
from topictree.models.stacked import neural
from topictree.models.stacked.deep import DeepNMF
from topictree.models.stacked.labels import encode_labels
from topictree.models.stacked.neural import NeuralNMF
from topictree.models.stacked.sequential import HierarchicalNMF

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", [HierarchicalNMF, DeepNMF, NeuralNMF])

X, DOCUMENTS, TERMS = block_matrix(random_state=0)


def survey(n_rows=1_200, hidden=0.0):
    """Answers from 0 to 4 on 72 items, and the items' groups among 2, 4 and 12."""
    rng = np.random.default_rng(0)
    severity = rng.gamma(1, 1, (n_rows, 2))
    for children in 2, 3:
        severity = severity.repeat(children, axis=1)
        severity *= rng.gamma(2, 0.5, severity.shape)
    answers = severity.repeat(6, axis=1) * rng.uniform(0.6, 1.2, 72)
    answers = np.clip(np.round(answers + rng.normal(0, 0.4, answers.shape)), 0, 4)
    answers[rng.random(answers.shape) < hidden] = np.nan
    return answers, [np.arange(72) // size for size in (36, 18, 6)]


def some_labels(labels):
    return np.where(np.arange(len(labels)) % 5 < 2, labels, -1)


def test_one_neural_model_nears_the_svd_bound_at_every_rank():
    model = NeuralNMF((9, 4, 2), random_state=0).fit(X)
    squares = np.linalg.svd(X, compute_uv=False) ** 2
    bounds = np.sqrt([squares[rank:].sum() / squares.sum() for rank in (2, 4, 9)])
    assert np.all(bounds <= model.level_errors_)
    assert np.all(model.level_errors_ <= 1.01 * bounds)
    assert np.all(np.diff(model.loss_curve_) <= 0)
    assert model.loss_curve_[-1] == pytest.approx(np.square(model.level_errors_).sum())
    assert len(model.loss_curve_) == model.n_iter_ < 40


@every_method
@pytest.mark.parametrize("levels", [9, (4, 9), (9, 2, 6, 4)], ids=str)
@pytest.mark.parametrize("hidden", [0, 0.2])
def test_attributes_describe_the_weights(method, levels, hidden):
    data = np.where(np.random.default_rng(1).random(X.shape) < hidden, np.nan, X)
    model = method(levels, random_state=0).fit(data)
    assert [len(each) for each in model.level_components_] == sorted(np.atleast_1d(levels))
    assert len(model.links_) == np.size(levels) - 1
    for level, topics in enumerate(model.level_components_):
        weights = model.transform(data, level)
        error = np.sqrt(np.nansum((data - weights @ topics) ** 2) / np.nansum(data**2))
        assert model.level_errors_[level] == pytest.approx(error)
        assert_allclose(np.linalg.norm(topics, axis=1), 1)
        assert min(weights.min(), topics.min()) >= 0
    for level, links in enumerate(model.links_):
        assert links.min() >= 0
        assert_allclose(links @ model.level_components_[level + 1], model.level_components_[level])


@pytest.mark.parametrize("method", [HierarchicalNMF, NeuralNMF])
def test_each_level_is_exact_least_squares_on_the_one_below(method):
    model, inputs = method((2, 4, 9), random_state=0).fit(X), X
    for level, factor in (2, model.components_), (1, model.links_[1]), (0, model.links_[0]):
        inputs = np.array([optimize.nnls(factor.T, row)[0] for row in inputs])
        assert_allclose(model.transform(X, level), inputs, atol=1e-8)


@every_method
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_a_planted_hierarchy_is_found(method, hidden):
    answers, groups = survey(hidden=hidden)
    model = method((2, 4, 12), random_state=0).fit(answers)
    for planted, topics in zip(groups, model.level_components_, strict=True):
        assert adjusted_rand_score(planted, topics.argmax(axis=0)) == 1


@every_method
def test_missing_cells_are_predicted_and_not_read_as_zero(method):
    hidden = np.random.default_rng(1).random(X.shape) < 0.3
    data = np.where(hidden, np.nan, X)
    model = method((4, 9), random_state=0).fit(data)
    rebuilt = model.transform(data) @ model.components_
    assert np.median(abs(rebuilt - X)[hidden]) < 0.05  # the noise alone gives 0.04
    expected = optimize.nnls(model.components_[:, ~hidden[0]].T, X[0, ~hidden[0]])[0]
    assert_allclose(model.transform(data[:1])[0], expected, atol=1e-8)


@every_method
def test_a_skipped_section_neither_inflates_its_topic_nor_lowers_its_parent(method):
    answers, _ = survey()
    model = method((2, 4, 12), random_state=0).fit(answers)
    skipped = answers.copy()
    skipped[:, :6] = np.nan
    assert model.transform(skipped).max() < 1.2 * model.transform(answers).max()
    means = [model.transform(data, 1).mean(axis=0) for data in (skipped, answers)]
    assert_allclose(*means, rtol=0.15)


@every_method
def test_rows_and_columns_with_no_answer_get_zeros(method):
    answers, _ = survey(300)
    answers[[0, 5]] = answers[:, [3]] = np.nan
    model = method((2, 4), random_state=0).fit(answers, np.arange(300) % 2)
    assert not model.components_[:, 3].any()
    assert not model.transform(answers, 0)[[0, 5]].any()
    assert np.isfinite(model.predict_proba(answers)).all()


@every_method
def test_threads_change_nothing(method, monkeypatch):
    answers, _ = survey(hidden=0.1)
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("TOPICTREE_THREADS", threads)
        model = method((2, 4), random_state=0).fit(answers, np.arange(len(answers)) % 3 - 1)
        results.append(model.predict_proba(answers))
    assert_array_equal(*results)


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_row_actions_agree_with_pivoting(hidden):
    answers, _ = survey(300, hidden)
    exact, skm = (
        NeuralNMF((2, 4, 12), solver=name, random_state=0).fit(answers)
        for name in ("pivoting", "skm")
    )
    assert_allclose(skm.level_errors_, exact.level_errors_, rtol=1e-6)
    assert_allclose(skm.transform(answers, 0), exact.transform(answers, 0), atol=1e-4)
    assert not np.array_equal(skm.components_, exact.components_)  # so both solvers ran


def test_each_loss_is_lowest_where_it_is_minimized():
    def losses(model):
        weights = [model.transform(X, level) for level in range(3)]
        own = [np.square(weights[i + 1] - weights[i] @ model.links_[i]).sum() for i in (0, 1)]
        errors = np.square(model.level_errors_)
        return [errors.sum(), errors[0], errors[-1] + sum(own) / np.square(X).sum()]

    names = "levels", "last", "layers"
    models = [NeuralNMF((2, 4, 9), loss=name, tol=1e-5, random_state=0).fit(X) for name in names]
    table = np.array([losses(model) for model in models])
    assert_allclose(np.diag(table), [model.loss_curve_[-1] for model in models])
    assert_allclose(np.diag(table), table.min(axis=0), rtol=1e-4)


def test_deep_nmf_pools_similar_topics():
    model = DeepNMF((2, 4, 9), random_state=0).fit(X)
    assert [len(set(windows)) for windows in model.windows_] == [2, 5]
    windows, fine = model.windows_[-1], model.transform(X)
    pooled = np.column_stack([fine[:, windows == window].max(axis=1) for window in windows])
    expected = [optimize.nnls(model.links_[-1].T, row)[0] for row in pooled * model.gains_[-1]]
    assert_allclose(model.transform(X, 1), expected, atol=1e-8)
    groups = TERMS[1][model.components_.argmax(axis=1)]
    assert all(len(set(groups[windows == window])) == 1 for window in windows)


@pytest.mark.parametrize("hidden", [0, 0.2])
def test_multiplicative_updates_improve_on_sequential_nmf(hidden):
    data = np.where(np.random.default_rng(1).random(X.shape) < hidden, np.nan, X)
    deep = DeepNMF((2, 4, 9), pool_size=1, random_state=0).fit(data)
    sequential = HierarchicalNMF((2, 4, 9), random_state=0).fit(data)
    assert deep.loss_curve_[0] == pytest.approx(np.square(sequential.level_errors_).sum())
    assert deep.loss_curve_[-1] < 0.995 * deep.loss_curve_[0]


@every_method
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_hidden_labels_are_predicted(method, depth):
    truth = DOCUMENTS[-depth]
    model = method((9, 4, 2)[:depth], random_state=0).fit(X, some_labels(truth))
    assert_array_equal(model.predict(X), truth)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.level_errors_[-1] < 0.031


@every_method
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_labels_bring_out_topics_that_reconstruction_ignores(method, form):
    rng = np.random.default_rng(0)
    loud, truth = rng.integers(4, size=(2, 600))
    truth %= 2
    rates = np.hstack([0.5 * np.eye(4)[loud].repeat(30, 1), 0.4 * np.eye(2)[truth].repeat(15, 1)])
    counts, labels = form(rng.poisson(rates)), some_labels(truth)

    def accuracy(label_weight):
        model = method((2, 4), label_weight=label_weight, random_state=0).fit(counts, labels)
        return np.mean((model.predict(counts) == truth)[labels < 0])

    assert accuracy(1) > accuracy(0) + 0.1
    if method is NeuralNMF:  # only its loss is that of the weights which `predict` sees
        assert accuracy(4) > 0.95


@every_method
def test_meaningless_labels_do_not_spoil_the_topics(method):
    labels = np.random.default_rng(1).integers(-1, 3, len(X))
    assert method((2, 4, 9), random_state=0).fit(X, labels).level_errors_[-1] < 0.03


@every_method
def test_strings_give_the_model_of_numbers_and_a_refit_forgets_them(method):
    codes = some_labels(DOCUMENTS[0])
    names = [["ill", "well", None if row % 2 else ""][code] for row, code in enumerate(codes)]
    numbered, model = (method((2, 9), random_state=0).fit(X, y) for y in (codes, names))
    assert_array_equal(model.predict_proba(X), numbered.predict_proba(X))
    assert_array_equal(model.predict(X), np.array(["ill", "well"])[DOCUMENTS[0]])
    for name, value in vars(model).items():
        if name.endswith("_"):
            for part in map(np.asarray, value if isinstance(value, list) else [value]):
                assert part.dtype != object
    with pytest.raises(InputError, match="without labels"):
        model.fit(X, [-1] * len(X)).predict(X)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([7, -1, 3, 7], [3, 7]),
        ([7.0, np.nan, 3.0, 7.0], [3, 7]),
        ([7, None, 3, 7], [3, 7]),
        ([True, None, False, True], [False, True]),
        (["b", " ", "a", "b"], ["a", "b"]),
        (["b", -1, "a", "b"], ["a", "b"]),
        (["b", np.nan, "a", "b"], ["a", "b"]),
        (["none", "", "None", "none"], ["None", "none"]),
        (np.array([[7], [-1], [3], [7]]), [3, 7]),
        (pd.Series(["b", None, "a", "b"], dtype="category"), ["a", "b"]),
        (pd.Series(["b", pd.NA, "a", "b"], dtype="string"), ["a", "b"]),
        (pd.Series([7, pd.NA, 3, 7], dtype="Int64"), [3, 7]),
        ([7, "", 3, 7], [3, 7]),
    ],
)
def test_ways_to_write_labels(labels, classes):
    found, codes = encode_labels(labels, 4)
    assert (found.tolist(), codes.tolist()) == (classes, [1, -1, 0, 1])


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (NeuralNMF(), [0, 1], "each of the 90 rows"),
        (NeuralNMF(), np.linspace(0, 1, 90), "continuous"),
        (NeuralNMF(loss="kl"), None, "'levels', 'last', 'layers'"),
        (NeuralNMF(solver="cd"), None, "'pivoting', 'skm'"),
        (DeepNMF(pool_size=0), None, "pool_size"),
        (HierarchicalNMF(max_iter=0), None, "max_iter"),
        (HierarchicalNMF(label_weight=-1), None, "label_weight"),
    ],
)
def test_bad_arguments_are_named(model, labels, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, labels)


def test_ids_are_refused_as_labels():
    with pytest.raises(InputError, match="IDs"):
        encode_labels(np.arange(5_000), 5_000)


def test_a_step_is_the_same_when_it_is_split_into_tasks(monkeypatch):
    X = sparse.random_array((60, 50), density=0.3, format="csr", rng=0)
    whole = NeuralNMF((2, 4), random_state=0).fit(X).components_
    monkeypatch.setattr("topictree.models.stacked.projected._TASK_COLUMNS", 8)
    np.testing.assert_allclose(
        NeuralNMF((2, 4), random_state=0).fit(X).components_, whole, atol=1e-8
    )


@pytest.mark.parametrize("rare_rows", [0, 1])
def test_a_sampled_start_ends_as_low_as_one_from_all_rows(monkeypatch, rare_rows):
    rng = np.random.default_rng(0)
    tall = rng.exponential(size=(6_000, 4)) @ np.eye(4, 5).repeat(4, axis=1)
    tall += 0.1 * rng.random(tall.shape)
    tall[:rare_rows, 16:] = 100  # a heavy topic that a sample is likely to miss
    whole = NeuralNMF((2, 4), random_state=0).fit(tall)
    monkeypatch.setattr(neural, "_FEWEST_SAMPLED", 0)
    sampled = NeuralNMF((2, 4), random_state=0).fit(tall)
    assert sampled.loss_curve_[-1] == pytest.approx(whole.loss_curve_[-1], rel=0.01)
    assert (sampled.loss_curve_[0] < 1.01 * sampled.loss_curve_[-1]) or rare_rows
    assert (sampled.components_[:, 16:].max() > 0.2) == bool(rare_rows)
