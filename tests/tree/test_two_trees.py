import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import topictree as tt
from topictree.cli.commands import app


def answers(rng, traits_of_questions, count):
    traits = rng.random((count, 3)) ** 2
    cells = 4 * traits[:, traits_of_questions] + rng.random((count, len(traits_of_questions)))
    return pd.DataFrame(cells.astype(int)).add_prefix("q")


@pytest.fixture(scope="module")
def table():
    """q0 follows the first trait in the north, and the second in the south."""
    rng, north = np.random.default_rng(0), [0, 1, 2] * 4
    parts = answers(rng, north, 300), answers(rng, [1, *north[1:]], 300)
    return pd.concat(parts, ignore_index=True).assign(site=["north"] * 300 + ["south"] * 300)


@pytest.fixture(scope="module")
def model(table):
    model = tt.TopicTree((2, 3)).fit(table, keep_out="site")
    topics = model.get_term_info()["topic"]
    return model.rename_topics({topics[f"q{3 + n}"]: name for n, name in enumerate("ABC")})


@pytest.fixture(scope="module")
def comparison(model):
    return model.compare_trees("site", n_splits=9)


def test_the_planted_difference_is_found_under_the_models_own_names(comparison):
    tests = comparison.topics.query("level == 1").set_index("name")
    assert list(tests["p"][["A", "B"]]) == [0.1, 0.1]
    assert tests["similarity"]["C"] > 0.99 > 0.9 > tests["similarity"]["A"]
    moves = comparison.terms.query("level == 1")[["term", "topic", "moves_to"]]
    assert moves.to_numpy().tolist() == [["q0", tests["topic"]["A"], tests["topic"]["B"]]]
    assert f"{tests['topic']['A']} → {tests['topic']['B']}  q0" in repr(comparison)


def test_the_figure_shows_each_groups_weights(comparison):
    dots = pd.DataFrame(comparison.plot("A").spec["data"]["values"])
    weights = dots.set_index(["term", "group"])["weight"]
    assert weights["q0", "north"] > 0.8 > 0.2 > weights["q0", "south"]
    assert all(text in comparison._repr_svg_() for text in ("north", "south", "by chance"))


def test_chance_keeps_clusters_whole(model, table):
    """With one cluster in each group, every split is the real one or its mirror."""
    tests = model.compare_trees("site", clusters="site", n_splits=3).topics.query("level == 1")
    np.testing.assert_allclose(tests["by_chance"], tests["similarity"], atol=0.01)


def test_an_edited_tree_whose_levels_have_one_size(table):
    model = tt.TopicTree((2, 3)).fit(table, keep_out="site")
    siblings = model.get_topic_info(1).loc[lambda t: t["parent"].duplicated(keep=False), "topic"]
    tests = model.merge_topics(list(siblings)).compare_trees("site", n_splits=1).topics
    assert list(tests["topic"]) == list(model.get_topic_info().sort_values("level")["topic"])


def test_the_command(model, comparison, table, tmp_path):
    model.save(tmp_path / "model.topictree")
    table.to_csv(file := tmp_path / "answers.csv", index=False)
    words = ["compare", tmp_path, file, "--group", "site", "--splits", 9, "--out", tmp_path]
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.stdout == f"{comparison!r}\n"
    assert list(pd.read_csv(tmp_path / "matches.csv")["p"]) == list(comparison.topics["p"])
    assert "q0" in set(pd.read_csv(tmp_path / "moves.csv")["term"])
    assert "south" in (tmp_path / "comparison.svg").read_text("utf-8")
    assert "--force" in CliRunner().invoke(app, list(map(str, words))).stderr
    turned = CliRunner().invoke(app, [*map(str, words[:-2]), "--between", "SOUTH", "north"])
    assert "from south to north" in turned.stdout
