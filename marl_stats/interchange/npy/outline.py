"""What the arrays of a world must look like, from that world's layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marl_stats.errors import MarlStatsError
from marl_stats.interchange.npy.names import ACTIONS, COMMUNICATIONS, INFOS, OBSERVATIONS, POSITIONS
from marl_stats.store.schema import Layout

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Outline:
    """A world's layout, and how some episodes of its infos become variables."""

    layout: Layout
    read_infos: Callable[[np.ndarray], dict[str, np.ndarray]] = lambda infos: {}

    def labels(self, name: str) -> np.ndarray:
        return np.asarray(self.layout.coordinates.get(name, ()))

    def require_fit(self, arrays: Arrays, folder: Path, scenario: str, advice: str) -> None:
        agents = len(self.labels("agent"))
        expected = {
            POSITIONS: (int(self.labels("movable").sum()), 2),
            INFOS: (agents, None),
            COMMUNICATIONS: (len(self.labels("speaker")), len(self.labels("symbol")) or None),
            ACTIONS: (agents, len(self.labels("control"))),
            OBSERVATIONS: (np.count_nonzero(self.labels("feature_name")),),
        }
        for name, values in arrays.items():
            sizes = list(zip(expected[name], values.shape[2:], strict=True))
            if any(wanted not in (None, size) for wanted, size in sizes):
                raise MarlStatsError(
                    f"{folder / name} does not fit {scenario}: after episodes and steps its shape is "
                    f"{values.shape[2:]}, not {tuple(int(wanted or size) for wanted, size in sizes)}. {advice}"
                )

    def variables(self, part: Arrays) -> dict[str, np.ndarray]:
        """Convert some episodes of the arrays into a store's variables."""
        episodes, steps = part[POSITIONS].shape[:2]

        def blank(width: int) -> np.ndarray:
            return np.full((episodes, steps, len(self.labels("agent")), width), np.nan)

        found = {"valid": np.ones((episodes, steps)), "length": np.full(episodes, steps), "position": blank(2)}
        found["position"][:, :, self.labels("movable")] = part[POSITIONS]
        if COMMUNICATIONS in part and len(self.labels("speaker")):
            found["communication"] = part[COMMUNICATIONS]
        if ACTIONS in part:
            found["action"] = np.where(self.labels("control_name") != "", part[ACTIONS], np.nan)
            found |= self._messages(part[ACTIONS])
        if OBSERVATIONS in part:
            after = blank(len(self.labels("feature")))
            after[:, :, self.labels("feature_name") != ""] = part[OBSERVATIONS]
            # The arrays hold what was seen after each step, so the first observation is lost.
            found["observation"] = np.concatenate([np.full_like(after[:, :1], np.nan), after[:, :-1]], axis=1)
            found["final_observation"] = after[:, -1]
        if INFOS in part:
            found |= self.read_infos(part[INFOS])
        return {name: values.astype(np.int32 if name == "message" else np.float32) for name, values in found.items()}

    def _messages(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        """The symbols sent, where the controls' names say which of them speak."""
        agents, messages = self.labels("agent").tolist(), []
        for seat in map(agents.index, self.labels("speaker").tolist()):
            words = [name.rpartition("_and_")[2] for name in self.labels("control_name")[seat]]
            controls = [[word == f"say_{symbol}" for word in words] for symbol in self.labels("symbol")]
            if not np.any(controls, axis=1).all():
                return {}
            said = np.stack([actions[:, :, seat, own].sum(axis=-1) for own in controls], axis=-1)
            messages.append(np.where(said.any(axis=-1), said.argmax(axis=-1), -1))
        return {"message": np.stack(messages, axis=2)} if messages else {}
