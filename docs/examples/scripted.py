"""A scripted speaker and listener, which stand in for trained actors. Each takes a row for each episode."""

import torch

COLOURS = torch.tensor([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1)])
# Stay, right, left, up and down.
MOVES = torch.tensor([(0.0, 0.0), (1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)])


def speaker(colour):
    """Say the landmark's number. The last two landmarks have to share a symbol."""
    return (colour[:, None] - COLOURS).abs().sum(2).argmin(1).clamp(max=4)


def listener(seen):
    """Head for the landmark with that number, and brake in time. It takes no notice of obstacles."""
    velocity, offsets, heard = seen[:, :2], seen[:, 2:12].unflatten(1, (5, 2)), seen[:, -5:]
    wanted = 4 * (heard[:, :, None] * offsets).sum(1) - velocity
    return (wanted[:, None] - 0.5 * MOVES).square().sum(2).argmin(1)
