import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import topictree as tt
from topictree.data.corpora import make_corpus
from topictree.data.survey.simulated import simulate_study


@pytest.fixture(scope="module")
def saved(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "model.topictree"
    texts = [
        f"{text}, neural network" * (i % 4 == 0) or text for i, text in enumerate(documents[0])
    ]
    tt.TopicTree((2, 4)).fit(texts).save(path)
    return path


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        content = json.loads(old.read("model.json"))
        change(content)
        new.writestr("model.json", json.dumps(content))
        for name in set(old.namelist()) - {"model.json"}:
            new.writestr(name, old.read(name))
    return target


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        *(("text", method) for method in ["anchor", "neural", "sequential", "deep"]),
        ("labelled", "auto"),
        ("survey", "auto"),
        ("counts", "auto"),
        ("matrix", "auto"),
    ],
)
def test_a_loaded_model_is_the_saved_one(documents, tmp_path, kind, method):
    counts = make_corpus(200, 50, 4, random_state=0).counts
    others = {"counts": counts, "matrix": counts.toarray()}
    data = (
        simulate_study(200, random_state=0).table
        if kind == "survey"
        else others.get(kind, documents[0])
    )
    model = tt.TopicTree((2, 4), method=method).fit(
        data, documents[1] if kind == "labelled" else None
    )
    model.save(tmp_path / "m")
    loaded = tt.load(tmp_path / "m")
    assert str(loaded) == str(model)
    assert_array_equal(loaded.transform(data, 0), model.transform(data, 0))
    assert_frame_equal(loaded.get_term_info(), model.get_term_info())
    assert_frame_equal(loaded.get_document_info(data), model.get_document_info())
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def test_the_file_holds_no_document_and_no_respondent(documents, saved, tmp_path):
    assert documents[0][1].encode() not in saved.read_bytes()
    table = simulate_study(313, random_state=0).table
    table["email"] = [f"person{i}@example.org" for i in range(313)]
    tt.TopicTree(4).fit(table, id="patient_id").save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    assert b"example.org" not in content
    assert not any(str(name).encode() in content for name in table["patient_id"][100:])
    with np.load(tmp_path / "m") as arrays:
        assert all(313 not in arrays[name].shape for name in arrays if name != "model.json")


def test_an_own_tokenizer_is_asked_for_again(documents, tmp_path):
    model = tt.TopicTree(4, tokenizer=str.split).fit(documents[0])
    model.save(tmp_path / "m")
    with pytest.raises(tt.InputError, match="tokenizer="):
        tt.load(tmp_path / "m").transform(["goal"])
    again = tt.load(tmp_path / "m", tokenizer=str.split)
    assert_array_equal(again.transform(["goal"]), model.transform(["goal"]))


def test_foreign_newer_and_damaged_files_are_told_apart(saved, tmp_path):
    path, whole = tmp_path / "m", saved.read_bytes()
    with pytest.raises(tt.InputError, match="no model file"):
        tt.load(path)
    flipped = whole[:3_000] + bytes([whole[3_000] ^ 1]) + whole[3_001:]
    cases = [
        (pickle.dumps({}), "not a"),
        (b"", "not a"),
        (whole[:-99], "damaged"),
        (flipped, "damaged"),
    ]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(tt.InputError, match=message):
            tt.load(path)
    with pytest.raises(tt.InputError, match="newer"):
        tt.load(rewritten(saved, path, lambda content: content.update(version=99)))


def places(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("junk", [None, -1, 1e300, "x", [], {"$array": "arrays/1.npy"}], ids=repr)
def test_any_changed_field_gives_a_working_model_or_a_clear_error(saved, tmp_path, junk):
    with zipfile.ZipFile(saved) as archive:
        n_places = len(list(places(json.loads(archive.read("model.json")))))
    refused = 0
    for place in range(n_places):

        def change(content, place=place):
            holder, key = list(places(content))[place]
            holder[key] = junk

        try:
            model = tt.load(rewritten(saved, tmp_path / "m", change))
        except tt.InputError:
            refused += 1
        else:
            assert model.transform(["goal, neural network"]).shape == (1, 4)
            assert "T1" in str(model)
            assert len(model.get_term_info()) == 53
    assert refused > n_places / 3


def test_a_failed_save_leaves_the_old_file_whole(saved, tmp_path, monkeypatch):
    model, path = tt.load(saved), tmp_path / "m"
    path.write_text("earlier")

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
