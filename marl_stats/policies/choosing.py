"""How logits become an action."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from marl_stats.defaults import SOFT_MODES
from marl_stats.policies.policy import Noise


def greedy(logits: Tensor) -> Tensor:
    """One-hot at the largest logit. A tie goes to the first.

    >>> greedy(torch.tensor([[0.0, 2.0, 2.0]])).tolist()
    [[0.0, 1.0, 0.0]]
    """
    # Several times faster than argmax, when rows are contiguous and there are few logits.
    logits = logits.T
    precedence = torch.arange(len(logits), 0, -1, dtype=logits.dtype, device=logits.device)[:, None]
    contenders = torch.eq(logits, logits.amax(0), out=torch.empty_like(logits)).mul_(precedence)
    return contenders.eq_(contenders.amax(0)).T


def choose(logits: Tensor, mode: str, noise: Noise, parts: Sequence[int] = ()) -> Tensor:
    """An action from logits: the largest, a sample from their softmax, the softmax, or that of a noisy sample.

    `parts` are the sizes of several choices whose logits lie end to end.
    """
    if mode in ("sample", "gumbel"):
        logits = logits - (-noise("choice", logits.shape[1]).log()).log().float()
    one = partial(torch.softmax, dim=1) if mode in SOFT_MODES else greedy
    return torch.cat([one(part) for part in logits.split(list(parts), 1)], 1) if parts else one(logits)
