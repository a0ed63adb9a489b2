"""Replay a recording of a real simulator through ours, one step at a time."""

import numpy as np
import torch

from marl_stats.worlds.particle.controls import accepted_controls
from marl_stats.worlds.particle.simulator import Simulator
from marl_stats.worlds.particle.state import State

# Recordings are float64, but for observations and continuous actions, which are float32.
TOLERANCE = {"rtol": 0, "atol": 1e-7}


def simulator_for(scenario, rules, *, discrete=True):
    layouts = [accepted_controls(agent, scenario.symbols, rules, discrete=discrete) for agent in scenario.agents]
    return Simulator(scenario, rules, [layout[min(layout)] for layout in layouts])


def rows_last(values):
    return torch.from_numpy(np.ascontiguousarray(np.moveaxis(values, 0, -1)))


def rows_first(tensor):
    return np.moveaxis(tensor.numpy(), -1, 0)


def recorded_state(simulator, trace, step):
    heard = trace["communication"][:, step][:, simulator.speakers, : simulator.scenario.symbols]
    return State(
        position=rows_last(trace["position"][:, step]),
        velocity=rows_last(trace["velocity"][:, step]),
        communication=rows_last(heard),
        landmark_position=rows_last(trace["landmark_position"]),
        assigned_goal=rows_last(trace["goal"]).long(),
        key=rows_last(trace["key"] if "key" in trace else np.zeros(len(heard))).long(),
    )


def as_benchmark_data(name, score, self_contact):
    """Our named benchmark variables, in the order of the original's tuples: (episode, agent, n)."""
    ours = {key: rows_first(values) for key, values in score.items()}
    agents = ours["reward"].shape[1]

    def for_all(values):
        return np.repeat(values[:, None], agents, axis=1)

    if name == "simple_spread":
        own = [ours["benchmark_reward"] - self_contact, ours["collisions"] + self_contact]
        return np.stack([*own, for_all(ours["min_dists"]), for_all(ours["occupied_landmarks"])], axis=-1)
    if name == "simple_adversary":
        data = np.concatenate([ours["squared_landmark_distance"], ours["squared_goal_distance"][..., None]], axis=-1)
        adversary = np.isnan(data[0, :, 0])
        data[:, adversary] = np.roll(data[:, adversary], 1, axis=-1)
        return data
    if name == "simple_crypto":
        return np.concatenate([ours["utterance"], for_all(ours["plaintext"])], axis=-1)
    if name == "simple_speaker_listener":
        return for_all(-ours["squared_goal_distance"][:, 1])[..., None]
    return ours["collisions"][..., None]


def assert_replays(simulator, trace):
    name, steps = simulator.scenario.name, trace["action"].shape[1]
    self_contact = 0
    if name == "simple_spread":
        # Read off the recording: an agent that is far from all others counts itself, or nobody.
        self_contact = trace["benchmark"][..., 1].min() if simulator.rules.name != "mpe2" else 0
        assert self_contact in (0, 1)
    for step in range(steps + 1):
        state = recorded_state(simulator, trace, step)
        np.testing.assert_allclose(rows_first(simulator.observe(state)), trace["observation"][:, step], 2e-7, 1e-7)
        if step == steps:
            break
        ours = simulator.advance(state, rows_last(np.nan_to_num(trace["action"][:, step])))
        theirs = recorded_state(simulator, trace, step + 1)
        for field in ("position", "velocity", "communication"):
            np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), **TOLERANCE, err_msg=field)
        score = simulator.score(theirs)
        np.testing.assert_allclose(rows_first(score["reward"]), trace["reward"][:, step], **TOLERANCE)
        if "benchmark" in trace:
            data = as_benchmark_data(name, score, self_contact)
            np.testing.assert_allclose(data, trace["benchmark"][:, step], **TOLERANCE)
