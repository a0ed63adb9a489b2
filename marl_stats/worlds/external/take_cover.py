"""ViZDoom's Take Cover as World Models sees it, and the dream that World Models has of it."""

import contextlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from marl_stats.errors import require_extra
from marl_stats.worlds.external.adapter import Adapter, Turn
from marl_stats.worlds.interface import ActionSpace

TAKE_COVER = "TakeCover"
DREAM = "dream"
_SIDE = 64


class _Dodging(Adapter):
    """The seat, actions and time limit that the real game and the dream share."""

    names = ("agent_0",)
    action_spaces = (ActionSpace(3, discrete=True),)
    control_names = (("left", "right", "none"),)
    step_limit = 2100


def prepared(screen: np.ndarray) -> np.ndarray:
    """A BGR screen (channel, y, x) as the VAE was trained on it, down to the wrap-around of its darkest pixels."""
    low, high = int(screen.min()), int(screen.max())
    stretched = ((screen - float(low)) * (255 / max(high - low, 1)) + 0.5).astype(np.uint8)
    small = Image.fromarray(np.moveaxis(stretched, 0, -1)).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    return np.moveaxis(np.asarray(small) - np.uint8(1), -1, 0)


class TakeCover(_Dodging):
    """The real game, played in ViZDoom."""

    def __init__(self) -> None:
        vizdoom = require_extra("vizdoom", "vizdoom")
        game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "take_cover.cfg")))
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_screen_format(vizdoom.ScreenFormat.CBCGCR)
        game.set_window_visible(False)
        # ViZDoom leaves files in the folder that it starts in.
        self._litter = tempfile.TemporaryDirectory()
        with contextlib.chdir(self._litter.name):
            game.init()
        super().__init__(game)

    def reset(self, seed: int) -> Turn:
        self.env.set_seed(seed)
        self.env.new_episode()
        return Turn({0: self._seen()}, [0])

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        reward = self.env.make_action([int(controls[0].argmax() == button) for button in range(2)])
        ended = self.env.is_episode_finished()
        return Turn.of_one_seat(None if ended else self._seen(), reward, terminated=ended)

    def _seen(self) -> np.ndarray:
        self._screen = self.env.get_state().screen_buffer
        return prepared(self._screen)

    def picture(self) -> np.ndarray:
        return np.moveaxis(self._screen[::-1], 0, -1)

    def close(self) -> None:
        self.env.close()
        self._litter.cleanup()


class Dream(_Dodging):
    """The game as a world model predicts it. It draws from the global generator, which the caller has seeded."""

    def __init__(self, model: Any, temperature: float) -> None:
        super().__init__(None)
        self._model, self._temperature = model, temperature

    def reset(self, seed: int) -> Turn:
        mean, log_variance = self._model.starts[:, np.random.randint(self._model.starts.shape[1])].numpy()
        self._memory, self._latent = None, self._drawn(mean, np.exp(log_variance / 2))
        return Turn({0: self._latent}, [0])

    def step(self, controls: Mapping[int, np.ndarray]) -> Turn:
        action = torch.tensor([controls[0].argmax()])
        self._memory = self._model.remember(torch.from_numpy(self._latent)[None], action, self._memory)
        mixture, done = self._model.predict(self._memory)
        logits, means, log_stds = mixture[0].numpy()
        # The largest logit after adding Gumbel noise is a draw from the softmax.
        noisy = logits / self._temperature + np.random.gumbel(size=logits.shape)
        chosen = np.arange(len(logits)), noisy.argmax(axis=1)
        self._latent = self._drawn(means[chosen], np.exp(log_stds[chosen]) * np.sqrt(self._temperature))
        return Turn.of_one_seat(self._latent, 1.0, terminated=bool(done > 0))

    def picture(self) -> np.ndarray:
        bgr = self._model.decode(torch.from_numpy(self._latent)[None])[0].numpy()
        return np.moveaxis((bgr[::-1] * 255).round().astype(np.uint8), 0, -1)

    @staticmethod
    def _drawn(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return (mean + spread * np.random.standard_normal(mean.shape)).astype(np.float32)


@dataclass(frozen=True)
class Dreamer:
    """Makes a model's `Dream` at a given temperature."""

    model: Any

    def __call__(self, temperature: float = 1.15) -> Dream:
        if not temperature > 0:
            raise ValueError("temperature must be positive")
        return Dream(self.model, temperature)
