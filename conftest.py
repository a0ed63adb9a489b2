"""What the tests and the docstrings' examples share."""

import gc

import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("DISPLAY", raising=False)


def pytest_collection_finish():
    # The collector would walk through all of torch's objects again and again.
    gc.freeze()
