"""Write the files beside this one with the real AgileRL (2.58), in an environment that has it installed."""

from pathlib import Path

import numpy as np
import torch
from agilerl.algorithms import MADDPG, MATD3
from gymnasium import spaces


def box(width, low=-np.inf, high=np.inf):
    return spaces.Box(low, high, (width,), np.float32)


if __name__ == "__main__":
    torch.manual_seed(0)
    # The agents of the first are not in the world's order, and those of the second share one network.
    teams = {
        "discrete": (MADDPG, {"listener_0": (11, spaces.Discrete(5)), "speaker_0": (3, spaces.Discrete(3))}),
        "continuous": (MATD3, {f"agent_{index}": (18, box(5, 0, 1)) for index in range(3)}),
    }
    for name, (algorithm, agents) in teams.items():
        sizes = {
            "latent_dim": 16,
            "encoder_config": {"hidden_size": [16]},
            "head_config": {"hidden_size": [16], "activation": "ELU"},
        }
        widths, actions = zip(*agents.values(), strict=True)
        team = algorithm([box(width) for width in widths], list(actions), agent_ids=list(agents), net_config=sizes)
        with torch.no_grad():
            for parameter in team.actors.parameters():
                parameter.normal_(0, 0.4)
        team.save_checkpoint(str(Path(__file__).with_name(f"{name}.pt")))
        seen = {agent: torch.randn(20, width).numpy() for agent, (width, _) in agents.items()}
        team.set_training_mode(False)
        expected = team.get_action(seen)[0]
        if name == "discrete":
            # Its Gumbel softmax samples even in evaluation, so the logits are read from before it.
            for agent, actor in team.actors.items():
                expected[agent] = (
                    actor.head_net.model[:-1](actor.encoder(torch.from_numpy(seen[agent]))).detach().numpy()
                )
        arrays = {
            f"{agent}.{kind}": values[agent]
            for kind, values in (("seen", seen), ("output", expected))
            for agent in agents
        }
        np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **arrays)
