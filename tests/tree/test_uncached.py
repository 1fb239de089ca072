from topictree.blocks import compiled


def test_a_kernel_runs_where_no_folder_can_keep_it(monkeypatch, caplog):
    def refuse(*_, **__):
        raise PermissionError

    def double(number):
        return 2 * number

    monkeypatch.setattr(compiled._NOTICE, "message", compiled._NOTICE.message)
    monkeypatch.setattr(compiled._NOTICE, "given", False)
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # how Numba tries a folder
    double.__module__ = "topictree.blocks.compiled"
    assert compiled.kernel(double)(21) == 42
    assert "NUMBA_CACHE_DIR" in caplog.text
