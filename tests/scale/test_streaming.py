import errno
import gzip
import json
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from typer.testing import CliRunner

import topictree as tt
from topictree.analysis import stored
from topictree.blocks import disk
from topictree.cli.commands import app
from topictree.data import stream
from topictree.data.dataset import dataset_batches
from topictree.data.readers import streams
from topictree.data.stream import scan
from topictree.errors import InputError
from topictree.models.anchor.anchor_topics import AnchorTopics
from topictree.models.flat.nmf import NMF
from topictree.models.stacked.neural import NeuralNMF

ONE_STEP = 5e-3  # rounding can decide whether a document's EM takes its last step


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(stream, "_PART_BYTES", (200_000, 200_000))
    monkeypatch.setattr(streams, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(streams, "BATCH_ROWS", 300)


@pytest.fixture
def frame(texts, corpus):
    ids = [f"{number:05}" for number in range(len(texts))]
    side = np.where(corpus.shares.argmax(axis=1) % 2, "odd", "even")
    return pd.DataFrame({"id": ids, "text": texts, "side": side})


@pytest.fixture
def shards(frame, tmp_path):
    frame[:1_000].to_csv(tmp_path / "part-1.csv", index=False)
    renamed = frame[1_000:1_700].rename(columns={"text": "Text"})
    renamed.to_json(tmp_path / "part-2.jsonl.gz", orient="records", lines=True)
    frame[1_700:].to_parquet(tmp_path / "part-3.parquet", index=False)
    return str(tmp_path / "part-*")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


AWKWARD = {
    "quoted.csv": "Title\n\nid;text\n" + '7;"two\nlines; and ""more"""\n;\n8;plain words\n' * 3_000,
    "short-rows.csv": "id,text,x\n" + "1,some words,2\n" * 5_000 + '2,"a\nb"\n' + "3,end,4\n" * 500,
    "huge-cell.csv": "id,text\n" + "1,some words\n" * 5_000 + f"2,{'word ' * 40_000}\n3,last\n",
    "ends-in-a-break.csv": 'id,text\n1,some words\n2,"more words\n"\n',
    "mixed.jsonl": '{"id": 1, "text": "a b"}\n' * 3_000 + '{"id": "x"}\n\n' * 9_000 + '"bare"',
    "array.json": json.dumps([{"id": str(n), "text": "a b"} for n in range(700)]),
    "lines.txt": "one line\n\n" * 2_000 + "\n" * 9_000 + "the last\n" + "\n" * 9_000,
    "wide.csv.gz": "id,text\r\n" + "1,déjà vu\r\n" * 9_000,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_batches_are_the_rows_of_the_whole_file(tmp_path, name):
    data = gzip.compress(AWKWARD[name].encode("utf-16")) if "gz" in name else AWKWARD[name].encode()
    (path := tmp_path / name).write_bytes(data)
    parts = list(dataset_batches([path], "text", None, ()))
    found = [text for part in parts for text in part.texts.to_pylist()]
    assert found == tt.read(path, text="text").texts.to_pylist()
    assert len(parts) > 1 or len(found) == 2


def test_parquet_keeps_the_column_that_its_folders_stand_for(frame, tmp_path):
    frame.to_parquet(path := tmp_path / "table.parquet", partition_cols=["side"])
    sides = [side for part in dataset_batches([path], None, None, ()) for side in part.table.side]
    assert sides == list(tt.read(path).table.side) == sorted(frame.side)


def test_a_folder_is_streamed(tmp_path, texts):
    for number, text in enumerate(texts[10:90]):
        (tmp_path / f"{number}.txt").write_text(text)
    source = scan(tmp_path)
    ids = [name for part in source.parts() for name in source.dataset(part).ids]
    assert ids == list(tt.read(tmp_path).ids)


@pytest.mark.parametrize(
    ("ending", "message"), [("1,a,b\n", "has 3 cells"), ('1,"open, and\n2,b\n', "never closed")]
)
def test_a_fault_deep_in_a_file_is_named(tmp_path, scratch, ending, message):
    (path := tmp_path / "a.csv").write_text("id,text\n" + "1,some words\n" * 20_000 + ending)
    with pytest.raises(InputError, match=message):
        tt.TopicTree(2).fit(scan(path, text="text", scratch=scratch))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("opened", [tt.read, scan])
def test_files_must_exist_and_share_their_columns(tmp_path, shards, opened):
    with pytest.raises(InputError, match="No file matches"):
        opened(tmp_path / "none-*")
    (tmp_path / "part-4.csv").write_text("id,other\n1,some words\n")
    with pytest.raises(InputError, match=r"part-4\.csv has no column 'text'"):
        tt.TopicTree(2).fit(opened(shards))


@pytest.mark.parametrize(
    ("settings", "y"), [({}, None), ({"levels": "auto"}, None), ({"method": "neural"}, "side")]
)
def test_out_of_core_gives_the_tree_of_memory(frame, shards, scratch, settings, y):
    settings = {"levels": (3, 8)} | settings
    whole = tt.TopicTree(**settings).fit(frame, y, id="id")
    model = tt.TopicTree(**settings).fit(scan(shards, id="id", scratch=scratch), y)
    assert not list(scratch.iterdir())
    assert str(model) == str(whole)
    expected = whole.get_document_info()
    pd.testing.assert_frame_equal(model.get_document_info(), expected, atol=ONE_STEP)
    assert np.allclose(whole.transform(scan(shards), 0), whole.transform(frame, 0))
    assert len(pickle.loads(pickle.dumps(model)).get_document_info()) == len(frame)


def test_comparisons_use_a_sample_and_say_so(frame, shards, scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "SAMPLE_ROWS", 500)
    options = "--id", "id", "--levels", "3,8", "--group", "side"
    done = run("fit", shards, *options, "--scratch", scratch, "--out", tmp_path / "streamed")
    assert "random sample of 500 documents" in done.output
    assert "No topic for 2 rows" in done.output
    assert run("fit", shards, *options, "--out", tmp_path / "held").exit_code == 0
    tables = [
        pd.read_csv(tmp_path / n / "documents.csv", dtype={"id": str}) for n in ("streamed", "held")
    ]
    pd.testing.assert_frame_equal(*tables, atol=ONE_STEP)
    assert list(tables[0]["id"]) == list(frame["id"])
    sampled, exact = (pd.read_csv(tmp_path / n / "groups.csv") for n in ("streamed", "held"))
    assert sampled.groupby("group")["n"].first().sum() <= 500
    keys = ["topic", "group"]
    both = sampled.merge(exact, on=keys)
    assert both["share_y"].between(both["low_x"], both["high_x"]).mean() > 0.75

    applied = run(
        "apply",
        tmp_path / "held",
        shards,
        "--id",
        "id",
        "--memory",
        "600MB",
        "--out",
        tmp_path / "a.csv",
    )
    assert "Streaming" in applied.output
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "held/documents.csv").read_bytes()


def test_what_cannot_fit_is_refused_before_the_reading(shards, monkeypatch):
    monkeypatch.setattr(disk.Disk, "store", None)
    for options in ["--memory", "10MB"], ["--memory", "360MB", "--levels", "2000"]:
        done = run("fit", shards, *options)
        assert done.exit_code == 1
        assert "This needs about" in done.output


@pytest.mark.parametrize("model", [AnchorTopics, NMF, NeuralNMF])
def test_a_huge_request_in_memory_is_refused(model):
    X = sparse.eye_array(20, 500_000_000, format="csr")
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB"):
        model(2_000).fit(X)


@pytest.mark.parametrize("place", ["scratch", "out"])
def test_a_full_disk_leaves_earlier_results_whole(shards, scratch, tmp_path, monkeypatch, place):
    out = tmp_path / "out"
    arguments = "fit", shards, "--scratch", scratch, "--out", out, "--force", "--levels"
    run(*arguments, "2")
    before = {path: path.read_bytes() for path in out.iterdir()}
    real = Path.open

    def full(path, mode="r", *rest, **more):
        if tmp_path / place in path.parents and mode in ("rb+", "wb") and path.name != "job":
            (file := real(path, mode)).close()
            raise OSError(errno.ENOSPC, "No space left on device", file.name)
        return real(path, mode, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", full)
        done = run(*arguments, "3")
    assert done.exit_code == 1
    assert ("scratch disk is full" if place == "scratch" else "No space left") in done.output
    assert before
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert not list(scratch.iterdir())


PAUSED = """
import signal, time
from pathlib import Path
from topictree.blocks import disk
from topictree.cli import main

disk.CHECKPOINT_SECONDS, run, passes = 0, disk.ResumableDisk.run, []

def run_and_pause(self, order):
    passes.append(order.step.__name__ == "_share_tokens")
    if sum(passes) == 6:
        disk.Disk.run(self, order)  # a pass that the checkpoint knows nothing of
        Path("paused").touch()
        time.sleep(600)
    return run(self, order)

disk.ResumableDisk.run = run_and_pause
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_killed_fit_resumes_and_an_interrupted_one_cleans_up(
    shards, scratch, tmp_path, stop, monkeypatch
):
    monkeypatch.undo()
    arguments = ["fit", shards, "--levels", "3,8", "--scratch", str(scratch), "--out"]
    with subprocess.Popen(
        [sys.executable, "-c", PAUSED, *arguments, "resumed"], cwd=tmp_path
    ) as job:
        while not (tmp_path / "paused").exists():
            assert job.poll() is None
            time.sleep(0.02)
        job.send_signal(getattr(signal, stop))
    assert not (tmp_path / "resumed").exists()
    assert bool(list(scratch.iterdir())) == (stop != "SIGINT")
    if stop == "SIGINT":
        return
    if stop == "SIGTERM":  # the input changes, so the checkpoint is of no use
        with (tmp_path / "part-1.csv").open("a") as file:
            file.write("x,w1 w2,odd\n")
    assert ("Resuming" in run(*arguments, tmp_path / "resumed").output) == (stop == "SIGKILL")
    assert "Resuming" not in run(*arguments, tmp_path / "fresh").output
    for name in "model.topictree", "documents.csv":
        assert (tmp_path / "resumed" / name).read_bytes() == (
            tmp_path / "fresh" / name
        ).read_bytes()
    assert not list(scratch.iterdir())
