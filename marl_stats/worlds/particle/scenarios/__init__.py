"""The nine classic scenarios. A new one is a module here and a line in SCENARIOS."""

from marl_stats.worlds.particle.scenario import Scenario
from marl_stats.worlds.particle.scenarios.adversary import Adversary
from marl_stats.worlds.particle.scenarios.crypto import Crypto
from marl_stats.worlds.particle.scenarios.push import Push
from marl_stats.worlds.particle.scenarios.reference import Reference
from marl_stats.worlds.particle.scenarios.simple import Simple
from marl_stats.worlds.particle.scenarios.speaker_listener import SpeakerListener
from marl_stats.worlds.particle.scenarios.spread import Spread
from marl_stats.worlds.particle.scenarios.tag import Tag
from marl_stats.worlds.particle.scenarios.world_comm import WorldComm

_KINDS: tuple[type[Scenario], ...] = (
    Simple,
    Adversary,
    Crypto,
    Push,
    Reference,
    SpeakerListener,
    Spread,
    Tag,
    WorldComm,
)
SCENARIOS = {kind.name: kind for kind in _KINDS}
