"""Gymnasium's environments, as worlds with one seat."""

import importlib
import math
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
    """The Gymnasium id within a file's or folder's name, if there is one.

    >>> id_in("ddpg_actor_Pendulum-v0_best"), id_in("Hopper-v2nupdates=30.pt")
    ('Pendulum-v0', 'Hopper-v2')
    """
    return match[0] if (match := _ID.search(name)) else None


def gets_atari_preprocessing(name: str) -> bool:
    """Whether this id is of a raw Atari game, which `Atari` wraps."""
    return "NoFrameskip" in name


def usual_frame_skip(name: str) -> int:
    """The frames for which trainers usually repeat an action in this environment."""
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
        if self.pictures:
            arguments = {"render_mode": "rgb_array"} | arguments
        # An older version that is still registered was asked for on purpose.
        with warnings.catch_warnings(action="ignore"):
            env = gymnasium.make(self.name, disable_env_checker=True, **arguments)
        return Atari(env, frame_skip) if atari else Gymnasium(env, frame_skip)


class Gymnasium(Adapter):
    """A Gymnasium environment, whose agent takes the only seat."""

    names = ("agent_0",)

    def __init__(self, env: Any, frame_skip: int = 1) -> None:
        limit = getattr(env.spec, "max_episode_steps", None)
        self.step_limit = limit and math.ceil(limit / frame_skip)
        self.action_spaces = [action_space_of(env.action_space)]
        if frame_skip > 1:
            # A skipped frame's reward counts too.
            env = importlib.import_module("gymnasium.wrappers").RepeatAction(env, frame_skip)
        super().__init__(env)

    def reset(self, seed: int) -> Turn:
        return Turn({0: as_array(self.env.observation_space, self.env.reset(seed=seed)[0])}, [0])

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        # Trainers send actions unclipped, and MuJoCo charges for their full size.
        action = native_action(self.env.action_space, controls[0], clip=False)
        seen, reward, terminated, truncated, info = self.env.step(action)
        turn = Turn.of_one_seat(as_array(self.env.observation_space, seen), float(reward), terminated, truncated)
        turn.infos[0] = info
        return turn

    def picture(self) -> np.ndarray | None:
        if self.env.render_mode != "rgb_array":
            return None
        try:
            image = self.env.render()
        except Exception as error:
            raise MarlStatsError(
                f"The environment cannot render here: {error}. For MuJoCo, set MUJOCO_GL=egl or osmesa."
            ) from error
        stride = math.ceil(image.shape[1] / _WIDEST_PICTURE)
        return image[::stride, ::stride]


class Atari(Gymnasium):
    """An Atari game with the usual preprocessing, in which an episode is a whole game.

    That is up to 30 no-ops, four frames a step, 84 x 84 grey, FIRE, and a stack of four.
    """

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
                presses = self.presses() if self.lost_life else ()
                for press in presses:
                    if not (terminated or truncated):
                        seen, more, terminated, truncated, info = self.env.step(press)
                        reward += more
                return seen, reward, terminated, truncated, info

            def presses(self) -> tuple[int, ...]:
                return (1, 2) if self.unwrapped.get_action_meanings()[1] == "FIRE" else ()

        self._fire = Fire(gymnasium.wrappers.AtariPreprocessing(env, noop_max=30, frame_skip=skip, screen_size=84))
        super().__init__(gymnasium.wrappers.FrameStackObservation(self._fire, _ATARI_STACK, padding_type="zero"))
        self.step_limit = math.ceil(frames / skip) or None
        # The stack starts as zeros anyway, and in a game without lives it never restarts.
        self.telling_paddings = ("newest", "zeros") if env.unwrapped.ale.lives() else ("newest",)

    def restarted_stack(self, padding: str) -> np.ndarray:
        frames = self.env.obs_queue
        newest = frames[-1]
        older = newest if padding == "newest" else np.zeros_like(newest)
        frames.extend([*[older] * (_ATARI_STACK - 1), newest])
        return np.stack(frames)

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        turn = super().step(controls)
        turn.lost_life = self._fire.lost_life
        return turn
