"""Generated files in the true layouts, played in the real environments and checked against plain torch."""

import copy
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import special, stats
from torch import nn

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.store.datasets import manifest_of
from marl_stats.worlds.draws import Draws
from marl_stats.worlds.external.take_cover import prepared
from tests.analysis.handmade import team_rows
from tests.checkpoints.formats import networks
from tests.checkpoints.formats.networks import Parts, Statistics, collected, mlp, saved
from tests.support import reference

pytestmark = pytest.mark.filterwarnings("ignore:builtin type [sS]wig.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def played(data, name, episode=1):
    own = data.isel(lineup=0, episode=episode, agent=0)
    return torch.from_numpy(own[name].values[: int(own.length)])


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [("LunarLanderContinuous-v2", 273.3, 61.0), ("LunarLander-v2", 273.5, 26.3), ("CartPole-v1", 268.1, 32.9)],
)
@pytest.mark.slow
def test_the_scores_of_public_ppo_checkpoints(cli, name, mean, deviation):
    result = cli(
        "collect",
        "--checkpoint",
        reference(f"checkpoints/jagrinberg/trained_models/ppo/{name}.pt"),
        "--episodes",
        20,
        "--workers",
        1,
    )
    assert ("is retired" in result.stderr) == name.endswith("v2")
    row = team_rows(marl_stats.summarize())["self-play"]
    assert abs(row.estimate - mean) < 3 * np.hypot(row.standard_error, deviation / np.sqrt(20))
    assert "a2c_ppo_acktr" not in sys.modules


@pytest.mark.slow
def test_a_public_mujoco_checkpoint():
    data = collected(reference("checkpoints/thaihungle/trained_models/ppo/HalfCheetah-v2.pt"), episodes=3)
    assert (data.scenario, data.length.min(), data.truncated.min()) == ("HalfCheetah-v4", 1000, 1)
    assert 0 < data.reward.sum("step").mean() < 1217 + 3 * 1075 * np.sqrt(2 / 3)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_recurrent_gaussian_actor_critic(zipped):
    towers = {name: mlp(8, 8, 8, activation=nn.Tanh, last=True) for name in ("actor", "critic")}
    base = Parts(gru=nn.GRU(3, 8), critic_linear=nn.Linear(8, 1), **towers)
    policy = Parts(
        base=base, dist=Parts(fc_mean=nn.Linear(8, 1), logstd=Parts(_bias=nn.Parameter(torch.tensor([[-1.0]]))))
    )
    statistics = Statistics(np.array([0.1, -0.2, 0.3]), np.array([0.5, 2.0, 1e-4]))
    path = saved([policy, statistics], "ppo/Pendulum-v0nupdates=30.pt", _use_new_zipfile_serialization=zipped)
    for mode in ("greedy", "sample"):
        data = collected(path, actions=mode)
        seen = ((played(data, "observation").numpy() - statistics.mean) / np.sqrt(statistics.var + 1e-8)).clip(-10, 10)
        hidden, _ = base.gru(torch.from_numpy(seen).float())
        torch.testing.assert_close(
            played(data, "value"), base.critic_linear(base.critic(hidden))[:, 0], atol=1e-4, rtol=0
        )
        noise = (played(data, "action") - policy.dist.fc_mean(base.actor(hidden))) / played(data, "action_std")
        assert noise.abs().max() < 1e-3 if mode == "greedy" else stats.kstest(noise[:, 0], "norm").pvalue > 0.01
        assert (data.action_mode, data.action_std.max()) == (mode, pytest.approx(np.exp(-1)))


def new_lives(data):
    """For each step of Breakout, whether it is the first of a life."""
    lives = [6, 5, *played(data, "info_lives").tolist()[:-1]]
    assert lives[-1] < 5
    return np.diff(lives) < 0


def assert_stacks_restart(data, padding):
    images = played(data, "image_agent_0")
    for step, is_new in enumerate(new_lives(data)):
        older = padding(images[step, -1]) if is_new else images[step - 1, 1:]
        assert images[step, -1].any()
        assert (images[step, :3] == older).all()


def cnn_actor_critic(actions=4, **parts):
    convolutions = (part for pair in networks.atari_convolutions(4) for part in pair)
    main = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(3136, 32), nn.ReLU())
    base = Parts(main=main, critic_linear=nn.Linear(32, 1), **parts)
    return Parts(base=base, dist=Parts(linear=nn.Linear(32, actions)))


