"""Inputs that break other tools, from the file to the results, by the command and from Python."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse
from typer.testing import CliRunner

import topictree as tt
from topictree.cli.commands import app

RNG = np.random.default_rng(0)
CODES = RNG.binomial(3, RNG.beta(1, 2, (120, 2)).repeat(4, axis=1))
COUNTS = RNG.poisson(RNG.gamma(0.3, 3, (60, 3)) @ np.eye(3).repeat(5, axis=1)) + np.eye(60, 15)
IDS = [f"{number:03}" for number in range(120)]
LEVELS = np.array(["None", "Mild", "Moderate", "Severe"])


def run(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fit(path, levels=2, **reading):
    """The command's messages, rows and model, after a check that Python gives the same weights."""
    out = path.with_name(f"{path.name}-results")
    options = [word for name, value in reading.items() for word in (f"--{name}", value)]
    result = run("fit", path, "--levels", levels, "--out", out, *options)
    rows = pd.read_csv(out / "documents.csv", dtype={"id": str})
    weights = tt.TopicTree(levels).fit_transform(tt.read(path, **reading))
    assert_allclose(rows.filter(regex=r"^T\d"), weights, rtol=1e-3, atol=1e-4)
    return result.stderr, rows, tt.load(out)


def write_matrix(path, X):
    if path.suffix == ".mtx":
        io.mmwrite(path, sparse.coo_array(X))
    else:
        pd.DataFrame(X).add_prefix("x").to_csv(path, index=False)
    return path


def write_texts(path, texts):
    ids = [f"{number:03}" for number in range(len(texts))]
    pd.DataFrame({"id": ids, "text": texts}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["x.mtx", "x.csv"])
@pytest.mark.parametrize("scale", [1e4, 1e-8])
def test_units_change_nothing(tmp_path, name, scale):
    _, expected, _ = fit(write_matrix(tmp_path / name, 1.5 * COUNTS), 3)
    _, rows, _ = fit(write_matrix(tmp_path / f"scaled-{name}", 1.5 * COUNTS * scale), 3)
    assert_allclose(rows.filter(regex=r"^T\d"), expected.filter(regex=r"^T\d"), atol=2e-3)


@pytest.mark.parametrize("name", ["x.mtx", "x.csv"])
def test_rows_and_columns_of_zeros(tmp_path, name):
    said, rows, _ = fit(write_matrix(tmp_path / name, np.pad(COUNTS, (0, 2))), 3)
    assert rows["topic"][60:].isna().tolist() == [True, True]
    assert not rows.filter(regex=r"^T\d")[60:].to_numpy().any()
    assert "No topic for" in said


def test_unsorted_and_repeated_entries_in_more_than_two_billion_cells(tmp_path):
    X = sparse.coo_array(COUNTS)
    places = tuple(np.tile(axis[::-1], 2) for axis in X.coords)
    halves = sparse.coo_array((np.tile(X.data[::-1], 2) / 2, places), shape=(50_000, 50_000))
    found = tt.read(write_matrix(tmp_path / "x.mtx", halves)).matrix
    assert_allclose(found[:60, :15].toarray(), COUNTS)
    assert "T3" in run("fit", tmp_path / "x.mtx", "--levels", 3).stdout


@pytest.mark.parametrize("value", [-1, np.inf])
def test_the_first_bad_entry_is_named(tmp_path, value):
    X = COUNTS.copy()
    X[[9, 4], [1, 6]] = value
    said = run("fit", write_matrix(tmp_path / "x.mtx", X), status=1).stderr
    assert "row 5, column 7" in said
    with pytest.raises(tt.InputError, match="row 4, column 6"):
        tt.TopicTree(3).fit(X)


@pytest.mark.parametrize("name", ["x.mtx", "x.csv"])
def test_too_many_topics_are_reported(tmp_path, name):
    path = write_matrix(tmp_path / name, np.tile(np.eye(2).repeat(4, axis=1), (20, 1)))
    assert "Warning" in run("fit", path, "--levels", 6).stderr


def test_awkward_documents_keep_their_rows_and_take_no_topic(documents, tmp_path):
    spam = "Claim your voucher prize today from our lucky casino"
    odd = ["", None, "the and of", "goal\nkeeper,\n" * 400_000, "zyzzyva " * 50]
    path = write_texts(tmp_path / "a.csv", [*odd, *documents[0], *[spam] * 300])
    said, rows, model = fit(path, 4, id="id")
    assert (len(rows), rows["id"][7]) == (705, "007")
    assert rows["topic"][:4].isna().tolist() == [True, True, True, False]
    assert "No topic for" in said
    assert not any(word in str(model) for word in ["casino", "zyzzyva"])
    assert rows["topic"][5:405].groupby(np.array(documents[1])).first().nunique() == 4


def test_three_documents(tmp_path):
    path = write_texts(tmp_path / "a.csv", ["cats purr loudly", "dogs bark loudly", "cats sleep"])
    assert "T1" in run("fit", path).stdout


