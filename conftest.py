"""What the tests and the docstrings' examples share."""

import gc

import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)


def pytest_collection_finish():
    # The collector would walk through all of torch's objects again and again.
    gc.freeze()
