"""Read a checkpoint: find its format, have it described, and build its policies."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from marl_stats.checkpoints.containers.inert import Record
from marl_stats.checkpoints.format import FORMATS, Actor, CheckpointPath, Description, Format, parts_in
from marl_stats.checkpoints.networks import build_whole
from marl_stats.checkpoints.settings import chosen_settings
from marl_stats.checkpoints.weights import SOLE, Malformed, actor_weights, limit_agents
from marl_stats.errors import MarlStatsError
from marl_stats.naming import listed
from marl_stats.policies.policy import Policy

_WAY_OUT = "Replace the file, or choose other runs with `run` or `exclude_run`."


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Description):
    """A run's weights at one stage: its format's description, with a policy built for each actor."""

    path: Path
    format: str
    policies: Sequence[Policy]
    sha256: str
    # The same for copies of a run, and different for the same weights under other settings.
    weights_digest: str
    # The `policy_args` that differ from their defaults.
    settings: Mapping[str, Any] = field(default_factory=dict)
    file_digests: Mapping[str, str] = field(default_factory=dict)
    # Changes when a user's own format is edited, and with a revision.
    fingerprint: str = ""

    def revised(self, revision: str) -> "Checkpoint":
        """The same weights as another piece of evidence, because the way that they are played was corrected."""
        if not revision:
            return self
        digest = hashlib.sha256(f"{self.weights_digest}{revision}".encode()).hexdigest()
        return replace(self, weights_digest=digest, fingerprint=self.fingerprint + revision)


def formats_for(policy_args: Mapping[str, Any]) -> list[Format]:
    """The one format that the user has named, or else all."""
    return [FORMATS.named(str(policy_args["format"]))] if "format" in policy_args else list(FORMATS.values())


def load_checkpoint(path: Path, policy_args: Mapping[str, Any] | None = None) -> Checkpoint:
    """The checkpoint in a file or a folder, in whichever format recognises it."""
    given, formats = dict(policy_args or {}), formats_for(policy_args or {})
    given.pop("format", None)
    try:
        saved = CheckpointPath(path, parts_in(path, formats) if path.is_dir() else {})
        return _read(saved, _format_of(saved, formats), given)
    except OSError as error:
        raise MarlStatsError(
            f"Cannot read {error.filename or path}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except Malformed as error:
        raise MarlStatsError(f"{error.file or path} {error}. {_WAY_OUT}") from error


def _format_of(saved: CheckpointPath, formats: Sequence[Format]) -> Format:
    own_files, claims = dict(saved.opened), []
    for candidate in formats:
        try:
            if candidate.recognises(saved):
                claims.append(candidate)
        except Exception as error:
            raise MarlStatsError(
                f"The {candidate.name} format raised {error!r} when asked about {saved.path}. It should answer False."
            ) from error
    saved.opened = own_files
    if len(claims) > 1:
        raise MarlStatsError(
            f"{saved.path} fits the formats {listed(one.name for one in claims)}. "
            "Choose one with `policy_args={'format': NAME}`."
        )
    if claims:
        return claims[0]
    contents, unreadable = saved.loaded
    if unreadable:
        raise unreadable
    if isinstance(contents, Mapping):
        found = "the keys " + listed((key for key in contents if isinstance(key, str | int)), most=8)
    else:
        found = f"a {contents.name if isinstance(contents, Record) else type(contents).__name__}"
    diverged = ", with NaN weights" if _holds_nan(contents) else ""
    known = ", ".join(one.name for one in formats)
    raise Malformed(f"holds {found}{diverged}, which is none of the formats that we know ({known})")


def _read(saved: CheckpointPath, format_: Format, policy_args: Mapping[str, Any]) -> Checkpoint:
    settings, changed = chosen_settings(format_.settings, policy_args, format_.name)
    fingerprint = FORMATS.fingerprint(format_, format_.read)
    try:
        description = format_.read(saved, **settings)
        limit_agents(len(description.actors))
        numbered = [f"agent {seat}" if description.usual_rules else SOLE for seat in range(len(description.actors))]
        built = [_built(*pair) for pair in zip(description.actors, description.names or numbered, strict=True)]
    # An entry that is missing, or of another type, can surface as any of these.
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        # In a user's own format, the fault may as well be the format's.
        cause = f" ({error!r})" if fingerprint else ""
        raise Malformed(f"has the outline of the {format_.name} format, but not its contents{cause}") from error
    actors, policies = zip(*built, strict=True)
    return Checkpoint(
        **vars(replace(description, actors=actors)),
        path=saved.path,
        format=format_.name,
        policies=policies,
        sha256=saved.sha256,
        file_digests=saved.file_digests,
        weights_digest=_weights_digest(actors, changed, fingerprint),
        settings=changed,
        fingerprint=fingerprint,
    ).revised(description.revision)


def _built(actor: Actor, owner: str) -> tuple[Actor, Policy]:
    """The actor with its weights checked, and its policy."""
    actor = replace(actor, weights=actor_weights(actor.weights, owner))
    if isinstance(actor.network, Policy):
        return actor, actor.network
    network = build_whole(actor.weights, actor.network, owner)
    return actor, replace(network, discrete=actor.discrete, fixed_mode=actor.fixed_mode)


def _weights_digest(actors: Sequence[Actor], settings: Mapping[str, Any], fingerprint: str) -> str:
    digest = hashlib.sha256(fingerprint.encode())
    if settings:
        digest.update(repr(sorted(settings.items())).encode())
    for actor in actors:
        # Our formats read the layers off the weights. A user's may take them from anywhere.
        if fingerprint and not isinstance(actor.network, Policy):
            digest.update(repr((actor.network, actor.discrete, actor.fixed_mode)).encode())
        for name, tensor in sorted(actor.weights.items()):
            digest.update(f"{name}{tuple(tensor.shape)}".encode())
            digest.update(tensor.float().numpy().tobytes())
    return digest.hexdigest()


def _holds_nan(contents: Any, depth: int = 2) -> bool:
    if isinstance(contents, Tensor):
        return contents.is_floating_point() and contents.itemsize > 1 and bool(contents.isnan().any())
    inner = list(contents.values()) if isinstance(contents, Mapping) else contents
    return depth > 0 and isinstance(inner, list) and any(_holds_nan(item, depth - 1) for item in inner[:8])
