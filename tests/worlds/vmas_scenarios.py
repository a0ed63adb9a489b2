"""VMAS scenarios of a user's own. Two runners go along the x axis, and an episode ends when the first passes 1."""

import numpy as np
import torch

from marl_stats.worlds.external.vmas.maker import vmas_package

core = vmas_package().simulator.core


class Race(vmas_package().simulator.scenario.BaseScenario):
    def __init__(self, pay=1.0):
        super().__init__()
        self.pay = pay

    def make_world(self, batch_dim, device, noise=0.0):
        world = core.World(batch_dim, device, drag=0)
        for index in range(2):
            world.add_agent(core.Agent(f"runner_{index}", collide=False, u_noise=noise))
        world.add_landmark(core.Landmark("finish line", collide=False, shape=core.Line(1.5)))
        return world

    def starts(self, worlds):
        return torch.rand(worlds, 2)

    def reset_world_at(self, env_index=None):
        for agent in self.world.agents:
            agent.set_pos(self.starts(self.world.batch_dim if env_index is None else 1), env_index)
        self.world.landmarks[0].set_pos(torch.tensor([1.0, 0.5]), env_index)
        self.world.landmarks[0].set_rot(torch.tensor([torch.pi / 2]), env_index)

    def observation(self, agent):
        return torch.cat([agent.state.pos, agent.state.vel], 1)

    def reward(self, agent):
        first, second = (one.state.pos[:, 0] for one in self.world.agents)
        return self.pay * (first - second if agent is self.world.agents[0] else second - first)

    def done(self):
        return self.world.agents[0].state.pos[:, 0] > 1

    def info(self, agent):
        return {"x": agent.state.pos[:, 0], "body": {"velocity": agent.state.vel}}


class OneDrawForAll(Race):
    def starts(self, worlds):
        return torch.rand(2).repeat(worlds, 1)


class DrawsOnlyInWholeResets(Race):
    def reset_world_at(self, env_index=None):
        if env_index is None:
            self.place = torch.rand(2)
        super().reset_world_at(env_index)

    def starts(self, worlds):
        return self.place.repeat(worlds, 1)


class DrawsFromNumpy(Race):
    def starts(self, worlds):
        return torch.tensor(np.random.rand(worlds, 2)).float()


class ReadsOtherWorlds(Race):
    def observation(self, agent):
        return super().observation(agent) - agent.state.pos.mean()


class HasItsOwnSeed(Race):
    def starts(self, worlds):
        return torch.rand(worlds, 2, generator=torch.Generator().manual_seed(0))


class Unseeded(Race):
    def starts(self, worlds):
        return torch.tensor(np.random.default_rng().random((worlds, 2))).float()


class LateTrouble(Race):
    """Behaves for longer than the trial lasts."""

    def make_world(self, batch_dim, device, trouble):
        self.trouble, self.steps = trouble, 0
        return super().make_world(batch_dim, device)

    def done(self):
        return torch.zeros(self.world.batch_dim, dtype=torch.bool)

    def post_step(self):
        self.steps += 1
        if self.steps > 27 and self.trouble == "raise":
            raise ValueError("too long")
        if self.steps > 27:
            self.pay = torch.rand(()) if self.trouble == "draw" else torch.nan


class SeesDicts(Race):
    def observation(self, agent):
        return {"position": agent.state.pos}
