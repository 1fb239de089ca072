from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import topictree as tt
from topictree.errors import InputError
from topictree.views.diagrams import flow_chart, hierarchy_chart

FIGURES = {
    "hierarchy": lambda model: model.plot_hierarchy(),
    "flow": lambda model: model.plot_flow(),
    "terms": lambda model: model.plot_terms(),
    "heatmap": lambda model: model.plot_heatmap(),
    "groups": lambda model: model.plot_groups("shelf", level=-1),
    "time": lambda model: model.plot_time("year", level=-1),
}


def texts(svg):
    """The SVG's text, once it is known to be well formed, with only shapes and text in it."""
    nodes = list(ElementTree.fromstring(svg).iter())
    tags = {node.tag.split("}")[1] for node in nodes}
    assert not tags & {"script", "img", "image", "a", "foreignObject", "style"}
    return [node.text for node in nodes if node.text]


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_names_every_topic(model, name):
    words = " ".join(texts(FIGURES[name](model)._repr_svg_())).split()
    assert set(model.get_topic_info(-1)["topic"]) <= set(words)


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<svg"), ("a.pdf", b"%PDF")]
)
def test_saving(model, tmp_path, name, start):
    model.plot_convergence().save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_hostile_strings_stay_text(hostile_text, hostile_survey, hostile, tmp_path):
    assert set(hostile[:-1]) <= set(texts(hostile_survey.plot_heatmap().to_svg()))
    assert "=1+1" in texts(hostile_text.plot_groups(hostile[1]).to_svg())
    assert any("<img" in text for text in texts(hostile_text._repr_html_()))
    assert any("<img" in text for text in texts(hostile_text.plot_terms().to_svg()))
    hostile_survey.plot_flow().save(tmp_path / "flow.pdf")


def test_a_notebook_shows_a_fitted_model_as_its_tree(model):
    bundle = model.rename_topics({"T1": "Renamed"})._repr_mimebundle_(include=None, exclude=None)
    assert bundle["text/plain"] == repr(model)
    assert "Renamed" in texts(bundle["image/svg+xml"])
    assert "Renamed" in texts(bundle["text/html"])
    assert "TopicTree" in tt.TopicTree()._repr_html_()
    assert "TopicTree" in tt.TopicTree()._repr_mimebundle_()["text/plain"]


def test_panels_show_the_tables_numbers(model):
    values = pd.DataFrame(model.plot_time("year", topics="T2.1", bins=5).spec["data"]["values"])
    table = model.topics_over_time("year", bins=5).query("topic == 'T2.1'")
    drawn, wanted = values[["time", "mean", "low", "high"]], table[["time", "share", "low", "high"]]
    np.testing.assert_allclose(drawn, wanted, rtol=1e-3)

    bars = pd.DataFrame(model.plot_terms(["T2.1"], n=4).spec["data"]["values"])
    assert set(bars["term"]) == set(model.get_topic_info(-1).set_index("topic").terms["T2.1"][:4])
    np.testing.assert_allclose(bars["weight"], model.get_term_info()["T2.1"][bars["term"]], 1e-3)


def test_a_heat_map_shows_the_questions_weights_in_blocks(survey):
    figure, info = survey.plot_heatmap(level=-1, n=72), survey.get_term_info()
    questions = [row["term"] for row in figure.spec["datasets"]["terms"]]
    assert [text for text in texts(figure.to_svg()) if text in info.index] == questions
    assert info["topic"][questions].is_monotonic_increasing
    for cell in figure.spec["datasets"]["cells"]:
        assert cell["weight"] == pytest.approx(
            info.loc[questions[cell["row"]], cell["topic"]], 1e-3
        )


def test_layouts_with_several_parents_and_a_childless_one(model):
    top, fine = model.fitted.hierarchy.levels
    memberships = np.array([[0.6, 0.3, 0.1]] * 3 + [[0, 0.2, 0.8]] * 3)
    hierarchy = replace(
        model.fitted.hierarchy, levels=[top, replace(fine, memberships=memberships)]
    )

    tree = hierarchy_chart(hierarchy)["datasets"]
    assert len({link["link"] for link in tree["links"]}) == np.count_nonzero(memberships)
    assert all(upper["bottom"] < lower["top"] for upper, lower in pairwise(tree["parents"]))
    assert all(lower["y"] - upper["y"] >= 19 for upper, lower in pairwise(tree["leaves"]))

    flow = {name: pd.DataFrame(rows) for name, rows in flow_chart(hierarchy)["datasets"].items()}
    for side in 0, 1:  # the ribbons fill the bars at both ends
        bars, ribbons = (flow[name].query(f"x == {side}") for name in ("nodes", "ribbons"))
        for bar in bars.itertuples():
            own = ribbons[ribbons["link"].str.split().str[2 if side else -1] == bar.id]
            size = pytest.approx(bar.bottom - bar.top, abs=0.1)
            assert (own["bottom"] - own["top"]).sum() == size
            assert own["top"].min() == pytest.approx(bar.top, abs=0.1)


def test_the_curve_marks_the_chosen_sizes(fit, documents):
    model = fit(documents, "auto", text="text")
    values = model.plot_level_choice().spec["data"]["values"]
    assert tuple(row["topics"] for row in values if row["chosen"]) == model.levels_


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.plot_hierarchy().save("tree.jpg"), r"\.png, \.svg or \.pdf"),
        (lambda model: model.plot_terms("T9"), "no topic 'T9'"),
        (lambda model: model.plot_terms([]), "nothing to draw"),
        (lambda model: model.plot_terms(n=0), "whole number"),
        (lambda model: model.plot_level_choice(), "auto"),
    ],
)
def test_bad_requests(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_what_cannot_be_drawn(fit, documents, survey):
    with pytest.raises(InputError, match="two levels"):
        fit(documents, 6, text="text").plot_flow()
    with pytest.raises(InputError, match="under 10 respondents"):
        survey.plot_groups("patient")


def test_a_fork_is_refused_instead_of_hanging(model, monkeypatch):
    figure = model.plot_convergence()
    figure.to_svg()
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="forked"):
        figure.to_svg()


def test_only_long_text_is_cut_short(model, fit):
    model.rename_topics({"T1.1": "long name " * 25})
    assert any(text.endswith("…") for text in texts(model.plot_hierarchy().to_svg()))
    assert model.plot_terms().spec["spec"]["encoding"]["y"]["axis"]["labelLimit"] == 0
    words = fit(["x" * 90 + " apple pear", "bread rice pasta"] * 50, 2, tokenizer=str.split)
    assert any(text.endswith("x…") for text in texts(words.plot_terms().to_svg()))


@pytest.mark.parametrize(("most", "zoom"), [(1e9, 300 / 96), (200 * 100 * 4, 2)])
def test_a_png_is_fit_for_print_unless_it_would_be_huge(tmp_path, monkeypatch, most, zoom):
    monkeypatch.setattr("topictree.views.figure._MOST_PIXELS", most)
    spec = {"mark": "point", "width": 200, "height": 100, "autosize": "none", "padding": 0}
    tt.Figure(spec).save(tmp_path / "a.png")
    size = np.frombuffer((tmp_path / "a.png").read_bytes()[16:24], ">u4")
    np.testing.assert_allclose(size, [200 * zoom, 100 * zoom], atol=1)


def test_a_long_question_does_not_break_the_printed_tree(fit):
    answers = np.random.default_rng(0).integers(4, size=(100, 6))
    model = fit(pd.DataFrame(answers).add_prefix("How often did this happen to you? " * 4), 2)
    assert [(len(line), line[-1]) for line in repr(model).splitlines()] == [(100, "…")] * 2
