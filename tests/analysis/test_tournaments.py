"""Sides against common opponents."""

import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

import marl_stats
from marl_stats import MarlStatsError, MarlStatsWarning
from marl_stats.analysis.advice import POLICY_ARGS
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.planning.mixing import tournament_sample
from tests.analysis.handmade import runs_of, tournament
from tests.support import save_runs

ADVERSARY = "simple_adversary"
PAYOFF = np.random.default_rng(1).normal(size=(7, 7)) + 5 * np.eye(7)
RUNS = runs_of(a=3, b=4)
MODELS = {"a": [0, 1, 2], "b": [3, 4, 5, 6]}


def common(frame, statistic, side="one"):
    rows = frame[(frame.group == "common opponents") & (frame.statistic == statistic) & (frame.side == side)]
    return rows[~rows.agent.isin(["agent_0", "agent_1"]) | (side != "good")].set_index("model")


def score(model, without=None):
    """The definition, spelt out."""
    models = {name: [run for run in runs if run != without] for name, runs in MODELS.items()}
    return np.mean(
        [
            np.mean([np.mean([PAYOFF[run, other] for other in runs if other != run]) for runs in models.values()])
            for run in models[model]
        ]
    )


def command_in(text):
    return shlex.split(re.search(r"run: marl-stats (collect .*)", text)[1])


def test_scores_and_their_jackknife_by_hand():
    result = marl_stats.compare(tournament(PAYOFF, RUNS))
    quantities = {
        ("score", "a"): lambda without: score("a", without),
        ("score", "b"): lambda without: score("b", without),
        ("difference", "a"): lambda without: score("a", without) - score("b", without),
    }
    for (statistic, model), value in quantities.items():
        parts = np.array([(len(runs) - 1) * np.var([value(run) for run in runs]) for runs in MODELS.values()])
        freedom = parts.sum() ** 2 / (parts**2 / [2, 3]).sum()
        row = common(result, statistic).loc[model]
        assert [row.low, row.high] == pytest.approx(
            stats.t.interval(0.95, freedom, value(None), parts.sum() ** 0.5), rel=1e-5
        )
    assert common(result, "score").runs.tolist() == [3, 4]


def test_stores_of_guests_give_what_one_tournament_gives():
    def meeting(first, second):
        return tournament(PAYOFF, RUNS, keep=lambda row, column: row in MODELS[first] and column in MODELS[second])

    apart = marl_stats.compare([meeting(first, second) for first in "ab" for second in "ab"])
    assert common(apart, "difference").estimate.item() == pytest.approx(score("a") - score("b"))
    own_teams = tournament(PAYOFF, RUNS, keep=lambda row, column: row == column)
    with pytest.warns(MarlStatsWarning, match="no opponents in common"):
        unsettled = marl_stats.compare(meeting("a", "b"), meeting("b", "a"), own_teams)
    assert set(unsettled.group) == {"self-play"}
    assert unsettled.verdict.isna().all()


def test_a_third_model_serves_as_the_opponent_of_two_that_are_named():
    data = tournament(PAYOFF[:, :2], RUNS, runs_of(c=2))
    row = common(marl_stats.compare(data, model=["b", "a"]), "difference").loc["b"]
    assert row.estimate == pytest.approx(PAYOFF[3:, :2].mean() - PAYOFF[:3, :2].mean())
    assert row.note == "against 2 runs of c"


def test_a_design_around_one_run_uses_only_the_opponent_that_all_have_met():
    data = tournament(PAYOFF, RUNS, keep=lambda *cell: 0 in cell)
    row = common(marl_stats.compare(data), "difference").loc["a"]
    assert row.estimate == pytest.approx(PAYOFF[:3, 0].mean() - PAYOFF[3:, 0].mean())
    assert row.note == "against a/run1, including its own run, since its model has no other there"


def test_random_play_is_a_baseline_and_no_opponent_beside_trained_ones():
    payoff = np.pad(PAYOFF, (0, 1), constant_values=100)
    scores = common(marl_stats.compare(tournament(payoff, [*RUNS, "random"])), "score")
    assert scores.estimate.to_dict() == pytest.approx({"a": score("a"), "b": score("b"), "random": 100})
    assert scores.runs["random"] == 0


@pytest.mark.parametrize("sizes", [(6, 6), (7, 5), (9, 4, 6), (8, 1)])
def test_a_sample_of_pairings_is_even_and_can_be_compared(sizes):
    models = [list(runs) for runs in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])]
    limit = int(0.75 * sum(sizes) ** 2)
    sample = tournament_sample(models, limit, seed=1)
    assert len(set(sample)) == len(sample) <= limit
    for first in models:
        for second in models:
            met = [(row, column) for row, column in sample if row in first and column in second and row != column]
            for role, runs in enumerate((first, second) if met else ()):
                counts = [Counter(pair[role] for pair in met)[run] for run in runs]
                assert 0 < min(counts) >= max(counts) - 1
    skill = np.repeat(np.arange(len(sizes)), sizes)
    names = runs_of(**dict(zip("abc", sizes, strict=False)))
    data = tournament(skill[:, None] + 10 * skill, names, keep=lambda *cell: cell in sample)
    assert common(marl_stats.compare(data), "difference").estimate.iloc[0] == pytest.approx(-1)


