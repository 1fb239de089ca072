"""Every public call and command, on simulated inputs and again on ten times the rows.

No default was chosen on these inputs. Each call is made once on a freshly fitted model, so that
nothing that it keeps for later calls is left out of its time.
"""

import sys
import tempfile
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, measured, row, run, timed
from sklearn import decomposition
from sklearn.feature_extraction.text import CountVectorizer

import topictree as tt
from topictree.data.corpora import make_corpus
from topictree.data.survey.simulated import simulate_ratings

FUNCTION_WORDS = "the of to and a in for that is on with it’s as by at from “this” was"
TWEETED = "😂 🔥 ❤️ !!! … &amp; https://t.co/a1B2c3 @someone #monday"
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def written(counts, fillers, share, rng):
    """Each row as text in made-up words, with that share of `fillers` between them."""
    digits = np.arange(counts.shape[1])[:, None] // 70 ** np.arange(3) % 70
    words = np.array(["".join(SYLLABLES[digit] for digit in word) for word in digits], object)
    fillers, texts = np.array(fillers.split(), object), []
    for a, b in zip(counts.indptr, counts.indptr[1:], strict=False):
        own = words[np.repeat(counts.indices[a:b], counts.data[a:b].astype(int))]
        tokens = np.append(own, rng.choice(fillers, round(len(own) * share / (1 - share))))
        texts.append(" ".join(rng.permutation(tokens)).capitalize() + ".")
    return texts


def with_columns(table, rng):
    """The table with an ID, one of eight groups and a time for each row."""
    times = np.datetime64("2024-01-01") + rng.integers(3e7, size=len(table)).astype("m8[s]")
    groups = rng.choice([f"site {letter}" for letter in "ABCDEFGH"], len(table))
    return table.assign(id=[f"r{n}" for n in range(len(table))], site=groups, date=times)


def news_table(size, rng):
    shape = {"model": "pachinko", "n_parents": 8, "length": 130, "repeats": 0.25}
    counts = make_corpus(10_000 * size, 30_000, 40, **shape, random_state=rng).counts
    return pd.DataFrame({"text": written(counts, FUNCTION_WORDS, 0.45, rng)}), (8, 40)


def tweets_table(size, rng):
    shape = {"model": "pachinko", "n_parents": 6, "length": 8, "concentration": 0.3}
    counts = make_corpus(50_000 * size, 20_000, 30, **shape, random_state=rng).counts
    return pd.DataFrame({"text": written(counts, f"{FUNCTION_WORDS} {TWEETED}", 0.5, rng)}), (6, 30)


def survey_table(size, rng):
    table = simulate_ratings(1_000 * size, (8, 40), 25, random_state=1).table.astype("Int8")
    return table.mask(rng.random(table.shape) < 0.03), (8, 40)


def tall_matrix(size, rng):
    weights = rng.gamma(0.3, size=(50_000 * size, 12))
    return weights @ rng.gamma(0.3, size=(12, 60)) + rng.gamma(1, 0.1, (len(weights), 60))


def calls_of(model, table, folder):
    """What can be asked of a fitted model, as functions of a copy of it."""
    by = {"group": "site", "time": "date"}
    if isinstance(table, np.ndarray):
        by = {"group": np.arange(len(table)) % 8, "time": np.arange(len(table)) % 1_000}
    group, time, words = by["group"], by["time"], "text" in getattr(table, "columns", ())
    first, second = model.get_topic_info(-1)["topic"][:2]
    pair = ["site A", "site B"] if isinstance(group, str) else [0, 1]
    term, saved = model.get_term_info().index[0], folder / "model.topictree"
    calls = {
        "print": str,
        "transform": lambda m: m.transform(table),
        "get_topic_info": lambda m: m.get_topic_info(),
        "get_term_info": lambda m: m.get_term_info(),
        "get_document_info": lambda m: m.get_document_info(),
        "get_topic": lambda m: m.get_topic(first),
        "find_topics": lambda m: m.find_topics(term),
        "get_topic_quality": lambda m: m.get_topic_quality(),
        "get_unexplained_docs": lambda m: m.get_unexplained_docs(),
        "topics_per_class": lambda m: m.topics_per_class(group),
        "topics_over_time": lambda m: m.topics_over_time(time),
        "compare_groups": lambda m: m.compare_groups(group),
        "compare_trees, 1 split": lambda m: m.compare_trees(group, between=pair, n_splits=1),
        "topic_persistence": lambda m: m.topic_persistence(),
        "stability, 2 refits": lambda m: m.stability(n_refits=2),
        "merge_topics": lambda m: m.merge_topics([first, second]),
        "move_topic": lambda m: m.move_topic(first, "T2"),
        "save": lambda m: m.save(saved),
        "load": lambda m: tt.load(saved),
        "report": lambda m: m.report(folder / "report.html", **by),
        "plot_hierarchy": lambda m: m.plot_hierarchy().to_svg(),
        "plot_flow": lambda m: m.plot_flow().to_svg(),
        "plot_terms": lambda m: m.plot_terms().to_svg(),
        "plot_heatmap": lambda m: m.plot_heatmap().to_svg(),
        "plot_groups": lambda m: m.plot_groups(group).to_svg(),
        "plot_time": lambda m: m.plot_time(time).to_svg(),
        "plot_convergence": lambda m: m.plot_convergence().to_svg(),
    }
    if words:
        calls["get_representative_docs"] = lambda m: m.get_representative_docs()
        calls["partial_fit, a tenth more"] = lambda m: m.partial_fit(table[::10])
    return calls


