"""How a format refuses weights whose configuration is missing, damaged, contradicted or not supported."""

from pathlib import Path

from marl_stats.checkpoints.weights import Malformed

AS_A_PLAYER = "Export its actors to ONNX, or seat them from Python as a `Player`."
AS_PLAIN = "describe the network yourself with `policy_args={'format': 'plain'}`"


def refusal(cause: str, way_out: str) -> Malformed:
    """Unlike an unknown network, this is not tried again as a plain actor."""
    error = Malformed(cause)
    error.way_out = way_out
    return error


def missing(config: Path) -> Malformed:
    return refusal(f"needs its configuration, and there is no {config}", f"Put that back, or {AS_PLAIN}.")


def unreadable(config: Path, why: str) -> Malformed:
    return refusal(f"needs its configuration, and {config} {why}", f"Put back the trainer's own, or {AS_PLAIN}.")


def contradicted(config: Path, said: str, found: str) -> Malformed:
    return refusal(f"has {found}, but {config} says {said}", "Check that both are from the same run.")


def unsupported(config: Path, setting: str, way_out: str = AS_A_PLAYER) -> Malformed:
    return refusal(f"was trained (says {config}) with {setting}, which is not supported", way_out)
