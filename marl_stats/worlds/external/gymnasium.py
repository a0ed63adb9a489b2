"""Gymnasium's environments, as worlds with one seat."""

import importlib
import inspect
import math
import re
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from marl_stats.digests import is_library
from marl_stats.errors import MarlStatsError, note, require_extra, unknown
from marl_stats.registry import imported
from marl_stats.worlds.external.adapter import Adapter, Turn, as_array, outermost_limit
from marl_stats.worlds.external.spaces import action_space_of

_ID = re.compile(r"[A-Z][A-Za-z0-9]*-v[0-9]+")
# The extra, and the module that it brings, by a word in an environment's entry point.
_EXTRAS = {"box2d": ("box2d", "Box2D"), "mujoco": ("mujoco", "mujoco"), "ale_py": ("atari", "cv2")}
_ATARI_SKIP, _ATARI_STACK = 4, 4
_FRAME_LIMIT = "max_num_frames_per_episode"
# What a successor must be given in order to observe what its retired versions did.
_AS_BEFORE = {"Ant-v4": {"use_contact_forces": True}}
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


def split_id(env: str) -> tuple[str | None, str]:
    """The module that registers an id, where one is named as in MODULE:ID, and the id."""
    module, _, name = env.rpartition(":")
    return module or None, name


def is_id(env: str) -> bool:
    """Whether `env` is a Gymnasium id, alone or as MODULE:ID, and not MODULE:FACTORY."""
    module, name = split_id(env)
    if not module or not all(part.isidentifier() for part in name.split(".")):
        return True
    # An id without a version looks like a factory's name, so the module decides.
    with suppress(MarlStatsError):
        imported("`env`", env, Path.cwd())
        return False
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    return module in sys.modules and any(name in (key, spec.name) for key, spec in registry.items())


def _registry(name: str, module: str | None, folder: Path) -> Mapping[str, Any]:
    """Gymnasium's registry, once the modules that may register this id are imported."""
    registry = require_extra("gymnasium", "gymnasium").registry
    if module:
        try:
            imported("`env`", f"{module}:__name__", folder)
        except MarlStatsError as error:
            raise MarlStatsError(
                f"{module}, which is to register {name}, cannot be imported ({error.__cause__!r}). "
                "In `env`, name a module that is installed or lies in the working folder."
            ) from error
    if gets_atari_preprocessing(name) or name.startswith("ALE/"):
        require_extra("ale_py", "atari")
    elif name not in registry:
        # Ids such as Pong-v4 do not show that they are Atari's.
        with suppress(ModuleNotFoundError):
            importlib.import_module("ale_py")
    return registry


def current_spec(env: str) -> tuple[Any, dict[str, Any]]:
    """Gymnasium's entry for an id. For a retired id, its nearest successor's, and the arguments that keep it alike."""
    module, name = split_id(env)
    registry = _registry(name, module, Path.cwd())
    stem, _, version = name.rpartition("-v")
    versions = {spec.version: spec for key, spec in registry.items() if key.rpartition("-v")[0] == (stem or name)}
    alive = {number: spec for number, spec in versions.items() if not _is_retired(spec)}
    if name in registry and not (alive and _is_retired(registry[name])):
        return _with_its_extra(registry[name]), {}
    if alive and not stem:
        return _with_its_extra(alive[max(alive)]), {}
    later = [alive[number] for number in sorted(alive) if version.isdecimal() and number > int(version)]
    if not later:
        close = unknown("environment", name, registry)
        raise MarlStatsError(
            f"{str(close).partition(' Choose from')[0]} Give a Gymnasium id, MODULE:ID or MODULE:FACTORY with `env`."
        )
    successor = next((spec for spec in later[:-1] if _can_be_made(_with_its_extra(spec))), later[-1])
    arguments = _AS_BEFORE.get(successor.id, {})
    settings = "".join(f" with {key}={value}" for key, value in arguments.items())
    note(f"{name} is retired, so its successor {successor.id} is played{settings}. Scores can differ between versions.")
    return _with_its_extra(successor), arguments


def _is_retired(spec: Any) -> bool:
    """MuJoCo's old versions are still registered, with a function of Gymnasium's that raises."""
    return inspect.isfunction(spec.entry_point) and spec.entry_point.__module__.startswith("gymnasium.")


