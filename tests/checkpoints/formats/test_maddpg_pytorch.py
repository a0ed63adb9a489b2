import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import marl_stats
from marl_stats.checkpoints.loading import load_checkpoint
from marl_stats.checkpoints.similarity import weight_correlation
from marl_stats.errors import MarlStatsError
from tests.support import LISTENER, SIZES, actors, reference, save_checkpoint


def outputs(policy, observations):
    return policy.decide(observations, None, None).output


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("discrete", [True, False])
def test_outputs_equal_plain_torch(zipped, discrete):
    team = actors(SIZES[LISTENER])
    path = save_checkpoint(Path("model.pt"), team, discrete=discrete, _use_new_zipfile_serialization=zipped)
    for actor, policy in zip(team, load_checkpoint(path).policies, strict=True):
        observations = torch.randn(50, policy.inputs)
        expected = actor(observations) if discrete else actor(observations).tanh()
        torch.testing.assert_close(outputs(policy, observations), expected.detach())


def test_data_parallel_prefix_is_dropped():
    (actor,) = actors(SIZES["simple"])
    plain = load_checkpoint(save_checkpoint(Path("plain.pt"), [actor]))
    wrapped = load_checkpoint(save_checkpoint(Path("wrapped.pt"), [torch.nn.ModuleDict({"module": actor})]))
    assert wrapped.weights_digest == plain.weights_digest
    assert wrapped.sha256 != plain.sha256


@pytest.mark.parametrize("variant", ["recurrent", "convolutional"])
def test_the_logits_of_the_forks_networks(variant):
    (policy,) = load_checkpoint(reference(f"checkpoints/network-variants/{variant}.pt")).policies
    with np.load(reference(f"checkpoints/network-variants/{variant}.npz")) as expected:
        np.testing.assert_allclose(
            outputs(policy, torch.from_numpy(expected["observation"]).float()), expected["logits"], atol=1e-5
        )


def test_a_file_saved_on_a_gpu():
    path = reference("checkpoints/mauricemager/models/simple/test/run4/model.pt")
    assert b"cuda:0" in path.read_bytes()
    (policy,) = load_checkpoint(path).policies
    assert (policy.inputs, policy.outputs, policy.discrete) == (4, 2, False)
    assert outputs(policy, torch.zeros(1, 4)).isfinite().all()


class Bomb:
    def __reduce__(self):
        return Path.touch, (Path("exploded"),)


@pytest.mark.parametrize("how", ["zip", "older", "bare pickle"])
def test_code_in_a_file_never_runs(how):
    contents = {"init_dict": Bomb(), "agent_params": []}
    if how == "bare pickle":
        Path("model.pt").write_bytes(pickle.dumps(contents))
    else:
        torch.save(contents, "model.pt", _use_new_zipfile_serialization=how == "zip")
    with pytest.raises(MarlStatsError):
        load_checkpoint(Path("model.pt"))
    assert not Path("exploded").exists()


@pytest.mark.parametrize("zipped", [True, False])
def test_every_truncation_is_refused(zipped):
    whole = save_checkpoint(
        Path("model.pt"), actors(SIZES["simple"]), _use_new_zipfile_serialization=zipped
    ).read_bytes()
    for length in [*range(4, len(whole), 97), len(whole) - 1]:
        Path("model.pt").write_bytes(whole[:length])
        with pytest.raises(MarlStatsError, match="truncated"):
            load_checkpoint(Path("model.pt"))


def test_a_flipped_bit_in_the_weights_is_refused():
    data = bytearray(save_checkpoint(Path("model.pt"), actors(SIZES["simple"])).read_bytes())
    archive = zipfile.ZipFile(io.BytesIO(data))
    largest = max((entry for entry in archive.infolist() if "/data/" in entry.filename), key=lambda e: e.file_size)
    data[data.index(archive.read(largest)) + 2] ^= 1
    Path("model.pt").write_bytes(data)
    with pytest.raises(MarlStatsError, match="damaged"):
        load_checkpoint(Path("model.pt"))


def test_a_network_with_more_layers_is_not_run_without_them():
    (actor,) = actors(SIZES["simple"])
    actor.fc4 = torch.nn.Linear(5, 5)
    with pytest.raises(MarlStatsError, match=r"also has fc4\.bias, fc4\.weight"):
        load_checkpoint(save_checkpoint(Path("model.pt"), [actor]))


def test_runs_that_share_a_seed_correlate():
    runs = reference("checkpoints/soopark0221/models/simple_spread/models")
    run4, run5, run9 = (load_checkpoint(runs / name / "model.pt") for name in ("run4", "run5", "run9"))
    assert weight_correlation(run4, run5) == pytest.approx(0.96, abs=0.02)
    assert weight_correlation(run4, run9) < 0.1


def assert_reproduces(returns, mean, error):
    """Within four combined standard errors."""
    ours = returns.std("episode").values / np.sqrt(returns.sizes["episode"])
    assert (np.abs(returns.mean("episode").values - mean) < 4 * np.hypot(ours, error)).all()


@pytest.mark.filterwarnings("ignore:.*two rule sets")
@pytest.mark.slow
def test_the_scores_of_real_checkpoints():
    rows = json.loads(reference("checkpoints/expected.json").read_text())
    assert len(rows) == 11
    for index, row in enumerate(rows):
        path = reference("checkpoints", row["checkpoint"])
        store = marl_stats.collect(
            row["scenario"], checkpoint=path, rules=row["rules"], episodes=4000, out=f"{index}.zarr"
        )
        returns = marl_stats.open(store).reward.sum("step").isel(lineup=0)
        assert_reproduces(returns, row["mean_return"], row["standard_error"])


@pytest.mark.slow
def test_the_cross_play_matrix_of_five_runs():
    expected = json.loads(reference("checkpoints/five-runs/expected.json").read_text())
    data = marl_stats.open(
        marl_stats.collect(models=reference("checkpoints/five-runs/models"), mixed=True, episodes=3000)
    )
    assert (data.attrs["rules"], data.sizes["lineup"]) == (expected["rules"], 25)
    speaker, listener = np.array([[int(run[-1]) - 1 for run in runs] for runs in data.source_run.values]).T
    returns = data.reward.sum("step").mean("agent").compute()
    assert_reproduces(
        returns, *(np.array(expected[key])[speaker, listener] for key in ("mean_return", "standard_error"))
    )
