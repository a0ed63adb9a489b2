"""Time VMAS or JaxMARL on the benchmark's actors. benchmark.py runs this in the peers' own environment.

Arguments: the peer, the scenario and an .npz of actors. It tries batch sizes and thread counts and prints the best.
Then, for each line of input, it prints that setting's steps per second. Compilation is left out, and nothing is stored.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

STEPS = 25
BATCHES = (1024, 4096, 16_384, 65_536)

Actors = list[list[tuple[np.ndarray, np.ndarray]]]  # seat, layer, (weight, bias)
Trial = tuple[str, int, Callable[[], Any]]


def logits(layers: Any, seen: Any, relu: Callable[[Any], Any]) -> Any:
    """A peer's observation can be narrower than ours, and is then spared that work."""
    for depth, (weight, bias) in enumerate(layers):
        seen = seen[..., : weight.shape[1]] @ weight[:, : seen.shape[-1]].T + bias
        seen = relu(seen) if depth < len(layers) - 1 else seen
    return seen


def vmas_trials(scenario: str, actors: Actors) -> Iterator[Trial]:
    import torch
    import vmas

    layers = [[tuple(map(torch.from_numpy, layer)) for layer in actor] for actor in actors]
    for batch in BATCHES:
        env = vmas.make_env(scenario, num_envs=batch, device="cpu", continuous_actions=False, seed=0)
        for threads in range(1, (os.cpu_count() or 1) + 1):

            @torch.no_grad()
            def episode(env: Any = env, threads: int = threads) -> None:
                torch.set_num_threads(threads)
                seen = env.reset()
                for _ in range(STEPS):
                    choices = [
                        logits(own, view, torch.relu_).argmax(-1, keepdim=True)
                        for own, view in zip(layers, seen, strict=True)
                    ]
                    sizes = [env.get_agent_action_size(agent) for agent in env.agents]
                    seen, *_ = env.step([choice.expand(-1, size) for choice, size in zip(choices, sizes, strict=True)])

            yield f"{batch:,} worlds, {threads} threads", batch, episode


def jaxmarl_trials(scenario: str, actors: Actors) -> Iterator[Trial]:
    import jax
    import jaxmarl

    env = jaxmarl.make(next(name for name in jaxmarl.registered_envs if name.startswith(f"MPE_{scenario}_v")))

    def one_episode(key: Any) -> Any:
        def step(carried: Any, key: Any) -> Any:
            seen, state = carried
            choices = {
                agent: logits(own, seen[agent], jax.nn.relu).argmax()
                for agent, own in zip(env.agents, actors, strict=True)
            }
            # Unlike step, step_env spares the reset that it would compute at every step.
            seen, state, rewards, *_ = env.step_env(key, state, choices)
            return (seen, state), sum(rewards.values())

        return jax.lax.scan(step, env.reset(key), jax.random.split(key, STEPS))[1].sum()

    episodes = jax.jit(jax.vmap(one_episode))
    for batch in BATCHES:
        keys = jax.random.split(jax.random.PRNGKey(0), batch)
        yield f"{batch:,} worlds, XLA's threads", batch, lambda keys=keys: episodes(keys).block_until_ready()  # type: ignore[misc]


def rate(batch: int, episode: Callable[[], Any], seconds: float) -> float:
    start, rounds = time.perf_counter(), 0
    while not rounds or time.perf_counter() - start < seconds:
        episode()
        rounds += 1
    return rounds * batch * STEPS / (time.perf_counter() - start)


def main(peer: str, scenario: str, path: str) -> None:
    with np.load(path) as saved:
        actors = [
            [(saved[f"{seat}.{depth}.weight"], saved[f"{seat}.{depth}.bias"]) for depth in range(3)]
            for seat in range(len(saved) // 6)
        ]
    # The peers print notices of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    trials = list({"VMAS": vmas_trials, "JaxMARL": jaxmarl_trials}[peer](scenario, actors))
    # The best of three passes leaves out compilation and passing disturbances.
    passes = [[rate(batch, episode, 0.3) for _, batch, episode in trials] for _ in range(3)]
    setting, batch, episode = trials[int(np.max(passes, axis=0).argmax())]
    print(setting, file=answers, flush=True)
    for _ in sys.stdin:
        print(rate(batch, episode, 2), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
