"""Train the packaged example policies with a compact, seeded MADDPG on our simulator.

    python pipelines/train_examples.py --out marl_stats/examples          # all of them
    python pipelines/train_examples.py --scenario simple_spread --independent-critics --run 1

MADDPG gives each agent a critic that sees every observation and action. With --independent-critics
each critic sees only its own agent, which is DDPG.
"""

import copy
import zlib
from collections import OrderedDict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import click
import torch
from torch import Tensor, nn

from marl_stats.worlds.draws import Draws
from marl_stats.worlds.particle.controls import accepted_controls
from marl_stats.worlds.particle.rules import MPE2
from marl_stats.worlds.particle.scenario import SCENARIOS
from marl_stats.worlds.particle.simulator import Simulator

STEPS = 25
ACTOR_WIDTH = 64
CRITIC_WIDTH = 96
EPISODES_PER_ROUND = 100
UPDATES_PER_ROUND = 25
REPLAY_ROUNDS = 100
BATCH = 512
DISCOUNT = 0.9
TARGET_RATE = 0.02
LEARNING_RATE = 3e-3
LOGIT_PENALTY = 2e-4
# Speakers are rewarded for using all symbols, and for being sure of each choice. On the critic's gradient
# alone, most of them never give each goal a symbol of its own.
VARIETY_BONUS = 0.3
CERTAINTY_BONUS = 0.1
# A squared distance is nearly flat around the goal. Learning from its root makes the listener arrive.
REWARD_POWERS = {"simple_speaker_listener": 0.5}


@dataclass(frozen=True)
class Run:
    scenario: str
    independent_critics: bool
    number: int
    episodes: int
    incremental: tuple[int, ...] = ()
    seed_offset: int = 0

    @property
    def folder(self) -> Path:
        return Path(self.scenario, "ddpg" if self.independent_critics else "maddpg", f"run{self.number}")

    @property
    def seed(self) -> int:
        """Unlike any other model's, since runs that share a seed are not independent."""
        return zlib.crc32(self.folder.as_posix().encode()) + self.seed_offset