@pytest.mark.slow
def test_a_cnn_actor_critic_forgets_at_each_life():
    policy = cnn_actor_critic(gru=nn.GRU(32, 32))
    base = policy.base
    path = saved([policy, None], "a2c/BreakoutNoFrameskip-v4.pt")
    data = collected(path, steps=45, save_images=True, actions="sample")
    assert_stacks_restart(data, torch.zeros_like)
    assert (played(data, "info_episode_frame_number")[:12].diff() == 4).all()
    features = base.main(played(data, "image_agent_0") / 255)
    lives = features.tensor_split(np.flatnonzero(new_lives(data))[1:].tolist())
    hidden = torch.cat([base.gru(life)[0] for life in lives])
    torch.testing.assert_close(played(data, "value"), base.critic_linear(hidden)[:, 0], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("game", "actions", "has_lives"), [("Breakout", 4, True), ("Pong", 6, False)])
def test_forgetting_is_part_of_the_plan_only_in_games_with_lives(game, actions, has_lives):
    path = saved([cnn_actor_critic(actions), None], f"a2c/{game}NoFrameskip-v4.pt")
    (source,) = manifest_of(collected(path, steps=1, episodes=1)).sources
    assert (source.weights != load_checkpoint(Path(path)).weights_digest) == has_lives
    assert (source.weights in source.in_plan()) == has_lives


def with_split_biases(module):
    """As ACKTR leaves a module."""
    if isinstance(module, nn.Linear | nn.Conv2d):
        bias, module.bias = module.bias, None
        return Parts(module=module, add_bias=Parts(_bias=nn.Parameter(bias[:, None])))
    for name, child in list(module.named_children()):
        setattr(module, name, with_split_biases(child))
    return module


@pytest.mark.parametrize(("stacked", "acktr"), [(1, False), (4, True)])
def test_an_mlp_of_2017(stacked, acktr):
    actor, critic = (mlp(3 * stacked, 8, 8, 1, activation=nn.Tanh) for _ in range(2))
    head = Parts(fc_mean=actor[4], logstd=Parts(_bias=nn.Parameter(torch.zeros(1, 1))))
    policy = Parts(a_fc1=actor[0], a_fc2=actor[2], v_fc1=critic[0], v_fc2=critic[2], v_fc3=critic[4], dist=head)
    policy = with_split_biases(copy.deepcopy(policy)) if acktr else policy
    data = collected(saved([policy, Statistics(np.ones(3), np.full(3, 4.0))], "ppo/Pendulum-v0.pt"), steps=6)
    seen = torch.cat([torch.zeros(stacked - 1, 3), (played(data, "observation") - 1) / 2])
    stacks = torch.stack([seen[step : step + stacked].flatten() for step in range(6)])
    torch.testing.assert_close(played(data, "action"), actor(stacks))
    torch.testing.assert_close(played(data, "value"), critic(stacks)[:, 0])


@pytest.mark.parametrize("layout", ["named", "sequential", "base", "acktr"])
def test_the_cnn_in_each_layout(layout):
    policy = cnn_actor_critic()
    main, critic, dist = policy.base.main, policy.base.critic_linear, policy.dist
    layouts = {
        "named": Parts(conv1=main[0], conv2=main[2], conv3=main[4], linear1=main[7], critic_linear=critic, dist=dist),
        "sequential": Parts(main=main, critic_linear=critic, dist=dist),
        "base": policy,
        "acktr": with_split_biases(copy.deepcopy(policy)),
    }
    images = torch.rand(2, 4, 84, 84)
    decision = (
        load_checkpoint(Path(saved([layouts[layout], None], "a.pt"))).policies[0].decide(255 * images, None, None)
    )
    torch.testing.assert_close(decision.output, dist.linear(main(images)))
    torch.testing.assert_close(decision.logged["value"], critic(main(images))[:, 0])


def history_network(width):
    conv2 = nn.Sequential(*networks.atari_convolutions(1), nn.Flatten(), nn.Linear(3136, 8))
    conv2[4].weight *= 100
    conv1 = nn.Sequential(*networks.atari_convolutions(4), nn.Flatten())
    heads = {"pi": nn.Linear(16, 4), "val": nn.Linear(16, 1)}
    return Parts(conv1=conv1, conv2=conv2, rnn=nn.GRU(8, 16), fc=mlp(width, 16, last=True), **heads)