def model_seconds(data, table, levels, folder):
    seconds = {}
    seconds["fit"], model = timed(lambda: tt.TopicTree(levels).fit(data), 1)
    for name, call in calls_of(deepcopy(model), table, folder).items():
        fresh = deepcopy(model)
        seconds[name], _ = timed(lambda: call(fresh), 1)
    one = list(table["text"][:1]) if "text" in getattr(table, "columns", ()) else table[:1]
    seconds["transform, one row"], _ = timed(lambda: model.transform(one), 20)
    return seconds


def peer_seconds(X, levels):
    """scikit-learn's flat NMF of the finest level alone."""
    peer = decomposition.NMF(levels[-1], random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return {
            "scikit-learn: NMF fit": timed(lambda: peer.fit(X), 1)[0],
            "scikit-learn: transform": timed(lambda: peer.transform(X), 1)[0],
        }


def table_seconds(make, size, folder):
    rng, path = np.random.default_rng(size), folder / "input.csv"
    table, levels = make(size, rng)
    with_columns(table, rng).to_csv(path, index=False)
    seconds = {}
    seconds["pandas: read_csv"], table = timed(lambda: pd.read_csv(path), 1)
    seconds["read"], data = timed(lambda: tt.read(path, id="id", keep_out=["site", "date"]), 1)
    if data.kind == "text":
        counter = CountVectorizer(stop_words="english", min_df=5, dtype=np.float32)
        seconds["scikit-learn: counts"], X = timed(lambda: counter.fit_transform(table["text"]), 1)
    else:
        X = table[data.terms].fillna(table[data.terms].mean()).to_numpy(np.float32) - 1
    seconds |= peer_seconds(X, levels) | model_seconds(data, table, levels, folder)
    out, by = folder / "results", ["--group", "site", "--time", "date", "--force"]
    jobs = {
        "fit": [path, "--id", "id", "--levels", ",".join(map(str, levels)), *by, "--out", out],
        "show": [out],
        "apply": [out, path, "--out", folder / "applied.csv", "--force"],
        "report": [out, path, *by],
        "inspect": [path],
    }
    for name, arguments in jobs.items():
        command = [sys.executable, "-m", "topictree", name, *arguments]
        seconds[f"`topictree {name}`"], _ = measured(command)
    return seconds


def matrix_seconds(size, folder):
    X, levels = tall_matrix(size, np.random.default_rng(size)), (4, 12)
    seconds = peer_seconds(X, levels) | model_seconds(X, X, levels, folder)
    flat = [kind(levels[-1], random_state=0) for kind in (tt.NMF, tt.SeparableNMF, tt.AnchorTopics)]
    nested = tt.AnchorHierarchy, tt.NeuralNMF, tt.HierarchicalNMF, tt.DeepNMF, tt.DeepSemiNMF
    for model in *flat, *(kind(levels, random_state=0) for kind in nested):
        name = type(model).__name__
        seconds[f"{name}.fit"], _ = timed(lambda: model.fit(X), 1)
        seconds[f"{name}.transform"], _ = timed(lambda: model.transform(X), 1)
    return seconds


def print_growth(seconds_at):
    with tempfile.TemporaryDirectory() as folder:
        _, small, large = (seconds_at(size, Path(folder)) for size in (1, 1, 10))  # one to warm up
    header("call", "seconds", "with ten times the rows", "ratio")
    for name in small:
        row(name, small[name], large[name], large[name] / small[name])


def news(_):
    """10,000 articles of 240 words."""
    print_growth(lambda size, folder: table_seconds(news_table, size, folder))


def tweets(_):
    """50,000 posts of 16 words, with emoji and links."""
    print_growth(lambda size, folder: table_seconds(tweets_table, size, folder))


def survey(_):
    """1,000 people and 1,000 questions, with 3% of the answers missing."""
    print_growth(lambda size, folder: table_seconds(survey_table, size, folder))


def tall(_):
    """A dense matrix of 50,000 × 60."""
    print_growth(matrix_seconds)


if __name__ == "__main__":
    run([news, tweets, survey, tall])
