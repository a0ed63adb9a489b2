"""The worked example of docs/scenarios.md, copied into the working folder with edits."""

import sys
from pathlib import Path

import pytest

from tests.support import ROOT

MODULES = {file.stem: file.read_text(encoding="utf-8") for file in (ROOT / "docs/examples").glob("*.py")}
PORT, ORIGINAL = "detour:Detour", "make_env:make_env"


def write_example(**edits):
    """Each keyword is a module, with the pairs of old and new text to replace in it."""
    for name, code in MODULES.items():
        for old, new in edits.get(name, ()):
            assert old in code
            code = code.replace(old, new)
        Path(f"{name}.py").write_text(code, encoding="utf-8")
        sys.modules.pop(name, None)


def with_methods(code):
    """The edit that adds code to the port's class."""
    return "    def assign_goals", f"{code}\n    def assign_goals"


@pytest.fixture(autouse=True)
def forgetting_the_example(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in (*MODULES, "edited"):
        sys.modules.pop(name, None)
