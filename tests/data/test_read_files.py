"""Documents and tables as people save them."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from topictree.data.dataset import as_dataset, read
from topictree.errors import InputError

TEXTS = [f'The café on street {n}, which "we" like; it’s open today' for n in range(6)]
FRAME = pd.DataFrame({"id": [f"{n:03}" for n in range(6)], "body": TEXTS, "day": "2024-05-01"})
CSV = FRAME.to_csv(index=False, lineterminator="\n")
LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)

SAVED = {
    "plain.csv": CSV.encode(),
    "MARK.CSV": CSV.encode("utf-8-sig"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old_mac.csv": CSV.replace("\n", "\r").encode(),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "semicolon.csv": FRAME.to_csv(index=False, sep=";").encode(),
    "hint.csv": ("sep=;\n" + FRAME.to_csv(index=False, sep=";")).encode(),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t").encode(),
    "title.csv": ("Our cafés,,\n,,\n" + CSV).encode(),
    "long_title.csv": ('"Our\ncafés"\n\n' + CSV).encode(),
    "blank.csv": CSV.replace("\n003", "\n\n  \n,,\n003").encode() + b",,\n\n",
    "trailing.csv": CSV.replace("\n", ",\n").encode(),
    "one_trailing.csv": CSV.replace("\n003", ",\n003").encode(),
    "spaced.csv": CSV.replace(",", ", ").replace(",  ", ", ").encode(),
    "joined.csv": CSV.replace("\n003", "\nid,body,day\n003").encode(),
    "row_names.csv": FRAME.to_csv(index_label=False).encode(),
    "wrapped.json": FRAME.to_json(orient="table", index=False, indent=1).encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "records.jsonl": LINES.encode(),
    "mark.jsonl": LINES.encode("utf-8-sig"),
    "records.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": FRAME.to_json(orient="records", indent=1).encode(),
    "table.parquet": FRAME.to_parquet(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(saved, name):
    data = read(saved(SAVED[name], name), id="ID")
    assert (data.kind, data.text_columns) == ("text", ["body"])
    assert data.texts.to_pylist() == TEXTS
    assert data.ids.tolist() == FRAME["id"].tolist()
    assert data.table["day"].tolist() == ["2024-05-01"] * 6
    assert any("'body'" in note for note in data.notes)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Центральный банк снова повысил процентную ставку во вторник"),
        ("cp1250", "Centrální banka v úterý opět zvýšila úrokovou sazbu, řekl mluvčí"),
        ("shift_jis", "中央銀行は火曜日に再び金利を引き上げ、住宅価格は下落した"),
        ("gb18030", "中央银行星期二再次提高利率，房价随之下跌"),
        ("mac_roman", "La banque centrale a relevé son taux d’intérêt, et les prix ont baissé"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_code_pages(saved, encoding, text):
    data = read(saved(f"id;text\n1;{text}\n".encode(encoding)))
    assert data.texts.to_pylist() == [text]
    assert "UTF-8" in data.notes[0]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["año", "q1"]),
        ("cp1252", ["Müdigkeit", "Übelkeit"]),
        ("cp1251", ["усталость", "боль"]),
        ("cp1250", ["ból głowy", "zmęczenie"]),
        ("cp932", ["痛み", "疲労"]),
    ],
)
def test_a_header_among_many_digits_keeps_its_letters(saved, encoding, names):
    content = ";".join(names) + "\n" + "1;2\n2;3\n3;1\n" * 300
    assert read(saved(content.encode(encoding))).source.cells.column_names == names


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.assign(n=7).to_excel(book, sheet_name="Data", index=False, startrow=2)
        book.sheets["Data"]["A1"] = "Our cafés"
    data = read(path)
    assert data.texts.to_pylist() == TEXTS
    assert data.table.iloc[1].tolist() == ["001", "2024-05-01", "7"]


def test_empty_documents_keep_their_rows(saved):
    data = read(saved("id,title,text\na,One,first words\nb,,\nc,NA,null\n"), text=["title", "text"])
    assert data.texts.to_pylist() == ["One\nfirst words", "\n", "NA\nnull"]
    assert data.ids is None
    assert data.table["id"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["big.csv", "big.jsonl"])
def test_huge_cell_with_line_breaks(saved, name):
    frame = pd.DataFrame({"id": [1, 2, 3], "text": ["a b c", "some words,\n" * 800_000, "d e f"]})
    content = (
        frame.to_csv(index=False) if "csv" in name else frame.to_json(orient="records", lines=True)
    )
    assert read(saved(content, name)).texts.to_pylist() == frame["text"].tolist()


def test_one_column_with_unquoted_commas(saved):
    texts = ["one, two, three", "no comma here", "first, second", "plain words"]
    assert read(saved("\n".join(["review", *texts]))).texts.to_pylist() == texts


def test_short_rows_are_padded(saved):
    data = read(saved("id,text,tag\n1,some words here,a\n2,other words here\n"))
    assert data.texts.to_pylist() == ["some words here", "other words here"]
    assert data.table["tag"].isna().tolist() == [False, True]


def test_stray_quotes_swallow_no_row(saved):
    texts = ['"Hello there, he said', "some more words", 'and "bye" at last', '"Yes" she said']
    data = read(saved("id\ttext\n" + "".join(f"{n}\t{t}\n" for n, t in enumerate(texts)), "a.tsv"))
    assert data.texts.to_pylist() == texts


@pytest.mark.parametrize("following", ["the next one", 'a ""cited"" word', "two\nlines", "a, b"])
@pytest.mark.parametrize("places", [[10], [10, 20]])
def test_an_open_quote_does_not_run_into_the_next_quoted_cell(saved, following, places):
    rows = [f'{n},"some words, and more"' for n in range(30)]
    for at in places:
        rows[at : at + 2] = f'{at},"left open', f'{at + 1},"{following}"'
    with pytest.raises(InputError, match=r"row 12 .* never closed"):
        read(saved("\n".join(["id,text", *rows])))


def test_one_wide_row_is_not_taken_for_the_header(saved):
    rows = [f"{n},some plain words" for n in range(30)]
    rows[5] = "5,one, two, three, four"
    with pytest.raises(InputError, match=r"Row 7 .* has 5 cells"):
        read(saved("\n".join(["id,text", *rows])))


def test_a_quotation_over_several_lines_is_one_cell(saved):
    texts = ["some words, and more", 'She said "first this,\nand then that"'] * 3
    content = pd.DataFrame({"id": range(6), "text": texts}).to_csv(index=False)
    assert read(saved(content)).texts.to_pylist() == texts


def test_a_field_whose_keys_are_data_stays_one_column(saved):
    records = [{"text": "some words here", "counts": {f"word{n}": 1}} for n in range(300)]
    assert list(read(saved("\n".join(map(json.dumps, records)), "a.jsonl")).table) == ["counts"]


def test_lines(saved):
    path = saved("First, a line\r\n\r\nThen, another\r\nLast, this\r\n\r\n", "notes.txt")
    assert read(path).texts.to_pylist() == ["First, a line", "", "Then, another", "Last, this"]


def test_folder(tmp_path):
    (tmp_path / "sport").mkdir()
    (tmp_path / "sport" / "b.txt").write_bytes("Un été à vélo".encode("cp1252"))
    (tmp_path / "a.md").write_text("First file", encoding="utf-16")
    (tmp_path / "empty.txt").touch()
    (tmp_path / ".hidden").write_text("no")
    (tmp_path / "photo.png").write_bytes(b"\x89PNG")
    data = read(tmp_path)
    assert data.ids.tolist() == ["a.md", "empty.txt", "sport/b.txt"]
    assert data.texts.to_pylist() == ["First file", "", "Un été à vélo"]
    assert "'été'" in data.notes[0]
    assert "photo.png" in data.notes[1]


def test_json_with_mixed_types_nesting_and_half_an_emoji(saved):
    records = [
        {"id": 1, "post": {"text": "some words here"}},
        {"id": "x", "post": {"text": "b c d"}},
    ]
    data = read(saved("\n".join(map(json.dumps, records)), "a.jsonl"), id="id")
    assert (data.text_columns, data.ids.tolist()) == (["post.text"], ["1", "x"])
    assert read(saved('{"text": "cut \\ud83d"}', "b.jsonl")).texts.to_pylist() == ["cut ?"]


def test_long_ids_survive_a_gap(saved):
    lines = '{"id": 9007199254740993, "text": "a b c"}\n{"text": "d e f"}'
    assert read(saved(lines, "a.jsonl"), id="id").ids[0] == 9007199254740993


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n", "no rows"),
        ("a.csv", "id,text\n1,a b c\n2,d, e f\n3,g h i\n", "Row 3 .* has 3 cells"),
        ("a.csv", 'id,text\n1,a b c\n2,"d, e f\n3,g h i\n', "row 3 .* never closed"),
        ("a.csv", 'id,text\n1,"a\nb c"\n2,"d e f\n3,g h i', "row 4 .* never closed"),
        ("a.csv", "q,a\nwho is it now,it is me now\nwhy is it so,it just is so\n", "'q', 'a'"),
        ("a.csv", bytes(range(256)) * 9, "not a text file"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-20], "cannot be read"),
        ("a.jsonl", '{"text": "a b c"}\n{"text": \n', "Line 2 .* not valid JSON"),
        ("a.jsonl", "[" * 100_000, "not valid JSON"),
        ("a.parquet", "nothing", "cannot be read"),
        ("a.xlsx", "nothing", "cannot be read"),
        ("a.sav", "nothing", "cannot be read"),
    ],
    ids=range(13),
)
def test_bad_files_get_one_line(saved, name, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(saved(content, name))
    assert "\n" not in str(error.value)


def test_wrong_names(saved, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'body'"):
        read(saved(CSV), text="bodi")
    with pytest.raises(InputError, match="no file"):
        read(tmp_path / "absent.csv")


def test_strings_in_any_container():
    texts = ["one text", None, float("nan"), "two"]
    for given in (
        texts,
        iter(texts),
        tuple(texts),
        pd.Series(texts),
        np.array(texts, dtype=object),
    ):
        data = as_dataset(given)
        assert data.texts.to_pylist() == ["one text", "", "", "two"]
        assert data.table.shape == (4, 0)


def test_polars():
    polars = pytest.importorskip("polars")
    assert as_dataset(polars.Series(["a", None])).texts.to_pylist() == ["a", ""]
    assert as_dataset(polars.DataFrame(FRAME.to_dict("list"))).texts.to_pylist() == TEXTS


@pytest.mark.parametrize(
    "given", ["one string", 3, [1, 2], [["a", "b"], ["c"]], np.ones((2, 2, 2))]
)
def test_what_is_neither_documents_nor_a_matrix(given):
    with pytest.raises(InputError):
        as_dataset(given)


def test_matrices():
    assert as_dataset(sparse.eye_array(3)).kind == "counts"
    assert (as_dataset([[1, 2], [3, 4]]).kind, len(as_dataset(np.ones((5, 2))))) == ("matrix", 5)


def test_corpus_with_ratings_is_text_and_survey_with_comments_is_a_survey():
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(rng.integers(1, 6, (60, 5)), columns=list("abcde"))
    sentences = pd.Series([f"This is what person {n} had to say" for n in range(60)])
    assert as_dataset(ratings.assign(said=sentences)).kind == "text"
    assert as_dataset(ratings.assign(said=sentences[::3])).kind == "survey"
    assert as_dataset(ratings.assign(address=sentences)).kind == "survey"
    assert as_dataset(ratings[["a"]].assign(query=["red shoes", "blue hat"] * 30)).kind == "text"
    assert as_dataset(ratings.assign(said=sentences[::3]), text="said").kind == "text"


def test_reading_text_imports_no_survey_library(saved):
    code = (
        "import sys; from topictree.data.dataset import read; read(sys.argv[1]);"
        "assert not {'pyreadstat', 'python_calamine', 'scipy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, saved(LINES, "a.jsonl")], check=True)


@pytest.mark.parametrize(
    "content",
    [
        "1,1,3\n2,3,1\n3,2,2\n1,2,1\n",
        "No,Mild,None\nYes,None,Mild\nNo,None,None\nYes,Mild,Severe\n",
        "ham,see you at noon\nspam,win a prize now\nham,call me back soon\nspam,free gift for you",
        "".join(f"{n},this is the document number {n}\n" for n in range(4)),
    ],
)
def test_a_table_without_a_header_loses_no_row(saved, content):
    data = read(saved(content))
    assert (data.source.cells.column_names[:2], len(data)) == (["column 1", "column 2"], 4)


@pytest.mark.parametrize(
    ("first", "kept"), [("It was all very good", 4), ("What did you like best?", 3)]
)
def test_one_column_of_texts_loses_no_row(saved, first, kept):
    assert len(read(saved(f"{first}\nthe staff were kind\nno long wait\nit was clean\n"))) == kept


def test_cells_that_hold_their_columns_name_are_answers(saved):
    data = read(saved("s_1,s_2,s_3\n" + "s_1,,\n,s_2,s_3\ns_1,s_2,s_3\ns_1,,s_3\n" * 3))
    assert (data.terms, len(data)) == (["s_1", "s_2", "s_3"], 12)


def test_percentages_and_a_wordy_column_among_many_rows():
    numbers = np.random.default_rng(0).integers(0, 101, (5_000, 7))
    table = pd.DataFrame(numbers).add_prefix("q").assign(said=[f"it is {n}" for n in range(5_000)])
    table.loc[::5, "said"] = None
    data = as_dataset(table.assign(q0=[f"{number}%" for number in numbers[:, 0]]))
    assert np.array_equal(data.matrix, as_dataset(table).matrix)
    assert data.codebook.entries[-1].role == "free text"
