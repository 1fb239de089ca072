"""Models saved by a released version must open, whole, in every later one.

To add a format's models, run this file as a script. Never write an existing folder again.
"""

import io
import json
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import topictree as tt
from topictree.models.methods import METHODS
from topictree.store.model import VERSION

SAVED = Path(__file__).parent.parent / "saved"


def as_input(kind, rows):
    return {"survey": pd.DataFrame, "counts": sparse.csr_array, "matrix": np.array}.get(kind, list)(
        rows
    )


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.topictree")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_model_gives_its_results(path, tmp_path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), tt.load(path)
    data = as_input(expected["kind"], expected["input"])
    assert list(model.get_topic_info()["topic"]) == expected["topics"]
    for level, weights in enumerate(expected["weights"]):
        assert_allclose(model.transform(data, level), weights, atol=5e-3)
    if "labels" in expected:
        assert list(model.predict(data)) == expected["labels"]
    assert len(model.get_term_info()) == expected["n_terms"]
    model.save(tmp_path / "again")
    assert str(tt.load(tmp_path / "again")) == str(model)


DAMAGE = {
    "short": lambda array: array[..., :-1],
    "negative": lambda array: -array,
    "zero": np.zeros_like,
    "huge": lambda array: array.astype(float) * 1e200,
    "tiny": lambda array: array.astype(float) * 1e-200,
    "bool": lambda array: array.astype(bool),
    "swapped bytes": lambda array: array.astype(array.dtype.newbyteorder()),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["auto", "deep", "labelled", "survey"])
def test_any_changed_array_gives_a_working_model_or_a_clear_error(name, tmp_path):
    path = SAVED / f"format-{VERSION}" / f"{name}.topictree"
    expected = json.loads(path.with_suffix(".json").read_text())
    data, refused = as_input(expected["kind"], expected["input"]), []
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    for member, damage in product(list(members)[1:], DAMAGE):
        array = np.load(io.BytesIO(members[member]))
        if array.dtype.kind == "U":
            continue
        np.save(changed := io.BytesIO(), DAMAGE[damage](array))
        with zipfile.ZipFile(tmp_path / "m", "w") as archive:
            for other, content in (members | {member: changed.getvalue()}).items():
                archive.writestr(other, content)
        try:
            model = tt.load(tmp_path / "m")
        except tt.InputError:
            refused.append(damage)
            continue
        assert np.isfinite(model.transform(data, 0)).all()
        assert "T1" in str(model)
        if damage == "zero":
            model.report(tmp_path / "report.html", data)
    assert set(refused) >= {"short", "negative", "huge", "bool"}
    assert "swapped bytes" not in refused


def test_the_current_format_has_saved_models():
    fits = [tt.load(path).fitted for path in SAVED.glob(f"format-{VERSION}/*.topictree")]
    assert {fit.method for fit in fits} == set(METHODS)
    assert {fit.encoding.kind for fit in fits} == {"text", "survey", "counts", "matrix"}


def write_models(folder):
    import runpy

    texts, subjects, _ = runpy.run_path(SAVED.parent / "conftest.py")["make_documents"]()
    texts = [f"{text}, neural network" if i % 4 == 0 else text for i, text in enumerate(texts)]
    rng = np.random.default_rng(0)
    numbers = rng.binomial(3, rng.beta(1, 2, (300, 4)).repeat(3, axis=1))
    words = np.array(["None", "Mild", "Moderate", "Severe"])[numbers]
    signature = f"{texts[0]} sent from my old phone, so please excuse any typing errors"
    rows = {
        "text": texts,
        "signed": [f"{text} {signature * (i % 3 == 1)}" for i, text in enumerate(texts)],
        "survey": [{f"q{j}": str(cell) for j, cell in enumerate(row)} for row in words],
        "counts": numbers.tolist(),
        "matrix": numbers.tolist(),
    }
    cases = {
        method: ("text", {"method": method})
        for method in ("anchor", "neural", "sequential", "deep")
    }
    cases |= {kind: (kind, {}) for kind in ("signed", "survey", "counts", "matrix")}
    cases |= {
        "labelled": ("text", {}),
        "edited": ("text", {}),
        "auto": ("text", {"levels": "auto"}),
    }
    folder.mkdir()
    for name, (kind, settings) in cases.items():
        model = tt.TopicTree(**{"levels": (2, 4)} | settings)
        model.fit(as_input(kind, rows[kind]), subjects if name == "labelled" else None)
        if name == "edited":
            model.rename_topics({"T1": "First"})
            model.merge_topics(["T2.1", "T2.2"])
        model.save(folder / f"{name}.topictree")
        data = as_input(kind, rows[kind][:4])
        expected = {
            "kind": kind,
            "input": rows[kind][:4],
            "topics": list(model.get_topic_info()["topic"]),
            "weights": [
                model.transform(data, i).round(5).tolist() for i in range(len(model.levels_))
            ],
            "n_terms": len(model.get_term_info()),
        } | ({"labels": model.predict(data).tolist()} if name == "labelled" else {})
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_models(SAVED / f"format-{VERSION}")
