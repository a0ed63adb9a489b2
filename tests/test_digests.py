"""A digest changes with anything that a callable is made of, and with nothing else."""

import importlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from mpe2 import simple_spread_v4
from pettingzoo.utils.conversions import parallel_wrapper_fn

from marl_stats import MarlStatsWarning
from marl_stats.digests import digest_of, is_library_code
from tests.support import ROOT

HEADER = """
import abc, collections, dataclasses, enum, functools, logging, re, sys, threading, types, typing
from random import choice
import numpy as np, torch
"""
# Each defines `f`, and has a number in place of the @@.
PROGRAMS = {
    "nested code": "f = lambda x: [lambda: @@ for _ in x]",
    "a tuple": "f = lambda x: x in (0, @@)",
    "an attribute's name": "f = lambda x: x.log@@()",
    "a default": "def f(x, y=@@): return y",
    "a keyword's default": "def f(x, *, y=@@): return y",
    "a captured value": "f = (lambda y: lambda x: y)(@@)",
    "a helper's global": "Y = {'a': {@@, 'b', 'c', 'd'}}\ndef g(): return Y, f\ndef f(x): return [g() for _ in x]",
    "a computed global": "Y = @@\nf = lambda x: globals()[x]",
    "a function's attribute": "def f(x): return f.y\nf.y = @@",
    "a partial": "f = functools.partial(max, @@)",
    "a cache": "@functools.cache\ndef f(x): return @@",
    "a library's decorator": "@torch.no_grad()\ndef f(x): return @@",
    "a bound method": "class A:\n def g(self): pass\na = A()\na.y = @@\nf = a.g",
    "a built-in method": "f = {0: @@}.get",
    "slots": "class A:\n __slots__ = ('y',)\n def __call__(self): pass\nf = A()\nf.y = @@",
    "a base's property": "class A(abc.ABC):\n @property\n def y(self): return @@\nclass f(A): pass",
    "a class that a call makes": "f = type('A', (abc.ABC,), {'y': @@})",
    "a static method": "class f:\n @staticmethod\n def g(): return @@",
    "a dataclass": "@dataclasses.dataclass\nclass A:\n y: int\n z: list = dataclasses.field(default_factory=list)\n"
    "f = A(@@)",
    "a named tuple": "class A(typing.NamedTuple):\n y: int\nf = A(@@)",
    "hidden state": "class A:\n def __getstate__(self): return {}\nf = A()\nf.y = @@",
    "enums in a set": "class A(enum.Enum):\n a, b, c = 7, 8, @@\nf = set(A)",
    "a long array": "Y = np.pad([@@], 5000)\nf = lambda x: Y",
    "a tensor": "Y = torch.tensor([[0, @@], [0, 0]]).bfloat16().T\nf = lambda x: Y",
    "a generator's seed": "f = np.random.default_rng(@@).random",
    "a module's setting": "f = torch.nn.Sequential(torch.nn.LeakyReLU(@@))",
    "a hook": "f = torch.nn.ReLU()\nf.register_forward_hook(lambda *_: @@)\n"
    "f._forward_hooks = dict(enumerate(f._forward_hooks.values()))",
    "TorchScript": "f = torch.jit.trace(torch.nn.Sequential(torch.nn.LeakyReLU(@@.)), torch.ones(1))",
    "locks and logs": "f = [threading.Lock(), logging.getLogger('a'), sys.stdout, choice, re.compile('@@')]",
}


def digest_of_program(program, number):
    namespace = {"__name__": "__main__"}
    with warnings.catch_warnings(action="ignore"):
        exec(HEADER + program.replace("@@", str(number)), namespace)
    return digest_of(namespace["f"], "It")


@pytest.mark.parametrize("name", PROGRAMS)
def test_any_part_changes_the_digest(name):
    first, again, other = (digest_of_program(PROGRAMS[name], number) for number in (1, 1, 5))
    assert first == again != other


@pytest.mark.slow
def test_another_process_finds_the_same_digests():
    code = "from tests.test_digests import *; print(*(digest_of_program(one, 1) for one in PROGRAMS.values()))"
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment, text=True)
        assert dict(zip(PROGRAMS, printed.split(), strict=True)) == {
            name: digest_of_program(program, 1) for name, program in PROGRAMS.items()
        }


def test_comments_and_unused_globals_change_nothing():
    program = "UNUSED = @@\n# @@\nf = lambda x: x"
    assert digest_of_program(program, 1) == digest_of_program("\n\n" + program, 5)


def test_a_librarys_factory_is_told_from_its_wrapper_around_the_users():
    assert all(map(is_library_code, [simple_spread_v4.parallel_env, simple_spread_v4.env, simple_spread_v4.raw_env]))
    assert not is_library_code(parallel_wrapper_fn(lambda: None))


def test_what_cannot_be_read_matches_nothing():
    values = (number for number in range(3))
    with pytest.warns(MarlStatsWarning, match="It holds something.*generator.*never up to date"):
        first, second = (digest_of(lambda: next(values), "It") for _ in range(2))
    assert first != second


@pytest.mark.parametrize(
    ("name", "maker"),
    [
        ("early", "import early_parts\ndef make(): return early_parts.load('tag')"),
        ("late", "def make():\n import late_parts\n return late_parts.load('tag')"),
        ("further", "def make():\n import further_middle"),
    ],
)
def test_an_edit_to_a_file_that_is_loaded_by_name(name, maker, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path(f"{name}_parts").mkdir()
    Path(f"{name}_parts/__init__.py").write_text("def load(name): pass")
    Path(f"{name}_middle.py").write_text(f"import {name}_parts")
    Path(f"{name}_maker.py").write_text(maker)
    digests = []
    for pay in (1, 1, 5):
        Path(f"{name}_parts/tag.py").write_text(f"PAY = {pay}")
        importlib.invalidate_caches()
        digests.append(digest_of(importlib.import_module(f"{name}_maker").make, "It"))
    assert digests[0] == digests[1] != digests[2]


def test_a_value_that_is_set_on_a_module(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own_settings.py").write_text("PAY = 0")
    program = "import own_settings\nown_settings.PAY = @@\nf = lambda: own_settings.PAY"
    assert digest_of_program(program, 1) != digest_of_program(program, 5)