def network(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """Layers carry the names that maddpg-pytorch gives them."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        in_fn=nn.BatchNorm1d(inputs),
        fc1=nn.Linear(inputs, width),
        relu1=nn.ReLU(),
        fc2=nn.Linear(width, width),
        relu2=nn.ReLU(),
        fc3=nn.Linear(width, outputs),
    )
    return nn.Sequential(layers)


def sampled(logits: Tensor) -> Tensor:
    """A one-hot sample whose gradient is that of the Gumbel softmax."""
    return nn.functional.gumbel_softmax(logits, hard=True)


def greedy(logits: Tensor) -> Tensor:
    return nn.functional.one_hot(logits.argmax(1), logits.shape[1]).float()


class Learner:
    """One agent's actor and critic, with their slowly following targets."""

    def __init__(self, seat: int, watched: list[int], features: list[int], controls: list[int], speaks: bool) -> None:
        self.seat, self.watched, self.speaks = seat, watched, speaks
        self.actor = network(features[seat], ACTOR_WIDTH, controls[seat]).eval()
        self.critic_inputs = sum(features[other] + controls[other] for other in watched)
        self.critic = network(self.critic_inputs, CRITIC_WIDTH, 1)[1:]
        self.target_actor, self.target_critic = copy.deepcopy(self.actor), copy.deepcopy(self.critic)
        self.actor_optimiser = torch.optim.Adam(self.actor.parameters(), LEARNING_RATE, fused=True)
        self.critic_optimiser = torch.optim.Adam(self.critic.parameters(), LEARNING_RATE, fused=True)

    def standardise(self, seen: Tensor) -> None:
        """Fix the actor's input statistics once, from early play."""
        for actor in (self.actor, self.target_actor):
            actor.get_buffer("in_fn.running_mean").copy_(seen.mean(0))
            actor.get_buffer("in_fn.running_var").copy_(seen.var(0) + 0.01)

    def value(self, critic: nn.Module, seen: list[Tensor], done: list[Tensor]) -> Tensor:
        return critic(torch.cat([part[seat] for part in (seen, done) for seat in self.watched], 1))[:, 0]

    def update(
        self,
        seen: list[Tensor],
        done: list[Tensor],
        reward: Tensor,
        seen_next: list[Tensor],
        done_next: list[Tensor],
    ) -> None:
        # Episodes only ever run out of time, so the value of the next state always counts.
        with torch.no_grad():
            target = reward + DISCOUNT * self.value(self.target_critic, seen_next, done_next)
        descend(self.critic_optimiser, nn.functional.mse_loss(self.value(self.critic, seen, done), target))

        logits = self.actor(seen[self.seat])
        tried = [sampled(logits) if seat == self.seat else action for seat, action in enumerate(done)]
        loss = LOGIT_PENALTY * logits.square().mean() - self.value(self.critic, seen, tried).mean()
        if self.speaks:
            each = torch.distributions.Categorical(logits=logits, validate_args=False)
            overall = torch.distributions.Categorical(each.probs.mean(0), validate_args=False)
            loss = loss - VARIETY_BONUS * overall.entropy() + CERTAINTY_BONUS * each.entropy().mean()
        descend(self.actor_optimiser, loss)

        with torch.no_grad():
            for slow, fast in ((self.target_actor, self.actor), (self.target_critic, self.critic)):
                for old, new in zip(slow.parameters(), fast.parameters(), strict=True):
                    old.lerp_(new, TARGET_RATE)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    parameters = optimiser.param_groups[0]["params"]
    optimiser.zero_grad()
    loss.backward(inputs=parameters)
    nn.utils.clip_grad_norm_(parameters, 0.5)
    optimiser.step()


@torch.no_grad()
def explore(simulator: Simulator, learners: list[Learner], draws: Draws) -> list[Tensor]:
    """Transitions as rows: observation, action, reward and next observation, each with an axis of agents."""
    state = simulator.start(draws)
    seen = simulator.observe(state)
    transitions = []
    for _ in range(STEPS):
        action = torch.zeros(len(learners), simulator.control_width, draws.rows)
        for seat, learner in enumerate(learners):
            choice = sampled(learner.actor(seen[seat, : len(simulator.feature_names[seat])].T))
            action[seat, : choice.shape[1]] = choice.T
        state = simulator.advance(state, action)
        seen, before = simulator.observe(state), seen
        reward = simulator.score(state)["reward"].float()
        reward = reward.sign() * reward.abs() ** REWARD_POWERS.get(simulator.scenario.name, 1)
        transitions.append((before, action, reward, seen))
    return [torch.cat(part, -1).movedim(-1, 0) for part in zip(*transitions, strict=True)]


def train(run: Run, out: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(run.seed)
    scenario = SCENARIOS[run.scenario]()
    if any(agent.movable and agent.speaks for agent in scenario.agents):
        raise click.UsageError("This trainer has no action head for agents that both move and speak.")
    layouts = [accepted_controls(agent, scenario.symbols, MPE2, discrete=True) for agent in scenario.agents]
    simulator = Simulator(scenario, MPE2, [layout.popitem()[1] for layout in layouts])
    features = [len(names) for names in simulator.feature_names]
    controls = [len(seat.names) for seat in simulator.controls]
    seats = list(range(len(features)))
    learners = [
        Learner(seat, [seat] if run.independent_critics else seats, features, controls, seat in simulator.speakers)
        for seat in seats
    ]

    def by_seat(rows: Tensor, widths: list[int]) -> list[Tensor]:
        return [rows[:, seat, :width] for seat, width in enumerate(widths)]

    replay: list[Tensor] = []
    for round_, first in enumerate(range(0, run.episodes, EPISODES_PER_ROUND)):
        played = first + EPISODES_PER_ROUND
        fresh = explore(simulator, learners, Draws(run.seed, range(first, played)))
        if not replay:
            replay = [part.new_empty(REPLAY_ROUNDS, *part.shape) for part in fresh]
            for learner, seen_at_first in zip(learners, by_seat(fresh[0], features), strict=True):
                learner.standardise(seen_at_first)
        for kept, part in zip(replay, fresh, strict=True):
            kept[round_ % REPLAY_ROUNDS] = part
        for learner in learners:
            for optimiser in (learner.actor_optimiser, learner.critic_optimiser):
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - first / run.episodes)
        for _ in range(UPDATES_PER_ROUND):
            rows = torch.randint(min(round_ + 1, REPLAY_ROUNDS) * len(fresh[0]), (BATCH,))
            before, action, reward, after = (kept.flatten(0, 1)[rows] for kept in replay)
            seen, done, seen_next = (
                by_seat(before, features),
                by_seat(action, controls),
                by_seat(after, features),
            )
            with torch.no_grad():
                done_next = [greedy(learner.target_actor(seen_next[learner.seat])) for learner in learners]
            for learner in learners:
                learner.update(seen, done, reward[:, learner.seat], seen_next, done_next)
        if played in run.incremental:
            save(run, learners, out / run.folder / "incremental" / f"model_ep{played}.pt")
    save(run, learners, out / run.folder / "model.pt")
    click.echo(f"Trained {out / run.folder}", err=True)


def save(run: Run, learners: list[Learner], path: Path) -> None:
    """The actors in maddpg-pytorch's layout, with a record of the world that they were trained in."""
    sizes = [
        {
            "num_in_pol": learner.actor.state_dict()["fc1.weight"].shape[1],
            "num_out_pol": learner.actor.state_dict()["fc3.weight"].shape[0],
            "num_in_critic": learner.critic_inputs,
        }
        for learner in learners
    ]
    contents = {
        "init_dict": {
            "hidden_dim": ACTOR_WIDTH,
            "alg_types": ["DDPG" if run.independent_critics else "MADDPG"] * len(learners),
            "agent_init_params": sizes,
            "discrete_action": True,
        },
        "agent_params": [{"policy": learner.actor.state_dict()} for learner in learners],
        "marl_stats": {"scenario": run.scenario, "rules": MPE2.name},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path)


EXAMPLES = [
    Run(scenario, independent, number, 25_000, incremental, seed_offset)
    for scenario, independent, incremental, seed_offset in (
        # Without the offset, four of five runs happen on one code, which makes a dull example of cross-play.
        ("simple_speaker_listener", False, (1000, 4000, 16_000), 1),
        ("simple_speaker_listener", True, (1000, 4000, 16_000), 0),
        ("simple_spread", False, (), 0),
        ("simple_adversary", False, (), 0),
        ("simple_adversary", True, (), 0),
    )
    for number in range(1, 6)
]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), default="models", show_default=True)
@click.option("--scenario", type=click.Choice(list(SCENARIOS)), help="Train this in place of the examples.")
@click.option("--independent-critics", is_flag=True, help="With --scenario: DDPG in place of MADDPG.")
@click.option("--run", "numbers", type=int, multiple=True, default=[1], help="With --scenario; repeatable.")
@click.option("--episodes", type=click.IntRange(EPISODES_PER_ROUND), default=25_000, help="With --scenario.")
def main(out: Path, scenario: str | None, independent_critics: bool, numbers: tuple[int, ...], episodes: int) -> None:
    runs = [Run(scenario, independent_critics, number, episodes) for number in numbers] if scenario else EXAMPLES
    if taken := [run.folder for run in runs if (out / run.folder).exists()]:
        raise click.UsageError(f"{out / taken[0]} exists. Remove it, or choose another --out or --run.")
    with ProcessPoolExecutor() as pool:
        list(pool.map(train, runs, [out] * len(runs)))


if __name__ == "__main__":
    main()
