"""An environment whose factory loads its scenario by a computed name."""

import sys
from pathlib import Path

import pytest

import marl_stats
from tests.worlds.ports import forgetting_the_example, write_example  # noqa: F401

FACTORY = """
import runpy

import make_env


def make(scenario_name):
    env = make_env.Environment(benchmark=False)
    env.scenario = runpy.run_path(f"{scenario_name}.py")["Mine"]()
    return env
"""
SCENARIO = """
import edited
import make_env


class Mine(make_env.Scenario):
    def reward(self, agent, world):
        return 10 * edited.BONUS if agent.state.p_pos[0] > 99 else 0
"""
OPTIONS = {"env": "by_name:make", "seats": {"agent_0": "random", "agent_1": "random"}, "steps": 2, "workers": 1}


@pytest.fixture(autouse=True)
def _files():
    write_example()
    sys.modules.pop("by_name", None)
    for name, code in {"by_name": FACTORY, "mine": SCENARIO, "edited": "BONUS = 1"}.items():
        Path(f"{name}.py").write_text(code)


@pytest.mark.parametrize("file", ["mine.py", "edited.py"])
def test_an_edit_that_random_play_does_not_show_keeps_a_store_from_growing(file):
    store = marl_stats.collect("mine", episodes=1, **OPTIONS)
    assert marl_stats.collect("mine", episodes=2, **OPTIONS) == store
    Path(file).write_text(Path(file).read_text().replace("1", "5"))
    with pytest.raises(marl_stats.MarlStatsError, match="the environment differs"):
        marl_stats.collect("mine", episodes=3, **OPTIONS)


def test_a_factory_that_needs_a_name_asks_for_it():
    with pytest.raises(marl_stats.MarlStatsError, match="Give it with `scenario`"):
        marl_stats.collect(**OPTIONS)
