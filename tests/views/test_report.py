"""What the report's file holds, and what it must not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import topictree as tt
from topictree.errors import InputError
from topictree.views.report import page


def test_it_carries_the_tables_numbers(content, model):
    found = content(model, group="shelf", clusters="year")
    info = model.get_topic_info().set_index("topic")
    for topic in found["topics"]:
        assert topic["share"] == pytest.approx(info.loc[topic["id"], "share"], rel=1e-3)
        assert dict(topic["parents"]) == pytest.approx(info.loc[topic["id"], "parents"], rel=1e-3)
    groups = found["panels"]["groups"]
    for row in model.topics_per_class("shelf", level=None, clusters="year").itertuples():
        shown = next(each for each in groups["rows"][row.topic] if each[0] == row.group)
        assert shown[1:] == pytest.approx([row.n, row.share, row.low, row.high], rel=1e-3)


def test_no_excerpts_leaves_out_texts_and_ids(model, tmp_path):
    best, path = model.get_representative_docs().iloc[0], tmp_path / "report.html"
    for excerpts in True, False:
        model.report(path, excerpts=excerpts)
        assert (best["text"] in path.read_text("utf-8")) == excerpts
        assert ('"doc-' in path.read_text("utf-8")) == excerpts


def test_a_survey_shows_no_respondent_and_no_small_group(survey, content):
    found = content(survey, group="clinic", time="seen")
    assert "North" in str(found)
    assert "patient-" not in str(found)
    assert "Tinyville" not in str(found)
    assert not any(topic["documents"] for topic in found["topics"])


def test_a_survey_with_only_small_groups(survey, content):
    found = content(survey, group="patient")
    assert "patient-" not in str(found)
    assert "300 groups of under 10" in found["panels"]["groups"]["caption"]


def test_a_loaded_model_has_documents_only_when_given_data(model, documents, content, tmp_path):
    model.save(tmp_path / "model.topictree")
    loaded = tt.load(tmp_path / "model.topictree")
    assert not any(topic["documents"] for topic in content(loaded)["topics"])
    found = content(loaded, documents[:120], group="shelf")
    assert all(topic["documents"] for topic in found["topics"])
    assert "from 120 documents" in found["facts"]
    with pytest.raises(InputError, match="Pass the data"):
        content(loaded, group="shelf")


def test_it_follows_edits(model, content):
    model.merge_topics(["T1.1", "T1.2"], "Joined").move_topic("T2.1", "T3")
    found, info = content(model, time="year"), model.get_topic_info()
    assert {t["id"]: t["name"] for t in found["topics"]} == dict(info[["topic", "name"]].values)
    assert set(found["panels"]["time"]["rows"]) == set(info["topic"])


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_bare_matrix(fit, content, kind):
    counts = np.random.default_rng(0).poisson(np.kron(np.eye(4), np.ones((30, 5))) * 3 + 0.1)
    counts[0], counts[:, 0] = 0, 0
    found = content(fit(kind(counts), (2, 4)), group=np.arange(120) // 60)
    assert len(found["topics"]) == len(found["panels"]["groups"]["rows"]) == 6


def test_many_groups_are_cut_to_the_highest_and_say_so(model, content):
    groups = content(model, group=np.arange(600) % 60)["panels"]["groups"]
    assert "25 highest of 60" in groups["caption"]
    table = model.topics_per_class(np.arange(600) % 60).query("topic == 'T1.1'")
    assert groups["rows"]["T1.1"][0][0] == str(table.loc[table["share"].idxmax(), "group"])


def test_a_failure_keeps_the_earlier_report(model, tmp_path):
    (path := tmp_path / "report.html").write_text("earlier")
    for options in {"group": "absent"}, {"weights": "year"}:
        with pytest.raises(InputError):
            model.report(path, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_library_is_bundled_once_and_needs_no_cache(monkeypatch, tmp_path):
    bundles = iter(["first", "second"])
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda: next(bundles))
    monkeypatch.setattr(page, "user_cache_path", lambda *_: tmp_path / "cache")
    assert page.charting_library() == page.charting_library() == "first"
    (tmp_path / "file").touch()
    monkeypatch.setattr(page, "user_cache_path", lambda *_: tmp_path / "file" / "cache")
    assert page.charting_library() == "second"


def test_a_lone_small_group_cannot_be_had_by_subtraction(survey, content):
    """The periods add up to everyone, so they less the groups are whoever was left out."""
    groups = ["alone"] + ["a"] * 150 + ["b"] * 149
    panels = content(survey, group=groups, time=np.arange(300) % 2)["panels"]
    times, shown = (
        pd.DataFrame(panels[name]["rows"]["T1"], columns=panels[name]["fields"])
        for name in ("time", "groups")
    )
    assert times["n"].sum() - shown["n"].sum() == 10
    assert dict(shown[["group", "n"]].to_numpy()) == {"a": 141, "b": 149}
    assert "a few other respondents" in panels["groups"]["caption"]
    scores = survey.get_document_info()["T1"]
    derived = times["n"] @ times["mean"] - shown["n"] @ shown["mean"]
    assert derived > scores[0] + scores.mean()
    # A group that cannot spare the others is hidden too.
    assert survey.topics_per_class(["alone"] + ["a"] * 12 + [None] * 287).empty
