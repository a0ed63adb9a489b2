"""One seat's policies across the lineups of a block."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from marl_stats.errors import MarlStatsError
from marl_stats.policies.choosing import choose
from marl_stats.policies.policy import Noise, Policy, PolicyFailed
from marl_stats.policies.random_play import RandomPolicy
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.interface import Batch, Seat, World

# A logit that is never chosen. Unlike minus infinity, it can be multiplied by zero.
_ILLEGAL = -1e30


def random_policy(seat: Seat) -> Policy:
    """Uniform random play in a seat."""
    space = seat.action_space
    if not all(map(math.isfinite, (*space.low, *space.high))):
        raise MarlStatsError(
            f"The actions of {seat.name} have no bounds, so there is no uniform random play. Take it out of `seats`."
        )
    return RandomPolicy(
        seat.inputs,
        space.choices,
        discrete=space.discrete,
        low=space.low,
        high=space.high,
        integral=space.integral,
        whole=space.whole,
    )


@dataclass
class _Share:
    """One policy, the rows that it plays, and what it remembers and has logged there."""

    policy: Policy
    rows: slice | Tensor
    memory: Any = None
    logged: list[Mapping[str, Tensor]] = field(default_factory=list)


class SeatPolicies:
    """The policies of one seat in a block. Each is called once a step, on all the rows that it plays."""

    def __init__(
        self, world: World, seat: int, policies: Sequence[Policy], draws: Draws, mode: str, *, compiled: bool = False
    ) -> None:
        self._world, self._seat, self._draws, self._mode = world, seat, draws, mode
        distinct = list(dict.fromkeys(policies))
        whole = distinct[0] if len(distinct) == 1 else distinct[0].stacked(policies)
        if whole:
            self._shares = [_Share(whole, slice(None))]
        else:
            rows = torch.arange(draws.rows).view(len(policies), -1)
            self._shares = [
                _Share(policy, rows[[other is policy for other in policies]].flatten()) for policy in distinct
            ]
        if compiled:
            for share in self._shares:
                share.policy = share.policy.compiled()

    def act(self, observation: Tensor, step: int, acting: Tensor | None, allowed: Tensor | None) -> Tensor:
        """The seat's controls (row, control)."""
        parts = []
        for share in self._shares:
            try:
                own = [None if values is None else values[share.rows] for values in (acting, allowed)]
                parts.append(self._act(share, observation[share.rows], step, *own))
            except PolicyFailed as failure:
                row = int(torch.arange(self._draws.rows)[share.rows][failure.row])
                raise PolicyFailed(f"of {self._world.seats[self._seat].name} {failure}", row) from failure
        return self._joined(parts)

    def begin_life(self, batch: Batch, rows: Tensor) -> None:
        """Where `rows` is true, have each policy forget what its trainer makes it forget when a life begins."""
        for share in self._shares:
            if share.memory is not None:
                share.memory = share.policy.after_lost_life(share.memory, rows[share.rows])
            if padding := share.policy.stack_padding:
                own = torch.arange(self._draws.rows)[share.rows]
                batch.restart_stack(own[rows[share.rows]], padding)

    def logs(self) -> Iterator[tuple[str, Any, Tensor]]:
        """Each logged variable's name, its rows, and its values (row, step, ...)."""
        for share in self._shares:
            rows = share.rows if isinstance(share.rows, slice) else share.rows.cpu().numpy()
            if share.logged:
                for name in share.policy.logs:
                    yield name, rows, torch.stack([logged[name] for logged in share.logged], 1)

    def information(self, alternatives: Sequence[Tensor], step: int) -> Tensor:
        """Bits that the action would tell about which of these equally likely observations was seen."""
        return self._joined([self._information(share, alternatives, step) for share in self._shares])

    def away_from(self, seen: Tensor, step: int, allowed: Tensor | None) -> Callable[[Tensor], Tensor]:
        """For any other observation: the gradient that leads away from the action that `seen` gives now."""
        losses = [self._loss(share, seen, step, allowed) for share in self._shares]

        def slope(other: Tensor) -> Tensor:
            parts = []
            for share, loss in zip(self._shares, losses, strict=True):
                own = other[share.rows].detach().requires_grad_()
                parts.append(self._gradient(loss, own) if loss else torch.zeros_like(own))
            return self._joined(parts)

        return slope

    def _loss(
        self, share: _Share, seen: Tensor, step: int, allowed: Tensor | None
    ) -> Callable[[Tensor], Tensor] | None:
        policy, noise = share.policy, self._noise(share, step)
        if isinstance(policy, RandomPolicy):
            return None

        def output(observation: Tensor) -> Tensor:
            values = policy.decide(observation, share.memory, noise).output
            return values if allowed is None else values.masked_fill(~allowed[share.rows], _ILLEGAL)

        usual = output(seen[share.rows])
        if not policy.gives_logits:
            return lambda observation: (output(observation) - usual).square().sum()
        sizes = [size for size in self._parts(policy) if sum(self._parts(policy)) == usual.shape[1]] or [usual.shape[1]]
        chosen = choose(usual, "greedy", noise, sizes)

        def margins(observation: Tensor) -> Tensor:
            # Unlike a cross-entropy, the lead of the other actions keeps its slope where the softmax has saturated.
            logits = output(observation)
            others = (logits + chosen * _ILLEGAL).split(sizes, 1)
            return torch.stack([part.logsumexp(1) for part in others]).sum() - (logits * chosen).sum()

        return margins

    def _gradient(self, loss: Callable[[Tensor], Tensor], observation: Tensor) -> Tensor:
        try:
            with torch.enable_grad():
                # Networks overwrite their intermediate values, which a gradient needs.
                return torch.autograd.grad(torch.func.functionalize(loss)(observation), observation)[0]
        except (RuntimeError, TypeError, PolicyFailed) as error:
            raise MarlStatsError(
                f"An attack needs a gradient, and a policy of {self._world.seats[self._seat].name} gives none, as an "
                "ONNX graph, a planner or a function outside torch does not. Use observation-noise."
            ) from error

    def _joined(self, parts: list[Tensor]) -> Tensor:
        if len(parts) == 1:
            return parts[0]
        whole = parts[0].new_empty(self._draws.rows, *parts[0].shape[1:])
        for share, part in zip(self._shares, parts, strict=True):
            whole[share.rows] = part
        return whole

    def _noise(self, share: _Share, step: int) -> Noise:
        def noise(purpose: str, width: int) -> Tensor:
            return torch.as_tensor(self._draws.uniform(f"{purpose}/{self._seat}/{step}", width))[share.rows]

        return noise

    def _parts(self, policy: Policy) -> Sequence[int]:
        space = self._world.seats[self._seat].action_space
        return space.parts if space.one_of_each else policy.parts

    def _information(self, share: _Share, alternatives: Sequence[Tensor], step: int) -> Tensor:
        policy, noise = share.policy, self._noise(share, step)
        outputs = [policy.decide(seen[share.rows], share.memory, noise).output for seen in alternatives]
        if not policy.discrete:
            return torch.full((len(outputs[0]),), torch.nan)
        # A sampled action follows the softmax, which is what a soft action is.
        mode = "greedy" if (policy.fixed_mode or self._mode) == "greedy" else "soft"
        if policy.gives_logits:
            outputs = [choose(output, mode, noise, self._parts(policy)) for output in outputs]
        # The action is all its parts together. Adding up the bits of each would count some of them twice.
        chances, *others = torch.stack(outputs).double().split(list(self._parts(policy)) or [outputs[0].shape[1]], -1)
        for part in others:
            chances = (chances[..., None] * part[..., None, :]).flatten(-2)
        nats = torch.special.entr(chances.mean(0)).sum(-1) - torch.special.entr(chances).sum(-1).mean(0)
        return (nats / math.log(2)).clamp(min=0).float()

    def _act(
        self, share: _Share, observation: Tensor, step: int, acting: Tensor | None, allowed: Tensor | None
    ) -> Tensor:
        policy, noise = share.policy, self._noise(share, step)
        decision = policy.decide(observation, share.memory, noise)
        share.memory, output = decision.memory, decision.output
        if policy.logs:
            share.logged.append(decision.logged)
        if self._mode == "sample" and policy.has_a_spread:
            output = policy.sampled(decision, noise)
        if not math.isfinite(output.sum()):
            broken = ~output.isfinite().all(1) & (True if acting is None else acting)
            if broken.any():
                raise PolicyFailed("put out NaN or infinity", int(broken.nonzero()[0]))
        if policy.gives_logits:
            legal = output if allowed is None else output.masked_fill(~allowed, -torch.inf)
            output = choose(legal, policy.fixed_mode or self._mode, noise, self._parts(policy)).float()
        share.memory = policy.after_action(share.memory, output)
        return self._world.to_controls(self._seat, policy.in_world(output))