def history_value(net, mode, length, stacks):
    """The value at the last of these stacks, which are those of one life."""
    frames = net.conv2(torch.cat([torch.zeros(length, 1, 84, 84), stacks[:, -1:]])[-length:])
    recent = frames.softmax(1).flatten() if mode == "concat" else net.rnn(frames)[0][-1]
    return net.val(net.fc(recent if mode == "no_i" else torch.cat([net.conv1(stacks[-1:])[0], recent])))


@pytest.mark.slow
def test_the_frame_history_is_cleared_by_a_lost_life(caplog):
    net = history_network(3136 + 16)
    with caplog.at_level("INFO", "marl_stats"):
        data = collected(saved([net.state_dict()], "m/1.pt"), env="BreakoutNoFrameskip-v4", steps=45, save_images=True)
    assert "it is given 32" in caplog.text
    assert data.action_mode == "sample"
    assert_stacks_restart(data, torch.clone)
    lives = (played(data, "image_agent_0") / 255).tensor_split(np.flatnonzero(new_lives(data))[1:].tolist())
    values = [history_value(net, "rnn", 32, life[: step + 1]) for life in lives for step in range(len(life))]
    torch.testing.assert_close(played(data, "value"), torch.cat(values), atol=2e-6, rtol=0)


@pytest.mark.parametrize(
    ("mode", "length", "width", "settings"),
    [
        ("rnn", 3, 3136 + 16, {"history": 3}),
        ("no_i", 3, 16, {"history": 3}),
        ("concat", 4, 3136 + 4 * 8, {}),
        ("concat", 2, 3136 + 2 * 8, {"mode": "concat"}),
    ],
)
def test_the_modes_and_lengths_of_a_frame_history(mode, length, width, settings):
    net, stacks, memory = history_network(width), torch.rand(5, 4, 84, 84), None
    (policy,) = load_checkpoint(Path(saved(net.state_dict(), "m.pt")), settings).policies
    for step in range(5):
        decision = policy.decide(255 * stacks[step : step + 1], memory, None)
        memory = decision.memory
        torch.testing.assert_close(decision.logged["value"], history_value(net, mode, length, stacks[: step + 1]))


def test_settings_that_contradict_a_frame_history():
    path = Path(saved(history_network(3136 + 4 * 8).state_dict(), "m.pt"))
    for settings, expected in (({"history": 5}, "joins 4 frames"), ({"mode": "rnn"}, "does not fit the mode rnn")):
        with pytest.raises(marl_stats.MarlStatsError, match=expected):
            load_checkpoint(path, settings)


def test_ddpg_with_a_frame_skip():
    actor = networks.DDPGActor(3, 1)
    data = collected(saved(Parts(module=actor).state_dict(), "m/ddpg_actor_Pendulum-v0_final"), frame_skip=3)
    torch.testing.assert_close(played(data, "action"), 2 * actor(played(data, "observation")), atol=1e-5, rtol=0)
    env = gymnasium.make("Pendulum-v1")
    env.reset(seed=data.reset_seed[0, 1].item())
    rewards = [env.step(action)[1] for action in np.repeat(played(data, "action").numpy(), 3, axis=0)[:200]]
    assert (data.sizes["step"], played(data, "reward").sum()) == (67, pytest.approx(sum(rewards), rel=1e-5))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* is untrained")
def test_dqn_goes_through_the_whole_pipeline(cli):
    nets = [networks.QNetwork(4, 2) for _ in range(2)]
    paths = [saved(net, f"dqn/seed{run}.pkl") for run, net in enumerate(nets)]
    data, again = (collected(paths, env="CartPole-v1", episodes=20, workers=workers) for workers in (1, 2))
    assert data.identical(again)
    assert (played(data, "action").argmax(1) == nets[0](played(data, "observation")).argmax(1)).all()
    assert (data.terminated.min(), data.truncated.max(), data.sizes["step"]) == (1, 0, 500)
    assert team_rows(marl_stats.summarize())["self-play"].estimate == pytest.approx(data.length.mean().item())
    assert marl_stats.plot("steps").axes[0].lines[0].get_ydata()[-1] == pytest.approx(data.length.mean().item())
    assert "Behaviour" in Path(cli("report").stdout.strip()).read_text(encoding="utf-8")
    with Image.open(cli("replay", "--episode", 3, "--lineup", "seed0").stdout.strip()) as video:
        assert video.n_frames == data.length[0, 3]
    assert "single agent" in cli("inspect", paths[0]).stdout


