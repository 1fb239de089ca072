import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

import topictree as tt
from topictree.analysis.means import difference, group_means, intervals
from topictree.data.dataset import as_dataset
from topictree.errors import InputError


def test_differences_are_welchs_and_corrected(tree, articles):
    table = tree.compare_groups("desk")
    weights, first = tree.transform(articles), (articles["desk"] == "A").to_numpy()
    welch = stats.ttest_ind(weights[first], weights[~first], equal_var=False)
    np.testing.assert_allclose(table["p"], welch.pvalue, rtol=1e-6)
    np.testing.assert_allclose(table[["low", "high"]].T, welch.confidence_interval(), atol=1e-8)
    np.testing.assert_allclose(table["q"], multipletests(table["p"], method="fdr_bh")[1])


def test_clustered_errors_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    clusters, groups = np.repeat(np.arange(40), 6), np.tile([0, 0, 1], 80)
    values = rng.random(240) + rng.random(40)[clusters]
    weights = np.tile([1, 2, 3, 1, 5, 2.0], 40)
    means = group_means(values[:, None], groups, weights, clusters)
    peer = sm.WLS(values, np.eye(2)[groups], weights).fit(
        cov_type="cluster", cov_kwds={"groups": clusters, "use_correction": False}
    )
    np.testing.assert_allclose(means.mean[:, 0], peer.params)
    np.testing.assert_allclose(means.variance[:, 0], peer.bse**2 * 40 / 39)
    gap, _, high, _ = difference(means, 0, 1)
    error = peer.t_test([1, -1]).sd.item() * (40 / 39) ** 0.5
    assert high - gap == pytest.approx(stats.t.ppf(0.975, 39) * error)


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_intervals_cover(design):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(500), 240)
    values = rng.dirichlet(np.full(8, 0.1), len(groups))
    weights, clusters = np.ones(len(groups)), np.arange(len(groups))
    if design == "weights":
        weights = rng.lognormal(0, 0.6, len(groups))
    if design == "clusters":
        clusters //= 4
        values = (values + values[clusters * 4]) / 2
    low, high = intervals(group_means(values, groups, weights, clusters), True)
    assert 0.93 < np.mean((low < 1 / 8) & (high > 1 / 8)) < 0.97


def test_a_small_group_that_missed_a_topic_is_not_sure_of_it():
    values = np.full((1_020, 1), 0.001)
    values[20::15] = 1
    groups = (np.arange(1_020) >= 20).astype(int)
    _, high = intervals(group_means(values, groups, np.ones(1_020), np.arange(1_020)), True)
    assert high[0, 0] > values.mean()


def test_shares_are_group_means_at_every_level(tree, articles):
    table = tree.topics_per_class("desk", level=None)
    means = tree.get_document_info().groupby(articles["desk"]).mean(numeric_only=True)
    expected = [means.loc[row.group, row.topic] for row in table.itertuples()]
    np.testing.assert_allclose(table["share"], expected)
    assert (len(table), set(table["n"])) == (16, {300})
    assert table.eval("0 <= low < share < high <= 1").all()
    periods = tree.topics_over_time("year", bins=6)
    assert sorted(set(periods["time"])) == list(range(1950, 2010, 10))
    np.testing.assert_allclose(periods.groupby("period")["share"].sum(), 1)


def test_groups_as_typed_give_the_clean_result(tree, articles):
    typed = articles["desk"].where(articles.index % 5 > 0, " " + articles["desk"].str.lower())
    pd.testing.assert_frame_equal(tree.topics_per_class(typed), tree.topics_per_class("desk"))
    numbers = tree.topics_per_class(["10", "9", "", None] * 150)
    assert numbers[["group", "n"]][:3].to_numpy().tolist() == [["9", 150], ["10", 150], ["9", 150]]
    assert tree.topics_per_class(["wave 10", "wave 2"] * 300)["group"][0] == "wave 2"
    assert str(tree.topics_per_class([2.0, np.nan] * 300)["group"][0]) == "2"
    order = pd.Categorical(["low", "high"] * 300, ["low", "mid", "high"])
    assert list(tree.topics_per_class(order)["group"][:2]) == ["low", "high"]


def test_a_weight_counts_like_repeated_rows(tree, articles):
    repeats = np.arange(600) % 3
    weighted = tree.topics_per_class("desk", weights=[f"{count},0" for count in repeats])
    repeated = tree.topics_per_class("desk", articles.loc[articles.index.repeat(repeats)])
    np.testing.assert_allclose(weighted["share"], repeated["share"])


def test_empty_documents_are_left_out_and_one_row_has_no_interval(tree):
    table = tree.topics_per_class(["a", "a", "b"], ["star comet", "", "the"])
    assert set(zip(table["group"], table["n"], strict=True)) == {("a", 1)}
    assert table["share"].sum() == pytest.approx(1)
    assert table[["low", "high"]].isna().all(axis=None)


def test_a_loaded_model_needs_data(tree, articles, tmp_path):
    tree.save(tmp_path / "model")
    loaded = tt.load(tmp_path / "model")
    with pytest.raises(InputError, match="holds no rows"):
        loaded.topics_per_class("desk")
    expected = tree.topics_per_class("desk")
    pd.testing.assert_frame_equal(loaded.topics_per_class("desk", data=articles), expected)


def test_small_groups_of_respondents_are_suppressed(survey_tree, study):
    groups = ["nine"] * 9 + ["ten"] * 10 + ["rest"] * 981
    table = survey_tree.topics_per_class(groups)
    assert (set(table["group"]), table.attrs["suppressed"]) == ({"ten", "rest"}, 1)
    assert "nine" not in survey_tree.compare_groups(groups).to_csv()
    assert survey_tree.topics_per_class("patient_id").empty
    # Twelve visits of one patient are one respondent.
    visits = study.assign(patient_id=["same"] * 12 + list(study["patient_id"][12:]))
    dataset = as_dataset(visits, id="patient_id")
    table = survey_tree.topics_per_class(["one"] * 12 + ["rest"] * 988, dataset)
    assert set(table["group"]) == {"rest"}


def test_the_unwell_score_higher(survey_tree):
    table = survey_tree.compare_groups("status", reference="Well", level=0)
    assert table.eval("group == 'unwell' and low > 0 and q < 0.01").all()


def test_comparing_by_a_modelled_question_warns(survey_tree, study):
    with pytest.warns(UserWarning, match="modelled questions"):
        survey_tree.topics_per_class(study.columns[5])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"group": "nope"}, "nope"),
        ({"group": ["a", "b"]}, "each of the 600 rows"),
        ({"group": [""] * 600}, "No row has a group"),
        ({"group": ["a"] * 600}, "two groups"),
        ({"group": "key"}, "too many pairs"),
        ({"group": "desk", "reference": "C"}, "no group 'C'"),
        ({"group": "desk", "weights": "theme"}, "must be numbers"),
        ({"group": "desk", "weights": [-1] * 600}, "from 0 up"),
        ({"group": "desk", "weights": [0] * 600}, "is 0"),
        ({"group": "desk", "level": 2}, "no level"),
    ],
)
def test_bad_input(tree, arguments, cause):
    with pytest.raises(InputError, match=cause):
        tree.compare_groups(**arguments)


def test_rows_with_one_id_are_one_cluster(survey_tree, study):
    once, twice = (as_dataset(pd.concat([study] * n), id="patient_id") for n in (1, 2))
    errors = [survey_tree.compare_groups("status", d).eval("high - low") for d in (once, twice)]
    np.testing.assert_allclose(*errors, rtol=1e-3)