def _with_its_extra(spec: Any) -> Any:
    for word, (extra, module) in _EXTRAS.items():
        if word in str(spec.entry_point):
            with warnings.catch_warnings(action="ignore"):
                require_extra(module, extra)
    return spec


def _can_be_made(spec: Any) -> bool:
    """Some versions, such as Pusher-v4, need an older simulator than the installed one."""
    try:
        Maker(spec.id)().close()
    except ImportError:
        return False
    return True


def registration(spec: Any) -> list[object]:
    """The code and the arguments that an id stands for. A library's id stands for one thing, and gives none."""
    creator = spec.entry_point
    if isinstance(creator, str):
        creator = imported(f"The entry point of {spec.id},", creator, Path.cwd())
    if isinstance(spec.entry_point, str) and is_library(inspect.getmodule(creator)):
        return []
    return [creator, spec.kwargs, spec.additional_wrappers]


def limit_argument(spec: Any, arguments: Mapping[str, Any]) -> tuple[str, int]:
    """The argument that limits an episode, and how many of its units a step of the bare environment can take."""
    if _FRAME_LIMIT not in spec.kwargs:
        return "max_episode_steps", 1
    return _FRAME_LIMIT, int(np.max(arguments.get("frameskip", spec.kwargs.get("frameskip", 1))))


@dataclass(frozen=True)
class Maker:
    """Makes an environment by its id, in a worker too. `pictures` asks it to render, and `module` registers it."""

    name: str
    pictures: bool = False
    module: str | None = None
    folder: Path = field(default_factory=Path.cwd)

    def __call__(self, frame_skip: int | None = None, **arguments: Any) -> Adapter:
        frame_skip = frame_skip or usual_frame_skip(self.name)
        _registry(self.name, self.module, self.folder)
        if ale := sys.modules.get("ale_py"):
            ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        if self.pictures:
            arguments = {"render_mode": "rgb_array"} | arguments
        # An older version that is still registered was asked for on purpose.
        with warnings.catch_warnings(action="ignore"):
            env = importlib.import_module("gymnasium").make(self.name, disable_env_checker=True, **arguments)
        return Atari(env, frame_skip) if gets_atari_preprocessing(self.name) else Gymnasium(env, frame_skip)


def _step_limit(env: Any) -> int | None:
    """The most steps that an episode can last, by its time limit or by Atari's limit on frames."""
    limits = [getattr(env.spec, "max_episode_steps", None) or outermost_limit(env, "_max_episode_steps")]
    game = getattr(env, "unwrapped", env)
    if hasattr(game, "ale"):
        # Where the game draws each step's frames from a range, the fewest give the most steps.
        limits.append(math.ceil(game.ale.getInt(_FRAME_LIMIT) / np.min(getattr(game, "_frameskip", 1))))
    return min(filter(None, limits), default=None)


class Gymnasium(Adapter):
    """A Gymnasium environment, whose agent takes the only seat.

    Actions are not clipped: trainers send them as they are, and MuJoCo charges for their full size.
    """

    names = ("agent_0",)

    def __init__(self, env: Any, frame_skip: int = 1) -> None:
        limit = _step_limit(env)
        self.step_limit = limit and math.ceil(limit / frame_skip)
        self.action_spaces = [action_space_of(env.action_space)]
        if frame_skip > 1:
            # A skipped frame's reward counts too.
            env = importlib.import_module("gymnasium.wrappers").RepeatAction(env, frame_skip)
        super().__init__(env)

    def reset(self, seed: int) -> Turn:
        seen, info = self.env.reset(seed=seed)
        return Turn({0: as_array(self.env.observation_space, seen)}, [0], allowed=self._allowed(seen, info))

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        action = self.native_action(self.env.action_space, controls[0])
        seen, reward, terminated, truncated, info = self.env.step(action)
        turn = Turn.of_one_seat(as_array(self.env.observation_space, seen), float(reward), terminated, truncated)
        turn.infos[0], turn.allowed = info, self._allowed(seen, info)
        return turn

    def _allowed(self, seen: Any, info: Any) -> dict[int, np.ndarray]:
        mask = self.legal_choices(0, seen, info)
        if mask is None:
            return {}
        self.revisions.add("masks")
        return {0: mask}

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
        frames = env.unwrapped.ale.getInt(_FRAME_LIMIT)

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
