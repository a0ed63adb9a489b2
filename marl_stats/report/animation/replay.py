"""Animate stored episodes. It needs neither the checkpoints nor a display."""

import io
import itertools
import math
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

from marl_stats.analysis.picking import pick_episode, usual_lineups
from marl_stats.errors import MarlStatsError, counted, note
from marl_stats.interchange.files import file_format, keep_beside, replacing
from marl_stats.naming import DEFAULT_FOLDER, is_remote, listed, user_path
from marl_stats.progress import progress_bar, tracked
from marl_stats.report import wording
from marl_stats.report.animation.video import Renderer, video_frames
from marl_stats.report.figures.arena import Arena, arenas
from marl_stats.report.figures.style import FigureOptions, house_style, label
from marl_stats.store.datasets import datasets_of, manifest_of
from marl_stats.store.staleness import folder_beside

FORMATS = ("gif", "mp4")
_PANEL_INCHES, _DPI = 2.2, 120
_LAST_FRAME_SECONDS = 1.0
_MOST_GIF_FRAMES = 400


def write_replay(
    dataset: xr.Dataset, picked: xr.Dataset, fps: float, target: Path | None, renderer: Renderer | None, progress: bool
) -> Path:
    """Write one episode of some lineups as a GIF or an MP4, and return the file's path."""
    format_ = file_format(target, FORMATS) if target else "gif"
    if format_ == "mp4" and not shutil.which("ffmpeg"):
        raise MarlStatsError("MP4 needs the ffmpeg program, which is not on the PATH. Install it, or write a .gif.")
    steps = _steps_of_gif(picked) if format_ == "gif" else range(_frame_count(picked))
    frames = _frames(dataset, picked, steps, renderer)
    note(f"Episode {picked['episode'].item()} of {listed(picked['lineup'].values)}.")
    with closing(tracked(frames, "Frames", len(steps), shown=progress)) as frames:
        if target is None:
            return keep_beside(_usual_path(dataset, picked), _gif(frames, fps))
        with replacing(target) as draft:
            if format_ == "gif":
                draft.write_bytes(_gif(frames, fps))
            else:
                _write_mp4(frames, fps, draft)
    return target


def save_first_episodes(store: Path, count: int, fps: float, *, progress: bool) -> None:
    """Save a GIF of each of a store's first episodes, for `collect --save-gifs`."""
    (dataset,) = datasets_of(store)
    lineups, episodes = usual_lineups(dataset), dataset["episode"].values[:count].tolist()
    with progress_bar("Animations", len(episodes), shown=progress) as advance:
        for episode in episodes:
            picked = pick_episode(dataset, episode, lineups)
            path = keep_beside(_usual_path(dataset, picked), gif_of(dataset, picked, fps))
            advance(1)
    more = " `marl-stats replay --lineup` shows the others." if len(lineups) < dataset.sizes["lineup"] else ""
    note(f"{counted(len(episodes), 'GIF')} of {listed(lineups)} in {path.parent}.{more}")


def gif_of(dataset: xr.Dataset, picked: xr.Dataset, fps: float) -> bytes:
    """The bytes of a GIF of the episode that was picked from a dataset."""
    return _gif(_frames(dataset, picked, _steps_of_gif(picked), None), fps)


def _length(picked: xr.Dataset) -> int:
    return int(picked["length"].max()) if "length" in picked else picked.sizes["step"]


def _frame_count(picked: xr.Dataset) -> int:
    # A drawn arena also shows the state after the last step.
    return _length(picked) + ("position" in picked and "final_position" in picked)


def _steps_of_gif(picked: xr.Dataset) -> list[int]:
    """A GIF is built in memory, so a long episode is thinned. Its end is always shown."""
    stride, last = math.ceil(_length(picked) / _MOST_GIF_FRAMES), _frame_count(picked) - 1
    if stride > 1:
        note(f"The GIF shows one step in {stride}. An .mp4 shows them all.")
    return [*range(0, last, stride), last]


