"""Keep what policies say beside their actions, such as the value that they expect."""

from collections.abc import Sequence

import numpy as np

from marl_stats.policies.policy import Policy
from marl_stats.rollout.seat_policies import SeatPolicies
from marl_stats.store.schema import VARIABLES, Variable


def logged_variables(policies: Sequence[Sequence[Policy]]) -> list[Variable]:
    """The variables that any of these policies logs beside its action."""
    names = dict.fromkeys(name for lineup in policies for policy in lineup for name in policy.logs)
    return [VARIABLES[name] for name in names]


def logs_of(seats: Sequence[SeatPolicies], variables: Sequence[Variable], action: np.ndarray) -> dict[str, np.ndarray]:
    """What the seats' policies logged, with NaN where a policy has no such variable or did not act."""
    if not variables:
        return {}
    logs = {one.name: np.full(action.shape[: len(one.dims) - 1], np.nan, np.float32) for one in variables}
    for seat, policies in enumerate(seats):
        for name, rows, by_step in policies.logs():
            values = by_step.cpu().numpy()
            logs[name][(rows, slice(values.shape[1]), seat, *map(slice, values.shape[2:]))] = values
    for values in logs.values():
        values[np.isnan(action[..., 0])] = np.nan
    return logs
