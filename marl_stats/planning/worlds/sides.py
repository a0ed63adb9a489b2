"""Give an external world's seats the sides that the user states."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from marl_stats.errors import MarlStatsError, unknown
from marl_stats.naming import as_known, listed
from marl_stats.worlds.interface import World


def state_sides(world: World, stated: Mapping[str, str]) -> str:
    """Change the world's seats. Returns a text that tells their sides from the world's own, or an empty one."""
    if not stated:
        return ""
    names = [seat.name for seat in world.seats]
    sides: dict[str, str] = {}
    for pattern, side in stated.items():
        meant = [name for name in names if name == as_known(pattern, names) or fnmatchcase(name, pattern)]
        if not meant:
            raise unknown("agent in `sides`", pattern, names)
        for name in meant:
            if sides.setdefault(name, side) != side:
                raise MarlStatsError(f"`sides` puts {name} on two sides ({sides[name]}, {side}). Drop one.")
    if missing := [name for name in names if name not in sides]:
        raise MarlStatsError(f"`sides` leaves out {listed(missing)}. Give every agent a side; a name may hold a *.")
    if taken := [side for name, side in sides.items() if side in names and side != name]:
        raise MarlStatsError(f"`sides` calls a side {taken[0]}, which is an agent's name. Choose another.")
    if all(seat.side == sides[seat.name] for seat in world.seats):
        return ""
    world.seats = [replace(seat, side=sides[seat.name]) for seat in world.seats]
    return f"sides {[sides[name] for name in names]}"
