"""Against episodes recorded from the five real simulators."""

import itertools

import numpy as np
import pytest

from marl_stats.worlds.particle.rules import RULES
from marl_stats.worlds.particle.scenario import SCENARIOS
from tests.support import ROOT, reference
from tests.worlds.conformance import assert_replays, simulator_for


def replay(trace, rules, file_name):
    scenario, kind = file_name.split(".")[:2]
    assert_replays(simulator_for(SCENARIOS[scenario](), RULES[rules], discrete=kind == "discrete"), trace)


def kept_traces(rules):
    """The first episode of every recording, which the repository carries."""
    traces = {}
    with np.load(ROOT / "tests" / "data" / "traces" / f"{rules}.npz") as arrays:
        for key in arrays:
            file_name, _, name = key.rpartition(".")
            traces.setdefault(file_name, {})[name] = arrays[key]
    return traces


@pytest.mark.parametrize("rules", RULES)
def test_every_recording(rules):
    files = sorted(reference("traces", rules).glob("*.npz"))
    assert {file.name.split(".")[0] for file in files} == set(SCENARIOS)
    for file in files:
        with np.load(file) as trace:
            replay(dict(trace), rules, file.name)


@pytest.mark.parametrize("rules", RULES)
def test_the_kept_slice(rules):
    traces = kept_traces(rules)
    assert {name.split(".")[0] for name in traces} == set(SCENARIOS)
    for name, trace in traces.items():
        replay(trace, rules, name)


@pytest.mark.parametrize(("recorded", "played"), list(itertools.permutations(RULES, 2)))
def test_no_rule_set_passes_for_another(recorded, played):
    traces = kept_traces(recorded)
    names = ["simple_spread.discrete"] + ["simple.continuous"] * ({recorded, played} == {"pettingzoo-1.23", "mpe2"})
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        replay(traces[names[-1]], played, names[-1])
