"""The public interface for scenarios: what it offers, and the mistakes that it names."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import marl_stats
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.randomness import StepDraws
from tests.rollout.test_cluster import chunks_of, started
from tests.support import command
from tests.worlds.ports import PORT, forgetting_the_example, with_methods, write_example  # noqa: F401

WINDY = [
    with_methods("""
    def forces(self, state, force):
        return force + state.random.normal("wind", 2, 2)

    def after_step(self, state):
        return replace(state, extra={"age": state.extra["age"] + 1})
"""),
    ("0.7 * state.obstacle_position)", '0.7 * state.obstacle_position, extra={"age": 0 * state.key})'),
    ('touches"}', 'touches", "age": "steps so far"}'),
    ('return {"reward"', 'return {"age": state.extra["age"].expand(2, -1), "reward"'),
]
SUBCLASS = """
from dataclasses import dataclass
from marl_stats.particle import SCENARIOS, numbered_agents, setting

@dataclass(frozen=True)
class Edited(SCENARIOS["simple_spread"]):
"""


def collect(scenario=PORT, **options):
    return marl_stats.collect(scenario, **{"seats": {"team": "random"}, "episodes": 12, "steps": 6} | options)


def test_obstacles_extra_state_draws_and_own_benchmarks_are_played_and_stored():
    write_example(detour=WINDY)
    store = collect(episodes=200)
    data = marl_stats.open(store).load().isel(lineup=0)
    assert (data.scenario, data.rules) == ("detour", "openai")
    assert list(data.obstacle_radius) == [0.12] * 4
    assert 0.69 < abs(data.obstacle_position).max() < 0.7
    assert (data.info_age == data.step + 1).all()
    apart = np.sqrt(((data.final_position.sel(agent="agent_1") - data.obstacle_position) ** 2).sum("xy"))
    hits = (apart < 0.195).sum("obstacle")
    assert hits.any()
    assert (data.info_hits.sel(agent="agent_1")[:, -1] == hits).all()
    assert not data.velocity.sel(agent="agent_0").any()
    # An episode does not depend on those that are played beside it.
    fewer = marl_stats.open(collect(episodes=7, out="fewer.zarr")).isel(lineup=0)
    np.testing.assert_allclose(fewer.position, data.position[:7], atol=1e-6)
    # The wind is all that moves a listener that stays, away from obstacles.
    still = data.isel(step=0, agent=1).action[:, 0] == 1
    assert 0.07 < np.median(abs(data.velocity.isel(step=1, agent=1)[still.values])) / 0.6745 < 0.14

    Path("detour.py").unlink()
    del sys.modules["detour"]
    assert set(marl_stats.summarize(store, metric="info_age").estimate) == {21}
    assert marl_stats.verify(store).ok


def test_draws_follow_their_distributions_and_differ_by_step_and_purpose():
    random = StepDraws(Draws(seed=0, episodes=range(2000)), step=3)
    assert stats.kstest(random.normal("a"), "norm").pvalue > 1e-3
    assert stats.kstest(random.uniform("a"), "uniform").pvalue > 1e-3
    assert random.integers("a", 3).unique().tolist() == [0, 1, 2]
    assert len(random.permutation("a", 3).unique(dim=1).T) == 6
    others = [random.uniform("b"), random.normal("a"), StepDraws(random.draws, step=4).uniform("a")]
    assert torch.corrcoef(torch.stack([random.uniform("a"), *others]))[0, 1:].abs().max() < 0.08
    assert torch.equal(StepDraws(Draws(0, range(5, 9)), 3).normal("a", 2, 3), random.normal("a", 2, 3)[..., 5:9])


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("setting(0.5, low=0, high=10)", "0.5"), "has a field hit_cost without setting()"),
        (("low=0,", "low=1,"), "outside its own limits"),
        (("@dataclass(frozen=True)", ""), "needs the decorator"),
        (("hit_cost: float", "hit_cost"), "cannot be imported (TypeError"),
        (('"detour"', '"simple_tag_v3"'), "takes the name of another scenario, simple_tag"),
        (('"openai"', '"opanai"'), "has the rule_set 'opanai'"),
        (("def score(", "def reward("), "does not define score"),
        (("def scored_goals", "def score_goals"), "Did you mean scored_goals?"),
        (("has_goals = True", ""), "stored only with has_goals"),
        (("symbols = 5", 'symbols = 5; benchmark_names = ("hit",)'), "has 'hit' in benchmark_names"),
        (("symbols = 5", 'symbols = 5; benchmark_names = ("collisions",)'), "returns no collisions from score"),
        (('{"reward"', '{"miss": miss, "reward"'), "returns miss from score"),
        (("torch.stack([reward, reward])", "reward"), "(23,) for reward in score, and should give a tensor (agent, "),
        (("-miss -", "-miss / 0 -"), "a reward that is not finite"),
        (("-miss -", "-miss.mean() -"), "gives another reward when the same episode is played again"),
        (("0.7 * state", "torch.rand(1) * state"), "when the same episode is played again"),
        (("-miss -", "-mis -"), "raised NameError in score (detour.py, line"),
        (("        miss =", "        listener *= 2\n        miss ="), "changes position in features or score"),
        (("heard(0,", "heard(1,"), "hear speaker 1"),
        (('"agent_0", self.symbols', '"agent_0", 4'), "the shape (5, 23) for the features agent_0_symbol_0 to"),
        (("obstacle_offsets(seat, self.obstacles", "landmark_offsets(seat, self.landmarks"), "several features called"),
        (("state.obstacle_position)\n", "state.obstacle_position[0])\n"), "for obstacle_position in start"),
        (("return replace", "replace"), "must return the state from start"),
        (("assigned.flip(0)", "assigned + 9"), "landmarks' indices from scored_goals"),
        (("numbered_obstacles(4", "numbered_landmarks(4"), "a tuple of Obstacle"),
        (with_methods("    def forces(self, state, force): return force[1]"), "(2, 23) for forces"),
        (with_methods("    def after_step(self, state): return self.start(state)"), "changes obstacle_position in"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(refused, edit, expected):
    write_example(detour=[edit])
    assert expected in refused("collect", "--scenario", PORT, "--seat", "team=random", "--episodes", 2)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("pass", "takes the name of another scenario, simple_spread"),
        ('name = "wide"; agent_radius = 0.3', "sets agent_radius in a way that has no effect"),
        ('name = "wide"; agents = numbered_agents(3, radius=0.3)', "changes the radius of agent_0"),
        ('name = "wide"\nclass Edited(Edited): pass', "needs a name of its own"),
    ],
)
def test_a_subclass_of_a_built_in_scenario_hides_no_edit(body, expected):
    Path("edited.py").write_text(f"{SUBCLASS}    {body}")
    with pytest.raises(marl_stats.MarlStatsError, match=re.escape(expected)):
        collect("edited:Edited")


def test_a_subclass_plays_as_the_same_setting_does_under_its_own_name():
    Path("edited.py").write_text(f'{SUBCLASS}    name = "wide"\n    agent_radius: float = setting(0.3, high=1)')
    own, stock = collect("edited:Edited"), collect("simple_spread", env_args={"agent_radius": 0.3})
    np.testing.assert_array_equal(marl_stats.open(own).reward, marl_stats.open(stock).reward)
    assert set(marl_stats.summarize(own, stock, metric="return").scenario) == {"wide", "simple_spread"}


def test_an_edit_to_a_helper_in_another_module_makes_another_plan():
    helped = [("import torch\n", "import torch\nfrom edited import cost\n"), ("self.hit_cost *", "cost() *")]
    Path("edited.py").write_text("def cost(): return 1")
    write_example(detour=helped)
    collect()
    Path("edited.py").write_text("def cost(): return 20")
    del sys.modules["edited"]
    write_example(detour=helped)
    with pytest.raises(marl_stats.MarlStatsError, match="holds another plan"):
        collect()


@pytest.mark.slow
def test_another_process_finds_the_store_up_to_date_and_workers_need_no_module():
    write_example(detour=WINDY)
    local = collect(episodes=30_000, out="local.zarr", workers=1)
    again = ["--scenario", PORT, "--seat", "team=random", "--episodes", 30_000, "--steps", 6, "--out", local]
    assert "is up to date" in subprocess.run(command("collect", *again), capture_output=True, text=True).stderr
    with ExitStack() as stack:
        address, _ = started(stack, ())
        assert chunks_of(collect(episodes=30_000, out="far.zarr", scheduler=address)) == chunks_of(local)
