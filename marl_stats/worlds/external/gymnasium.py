"""Gymnasium's environments, as worlds with one seat."""

import importlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from marl_stats.errors import MarlStatsError, note, require_extra, unknown
from marl_stats.worlds.external.adapter import Adapter, Turn, action_space_of, as_array, native_action

_ID = re.compile(r"[A-Z][A-Za-z0-9]*-v[0-9]+")
# The extra, and the module that it brings, by a word in an environment's entry point.
_EXTRAS = {"box2d": ("box2d", "Box2D"), "mujoco": ("mujoco", "mujoco"), "ale_py": ("atari", "cv2")}
_ATARI_SKIP, _ATARI_STACK = 4, 4
_WIDEST_PICTURE = 320


def id_in(name: str) -> str | None:
    """
    >>> id_in("ddpg_actor_Pendulum-v0_best"), id_in("Hopper-v2nupdates=30.pt")
    ('Pendulum-v0', 'Hopper-v2')
    """
    return match[0] if (match := _ID.search(name)) else None


def gets_atari_preprocessing(name: str) -> bool:
    return "NoFrameskip" in name


def usual_frame_skip(name: str) -> int:
    return _ATARI_SKIP if gets_atari_preprocessing(name) else 1


def current_id(name: str) -> str:
    """The id itself, or its successor where it has been retired."""
    registry = require_extra("gymnasium", "gymnasium").registry
    if gets_atari_preprocessing(name) or name.startswith("ALE/"):
        require_extra("ale_py", "atari")
    stem, _, version = name.rpartition("-v")
    versions = {spec.version: key for key, spec in registry.items() if key.rpartition("-v")[0] == (stem or name)}
    # MuJoCo's old versions are still registered, with a function that raises.
    alive = {number: key for number, key in versions.items() if isinstance(registry[key].entry_point, str)}
    if name in registry and (name in alive.values() or not alive):
        current = name
    elif alive and (not stem or (version.isdecimal() and int(version) < max(alive))):
        current = alive[max(alive)]
        if stem:
            note(f"{name} is retired, so its successor {current} is played. Scores can differ between versions.")
    else:
        close = unknown("environment", name, registry)
        raise MarlStatsError(
            f"{str(close).partition(' Choose from')[0]} Give a Gymnasium id, or MODULE:FACTORY, with `env`."
        )
    for word, (extra, module) in _EXTRAS.items():
        if word in str(registry[current].entry_point):
            with warnings.catch_warnings(action="ignore"):
                require_extra(module, extra)
    return current


@dataclass(frozen=True)
class Maker:
    """Makes an environment by its id, in a worker too. `pictures` asks it to render."""

    name: str
    pictures: bool = False

    def __call__(self, frame_skip: int | None = None, **arguments: Any) -> Adapter:
        frame_skip = frame_skip or usual_frame_skip(self.name)
        gymnasium = importlib.import_module("gymnasium")
        atari = gets_atari_preprocessing(self.name)
        if atari or self.name.startswith("ALE/"):
            ale = importlib.import_module("ale_py")
            ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        # An older version that is still registered was asked for on purpose.
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(
                self.name,
                disable_env_checker=True,
                **({"render_mode": "rgb_array"} if self.pictures else {}) | arguments,
            )
        return Atari(env, frame_skip) if atari else Gymnasium(env, frame_skip)


class Gymnasium(Adapter):
    names = ("agent_0",)

    def __init__(self, env: Any, frame_skip: int = 1) -> None:
        limit = getattr(env.spec, "max_episode_steps", None)
        # A skipped frame's reward counts too.
        super().__init__(
            importlib.import_module("gymnasium.wrappers").RepeatAction(env, frame_skip) if frame_skip > 1 else env
        )
        self.step_limit = limit and -(-limit // frame_skip)
        self.action_spaces = [action_space_of(env.action_space)]

    def reset(self, seed: int) -> Turn:
        return Turn({0: as_array(self.env.observation_space, self.env.reset(seed=seed)[0])}, [0])

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        # Trainers send actions unclipped, and MuJoCo charges for their full size.
        seen, reward, terminated, truncated, info = self.env.step(
            native_action(self.env.action_space, controls[0], clip=False)
        )
        acting = [] if terminated or truncated else [0]
        return Turn(
            {0: as_array(self.env.observation_space, seen)},
            acting,
            {0: float(reward)},
            [0] * bool(terminated),
            {0: info},
            truncated=[0] * bool(truncated),
        )

    def picture(self) -> np.ndarray | None:
        if self.env.render_mode != "rgb_array":
            return None
        try:
            image = self.env.render()
        except Exception as error:
            raise MarlStatsError(
                f"The environment cannot render here: {error}. For MuJoCo, set MUJOCO_GL=egl or osmesa."
            ) from error
        return image[:: -(-image.shape[1] // _WIDEST_PICTURE), :: -(-image.shape[1] // _WIDEST_PICTURE)]


class Atari(Gymnasium):
    """Up to 30 no-ops, four frames a step, 84 x 84 grey, FIRE, and a stack of four. An episode is a whole game."""

    def __init__(self, env: Any, skip: int) -> None:
        gymnasium = importlib.import_module("gymnasium")
        frames = env.unwrapped.ale.getInt("max_num_frames_per_episode")

        class Fire(gymnasium.Wrapper):  # type: ignore[misc, name-defined]
            """Some games wait for FIRE at the start and after each lost life."""

            def reset(self, **options: Any) -> tuple[Any, dict]:
                seen, info = self.env.reset(**options)
                self.lives = info["lives"]
                for action in self.presses():
                    seen, *_, info = self.env.step(action)
                return seen, info

            def step(self, action: int) -> tuple:
                seen, reward, terminated, truncated, info = self.env.step(action)
                self.lost_life, self.lives = info["lives"] < self.lives, info["lives"]
                for press in self.presses() if self.lost_life else ():
                    if not (terminated or truncated):
                        seen, more, terminated, truncated, info = self.env.step(press)
                        reward += more
                return seen, reward, terminated, truncated, info

            def presses(self) -> tuple[int, ...]:
                return (1, 2) if self.unwrapped.get_action_meanings()[1] == "FIRE" else ()

        self._fire = Fire(gymnasium.wrappers.AtariPreprocessing(env, noop_max=30, frame_skip=skip, screen_size=84))
        super().__init__(gymnasium.wrappers.FrameStackObservation(self._fire, _ATARI_STACK, padding_type="zero"))
        self.step_limit = -(-frames // skip) or None

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        turn = super().step(controls)
        turn.lost_life = self._fire.lost_life
        return turn
