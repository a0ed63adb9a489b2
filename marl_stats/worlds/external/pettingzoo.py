"""PettingZoo's parallel and turn-based (AEC) interfaces."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from marl_stats.worlds.external.adapter import Adapter, Turn, as_array, outermost_limit
from marl_stats.worlds.external.spaces import action_space_of


class _PettingZoo(Adapter):
    """What PettingZoo's two interfaces share: agents as seats, and dicts by agent as a `Turn`."""

    clips_floats = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._agents = list(env.possible_agents)
        self._seats = {agent: seat for seat, agent in enumerate(self._agents)}
        self.names = [str(agent) for agent in self._agents]
        self.action_spaces = [action_space_of(env.action_space(agent)) for agent in self._agents]
        self.step_limit = outermost_limit(env, "max_cycles")

    def _turn(
        self, seen: Mapping, acting: Iterable, rewards: Mapping, endings: Sequence[Mapping], infos: Mapping
    ) -> Turn:
        """`endings` are the terminations and the truncations."""
        seats = self._seats
        terminated, truncated = (
            [seats[agent] for agent, ended in kind.items() if ended and agent in seats] for kind in endings
        )
        turn = Turn(
            observations={},
            acting=[seats[agent] for agent in acting],
            rewards={seats[agent]: float(reward) for agent, reward in rewards.items()},
            terminated=terminated,
            truncated=truncated,
            infos={seats[agent]: info for agent, info in infos.items() if agent in seats},
        )
        for agent, observation in seen.items():
            if agent not in seats:
                continue
            seat, space = seats[agent], self.env.observation_space(agent)
            if (mask := self.legal_choices(seat, observation, infos.get(agent))) is not None:
                turn.allowed[seat] = mask
            keys = set(observation) if isinstance(observation, Mapping) else set()
            if keys == {"observation", "action_mask"}:
                space, observation = space["observation"], observation["observation"]
            elif "action_mask" in keys and mask is not None:
                self.revisions.add("masks")
            turn.observations[seat] = as_array(space, observation)
        return turn

    def _native(self, controls: Mapping[int, np.ndarray]) -> dict[Any, Any]:
        agents = {self._agents[seat]: own for seat, own in controls.items()}
        return {agent: self.native_action(self.env.action_space(agent), own) for agent, own in agents.items()}


class Parallel(_PettingZoo):
    """A PettingZoo environment in which all agents act at once."""

    def reset(self, seed: int) -> Turn:
        seen, infos = self.env.reset(seed=seed)
        return self._turn(seen, self.env.agents, {}, ({}, {}), infos)

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        seen, rewards, terminations, truncations, infos = self.env.step(self._native(controls))
        staying = [agent for agent in self.env.agents if not (terminations.get(agent) or truncations.get(agent))]
        return self._turn(seen, staying, rewards, (terminations, truncations), infos)


class TurnBased(_PettingZoo):
    """A PettingZoo environment in which a step is one agent's turn."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.step_limit = self.step_limit and self.step_limit * len(self.names)

    def reset(self, seed: int) -> Turn:
        self.env.reset(seed=seed)
        return self._next_turn({})

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        self.env.step(*self._native(controls).values())
        return self._next_turn(dict(self.env.rewards))

    def _next_turn(self, rewards: Mapping) -> Turn:
        env = self.env
        endings, infos, seen = (dict(env.terminations), dict(env.truncations)), dict(env.infos), {}
        while env.agents:
            agent = env.agent_selection
            seen[agent] = env.observe(agent)
            if not (env.terminations[agent] or env.truncations[agent]):
                return self._turn(seen, [agent], rewards, endings, infos)
            env.step(None)
        return self._turn(seen, [], rewards, endings, infos)


def adapted(env: Any) -> Adapter:
    """The adapter that suits a PettingZoo environment."""
    if not hasattr(env, "agent_iter"):
        return Parallel(env)
    # Where the world only moves once all have acted, a step is a whole round, as in the parallel interface.
    if getattr(env, "metadata", {}).get("is_parallelizable"):
        from pettingzoo.utils.conversions import aec_to_parallel

        return Parallel(aec_to_parallel(env))
    return TurnBased(env)
