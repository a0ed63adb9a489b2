"""How logits become an action."""

import torch
from torch import Tensor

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


def choose(logits: Tensor, mode: str, noise: Noise) -> Tensor:
    """An action from logits: the largest, a sample from their softmax, or the softmax itself."""
    if mode == "soft":
        return logits.softmax(1)
    if mode == "sample":
        gumbel = -(-noise("choice", logits.shape[1]).log()).log()
        return greedy(logits + gumbel.float())
    return greedy(logits)
