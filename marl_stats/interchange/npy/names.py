"""The five .npy arrays of maddpg-pytorch's evaluation scripts, and where benchmark data sit in them."""

INFOS, POSITIONS, COMMUNICATIONS, ACTIONS, OBSERVATIONS = (
    f"all_{name}.npy" for name in ("infos", "positions", "communications", "actions", "observations")
)
INFO_COLUMNS = 10
SPREAD_COLUMNS = ("benchmark_reward", "collisions", "min_dists", "occupied_landmarks")
