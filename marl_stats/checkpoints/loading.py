"""Read a checkpoint: find its format, have it described, and build its policies."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from marl_stats.checkpoints.format import FORMATS, Actor, CheckpointPath, Description, Format, parts_in
from marl_stats.checkpoints.labels import read_label
from marl_stats.checkpoints.networks import build_whole
from marl_stats.checkpoints.plain.reader import NAME as PLAIN
from marl_stats.checkpoints.plain.reader import read_plain
from marl_stats.checkpoints.policy_file import PolicyFile, policy_file_for
from marl_stats.checkpoints.readings import KEYS, Reading
from marl_stats.checkpoints.runs import CheckpointFiles
from marl_stats.checkpoints.settings import chosen_settings
from marl_stats.checkpoints.untrained import looks_untrained
from marl_stats.checkpoints.weights import SOLE, Malformed, UnknownNetwork, Unsaid, actor_weights, limit_agents
from marl_stats.errors import MarlStatsError, note, warn
from marl_stats.naming import joined, listed
from marl_stats.policies.policy import Policy

_REPLACE = "Replace the file, or choose other runs with `run` or `exclude_run`."
_ANY_NETWORK = "Any other network plays if you export it to ONNX, or seat it from Python as a `Player`."


class Undescribed(MarlStatsError):
    """A checkpoint needs these keys of `policy_args`."""

    def __init__(self, message: str, keys: Sequence[str]) -> None:
        super().__init__(message)
        self.keys = keys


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
    # The user's words, and the trainer's settings, that decide how it is run.
    reading: Mapping[str, str] = field(default_factory=dict)
    # The actors whose weights are still as they were made.
    fresh_actors: Sequence[str] = ()
    # The keys of `policy_args` that its files do not settle.
    open_words: Sequence[str] = ()

    @property
    def is_untrained(self) -> bool:
        return self.untrained or 0 < len(self.fresh_actors) == len(self.actors)

    @property
    def labels(self) -> list[str]:
        """What the files call each actor. A whole team without names is numbered."""
        numbers = [str(seat) if self.whole_team else "" for seat in range(len(self.actors))]
        return list(self.names or [actor.label or number for actor, number in zip(self.actors, numbers, strict=True)])

    def revised(self, revision: str) -> "Checkpoint":
        """The same weights as another piece of evidence, because the way that they are played was corrected."""
        if not revision:
            return self
        digest = hashlib.sha256(f"{self.weights_digest}{revision}".encode()).hexdigest()
        return replace(self, weights_digest=digest, fingerprint=self.fingerprint + revision)


def formats_for(policy_args: Mapping[str, Any]) -> list[Format]:
    """The one format that the user has named, or else all."""
    if _asks_for_plain(policy_args):
        return []
    return [FORMATS.named(str(policy_args["format"]))] if "format" in policy_args else list(FORMATS.values())


def _asks_for_plain(policy_args: Mapping[str, Any]) -> bool:
    return str(policy_args.get("format")).lower() in (PLAIN, "plain")


def load_checkpoint(
    files: Path | CheckpointFiles,
    policy_args: Mapping[str, Any] | None = None,
    *,
    only_if_open: bool = False,
    for_particles: bool = False,
) -> Checkpoint:
    """The checkpoint in a file or a folder, in whichever format recognises it, or else as plain actors.

    With `only_if_open`, words that describe a network apply only where the file leaves them open.
    With `for_particles`, what a format takes for a single agent, or for other agents, is read as plain actors.
    """
    given, formats = {key.lower(): value for key, value in (policy_args or {}).items()}, formats_for(policy_args or {})
    as_plain = _asks_for_plain(given)
    is_named = given.pop("format", None) is not None and not as_plain
    if isinstance(files, Path):
        files = CheckpointFiles(files, parts_in(files, formats) if files.is_dir() else {})
    try:
        saved, beside = CheckpointPath(files.path, files.parts), policy_file_for(files.path)
        for_particles |= "scenario" in beside.world
        formats = [one for one in formats if is_named or not (for_particles and one.single_agent)]
        picks_layers = {"key", "layers"} & {*beside.words, *(() if only_if_open else given)}
        format_ = None if as_plain or (picks_layers and not is_named) else format_of(saved, formats)
        if format_ is None and is_named:
            raise saved.loaded[1] or Malformed(f"is not in the {formats[0].name} format")
        if format_:
            try:
                checkpoint = _read(saved, format_, given, beside, only_if_open)
                if is_named or not (for_particles and _names_no_seats(checkpoint)):
                    return checkpoint
            except UnknownNetwork as unknown_network:
                # A fork can keep a trainer's keys around a network of its own.
                if is_named:
                    raise
                return _read_instead(saved, given, beside, unknown_network)
        return _read(saved, None, given, beside)
    except OSError as error:
        raise MarlStatsError(
            f"Cannot read {error.filename or files.path}: {error.strerror or error}. "
            "Check the path and its permissions."
        ) from error
    except UnknownNetwork as error:
        message = " ".join(filter(None, [f"{error.file or files.path} {error}.", error.way_out, _ANY_NETWORK]))
        raise Undescribed(message, error.keys if isinstance(error, Unsaid) else ()) from error
    except Malformed as error:
        raise MarlStatsError(f"{error.file or files.path} {error}. {error.way_out or _REPLACE}") from error


def _names_no_seats(checkpoint: Checkpoint) -> bool:
    return any(read_label(name).seat is None and not name[-1:].isdigit() for name in checkpoint.names or ())


def claims(candidate: Format, saved: CheckpointPath) -> bool:
    """Whether a format recognises a checkpoint."""
    try:
        return candidate.recognises(saved)
    except Exception as error:
        raise MarlStatsError(
            f"The {candidate.name} format raised {error!r} when asked about {saved.path}. It should answer False."
        ) from error


def format_of(saved: CheckpointPath, formats: Sequence[Format]) -> Format | None:
    """The one format that recognises a checkpoint, if any does."""
    own_files = dict(saved.opened)
    claimants = [candidate for candidate in formats if claims(candidate, saved)]
    saved.opened = own_files
    if len(claimants) > 1:
        raise MarlStatsError(
            f"{saved.path} fits the formats {listed(one.name for one in claimants)}. "
            "Choose one with `policy_args={'format': NAME}`."
        )
    return claimants[0] if claimants else None


def _read_instead(saved: CheckpointPath, given: Mapping[str, Any], beside: PolicyFile, first: Malformed) -> Checkpoint:
    """As plain actors. If they are not that either, the format's refusal says more."""
    try:
        return _read(saved, None, given, beside)
    except Unsaid as unsaid:
        raise Unsaid(f"{first}. As a plain actor, it {unsaid}", unsaid.way_out, unsaid.keys) from None
    except Malformed:
        raise first from None