def test_what_a_single_agent_refuses(refused):
    path = saved(networks.QNetwork(4, 2), "dqn/model.pkl")
    assert "Name it with --env" in refused("collect", "--checkpoint", path)
    for arguments, expected in {
        "--env CartPol-v1": "did you mean 'CartPole-v1'",
        "--env Acrobot-v1": "observes 6 numbers, but its policy takes 4",
        "--env CartPole-v1 --policy-arg horizon=3": "Unknown --policy-arg for DQN 'horizon'",
    }.items():
        assert expected in refused("collect", "--checkpoint", path, *arguments.split())


@pytest.mark.slow
def test_a_missing_extra_is_answered_with_its_command():
    code = "import sys; sys.modules['Box2D'] = None; from marl_stats.cli import main; main()"
    arguments = ["collect", "--env", "LunarLander-v3", "--seat", "agent_0=random"]
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert result.stderr.endswith("pip install '.[box2d]'\n")


class Sine(nn.Module):
    def forward(self, x):
        return x.sin()


@pytest.mark.parametrize(
    ("planner", "activation", "is_revised"),
    [
        ("mppi", "selu", False),
        ("mppi", "sine", True),
        ("hybrid", "selu", True),
        ("hybrid", "sine", True),
        ("shooting", "selu", False),
        ("feedback", "selu", True),
        ("feedback_afresh", "selu", False),
    ],
)
def test_planners_against_their_definitions(planner, activation, is_revised, caplog):
    if activation == "sine":
        model = Parts(mu=mlp(4, 16, 3, activation=Sine), reward_fun=mlp(4, 16, 1))
        policy = Parts(mu=mlp(3, 8, 1, activation=Sine), log_std=mlp(3, 8, 1))
    else:
        model = Parts(mu=mlp(4, 16, 3, activation=nn.SELU), reward_fun=mlp(4, 16, 1, activation=nn.SELU))
        policy = Parts(mu=mlp(3, 8, 2))
    saved(policy.state_dict(), "m/policy_9.pt")
    settings = {"planner": planner, "activation": activation}
    with caplog.at_level("INFO", "marl_stats"):
        data = collected(saved(model.state_dict(), "m/model_9.pt"), env="Pendulum-v1", steps=3, policy_args=settings)
    assert "`frame_skip`" in caplog.text
    assert "which activation" not in caplog.text
    (source,) = manifest_of(data).sources
    assert (source.weights in source.in_plan()) == is_revised

    def guide(state):
        return (policy.mu(state), policy.log_std(state)) if activation == "sine" else policy.mu(state).chunk(2, 1)

    def rewards(state, act):
        for t in range(5):
            both = torch.cat([state, act(t, state)], -1)
            yield model.reward_fun(both)[..., 0]
            state = state + model.mu(both)

    plan, gain, target = (torch.zeros(5, *shape, requires_grad=True) for shape in ((1,), (1, 3), (3,)))
    optimiser = torch.optim.SGD([plan], 0.02) if planner == "shooting" else torch.optim.Adam([plan, gain, target], 0.1)
    for step, state in enumerate(played(data, "observation")):
        for part in (plan, gain, target):
            part[:-1], part[-1] = part[1:].clone(), 0
        if planner == "feedback_afresh":
            optimiser.state.clear()
        if planner not in ("mppi", "hybrid"):

            def act(t, now):
                return plan[t].tanh() if planner == "shooting" else gain[t] @ (target[t] - now) + plan[t]

            for _ in range(2):
                with torch.enable_grad():
                    optimiser.zero_grad()
                    (-sum(rewards(state, act))).backward()
                optimiser.step()
            action = act(0, state)
        else:
            draws = (
                torch.tensor(special.ndtri(Draws(1, range(1, 2)).uniform(f"plan/0/{step}", 200))).float().view(5, 40, 1)
            )
            tried = []

            def sample(t, now, draws=draws, tried=tried):
                mean, log_std = guide(now) if planner == "hybrid" else (plan[t], torch.tensor(0.2).log())
                spread = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
                drawn = mean + spread.scale * draws[t]
                if planner == "hybrid":
                    tried.append((drawn.tanh(), spread.log_prob(drawn.tanh() - plan[t])[:, 0]))
                else:
                    tried.append((drawn, spread.log_prob(drawn)[:, 0]))
                return tried[-1][0]

            paid = list(rewards(state.expand(40, 3), sample))
            for t, (actions, density) in enumerate(tried):
                score = sum(paid[t:]) + 0.1 * density
                weights = ((score - score.max()) / 0.1).exp() + 1e-5
                plan[t] += weights / weights.sum() @ (actions - plan[t])
            action = plan[0]
        torch.testing.assert_close(played(data, "action")[step], 2 * action.clamp(-1, 1), atol=1e-4, rtol=0)


