import numpy as np
import pytest
import torch
from scipy import special, stats

from marl_stats.policies.choosing import choose, greedy
from marl_stats.worlds.draws import Draws


@pytest.mark.parametrize("transposed", [False, True])
def test_greedy_is_argmax_even_with_ties(transposed):
    logits = torch.randint(-2, 2, (500, 7), generator=torch.Generator().manual_seed(0)).float()
    chosen = greedy(logits.T.contiguous().T if transposed else logits)
    np.testing.assert_array_equal(chosen, np.eye(7)[logits.numpy().argmax(axis=1)])


def test_samples_follow_the_softmax():
    logits, draws = torch.tensor([0.0, 1.0, -1.0, 2.0]), Draws(3, range(20_000))
    chosen = choose(logits.expand(draws.rows, 4), "sample", lambda *asked: torch.from_numpy(draws.uniform(*asked)))
    expected = special.softmax(logits.double().numpy()) * draws.rows
    assert stats.chisquare(chosen.double().sum(0).numpy(), expected).pvalue > 0.01
