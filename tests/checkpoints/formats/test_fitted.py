"""Formats without public weights: small policies are really fitted, saved as their trainers do, and played."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from torch.nn import functional

import marl_stats
from tests.analysis.handmade import team_rows
from tests.checkpoints.formats.networks import DDPGActor, Parts, QNetwork, mlp, saved

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_transitions(name, count, skip=1, reach=1):
    """State, action, reward, next state and whether it was the end."""
    env, rows = gymnasium.make(name), []
    env.action_space.seed(0)
    state, _ = env.reset(seed=0)
    for index in range(count):
        action = env.action_space.sample() * (reach if index % 2 else 1)
        following, rewards, ends, *_ = zip(*(env.step(action) for _ in range(skip)), strict=True)
        rows.append((state, action, sum(rewards), following[-1], ends[-1]))
        state = env.reset()[0] if ends[-1] or index % 50 == 49 else following[-1]
    return [torch.tensor(np.array(part), dtype=torch.float32) for part in zip(*rows, strict=True)]


def batches(parts, count):
    for _ in range(count):
        rows = torch.randint(len(parts[0]), (256,))
        yield [part[rows] for part in parts]


def descend(optimiser, loss, net=None, target=None):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    for slow, fast in zip(target.parameters(), net.parameters(), strict=True) if target else ():
        slow.data.lerp_(fast.data, 0.02)


def assert_clearly_beats_random(checkpoint, env, margin, policy_args=None, **options):
    options |= {"env": env, "episodes": 24, "workers": 1}
    stores = (
        marl_stats.collect(checkpoint=checkpoint, policy_args=policy_args, **options),
        marl_stats.collect(seats={"agent_0": "random"}, **options),
    )
    rows = team_rows(marl_stats.summarize(stores))
    assert rows["self-play"].low > rows["random"].high
    assert rows["self-play"].estimate > rows["random"].estimate + margin


def test_dqn_on_cartpole():
    net = QNetwork(4, 2)
    target, optimiser = copy.deepcopy(net), torch.optim.Adam(net.parameters(), 2e-3)
    for state, action, reward, following, ended in batches(random_transitions("CartPole-v1", 20_000), 4000):
        wanted = reward + 0.95 * (1 - ended) * target(following).amax(1).detach()
        descend(optimiser, functional.mse_loss(net(state).gather(1, action.long()[:, None])[:, 0], wanted), net, target)
    assert_clearly_beats_random(saved(net, "dqn/net.pkl"), "CartPole-v1", margin=100)


def test_ddpg_on_pendulum():
    actor, critic = DDPGActor(3, 1), mlp(4, 64, 64, 1)
    target = copy.deepcopy(critic)
    improver, learner = (torch.optim.Adam(net.parameters(), 2e-3) for net in (actor, critic))
    for state, action, reward, following, _ in batches(random_transitions("Pendulum-v1", 20_000), 4000):
        wanted = reward / 10 + 0.97 * target(torch.cat([following, actor(following)], 1))[:, 0].detach()
        descend(learner, functional.mse_loss(critic(torch.cat([state, action / 2], 1))[:, 0], wanted), critic, target)
        descend(improver, -critic(torch.cat([state, actor(state)], 1)).mean())
    assert_clearly_beats_random(saved(actor.state_dict(), "ddpg/ddpg_actor_Pendulum-v1_"), "Pendulum-v1", margin=500)


def test_the_planners_on_pendulum():
    model = Parts(mu=mlp(4, 64, 64, 3), reward_fun=mlp(4, 64, 64, 1))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    # The feedback planner's actions have no bounds, so the model must know that the environment clips them.
    for state, action, reward, following, _ in batches(
        random_transitions("Pendulum-v1", 10_000, skip=4, reach=6), 3000
    ):
        both = torch.cat([state, action / 2], 1)
        descend(
            optimiser,
            functional.mse_loss(model.mu(both), following - state)
            + functional.mse_loss(model.reward_fun(both)[:, 0], reward) / 30,
        )
    # A broad, untrained guide: the planning has to do the work.
    saved(Parts(mu=mlp(3, 8, 2)).state_dict(), "mbrl/policy_1.pt")
    # With the original's one optimiser, the feedback planner is not clearly better than random play here.
    for planner in ("mppi", "hybrid", "shooting", "feedback_afresh"):
        path = saved(model.state_dict(), "mbrl/model_1.pt")
        assert_clearly_beats_random(path, "Pendulum-v1", margin=300, policy_args={"planner": planner}, frame_skip=4)
