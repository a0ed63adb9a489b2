"""The defaults and limits that several packages share."""

PARTICLE_STEPS = 25
SEED = 1
EPISODES = 1000
# The action modes that send a vector of probabilities in place of a choice.
SOFT_MODES = ("soft", "gumbel")
REACH_RADIUS = 0.1
FPS = 10.0
PLOTS = {
    "trajectories": "paths on one start, with landmarks and the goal",
    "occupancy": "where agents spend their steps",
    "crossplay": "a metric by who plays with whom",
    "tournament": "the same, with one matrix for all models that met",
    "symbols": "how often each symbol is sent",
    "actions": "how often each action is taken",
    "codes": "each run's table from goal to symbol",
    "steps": "a metric over an episode's steps",
    "returns": "a metric's distribution over episodes",
    "learning": "a metric over incremental checkpoints",
    "intervals": "estimates and intervals, models side by side",
    "profiles": "performance profiles across scenarios",
    "robustness": "the change of a metric by an intervention's level",
    "responses": "paths from one start under each intervention",
}
# These set disturbed episodes against undisturbed ones.
PLOTS_OF_TWINS = ("robustness", "responses")
FIGURE_FORMATS = ("png", "svg", "pdf")
COLUMN_WIDTH, MOST_FIGURE_WIDTH = 3.4, 20  # inches
MOST_CHECKPOINT_BYTES = 2 * 2**30
MOST_AGENTS = 256
MOST_STEPS = 1_000_000
MOST_LINEUPS = 50_000
MOST_EPISODES = 10**10
MOST_EPISODE_BYTES = 2**30

# The weights of runs that share a seed correlate at about 0.96, and those of independent ones at about 0.02.
SUSPICIOUS_CORRELATION = 0.9