@pytest.fixture
def twins():
    """Two models with the same good agents. The adversaries of the second stand still."""
    for model in ("moving", "still"):
        shutil.copytree(EXAMPLES / ADVERSARY / "maddpg", Path("models", ADVERSARY, model))
    for file in Path("models", ADVERSARY, "still").glob("*/model.pt"):
        saved = torch.load(file)
        adversary = saved["agent_params"][0]["policy"]
        adversary["fc3.weight"].zero_()
        adversary["fc3.bias"].copy_(torch.tensor([1.0, 0, 0, 0, 0]))
        torch.save(saved, file)


@pytest.mark.filterwarnings("ignore:.*nearly the same weights")
@pytest.mark.slow
def test_a_weak_adversary_does_not_put_its_own_good_side_ahead(twins, cli):
    for model in ("moving", "still"):
        cli("collect", "--model", model, "--episodes", 200, "--record", "reward")
    alone = cli("compare").stdout
    assert "moving minus still" in alone
    assert "ahead" not in alone
    assert "P(" not in alone
    cli("report")
    assert "is ahead" not in Path("outputs/report.html").read_text()

    assert "observation" not in marl_stats.open(cli(*command_in(alone)).stdout.strip())
    result = marl_stats.compare()
    good, adversary = (common(result, "difference", side).loc["moving"] for side in ("good", "adversary"))
    assert good.low < 0 < good.high
    assert abs(good.estimate) < 0.15
    assert good.verdict == "undecided"
    # One that stands still scores the same against anybody.
    still = float(marl_stats.open("outputs/simple_adversary/still/all.zarr").reward.isel(agent=0).sum("step").mean())
    assert common(result, "score", "adversary").estimate["still"] == pytest.approx(still, rel=1e-5)
    assert adversary.verdict == "ahead"
    assert result.query("group == 'self-play' and agent == 'good' and statistic == 'difference'").estimate.item() < -8
    assert "moving ahead" in cli("compare").stdout


@pytest.mark.slow
def test_a_script_is_a_baseline():
    options = {"episodes": 20, "record": "reward", "model": ["maddpg", "ddpg"]}
    marl_stats.collect(ADVERSARY, mixed=True, mix_by="side", **options)
    still = marl_stats.Player(lambda seen: torch.zeros(len(seen), dtype=torch.long), model="still")
    marl_stats.collect(ADVERSARY, seats={"adversary": still}, **options)
    result = marl_stats.compare()
    assert common(result, "score", "adversary").runs.to_dict() == {"ddpg": 5, "maddpg": 5, "still": 0}
    assert common(result, "score", "good").note["ddpg"] == "against 5 runs of ddpg and 5 runs of maddpg"
    row = marl_stats.rank().query("model == 'still' and statistic == 'mean'").iloc[0]
    assert row.is_baseline
    assert np.isnan(row["rank"])


@pytest.mark.slow
def test_a_metric_of_the_whole_world_is_better_the_other_way_for_the_other_side():
    store = marl_stats.collect(ADVERSARY, ["maddpg", "ddpg"], mixed=True, mix_by="side", episodes=20)
    rows = marl_stats.rank(store, metric="adversary_reached").query("statistic == 'mean' and run.notna()")
    assert rows.query("side == 'adversary'").estimate.is_monotonic_decreasing
    assert rows.query("side == 'good'").estimate.is_monotonic_increasing


def test_learning_curves_rise_against_opponents_that_do_not_change(cli):
    for run in (1, 2, 3):
        folder = Path("models", ADVERSARY, "maddpg", f"run{run}")
        shutil.copytree(EXAMPLES / ADVERSARY / "maddpg" / f"run{run}", folder)
        (folder / "incremental").mkdir()
        # At this stage the good agents play half as well, and the adversary not at all.
        saved = torch.load(folder / "model.pt")
        for seat in (0, 1):
            saved["agent_params"][seat]["policy"]["fc3.bias"][0] += 1000
        torch.save(saved, folder / "incremental/model_ep100.pt")
    cli("collect", "--incremental", "all", "--incremental", "final", "--episodes", 100, "--record", "reward")
    against_itself = marl_stats.compare().query("agent == 'good'")
    assert against_itself.estimate.is_monotonic_decreasing
    cli(*command_in(cli("compare").stdout), "--record", "reward")
    curve = common(marl_stats.compare(), "learning curve", "good")
    assert curve.checkpoint.tolist() == ["100", "final"]
    assert curve.estimate.is_monotonic_increasing
    assert curve.best.iloc[-1] == "run1@final, run2@final, run3@final"
    assert "self-play" not in cli("compare").stdout
    (line, *_) = marl_stats.plot("learning", agent="good").axes[0].lines
    assert line.get_ydata() == pytest.approx(curve.estimate.iloc[0])