def _frames(
    dataset: xr.Dataset, picked: xr.Dataset, steps: Sequence[int], renderer: Renderer | None
) -> Iterator[Image.Image]:
    return _arena_frames(picked, steps) if "position" in picked else video_frames(dataset, picked, steps, renderer)


def _gif(drawn: Iterator[Image.Image], fps: float) -> bytes:
    frames = list(drawn)
    # One palette for all frames, so that colours do not flicker.
    samples = np.vstack([np.asarray(frame) for frame in (*frames[:: math.ceil(len(frames) / 4)], frames[-1])])
    palette = Image.fromarray(samples).quantize(128, dither=Image.Dither.NONE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    # Matching to a palette is only good to a few levels, which would leave the paper grey.
    colours = [255 if level > 250 else level for level in palette.getpalette() or ()]
    for frame in (first, *rest):
        frame.putpalette(colours)
    durations = [round(100 / fps) * 10] * len(rest) + [round(1000 * max(_LAST_FRAME_SECONDS, 1 / fps))]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return buffer.getvalue()


def caption(arena: Arena, step: int) -> str:
    """The text under a panel."""
    return "\n".join(map(label, arena.scene.caption(step).splitlines()))


def _arena_frames(picked: xr.Dataset, steps: Sequence[int]) -> Iterator[Image.Image]:
    count = picked.sizes["lineup"]
    most_columns = 3 if count <= 9 else 4
    columns = 2 if count == 4 else min(count, most_columns)
    manifest = manifest_of(picked)
    pins = wording.departures_of({"start": manifest.start_in_words})
    title = ", ".join([f"{manifest.scenario}: {manifest.model}", *pins, f"episode {picked['episode'].item()}"])
    lines = 1 + (picked.sizes["speaker"] if "message" in picked else 0)
    with house_style():
        figure, drawn = arenas(picked, FigureOptions(width=max(_PANEL_INCHES * columns, 3.2)), title, columns, lines)
        figure.set_dpi(_DPI)
        captions = [axes.set_xlabel(caption(arena, 0)) for axes, arena in drawn]
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        # Only what moves is drawn again, over a saved background.
        moving = [*captions, *(artist for _, arena in drawn for artist in arena.show(0))]
        moving += [artist for axes, _ in drawn for artist in (*axes.patches, *axes.lines) if artist.zorder > 3]
        for artist in moving:
            artist.set_visible(False)
        canvas: Any = figure.canvas
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
    for step in steps:
        canvas.restore_region(background)
        for text, (_, arena) in zip(captions, drawn, strict=True):
            arena.show(step)
            text.set_text(caption(arena, step))
        for artist in moving:
            artist.set_visible(True)
            figure.draw_artist(artist)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _write_mp4(frames: Iterator[Image.Image], fps: float, path: Path) -> None:
    first = next(frames)
    command = ["ffmpeg", "-y", "-loglevel", "error", "-f", "rawvideo", "-pixel_format", "rgb24"]
    command += ["-video_size", f"{first.width}x{first.height}", "-framerate", str(fps), "-i", "-"]
    # Players need this pixel format, which needs even sides.
    command += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white", "-pix_fmt", "yuv420p", f"file:{path}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as encoder:
        assert encoder.stdin
        with suppress(BrokenPipeError):
            for frame in itertools.chain([first], frames):
                encoder.stdin.write(frame.tobytes())
        _, said = encoder.communicate()
    if encoder.returncode:
        raise MarlStatsError(f"ffmpeg failed: {said.decode(errors='replace').strip()}. Try a .gif.")


def _usual_path(dataset: xr.Dataset, picked: xr.Dataset) -> Path:
    store = user_path(dataset.encoding.get("source", DEFAULT_FOLDER / "replay"))
    store = DEFAULT_FOLDER / store.name if is_remote(store) else store
    return folder_beside(store, "gifs") / f"episode{picked['episode'].item()}.gif"