def _read(
    saved: CheckpointPath,
    format_: Format | None,
    given: Mapping[str, Any],
    beside: PolicyFile,
    only_if_open: bool = False,
) -> Checkpoint:
    """Without a format, as plain actors."""
    name, open_settings = (format_.name, format_.settings) if format_ else (PLAIN, {})
    typed = {key: value for key, value in given.items() if key in KEYS and key not in open_settings}
    settings, changed = chosen_settings(open_settings, {key: given[key] for key in given if key not in typed}, name)
    fingerprint = FORMATS.fingerprint(format_, format_.read) if format_ else ""
    try:
        known = format_.read(saved, **settings) if format_ else None
        open_words = [key for key in KEYS if known is None or key in known.assumptions]
        reading = _reading({key: typed[key] for key in typed if key in open_words or not only_if_open}, beside)
        usual = known or read_plain(saved, reading)
        limit_agents(len(usual.actors))
        unsettled = {key: text for key, text in usual.assumptions.items() if key not in (*reading.said, *beside.world)}
        description = reading.applied_to(replace(usual, assumptions=unsettled, **beside.world))
        built = [_built(*pair) for pair in zip(description.actors, _owners(description), strict=True)]
    # An entry that is missing, or of another type, can surface as any of these.
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        # In a user's own format, the fault may as well be the format's.
        cause = f" ({error!r})" if fingerprint else ""
        raise Malformed(f"has the outline of the {name} format, but not its contents{cause}") from error
    actors, policies = zip(*built, strict=True)
    is_described = list(map(_how_it_runs, usual.actors)) != list(map(_how_it_runs, description.actors))
    if is_described and "activation" in usual.configured and "activation" in typed and not only_if_open:
        warn(f"`policy_args` overrides the activation that {name} was trained with.")
    fresh = [owner for owner, actor in zip(_owners(description), actors, strict=True) if looks_untrained(actor)]
    checkpoint = Checkpoint(
        **vars(replace(description, actors=actors)),
        path=saved.path,
        format=name,
        policies=policies,
        sha256=saved.sha256,
        file_digests=saved.file_digests | beside.digests,
        weights_digest=_weights_digest(actors, changed, fingerprint, is_described or bool(description.configured)),
        settings=changed,
        fingerprint=fingerprint,
        reading={**description.configured, **(reading.said if is_described else {})},
        fresh_actors=fresh,
        open_words=open_words,
    )
    return checkpoint.revised(description.revision)


def _reading(typed: Mapping[str, Any], beside: PolicyFile) -> Reading:
    reading, saved = Reading.of({**beside.words, **typed}), Reading.of(beside.words).said
    if beside.path:
        said = ", ".join(f"{key}={value}" for key, value in {**saved, **beside.world}.items())
        note(f"{beside.path} says {said or 'nothing'}.")
    if overridden := [key for key in saved if reading.said.get(key) != saved[key]]:
        warn(f"`policy_args` overrides the {joined(overridden)} that {beside.path} gives.")
    return reading


def _how_it_runs(actor: Actor) -> tuple:
    layers = [] if isinstance(actor.network, Policy) else list(actor.network)
    return repr(layers), actor.discrete, actor.append, actor.pads, actor.label


def _owners(description: Description) -> list[str]:
    """What messages call each actor."""
    if description.names:
        return list(description.names)
    is_team = description.usual_rules is not None and description.whole_team
    return [actor.label or (f"agent {seat}" if is_team else SOLE) for seat, actor in enumerate(description.actors)]


def _built(actor: Actor, owner: str) -> tuple[Actor, Policy]:
    """The actor with its weights checked, and its policy."""
    actor = replace(actor, weights=actor_weights(actor.weights, owner))
    if isinstance(actor.network, Policy):
        return actor, actor.network
    network = build_whole(actor.weights, actor.network, owner)
    return actor, replace(network, discrete=actor.discrete, fixed_mode=actor.fixed_mode, parts=actor.parts)


def _weights_digest(actors: Sequence[Actor], settings: Mapping[str, Any], fingerprint: str, is_described: bool) -> str:
    digest = hashlib.sha256(fingerprint.encode())
    if settings:
        digest.update(repr(sorted(settings.items())).encode())
    for actor in actors:
        # Our formats read the layers off the weights. A user's may take them from anywhere.
        if fingerprint and not isinstance(actor.network, Policy):
            digest.update(repr((actor.network, actor.discrete, actor.fixed_mode)).encode())
        if is_described:
            digest.update(repr(_how_it_runs(actor)).encode())
        for name, tensor in sorted(actor.weights.items()):
            digest.update(f"{name}{tuple(tensor.shape)}".encode())
            digest.update(tensor.float().numpy().tobytes())
    return digest.hexdigest()
