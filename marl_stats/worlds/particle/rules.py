"""The six published versions of the particle environments, as data."""

from dataclasses import dataclass, replace

from marl_stats.errors import unknown


@dataclass(frozen=True)
class Rules:
    """A rule set: the points on which published versions of the particle environments differ."""

    name: str
    # The sign along x of move 1, and along y of move 3. Moves 2 and 4 oppose them.
    discrete_sign: int
    continuous_sign: int
    # PettingZoo clips continuous actions to [0, 1], and packs a move and a symbol into one integer.
    pettingzoo_actions: bool
    takes_force_pair: bool
    moves_with_new_velocity: bool
    acceleration_power: int
    # MAPPO starts the landmarks of some scenarios nearer to the centre.
    narrows_landmark_range: bool
    # Cooperating agents each get the sum of their rewards, or a blend by local_ratio, or their own.
    sums_team_reward: bool
    blends_team_reward: bool
    penalises_self_contact: bool
    # The power of the distance in simple_reference's reward, and in that of simple_adversary's adversary.
    distance_power: int
    tag_shaping: float
    food_distance_weight: float


OPENAI = Rules(
    name="openai",
    discrete_sign=+1,
    continuous_sign=+1,
    pettingzoo_actions=False,
    takes_force_pair=False,
    moves_with_new_velocity=True,
    acceleration_power=1,
    narrows_landmark_range=False,
    sums_team_reward=True,
    blends_team_reward=False,
    penalises_self_contact=True,
    distance_power=2,
    tag_shaping=0.0,
    food_distance_weight=+0.05,
)
IQBAL = replace(
    OPENAI, name="iqbal", takes_force_pair=True, acceleration_power=2, sums_team_reward=False, tag_shaping=0.1
)
MAPPO = replace(OPENAI, name="mappo", acceleration_power=2, narrows_landmark_range=True)
PETTINGZOO_1_22 = replace(
    OPENAI,
    name="pettingzoo-1.22",
    discrete_sign=-1,
    pettingzoo_actions=True,
    sums_team_reward=False,
    blends_team_reward=True,
    distance_power=1,
    food_distance_weight=-0.05,
)
PETTINGZOO_1_23 = replace(
    PETTINGZOO_1_22, name="pettingzoo-1.23", moves_with_new_velocity=False, penalises_self_contact=False
)
MPE2 = replace(PETTINGZOO_1_23, name="mpe2", continuous_sign=-1)

RULES = {rules.name: rules for rules in (OPENAI, IQBAL, MAPPO, PETTINGZOO_1_22, PETTINGZOO_1_23, MPE2)}
REWARD_RULES = (
    "sums_team_reward",
    "blends_team_reward",
    "penalises_self_contact",
    "distance_power",
    "tag_shaping",
    "food_distance_weight",
)


def rules_named(name: str) -> Rules:
    """The rule set with this name, in any case."""
    if name.lower() not in RULES:
        raise unknown("rule set", name, RULES)
    return RULES[name.lower()]


def paid_like_mpe2(rules: Rules) -> Rules:
    """A rule set's actions and motion with mpe2's starts and rewards, which puts all rule sets on one scale."""
    borrowed = ("narrows_landmark_range", *REWARD_RULES)
    return replace(rules, **{name: getattr(MPE2, name) for name in borrowed})
