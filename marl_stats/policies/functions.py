"""A torch module or any other callable, in a seat."""

import copy
import hashlib
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_stats.digests import digest_of
from marl_stats.errors import MarlStatsError, warn
from marl_stats.policies.player import Player
from marl_stats.policies.policy import Decision, Noise, Policy, PolicyFailed

_PROBE_ROWS = 64


class FunctionPolicy(Policy):
    """Plays a `Player` in one seat. It is called on trial inputs first, to learn what it gives."""

    def __init__(
        self,
        player: Player,
        shape: tuple[int, ...],
        choices: int,
        usually_discrete: bool,
        who: str,
        parts: tuple[int, ...] = (),
    ) -> None:
        """With `parts`, the seat makes several choices at once, and integers are an index for each of them."""
        self.parts = parts
        function = player.function
        # A module in training mode would drop units out, and mix the episodes of a batch in its norms.
        self._function = copy.deepcopy(function).eval() if isinstance(function, torch.nn.Module) else function
        self._shape, self.inputs = shape, math.prod(shape)
        # Taken before any call, since a call may change what the callable holds.
        made_of = digest_of(self._function, f"The callable for {who}")
        probe = torch.randn(_PROBE_ROWS, *shape, generator=torch.Generator().manual_seed(0))
        try:
            with torch.no_grad():
                first, second = self._called(probe), self._called(probe)
        except PolicyFailed as failure:
            raise MarlStatsError(
                f"The callable for {who} {failure}, given a tensor of shape {tuple(probe.shape)}."
            ) from failure
        self._gives_indices = not first.is_floating_point()
        self.discrete = self._gives_indices or (usually_discrete if player.discrete is None else player.discrete)
        self.outputs = choices if self._gives_indices else first.shape[1]
        if not torch.equal(first.nan_to_num(), second.nan_to_num()):
            warn(
                f"The callable for {who} gives other actions for the same observations, so `seed` cannot repeat its "
                f"data."
            )
        # Its outputs can also show a change in a library, or in a file that it reads.
        outputs = first.cpu().double().numpy().tobytes()
        self.digest = hashlib.sha256(f"{made_of}{self.discrete}".encode() + outputs).hexdigest()

    @property
    def gives_logits(self) -> bool:
        return self.discrete and not self._gives_indices

    def decide(self, observation: Tensor, memory: Any, noise: Noise) -> Decision:
        output = self._called(observation)
        if not self._gives_indices:
            return Decision(output.float())
        chosen = []
        for indices, size in zip(output.reshape(len(output), -1).T, self.parts or (self.outputs,), strict=True):
            if indices.min() < 0 or indices.max() >= size:
                raise PolicyFailed(f"chose an action outside 0 to {size - 1}")
            chosen.append(torch.nn.functional.one_hot(indices.long(), size))
        return Decision(torch.cat(chosen, 1).float())

    def _called(self, observation: Tensor) -> Tensor:
        try:
            # A copy, since the observation is the one that will be stored.
            output = self._function(observation.reshape(-1, *self._shape).to(torch.float32, copy=True))
            output = output if isinstance(output, Tensor) else torch.as_tensor(np.array(output))
            output = output if torch.is_grad_enabled() else output.detach()
        except Exception as error:
            raise PolicyFailed(f"raised {type(error).__name__}: {error}") from error
        indices = (len(self.parts),) if self.parts else ()
        fits = output.ndim == 2 if output.is_floating_point() else output.shape[1:] == indices
        if output.shape[:1] != observation.shape[:1] or not fits:
            integers = f"{len(self.parts)} integers" if self.parts else "an integer"
            raise PolicyFailed(
                f"returned {output.dtype} of shape {tuple(output.shape)} and not {integers} or a row of floats for "
                f"each row"
            )
        return output
