"""Give a checkpoint's actors their seats, by their labels where those fit, and otherwise by their sizes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from toolz import groupby

from marl_stats.checkpoints.format import Actor
from marl_stats.checkpoints.labels import Label, read_label
from marl_stats.errors import note, warn
from marl_stats.naming import joined, listed, natural_key
from marl_stats.policies.network import Network
from marl_stats.policies.policy import Policy
from marl_stats.policies.translated import Spilling, Translated


@dataclass(frozen=True)
class Place:
    """What an actor must match in a seat."""

    name: str
    side: str
    inputs: int
    # The widths of output that it can take from a discrete policy (True) and a continuous one, the usual first.
    outputs: Mapping[bool, Sequence[int]]


@dataclass(frozen=True)
class Entrant:
    """An actor that looks for a seat."""

    label: str
    actor: Actor
    policy: Policy

    def __str__(self) -> str:
        return f"actor {self.label}" if self.label.isdecimal() else self.label or "the actor"


@dataclass(frozen=True)
class Seating:
    """Each seat's policy. A seat that the checkpoint has no actor for has None."""

    policies: Sequence[Policy | None]
    # Each completes a sentence that begins with the checkpoint's name.
    notes: Sequence[str] = field(default_factory=list)
    warnings: Sequence[str] = field(default_factory=list)

    def has_whole_sides(self, places: Sequence[Place]) -> bool:
        filled = {(place.side, policy is None) for place, policy in zip(places, self.policies, strict=True)}
        return len(filled) == len({place.side for place in places})

    def report(self, who: str) -> None:
        for message in self.notes:
            note(f"{who}: {message}")
        for message in self.warnings:
            warn(f"{who}: {message}")


def in_seat(entrant: Entrant, places: Sequence[Place], seat: int) -> Policy | None:
    """The actor as it plays in this seat, given its id and its last action, or None if it does not fit."""
    actor, policy, place = entrant.actor, entrant.policy, places[seat]
    if not (actor.append or actor.pads) or not isinstance(policy, Network):
        return policy if policy.inputs == place.inputs else None
    # A network is shared by all agents, by a side, or by those who see alike. Its width shows which.
    same_side = [other for other in places if other.side == place.side]
    for group in (list(places), same_side, [other for other in places if other.inputs == place.inputs]):
        widths = {"observation": max(other.inputs for other in group) if actor.pads else place.inputs}
        widths |= {part: len(group) if part == "id" else policy.outputs for part in actor.append}
        if sum(widths.values()) == policy.inputs:
            takes = place.outputs[policy.discrete]
            outputs = min(takes[0], policy.outputs) if actor.pads and policy.outputs not in takes else policy.outputs
            if actor.spills and policy.discrete and outputs < policy.outputs:
                unmasked = policy.seated(widths, place.inputs, group.index(place), policy.outputs)
                return Translated(unmasked, Spilling(outputs), outputs)
            return policy.seated(widths, place.inputs, group.index(place), outputs)
    return None


def seat_actors(entrants: Sequence[Entrant], places: Sequence[Place]) -> Seating | None:
    """None where the actors are not for this world."""
    fits = [_fitting_seats(entrant, places) for entrant in entrants]
    kept = [index for index, own in enumerate(fits) if own]
    if not kept:
        return None
    own, own_fits = [entrants[index] for index in kept], [fits[index] for index in kept]
    if len(entrants) == 1:
        return _alone(own[0], own_fits[0], places)
    by_label = next((seats for seats in _by_labels(own, places) if _can_take(seats, own_fits)), None)
    if (seats := by_label or _by_sizes(own, own_fits)) is None:
        return None
    policies = {seat: fitting[seat] for taken, fitting in zip(seats, own_fits, strict=True) for seat in taken}
    warnings, notes = [], []
    if misfits := [
        f"{one} ({one.policy.inputs} inputs)" for one, fitting in zip(entrants, fits, strict=True) if not fitting
    ]:
        if len(policies) < len(places):
            return None
        warnings.append(f"no seat of this world fits {joined(misfits)}, which does not play.")
    who_plays = listed(f"{one} as {_names(taken, places)}" for one, taken in zip(own, seats, strict=True))
    if not by_label:
        warnings.append(f"the actors' names do not match their sizes, so the sizes decide: {who_plays}.")
    elif [one.label for one in own] != [_names(taken, places) for taken in seats]:
        notes.append(f"seated {who_plays}.")
    return Seating([policies.get(seat) for seat in range(len(places))], notes, warnings)


