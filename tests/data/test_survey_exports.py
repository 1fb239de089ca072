"""One set of answers, as each survey tool exports it."""

import json

import numpy as np
import pandas as pd
import pytest

from topictree.data.dataset import as_dataset, read
from topictree.data.survey.simulated import simulate_ratings
from topictree.errors import InputError

N = 300
IDS = [f"{n:04}" for n in range(N)]
SCALES = {
    "symptom": ["None", "Mild", "Moderate", "Severe", "Very severe"],
    "bipolar": [
        "Strongly disagree",
        "Disagree",
        "Neither agree nor disagree",
        "Agree",
        "Strongly agree",
    ],
}


@pytest.fixture(params=SCALES)
def survey(request):
    bipolar = request.param == "bipolar"
    table = simulate_ratings(
        N, (2,), 4, bipolar=bipolar, reversed_share=bipolar / 4, random_state=0
    ).table
    codes = table.mask(np.random.default_rng(0).random(table.shape) < 0.05).astype("Int64")
    return codes, dict(enumerate(SCALES[request.param], 1))


def in_words(codes, words):
    return codes.astype(object).map(words.get)


def as_words(codes, words, folder):
    table = in_words(codes, words).fillna("Prefer not to say")
    table.iloc[::3] = table.iloc[::3].map(str.upper)
    table.to_csv(folder / "a.csv", index=False)
    return read(folder / "a.csv")


def as_codes_with_words(codes, words, folder):
    return as_dataset(in_words(codes, {code: f"{code} - {word}" for code, word in words.items()}))