@pytest.mark.slow
def test_several_models_play_one_tournament(cli, refused):
    for seed, model in enumerate("abc"):
        save_runs("simple_push", range(1, 5), model=model, seed=10 * seed)
    words = ["collect", "--model", "a", "--model", "c", "--mixed", "--mix-by", "side", "--episodes", 2]
    data = marl_stats.open(cli(*words).stdout.strip())
    assert Counter(map(tuple, data.source_model.values)) == {(first, second): 16 for first in "ac" for second in "ac"}
    assert "needs 40 lineups" in refused(*words, "--max-lineups", 30, "--out", "few.zarr")
    cli(*words, "--max-lineups", 40, "--overwrite")
    ranked = cli("rank", "--format", "json")
    assert {row["statistic"] for row in json.loads(ranked.stdout)} == {"mean"}
    sample = Path(cli(*words, "--max-lineups", 40).stdout.strip())
    cli(*command_in(ranked.stderr))
    assert marl_stats.open(sample).sizes["lineup"] == 40
    assert set(marl_stats.rank().statistic) == {"mean", "worst case", "nash"}
    with pytest.raises(MarlStatsError, match="gives all the runs one name"):
        marl_stats.collect(checkpoint="models/simple_push/a", model=["a", "b"])


def test_before_a_large_store_it_says_what_would_be_saved(cli, monkeypatch):
    monkeypatch.setattr("marl_stats.planning.plan._LARGE_BYTES", 10_000)
    said = re.search(r"With --record reward it would be (.*?),", cli("collect", ADVERSARY, "--episodes", 5).stderr)[1]
    smaller = cli("collect", ADVERSARY, "--episodes", 5, "--record", "reward", "--overwrite").stderr
    assert f"{said} before compression" in smaller
    assert "With --record" not in smaller


@pytest.mark.slow
def test_runs_that_met_different_guests_are_told_to_seat_the_same_one(cli, refused):
    for seed, model in enumerate(["a", "b", "guest"]):
        save_runs("simple_push", (1, 2), model=model, seed=10 * seed)
    for model, opponent in (("a", "models/simple_push/guest/run1"), ("b", "random")):
        cli("collect", "--model", model, "--seat", f"good={opponent}", "--episodes", 4)
    command = command_in(refused("compare"))
    assert "--mixed" not in command
    cli(*command)
    assert common(marl_stats.compare(), "difference", "adversary").note.item() == "against guest/run1"


@pytest.mark.filterwarnings("ignore:.*no opponents in common")
def test_the_words_for_one_models_networks_are_not_given_to_the_others(cli):
    for seed, model in enumerate("ab"):
        save_runs("simple_push", (1, 2), model=model, seed=10 * seed)
    cli("collect", "--model", "a", "--episodes", 4, "--policy-arg", "activation=tanh")
    cli("collect", "--model", "b", "--episodes", 4)
    advice = marl_stats.compare().advice.dropna().iloc[0]
    assert "--policy-arg" not in command_in(advice)
    assert "marl-stats-policy.toml" in advice
    cli("collect", "--model", "b", "--episodes", 4, "--policy-arg", "activation=tanh", "--overwrite")
    assert "activation=tanh" in command_in(marl_stats.compare().advice.dropna().iloc[0])


def test_advice_knows_the_words_that_collect_takes(refused):
    assert f"Choose from: {', '.join(POLICY_ARGS)}." in refused("collect", "--policy-arg", "wrapper=FrozenTag")


def test_one_run_alone_gets_no_command_that_would_be_refused():
    with pytest.raises(MarlStatsError, match="m/run1 is the only run") as refusal:
        marl_stats.rank(tournament([[1]], runs_of(m=1)))
    assert "marl-stats collect" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore:.*at checkpoint")
def test_a_models_final_teams_in_a_tournament_stand_before_its_earlier_stages():
    early = tournament(np.zeros((3, 3)), RUNS[:3], keep=lambda row, column: row == column, stage="10")
    early["source_weights"] = early.source_weights + "@10"
    result = marl_stats.compare([early, tournament(PAYOFF, RUNS, mix_by="side")])
    row = result.query("group == 'self-play' and statistic == 'score' and side == 'one' and model == 'a'")
    assert row.estimate.item() == pytest.approx(np.diag(PAYOFF)[:3].mean())


def test_a_failed_run_is_also_left_out_as_an_opponent():
    payoff = PAYOFF - 5 * np.eye(7)
    payoff[6], payoff[:6, 6] = -100, 30
    data = tournament(payoff, RUNS)
    scores = common(marl_stats.compare(data), "score")
    without = common(marl_stats.compare(data, exclude_run="b/run4"), "score")
    assert scores.failed_runs.tolist() == [["b/run4"], ["b/run4"]]
    assert scores.estimate_without_failed.tolist() == pytest.approx(without.estimate.tolist())