def test_a_guide_with_sine_gives_its_model_away():
    saved(Parts(mu=mlp(3, 8, 1), log_std=mlp(3, 8, 1)).state_dict(), "policy_final.pt")
    path = saved(Parts(mu=mlp(4, 16, 3), reward_fun=mlp(4, 16, 1)).state_dict(), "model_final.pt")
    with pytest.warns(marl_stats.MarlStatsWarning, match="trained with sine"):
        load_checkpoint(Path(path), {"planner": "hybrid"})


def test_frames_are_prepared_as_the_vae_was_trained():
    screen = np.full((3, 120, 160), 50, np.uint8)
    screen[2, :, 80:], screen[0] = 150, 110
    assert prepared(screen)[:, 0, [0, -1]].tolist() == [[152, 152], [255, 255], [255, 254]]


@pytest.mark.slow
def test_world_models_awake_and_dreaming(cli):
    vae, rnn, controller = networks.world_model()
    controller.fc[2].weight *= 12
    # The first of five components is certain and has next to no noise, and dreams end after a few steps.
    mixture = rnn.output.bias[:-1].view(3, 64, 5)
    mixture[0, :, 0], mixture[2], rnn.output.bias[-1] = 100, -30, -0.02
    for name, part in (("vae", vae), ("rnn", rnn), ("controller", controller)):
        saved({"model": part.state_dict()}, f"doom/run1/{name}_stage1.pth")
    np.savez("doom/run1/init_z.npz", mus=np.random.default_rng(0).normal(size=(5, 64)), logvars=np.zeros((5, 64)))
    real, dream = (collected("doom/run1", env=env, steps=15, episodes=3, save_images=True) for env in (None, "dream"))
    assert {path.name for path in Path().iterdir()} == {"doom", "outputs"}

    features = vae.encoder(played(real, "image_agent_0") / 255).flatten(1)
    noise = np.vstack([special.ndtri(Draws(1, range(1, 2)).uniform(f"latent/0/{step}", 64)) for step in range(15)])
    latents = vae.mu(features) + (vae.logvar(features) / 2).exp() * torch.tensor(noise).float()
    for data, seen in ((real, latents), (dream, played(dream, "observation"))):
        state = torch.zeros(512), torch.zeros(512)
        for step, z in enumerate(seen):
            push = controller.fc(torch.cat([*state, z])).item()
            action = 0 if push < -1 / 3 else 1 if push > 1 / 3 else 2
            assert played(data, "action")[step].argmax() == action
            state = rnn.rnn(torch.cat([z, rnn.action_embed.weight[action]]), state)
            if data is dream:
                output = rnn.output(state[0])
                assert (output[-1] > 0) == (step == len(seen) - 1 and dream.terminated[0, 1, 0].item() == 1)
                for following in seen[step + 1 : step + 2]:
                    torch.testing.assert_close(following, output[320:640:5], atol=1e-5, rtol=0)
    assert len(set(played(real, "action").argmax(1).tolist())) > 1
    decoded = vae.decoder(vae.h(played(dream, "observation"))[..., None, None]).sigmoid().flip(1).movedim(1, -1)
    assert (played(dream, "image_picture") - 255 * decoded).abs().max() < 0.51
    assert (real.reward.sum("step") == 15).all()

    assert "doom minus doom (dream)" in cli("compare").stdout
    for store in Path("outputs").rglob("*.zarr"):
        assert Path(cli("replay", store).stdout.strip()).stat().st_size > 1000
    assert load_checkpoint(Path("doom/run1")).format == "World Models"