def _fitting_seats(entrant: Entrant, places: Sequence[Place]) -> dict[int, Policy]:
    """Outputs only narrow the choice: where they fit no seat, the world explains that better."""
    seen = {seat: policy for seat in range(len(places)) if (policy := in_seat(entrant, places, seat))}
    acted = {seat: one for seat, one in seen.items() if one.outputs in places[seat].outputs[one.discrete]}
    return acted or seen


def _alone(entrant: Entrant, fitting: Mapping[int, Policy], places: Sequence[Place]) -> Seating:
    label = read_label(entrant.label)
    named = _with_role(label.kind, places) if label.kind != "agent" else []
    seats = [seat for seat in fitting if seat in named] or list(fitting)
    plays, notes, warnings = _names(seats, places), [], []
    if named and not set(named) & set(seats):
        warnings.append(f"its name says {entrant.label}, but its size fits only {plays}, so it plays there.")
    elif label.seat is not None and len(seats) > 1:
        warnings.append(f"its one actor is called {entrant.label}, but plays {plays}. Are the others' files missing?")
    elif len(places) > 1:
        notes.append(f"its one actor is for {plays}.")
    return Seating([fitting[seat] if seat in seats else None for seat in range(len(places))], notes, warnings)


def _by_labels(entrants: Sequence[Entrant], places: Sequence[Place]) -> Iterator[list[list[int]]]:
    """The seats that each label can mean, the likeliest meaning first."""
    names, labels = [place.name for place in places], [read_label(one.label) for one in entrants]
    for label in labels:
        label.seat = label.bare[0] if label.seat is None and label.bare else label.seat
    yield [[names.index(one.label)] if one.label in names else [] for one in entrants]
    groups = [name.rpartition("_")[0] for name in names]
    yield [[seat for seat, group in enumerate(groups) if group and group == one.label] for one in entrants]
    for first in (0, 1):
        yield [_numbered(label, _with_role(label.kind, places), first) for label in labels]
        yield [_numbered(label, range(len(places)), first) for label in labels]


def _numbered(label: Label, seats: Sequence[int], first: int) -> list[int]:
    if label.seat is None:
        return list(seats)
    return [seats[label.seat - first]] if 0 <= label.seat - first < len(seats) else []


def _with_role(role: str, places: Sequence[Place]) -> list[int]:
    by_name = [seat for seat, place in enumerate(places) if role and read_label(place.name).kind == role]
    return by_name or [seat for seat, place in enumerate(places) if place.side == role]


def _can_take(seats: Sequence[Sequence[int]], fits: Sequence[Mapping[int, Policy]]) -> bool:
    taken = [seat for own in seats for seat in own]
    all_fit = all(own and set(own) <= set(fitting) for own, fitting in zip(seats, fits, strict=True))
    return all_fit and len(set(taken)) == len(taken)


def _by_sizes(entrants: Sequence[Entrant], fits: Sequence[Mapping[int, Policy]]) -> list[list[int]] | None:
    """Actors of one size take the seats of that size in the order of their labels. One alone takes them all."""
    seats: dict[int, list[int]] = {}
    for fitting, alike in groupby(lambda index: tuple(fits[index]), range(len(fits))).items():
        if len(alike) > len(fitting):
            return None
        ordered = sorted(alike, key=lambda index: natural_key(entrants[index].label))
        seats |= {index: [seat] if alike[1:] else list(fitting) for index, seat in zip(ordered, fitting, strict=False)}
    found = [seats[index] for index in range(len(fits))]
    return found if _can_take(found, fits) else None


def _names(seats: Sequence[int], places: Sequence[Place]) -> str:
    names = [places[seat].name for seat in seats]
    return joined(names) if len(names) < 5 else f"{names[0]} to {names[-1]}"
