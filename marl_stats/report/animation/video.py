"""Frames of a world without positions: its stored images, or pictures that are rendered again."""

import itertools
from collections.abc import Callable, Container, Iterable, Iterator

import numpy as np
import xarray as xr
from PIL import Image, ImageDraw, ImageFont

from marl_stats.analysis.picking import lineups_labelled
from marl_stats.errors import Unavailable
from marl_stats.report.tables.table import printable
from marl_stats.store.datasets import compute, name_of
from marl_stats.store.schema import PICTURE

# Gives the pictures of one lineup's episode from its stored actions.
Renderer = Callable[[xr.Dataset], Iterator[np.ndarray]]

_PANEL_PIXELS = 320
_CAPTION_PIXELS = 36


def video_frames(
    dataset: xr.Dataset, picked: xr.Dataset, steps: Iterable[int], renderer: Renderer | None
) -> Iterator[Image.Image]:
    """The frames of these steps, with the lineups side by side. A lineup that has ended keeps its last picture."""
    names = [name for name in dataset.data_vars if str(name).startswith("image_")]
    name = PICTURE if PICTURE in dataset else next(iter(names), None)
    if name is None and renderer is None:
        raise Unavailable(
            f"{name_of(dataset)} holds neither positions nor images. Where its world has them, collect it again "
            "without `record`, or with `save_images=True`."
        )
    shown = lineups_labelled(dataset, picked["lineup"].values).sel(episode=picked["episode"].item())
    episodes = [shown.isel(lineup=place) for place in range(shown.sizes["lineup"])]
    streams = [renderer(one) if renderer and name is None else _stored(dataset, one, str(name)) for one in episodes]
    earned = np.nancumsum(picked["reward"].values.mean(axis=-1), axis=1) if "reward" in picked else None
    return _side_by_side(streams, picked["lineup"].values.tolist(), earned, set(steps))


def _side_by_side(
    streams: list[Iterator[np.ndarray]], labels: list[str], earned: np.ndarray | None, steps: Container[int]
) -> Iterator[Image.Image]:
    font = ImageFont.load_default(13)

    def panel(place: int, step: int, picture: np.ndarray) -> np.ndarray:
        image = Image.fromarray(picture).convert("RGB")
        height = image.height * _PANEL_PIXELS // image.width
        captioned = Image.new("RGB", (_PANEL_PIXELS, height + _CAPTION_PIXELS), "white")
        captioned.paste(image.resize((_PANEL_PIXELS, height), Image.Resampling.NEAREST))
        # The return includes this picture's step, so the last picture shows the whole return.
        so_far = "" if earned is None else f", return {earned[place, step]:.1f}"
        caption = f"{printable(labels[place])}\nstep {step + 1}{so_far}"
        ImageDraw.Draw(captioned).text((4, height + 2), caption, "black", font)
        return np.asarray(captioned)

    latest: dict[int, tuple[int, np.ndarray]] = {}
    for step, pictures in enumerate(itertools.zip_longest(*streams)):
        # A copy, since an environment's picture may not outlast the environment.
        latest |= {place: (step, picture.copy()) for place, picture in enumerate(pictures) if picture is not None}
        if step in steps:
            yield Image.fromarray(np.hstack([panel(place, *latest[place]) for place in sorted(latest)]))


def _stored(dataset: xr.Dataset, episode: xr.Dataset, name: str) -> Iterator[np.ndarray]:
    images, length = episode[name], int(episode["length"])
    at_once = images.chunks[0][0] if images.chunks else length
    for first in range(0, length, at_once):
        for image in compute(dataset, images.data[first : min(first + at_once, length)])[0]:
            image = image.squeeze()
            if image.ndim > 2 and image.shape[-1] != 3:
                # Channels come first: colours, or else a stack whose last frame is the newest.
                image = np.moveaxis(image, 0, -1) if len(image) == 3 else image[-1]
            yield np.ascontiguousarray(image)
