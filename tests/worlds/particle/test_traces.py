"""Against episodes recorded from the six real simulators."""

import itertools

import numpy as np
import pytest

from marl_stats.worlds.draws import Draws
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


def recordings(rules):
    return sorted(reference("trainers" if rules == "mappo" else "", "traces", rules).glob("*.npz"))


def published_scenarios(rules):
    return set(SCENARIOS) - ({"simple"} if rules == "mappo" else set())


@pytest.mark.parametrize("rules", RULES)
def test_every_recording(rules):
    files = recordings(rules)
    assert {file.name.split(".")[0] for file in files} == published_scenarios(rules)
    for file in files:
        with np.load(file) as trace:
            replay(dict(trace), rules, file.name)


@pytest.mark.parametrize("rules", RULES)
def test_the_kept_slice(rules):
    traces = kept_traces(rules)
    assert {name.split(".")[0] for name in traces} == published_scenarios(rules)
    for name, trace in traces.items():
        replay(trace, rules, name)


@pytest.mark.parametrize(("recorded", "played"), list(itertools.permutations(RULES, 2)))
def test_no_rule_set_passes_for_another(recorded, played):
    traces = kept_traces(recorded)
    name = "simple_spread.discrete"
    if {recorded, played} == {"pettingzoo-1.23", "mpe2"}:
        name = "simple.continuous"
    if {recorded, played} == {"openai", "mappo"}:
        name = "simple_tag.discrete"
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        replay(traces[name], played, name)


@pytest.mark.parametrize("rules", ["openai", "mappo"])
def test_landmarks_start_as_far_out_as_in_the_recordings(rules):
    for file in recordings(rules):
        simulator = simulator_for(SCENARIOS[file.name.split(".")[0]](), RULES[rules])
        ours = simulator.start(Draws(0, range(2000))).landmark_position.abs().max().item()
        with np.load(file) as trace:
            theirs = np.abs(trace["landmark_position"]).max()
        assert ours - 0.1 < theirs < ours + 0.001, file.name
