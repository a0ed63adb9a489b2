"""A checkpoint's policy for one seat, as `load` gives it to users."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats import defaults
from marl_stats.errors import MarlStatsError
from marl_stats.planning.source import Source
from marl_stats.policies.choosing import choose
from marl_stats.policies.policy import Policy
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import ActionSpace

_forgetful: ContextVar[list["LoadedPolicy"] | None] = ContextVar("forgetful", default=None)


@contextmanager
def forgetful_calls() -> Iterator[list["LoadedPolicy"]]:
    """Gather the policies with a memory that are called on single steps."""
    called: list[LoadedPolicy] = []
    earlier = _forgetful.set(called)
    try:
        yield called
    finally:
        _forgetful.reset(earlier)


@dataclass(frozen=True, eq=False, repr=False)
class LoadedPolicy:
    """One seat's policy. Call it on observations, or give it a seat in `collect`."""

    seat: str
    policy: Policy
    source: Source
    # What it knows of its world.
    action_space: ActionSpace | None = None
    scenario: str | None = None
    rules: str | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> int:
        return self.policy.inputs

    @property
    def discrete(self) -> bool:
        return self.policy.discrete

    def __repr__(self) -> str:
        return f"<the policy of {self.source.full_label} for {self.seat}>"

    def __call__(self, observations: Any) -> Any:
        """The deterministic actions for (row, feature), or for (episode, step, feature) with memory carried along."""
        seen = self._checked(observations)
        if seen.ndim == 2 and self.policy.remembers and (called := _forgetful.get()) is not None:
            called.append(self)
        actions = self._along_steps(seen) if seen.ndim == 3 else self._along_steps(seen[:, None])[:, 0]
        return actions if isinstance(observations, Tensor) else actions.numpy()

    def _checked(self, observations: Any) -> Tensor:
        is_tensor = isinstance(observations, Tensor)
        seen = observations.detach().cpu().float() if is_tensor else torch.tensor(np.array(observations, np.float32))
        if image := self.policy.image_shape:
            seen = seen.flatten(-len(image)) if seen.shape[-len(image) :] == image else seen
        # A store pads the observations of narrower seats with NaN.
        if seen.ndim and seen.shape[-1] > self.inputs and seen[..., self.inputs :].isnan().all():
            seen = seen[..., : self.inputs]
        if seen.ndim not in (2, 3) or seen.shape[-1] != self.inputs or not math.prod(seen.shape):
            raise MarlStatsError(
                f"{self!r} takes observations of shape (row, {self.inputs}) or (episode, step, {self.inputs}), "
                f"and not {tuple(seen.shape)}."
            )
        return seen

    @torch.no_grad()
    def _along_steps(self, seen: Tensor) -> Tensor:
        policy, memory, actions = self.policy, None, []
        draws = Draws(defaults.SEED, range(len(seen)), copies=1)
        for step in range(seen.shape[1]):

            def noise(purpose: str, width: int, step: int = step) -> Tensor:
                return torch.as_tensor(draws.uniform(f"{purpose}/{step}", width))

            decision = policy.decide(seen[:, step].nan_to_num(), memory, noise)
            action = choose(decision.output, "greedy", noise, policy.parts) if policy.gives_logits else decision.output
            memory = policy.after_action(decision.memory, action)
            action = policy.in_world(action)
            actions.append(self.action_space.laid_out(action) if self.action_space else action)
        # After an episode's end, a store has NaN for observations and for actions.
        return torch.stack(actions, 1).masked_fill(seen.isnan().any(2, keepdim=True), torch.nan)
