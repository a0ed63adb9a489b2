"""Open one file of a search, to see whether it is a checkpoint and of which kind."""

from collections.abc import Callable, Sequence
from pathlib import Path

from marl_stats.checkpoints.format import CheckpointPath, Format
from marl_stats.checkpoints.labels import WEIGHT_SUFFIXES, read_label
from marl_stats.checkpoints.loading import claims
from marl_stats.checkpoints.plain.reader import widths_of_outputs
from marl_stats.checkpoints.policy_file import policy_file_for
from marl_stats.checkpoints.weights import Malformed

_VALUE_WORDS = {"value", "v", "vf", "q"}
_RECORD_WORDS = {"reward", "rewards", "returns", "score", "scores", "loss", "losses", "log", "history", "results"}


def holds_team(file: Path, formats: Sequence[Format], is_for_particles: Callable[[Path], bool]) -> bool | None:
    """True for a trainer's whole checkpoint, False for another actor, and None for a file without one."""
    label = read_label(file.name)
    words = {word.rstrip("0123456789") for word in label.words}
    names_an_actor = bool(words & {"actor", "policy"}) and not words & _RECORD_WORDS
    try:
        saved = CheckpointPath(file, {})
        claimants = [one for one in formats if claims(one, saved)]
        if any(not one.single_agent for one in claimants):
            return True
        if claimants and not (is_for_particles(file) or "scenario" in policy_file_for(file).world):
            return True
        if (outputs := widths_of_outputs(saved.read(file))) and outputs[-1] == 1 and words & _VALUE_WORDS:
            return None
    except (Malformed, OSError):
        # It may be a damaged actor, which must be refused and not passed over.
        return False if file.suffix[1:].lower() in WEIGHT_SUFFIXES or not words & _RECORD_WORDS else None
    # An actor's file without layers is refused. One that is called after anything else holds something else.
    return False if outputs or names_an_actor or (not label.own_words and (label.role or label.words)) else None
