"""What may be claimed, and what must be said beside it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import marl_stats
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.interchange.text import records
from marl_stats.report.findings import comparison_findings
from marl_stats.report.tables.summary import summary_tables
from tests.analysis.handmade import matrix, team_rows, with_returns
from tests.support import SIZES, actors, reference, save_checkpoint, save_runs

SPREAD = np.array([-2, -1, 0, 1, 2]) / np.sqrt(2.5)  # Five runs with a standard deviation of 1.


def model(name, means, noise=0.0):
    episodes = noise * stats.zscore(np.random.default_rng(ord(name)).normal(size=50))
    return with_returns([(f"run{run}",) for run in range(len(means))], np.add.outer(means, episodes), model=name)


def differences(*stores):
    return marl_stats.compare(stores).query("statistic == 'difference' and agent.isna()")


def test_a_tables_comparisons_are_corrected_together():
    means = {"a": SPREAD + 1.7, "b": SPREAD, "c": SPREAD + 5}
    rows = differences(*(model(name, own) for name, own in means.items()))
    plain = [
        stats.ttest_ind(means[one.model], means[one.baseline], equal_var=False).pvalue for one in rows.itertuples()
    ]
    assert rows.p_value.tolist() == pytest.approx(plain, rel=1e-4)
    assert rows.corrected_p_value.tolist() == pytest.approx(multipletests(plain, method="holm")[1], rel=1e-4)
    assert rows.verdict.tolist() == ["ahead", "behind", "behind"]

    crowded = differences(model("a", SPREAD + 1.7), model("b", SPREAD), model("c", SPREAD + 0.8))
    assert crowded.low.iloc[0] > 0
    assert set(crowded.verdict) == {"undecided"}
    everything = marl_stats.compare(model("a", SPREAD + 1.7), model("b", SPREAD), model("c", SPREAD + 0.8))
    (finding,) = comparison_findings("Here", records(everything.query("agent.isna()")))
    assert "none of the 3 models is clearly ahead" in finding.text


def test_an_undecided_difference_says_what_would_decide_it():
    (quiet,) = differences(model("a", SPREAD + 1), model("b", SPREAD)).itertuples()
    assert quiet.runs_needed == 17
    assert quiet.advice.endswith("about 17 runs of each model would decide it. More episodes would not help.")
    (noisy,) = differences(model("a", SPREAD + 1, noise=10), model("b", SPREAD)).itertuples()
    assert noisy.advice.endswith("More episodes would help too.")


def test_an_interval_that_the_starts_dominate_has_their_degrees_of_freedom():
    row = team_rows(marl_stats.summarize(model("a", SPREAD / 1000, noise=1)))["self-play"]
    assert row.high - row.estimate == pytest.approx(stats.t.ppf(0.975, 49) / 7, rel=1e-3)


def test_a_failed_run_is_pointed_out_with_the_estimate_without_it():
    skill = np.array([-12.0, -12.4, -24, -11.9, -12.2])
    data = matrix((skill[:, None] + skill)[..., None] / 2 + np.random.default_rng(0).normal(size=(5, 5, 30)))
    summary = marl_stats.summarize(data, metric="return")
    without = team_rows(marl_stats.summarize(data, exclude_run=3))
    for group, row in team_rows(summary).items():
        assert row.failed_runs == ["m/run3"]
        ends = [row.estimate_without_failed, row.low_without_failed, row.high_without_failed]
        assert ends == pytest.approx([without[group].estimate, without[group].low, without[group].high])
    assert "m/run3 failed" in " ".join(summary_tables(summary)[0].notes)
    assert marl_stats.summarize(data, exclude_run=3).failed_runs.isna().all()


def test_the_failed_seed_of_a_published_benchmark():
    store = marl_stats.collect(checkpoint=reference("public/agi-brain/MPE/simple_spread_v3/matd3"), episodes=200)
    row = team_rows(marl_stats.summarize(store, metric="return"))["self-play"]
    assert [name.rpartition("/")[2] for name in row.failed_runs] == ["seed3"]


@pytest.mark.filterwarnings("ignore:.*is untrained")
@pytest.mark.slow
def test_an_untrained_run_is_marked_wherever_it_counts(cli):
    for name in ("maddpg", "ddpg"):
        shutil.copytree(EXAMPLES / "simple_speaker_listener" / name, Path("models/simple_speaker_listener", name))
    team = actors(SIZES["simple_speaker_listener"])
    for actor in team:
        for layer in (actor.in_fn, actor.fc1, actor.fc2, actor.fc3):
            layer.reset_parameters()
    record = {"scenario": "simple_speaker_listener", "rules": "mpe2"}
    save_checkpoint(Path("models/simple_speaker_listener/maddpg/run6/model.pt"), team, record=record)
    for name in ("maddpg", "ddpg"):
        cli("collect", "--model", name, "--mixed", "--episodes", 20)
    shutil.rmtree("models")
    for command in ("summarize", "compare", "crossplay", "rank", "communication"):
        assert "maddpg/run6: untrained" in cli(command).stdout
        captions = [line for line in cli(command, "--format", "latex").stdout.splitlines() if "caption" in line]
        assert any("maddpg/run6: untrained" in caption for caption in captions)
        assert "doubtful" not in cli(command, "--exclude-run", "maddpg/run6").stdout
    for row in json.loads(cli("summarize", "--by", "lineup", "--format", "json").stdout):
        assert ("maddpg/run6: untrained" in (row["doubts"] or ())) == ("run6" in row["lineup"])
    assert team_rows(marl_stats.summarize(model="maddpg"))["self-play"].failed_runs == ["maddpg/run6"]
    assert "maddpg/run6: untrained" in marl_stats.export(out="episodes.csv").read_text()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::marl_stats.MarlStatsWarning")
def test_every_kind_of_doubt_is_kept_in_the_store_and_reaches_the_report():
    def doubts(store):
        return " ".join(marl_stats.summarize(store, metric="return").doubts.iloc[0])

    mirrored = marl_stats.collect("simple_spread", run=1, rules="openai", episodes=5, out="outputs/mirrored.zarr")
    assert "maddpg/run1: worse than random play" in doubts(mirrored)
    words = {"rules": "openai", "policy_args": {"trained_under": "mpe2"}}
    translated = marl_stats.collect(run=1, episodes=5, **words)
    assert doubts(translated) == "maddpg/run1: actions translated from the mpe2 rules"
    save_runs("simple_spread", sizes=[(24, 5)] * 4, model="wide")
    assert "unusual world that was inferred from its sizes (N=4" in doubts(marl_stats.collect(model="wide", episodes=5))
    for run in (1, 2):
        team = actors(SIZES["simple"])
        team[0].fc3.bias.data += run
        save_checkpoint(Path(f"models/simple/twins/run{run}/model.pt"), team)
    assert "twins/run1, twins/run2: probably trained with the same seed" in doubts(
        marl_stats.collect(model="twins", episodes=5)
    )
    page = marl_stats.write_report().read_text()
    assert all(words in page for words in ("worse than random", "translated from", "unusual world", "same seed"))