def as_european_csv(codes, words, folder):
    table = codes.astype(float).fillna(-99).assign(Größe=np.linspace(1.5, 2, N))
    table.to_csv(folder / "a.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    return read(folder / "a.csv")


def as_excel_with_totals(codes, words, folder):
    table = pd.concat([codes.assign(who=IDS), codes.sum().to_frame().T.assign(who="Total")])
    table.to_excel(folder / "a.xlsx", index=False)
    return read(folder / "a.xlsx")


def qualtrics_rows(codes, words):
    system = {
        "StartDate": ("startDate", "2024-05-01 10:00:00"),
        "Status": ("status", np.arange(N) % 2),
        "IPAddress": ("ipAddress", [f"192.0.2.{n % 250}" for n in range(N)]),
        "Progress": ("progress", np.resize([100, 50, 0], N)),
        "Duration (in seconds)": ("duration", np.arange(N) % 9),
        "Finished": ("finished", np.arange(N) % 2),
        "ResponseId": ("_recordId", [f"R_{n}" for n in IDS]),
        "RecipientEmail": ("recipientEmail", [f"p{n}@example.org" for n in IDS]),
        "LocationLatitude": ("locationLatitude", np.linspace(0, 10, N)),
        "Q9_Click Count": ("QID9_CLICK_COUNT", np.arange(N) % 5),
    }
    body = pd.DataFrame({name: cells for name, (_, cells) in system.items()}).join(
        in_words(codes, words)
    )
    labels = [f"Spalte {name}" for name in system] + [
        f"Wie stark? - Frage {name}" for name in codes
    ]
    imports = [key for key, _ in system.values()] + [f"QID1_{name}" for name in codes]
    header = pd.DataFrame(
        [labels, [json.dumps({"ImportId": key}) for key in imports]], columns=body.columns
    )
    return pd.concat([header, body], ignore_index=True)


def as_qualtrics(codes, words, folder):
    qualtrics_rows(codes, words).to_csv(folder / "a.tsv", index=False, sep="\t", encoding="utf-16")
    data = read(folder / "a.tsv")
    assert data.codebook.labels == [f"Frage {name}" for name in codes]
    return data


def as_qualtrics_excel(codes, words, folder):
    qualtrics_rows(codes, words).drop(index=1).to_excel(folder / "a.xlsx", index=False)
    return read(folder / "a.xlsx")


def as_redcap(codes, words, folder):
    table = pd.DataFrame({"code": IDS, "score": np.arange(N) % 5}).join(codes)
    table.assign(form_complete=np.arange(N) % 3).to_csv(folder / "a.csv", index=False)
    choices = " | ".join(f"{code}, {word}" for code, word in words.items())
    fields = [("code", "text", "Code", ""), ("score", "calc", "Score", "[q1]+[q2]")]
    fields += [(name, "radio", f"<b>About {name}</b>", choices) for name in codes]
    header = [
        "Variable / Field Name",
        "Field Type",
        "Field Label",
        "Choices, Calculations, OR Slider Labels",
    ]
    pd.DataFrame(fields, columns=header).to_csv(folder / "dictionary.csv", index=False)
    data = read(folder / "a.csv", dictionary=folder / "dictionary.csv")
    assert data.codebook.labels == [f"About {name}" for name in codes]
    return data


def as_spss(codes, words, folder):
    pytest.importorskip("pyreadstat").write_sav(
        codes.astype(float).fillna(6),
        folder / "a.sav",
        column_labels=[f"About {name}" for name in codes],
        variable_value_labels=dict.fromkeys(codes, words | {6: "Form lost"}),
        missing_ranges={name: [6] for name in codes},
    )
    data = read(folder / "a.sav")
    assert data.codebook.labels[0] == "About q1"
    return data


def as_stata(codes, words, folder):
    labels = {code: f"Step {'EBDAC'[code - 1]}" for code in words}  # only the codes give the order
    codes.to_stata(folder / "a.dta", write_index=False, value_labels=dict.fromkeys(codes, labels))
    pytest.importorskip("pyreadstat")
    return read(folder / "a.dta")


def as_ordered_categories(codes, words, folder):
    kind = pd.CategoricalDtype(list("EBDAC"), ordered=True)
    return as_dataset(in_words(codes, dict(enumerate("EBDAC", 1))).astype(kind))


@pytest.mark.parametrize(
    "export",
    [
        *(as_words, as_codes_with_words, as_european_csv, as_excel_with_totals, as_qualtrics),
        *(as_qualtrics_excel, as_redcap, as_spss, as_stata, as_ordered_categories),
    ],
)
def test_every_export_gives_the_same_matrix(survey, export, tmp_path):
    expected, data = as_dataset(survey[0]), export(*survey, tmp_path)
    assert data.terms == list(survey[0])
    np.testing.assert_allclose(data.matrix, expected.matrix, atol=1e-6)
    assert np.array_equal(np.isnan(data.matrix), survey[0].isna())
    assert np.array_equal(data.codebook.reversed, expected.codebook.reversed)


REDCAP = """\
record_id,redcap_event_name,pain,symptom___1,symptom___3,visit_complete
1,first,2,1,0,2
1,second,,0,0,0
2,first,0,0,0,0
3,first,,0,0,2
4,first,1,0,1,1
"""


@pytest.mark.parametrize("with_labels", [False, True])
def test_redcap_boxes_and_a_form_never_opened(tmp_path, with_labels):
    (path := tmp_path / "a.csv").write_text(REDCAP)
    if with_labels:
        table = pd.read_csv(path)
        for name in ("symptom___1", "symptom___3"):
            table[name] = table[name].map({0: "Unchecked", 1: "Checked"})
        table["visit_complete"] = table["visit_complete"].map(
            {0: "Incomplete", 1: "Unverified", 2: "Complete"}
        )
        boxes = ["Symptom (choice=Fatigue)", "Symptom (choice=Rash)"]
        table.to_csv(
            path, index=False, header=["Record ID", "Event Name", "pain", *boxes, "Complete?"]
        )
    data = read(path)
    nan = np.nan
    expected = [[1, 1, 0], [nan, nan, nan], [0, 0, 0], [nan, 0, 0], [0.5, 0, 1]]
    np.testing.assert_array_equal(data.matrix, expected)
    assert data.codebook.labels[2] == ("Symptom: Rash" if with_labels else "symptom___3")
    assert "never opened" in repr(data)
    assert "repeated rows for 1 ID" in repr(data)


def test_a_dictionary_must_be_one(tmp_path):
    (path := tmp_path / "a.csv").write_text(REDCAP)
    with pytest.raises(InputError, match="not a REDCap data dictionary"):
        read(path, dictionary=path)


def test_yes_is_presence_where_labels_say_so(tmp_path):
    table = pd.DataFrame({"rash": [1.0, 2, 2, 1], "fever": [2.0, 2, 1, 1], "town": [1.0, 2, 3, 1]})
    labels = {name: {1: "Yes", 2: "No"} for name in table} | {"town": {1: "Ay", 2: "Be", 3: "Ce"}}
    pytest.importorskip("pyreadstat").write_sav(
        table, tmp_path / "a.sav", variable_value_labels=labels
    )
    data = read(tmp_path / "a.sav")
    assert data.matrix.T.tolist() == [[1, 0, 0, 1], [0, 0, 1, 1]]
    assert "if 1 means yes" not in repr(data)
    assert "if 1 means yes" in repr(as_dataset(table))
