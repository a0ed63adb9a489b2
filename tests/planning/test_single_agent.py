"""Options that must either take effect or be refused."""

import numpy as np
import pytest
from torch import nn

import marl_stats
from tests.checkpoints.formats import networks
from tests.checkpoints.formats.networks import Parts, collected, mlp, saved

pytestmark = pytest.mark.filterwarnings("ignore:builtin type [sS]wig.*:DeprecationWarning")
AT_RANDOM = {"seats": {"agent_0": "random"}, "episodes": 1}


def test_a_pattern_gives_every_run_and_a_shells_expansion_is_refused(refused):
    paths = [saved(networks.QNetwork(4, 2), f"dqn/CartPole-v1_s{run}.pkl") for run in (1, 2, 10)]
    assert collected("dqn/*.pkl").lineup.values.tolist() == [f"CartPole-v1_s{run}" for run in (1, 2, 10)]
    assert "--checkpoint takes one path" in refused("collect", "--checkpoint", *paths)
    assert "read as the model" in refused("collect", "CartPole-v1", "--checkpoint", *paths[:2])
    saved(networks.QNetwork(4, 2), "CartPole-v1/model.pt")
    assert collected("./CartPole-v1/model.pt", scenario="CartPole-v1").scenario == "CartPole-v1"
    assert "no checkpoint at" in refused("collect", "--checkpoint", "dqn/*.pt")


def test_a_guest_gets_the_policy_args(refused):
    path = saved(Parts(mu=mlp(4, 16, 3, activation=nn.SELU), reward_fun=mlp(4, 16, 1)).state_dict(), "m/model_9.pt")
    options = {"env": "Pendulum-v1", "steps": 3, "policy_args": {"planner": "shooting"}}
    guest = collected(None, seats={"agent_0": path}, **options).action.values
    np.testing.assert_array_equal(guest, collected(path, **options).action)
    assert (guest != collected(path, env="Pendulum-v1", steps=3).action.values).any()
    assert "none plays" in refused("collect", "--env", "Pendulum-v1", "--seat", "team=random", "--policy-arg", "a=1")


@pytest.mark.parametrize(("skip", "frames"), [(None, 210), (2, 420)])
def test_steps_above_the_limit_raise_it(skip, frames):
    data = collected(None, env="Pendulum-v1", steps=210, frame_skip=skip, **AT_RANDOM)
    assert data.length.item() == 210
    assert f'"max_episode_steps": {frames}' in data.env_args


def test_a_soft_action_is_refused_where_it_would_be_played_greedily(refused):
    path = saved(networks.QNetwork(4, 2), "dqn/CartPole-v1.pkl")
    assert "no soft action" in refused("collect", "--checkpoint", path, "--actions", "soft")


def test_an_episode_can_terminate_at_its_limit():
    data = collected(None, env="CartPole-v1", **AT_RANDOM)
    assert (data.terminated.item(), data.truncated.item()) == (1, 0)
    length = int(data.length.item())
    assert len(marl_stats.plot("steps", data).axes[0].lines[0].get_xdata()) == length
    data = collected(None, env="CartPole-v1", env_args={"max_episode_steps": length}, **AT_RANDOM)
    assert (data.terminated.item(), data.truncated.item()) == (1, 1)


@pytest.mark.parametrize(("skip", "frames", "stored"), [(None, 4, "{}"), (4, 4, "{}"), (1, 1, '{"frame_skip": 1}')])
def test_ataris_frame_skip(skip, frames, stored):
    data = collected(None, env="BreakoutNoFrameskip-v4", steps=3, frame_skip=skip, **AT_RANDOM)
    assert data.info_episode_frame_number.diff("step").values.ravel().tolist() == [frames] * 2
    assert data.env_args == stored
