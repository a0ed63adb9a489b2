"""Defaults and choices that the commands and the API share. `--help` imports this, so it imports nothing."""

EPISODES = 1000
PARTICLE_STEPS = 25
SEED = 1
MAX_LINEUPS = 1000
ACTION_MODES = ("greedy", "sample", "soft")
MIX_BY = ("seat", "side")
TABLE_FORMATS = ("table", "csv", "json", "markdown", "latex")
REACH_RADIUS = 0.1
GIF_EPISODES = 10
FPS = 10.0
PLOTS = (
    "trajectories",
    "occupancy",
    "crossplay",
    "symbols",
    "actions",
    "codes",
    "steps",
    "returns",
    "learning",
    "intervals",
    "profiles",
)
EXPORT_FORMATS = ("csv", "parquet", "marl-eval", "npy")
FIGURE_FORMATS = ("png", "svg", "pdf")
COLUMN_WIDTH = 3.4  # inches
ENGINES = ("builtin", "pettingzoo")
MOST_CHECKPOINT_BYTES = 2 * 2**30
MOST_AGENTS = 256
MOST_STEPS = 1_000_000
MOST_LINEUPS = 50_000
MOST_EPISODES = 10**10
MOST_EPISODE_BYTES = 2**30

# The weights of runs that share a seed correlate at about 0.96, and those of independent ones at about 0.02.
SUSPICIOUS_CORRELATION = 0.9