@pytest.mark.parametrize(
    ("sentences", "kept", "dropped"),
    [
        (["किसान और बारिश का मौसम है", "क्रिकेट और खिलाड़ी की जीत है"], ["किसान", "क्रिकेट"], "और"),
        (["الاقتصاد في السوق من البنك", "الفريق في الملعب من الدوري"], ["السوق", "الفريق"], "في"),
        (["Die Bären und die Vögel im Wald", "Der Käse und das Müsli"], ["bären", "käse"], "und"),
        (["我们的银行和经济", "他们的足球和比赛"], ["银行", "足球"], "的"),
        (["銀行の金利と経済です", "野球の試合と選手です"], ["銀行", "野球"], "の"),
        (
            ["vitamin D and IL-6 in COVID-19 back pain", "the interest rate on a bill for C++"],
            ["vitamin d", "il-6", "covid-19", "back", "interest", "bill", "c++"],
            "the",
        ),
    ],
    ids=["hindi", "arabic", "german", "chinese", "japanese", "terms"],
)
def test_words_survive(tmp_path, sentences, kept, dropped):
    texts = [f"{sentences[n % 2]} w{n // 2 % 5}x w{n // 2 % 7}y" for n in range(60)]
    texts[::3] = [unicodedata.normalize("NFD", text) for text in texts[::3]]
    terms = fit(write_texts(tmp_path / "a.csv", texts))[2].get_term_info().index
    assert set(kept) <= set(terms)
    assert dropped not in terms


def survey(cells):
    return pd.DataFrame(cells).add_prefix("q").assign(id=IDS)


def qualtrics(table):
    table = table.assign(
        StartDate="2024-05-01 10:00",
        IPAddress="192.0.2.7",
        Progress=100 - CODES[:, 0],
        Finished=CODES[:, 1] % 2,
        RecipientEmail=[f"{number}@example.org" for number in IDS],
    )
    texts = [f"Wie stark ist {name}?" for name in table]
    imports = [json.dumps({"ImportId": name}) for name in table]
    return pd.concat([pd.DataFrame([texts, imports], columns=table.columns), table])


def csv(table, **options):
    return table.to_csv(index=False, **options)


WORDS = survey(LEVELS[CODES])
EXPORTS = {
    "mark": csv(WORDS, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": csv(WORDS, sep="\t").encode("utf-16"),
    "windows": ("Our patients’ answers\n\n" + csv(WORDS, sep=";") + ";;\n").encode("cp1252"),
    "commas": csv(survey(CODES + 1.0), sep=";", decimal=",").encode(),
    "capitals": csv(survey(np.strings.upper(LEVELS)[CODES])).encode(),
    "numbered": csv(survey(np.strings.add(CODES.astype(str), " - " + LEVELS[CODES]))).encode(),
    "qualtrics": csv(qualtrics(WORDS)).encode(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_scores_of_the_clean_file(tmp_path, name):
    (path := tmp_path / "a.csv").write_bytes(EXPORTS[name])
    _, rows, _ = fit(path, id="id")
    assert rows["id"].tolist() == IDS
    clean = tt.TopicTree(2).fit_transform(survey(CODES))
    assert_allclose(rows[["T1", "T2"]], clean, atol=1e-3)
    written = b"".join(file.read_bytes() for file in tmp_path.glob("*-results/*"))
    assert not any(private in written for private in [b"192.0.2.7", b"@example.org"])


def test_the_summary_names_what_was_recoded(tmp_path):
    table = survey((CODES + 1).astype(object)).assign(
        pain=[0, 7, 9, 10, 2, 5] * 20,
        fever=1 + (CODES[:, 0] > 0),
        signs=np.array(["1", "1,3", "2,3", "1,2,3"])[CODES[:, 5]],
        id=IDS[:60] * 2,
    )
    table.loc[:2, "q0"] = [-99, 999, "Prefer not to say"]
    table.to_csv(tmp_path / "a.csv", index=False)
    said, _, model = fit(tmp_path / "a.csv")
    for note in "3 answers as missing", "1 or 2 with no labels in 'fever'", "repeated rows for 60":
        assert note in said
    assert list(model.get_term_info().index[8:]) == [
        "pain",
        "fever",
        *(f"signs: {n}" for n in "123"),
    ]


@pytest.mark.parametrize(
    "marks", [("0", "1"), ("0.0", "1.0"), ("Unchecked", "Checked")], ids="/".join
)
def test_a_redcap_form_that_was_never_opened(tmp_path, marks):
    table = pd.DataFrame(np.array(marks)[(CODES > 0) * 1]).add_prefix("symptom___")
    table = table.assign(Visit_Complete="2").set_axis(pd.Index(IDS, name="record_id"))
    table.iloc[:5] = [marks[0]] * 8 + ["0.0"]
    table.to_csv(tmp_path / "a.csv")
    said, _, model = fit(tmp_path / "a.csv")
    assert "In 5 rows a form was never opened" in said
    assert len(model.get_term_info()) == 8


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(tmp_path, suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    table = survey(CODES + 1.0).assign(fever=2.0 - (CODES[:, 0] > 0))
    table.loc[0, "q0"] = 8
    labels = {
        name: {**dict(enumerate(LEVELS.tolist(), 1)), 8: "Refused"} for name in table.iloc[:, :8]
    }
    options = {"variable_value_labels": labels | {"fever": {1: "Yes", 2: "No"}}}
    options |= {"missing_ranges": {"q0": [8]}} if suffix == "sav" else {}
    getattr(pyreadstat, f"write_{suffix}")(table, path := tmp_path / f"a.{suffix}", **options)
    said, _, model = fit(path)
    questions = model.get_term_info()
    assert "1 answer as missing" in said
    assert questions["topic"]["fever"] == questions["topic"]["q0"]
    assert not questions["reversed"].any()
