from itertools import combinations

import numpy as np
import pytest
from scipy import sparse, stats

import topictree as tt
from topictree.analysis.coherence import npmi_coherence
from topictree.analysis.terms import covering_terms, top_terms
from topictree.data.encoding import Encoding
from topictree.errors import InputError


def test_coherence_agrees_with_a_direct_count():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(0, 0.3, 300) ** 2 * 5, (3_001, 300)).astype(np.float32)
    terms = rng.integers(300, size=(6, 10))
    counts[:, terms[0, 0]] = 0
    terms[1, 7:] = -1
    coherence, coverage = npmi_coherence(sparse.csr_array(counts), terms)
    for topic, columns in enumerate(terms):
        held = [set(np.flatnonzero(counts[:, term])) for term in columns if term >= 0]
        scores = []
        for a, b in combinations(filter(None, held), 2):
            both, chance = len(a & b) / 3_001, len(a) * len(b) / 3_001**2
            scores.append(np.log(both / chance) / -np.log(both) if both else -1)
        assert coherence[topic] == pytest.approx(np.mean(scores))
        assert coverage[topic] == pytest.approx(np.mean([bool(rows) for rows in held]))


def test_quality_with_other_texts_and_with_none(tree, tmp_path):
    assert (tree.get_topic_quality(level=-1)["coherence"] > 0.3).all()
    other = tree.get_topic_quality(["star galaxy", "comet", "star galaxy"])
    assert np.isfinite(other["coherence"]).all()
    assert (other["coverage"].min(), other["coverage"].max()) == (0, 0.3)
    tree.save(tmp_path / "model")
    alone = tt.load(tmp_path / "model").get_topic_quality()
    assert alone["coherence"].isna().all()
    for row in alone.itertuples():
        assert tree.find_topics(row.anchor, level=row.level)["topic"][0] == row.topic


def test_survey_coherence_is_a_mean_correlation(survey_tree):
    quality = survey_tree.get_topic_quality(level=-1).iloc[0]
    top = survey_tree.get_topic(quality["topic"]).query("score > 0.15 * score.max()")
    terms = survey_tree.fitted.encoding.labels
    answers = survey_tree.rows().matrix[:, [terms.index(term) for term in top["term"]]]
    pairs = [stats.mstats.pearsonr(*np.ma.masked_invalid(p))[0] for p in combinations(answers.T, 2)]
    assert quality["coherence"] == pytest.approx(np.mean(pairs), rel=1e-4)


def test_rankings(tree):
    weights = tree.get_term_info().drop(columns="topic")
    likeliest = tree.get_topic("t1.1", 5, by="probability")
    assert list(likeliest["term"]) == list(weights["T1.1"].nlargest(5).index)
    assert tree.get_topic("T1.1", 5, relevance=1).equals(likeliest)
    lift = weights["T1.1"] / (weights @ tree.get_topic_info(-1)["share"].to_numpy())
    np.testing.assert_allclose(
        tree.get_topic("T1.1", relevance=0)["score"], lift.nlargest(10), 1e-4
    )
    ranks = [
        v.rank(method="max", pct=True) for v in (weights["T1.1"], weights["T1.1"] / weights.T.sum())
    ]
    expected = np.sort(stats.hmean(ranks))[::-1][:5]
    np.testing.assert_allclose(tree.get_topic("T1.1", 5, by="FREX")["score"], expected, atol=0.02)


def test_a_parent_is_named_for_all_its_children():
    encoding = Encoding("counts", [f"{child}{rank}" for child in "abcd" for rank in range(6)])
    children = np.kron(np.eye(4), [0.25, 0.22, 0.2, 0.15, 0.1, 0.08])
    flow = np.array([[0.4, 0.15, 0.12, 0], [0, 0, 0, 0.33]])
    parents = flow / flow.sum(axis=1, keepdims=True) @ children
    assert top_terms(parents, flow.sum(axis=1), encoding)[0][:3] == ["a0", "a1", "a2"]
    assert covering_terms(parents, children, flow, encoding)[0][:3] == ["a0", "b0", "c0"]


def test_representative_documents_are_on_topic_and_no_copies(tree, articles):
    table = tree.get_representative_docs(n=2).query("level == 1")
    themes = articles["theme"][table["row"]].groupby(table["topic"].to_numpy())
    assert themes.nunique().tolist() == [1] * 6
    assert table["id"].tolist() == articles["key"][table["row"]].tolist()
    full = "star galaxy telescope nebula comet orbit"
    texts = ["star", full, full, "quasar pulsar star comet", ""]
    topic = tree.find_topics("Galaxy")["topic"][0]
    assert tree.get_representative_docs(topic, texts, n=5)["row"].tolist() == [1, 3, 0]


def test_unexplained_documents(tree, articles):
    jumble = "star rain eagle tax judge rifle comet frost nest loan jury siege"
    foreign = "star " + "ein ganz anderer Text in einer anderen Sprache " * 5
    table = tree.get_unexplained_docs([jumble, "", foreign, *articles["text"]], n=3)
    assert set(table["row"][:2]) == {0, 2}
    assert table["misfit"][1] > 1 > table["misfit"][2]
    assert table["row"][3:].tolist() == [1]


def test_a_careless_respondent_is_unexplained(survey_tree, study):
    answers = study.copy()
    answers.iloc[7, 4:] = np.resize(["None", "Very severe"], study.shape[1] - 4)
    assert survey_tree.get_unexplained_docs(answers, n=1)["row"].tolist() == [7]


def test_questions_are_found_by_their_words(survey_tree):
    main = survey_tree.get_term_info().filter(like="Fever", axis=0)["topic"].iloc[0]
    assert survey_tree.find_topics("FEVER")["topic"][0] == main


def test_bad_input(tree, survey_tree):
    for call, cause in [
        (lambda: tree.get_topic("T9"), "no topic 'T9'"),
        (lambda: tree.get_topic("T1", by="lift"), "by must be one of"),
        (lambda: tree.get_topic("T1", relevance=2), "0 to 1"),
        (lambda: tree.get_topic("T1", n=0), "from 1 up"),
        (lambda: tree.find_topics("galaxxy"), "Did you mean 'galaxy'"),
        (lambda: tree.find_topics(" "), "Give a word"),
        (survey_tree.get_representative_docs, "no documents"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
