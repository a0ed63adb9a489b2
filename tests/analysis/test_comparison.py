import numpy as np
import pytest
from scipy import stats

from marl_stats import MarlStatsError, MarlStatsWarning, compare
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.stats import aggregates
from pipelines import interval_coverage
from tests.analysis.handmade import dataset, with_returns
from tests.support import ROOT

A, B = [3.0, 5.0, 4.0, 8.0, 6.5], [1.0, 4.0, 2.0, 2.5]


def model(name, scores, **options):
    return with_returns([(f"run{run}",) for run in range(len(scores))], np.c_[scores, scores], model=name, **options)


def statistic(frame, name, **where):
    rows = frame[(frame.statistic == name) & frame.agent.isna()]
    for key, value in where.items():
        rows = rows[rows[key].isna() if value is None else rows[key] == value]
    (row,) = rows.itertuples()
    return row


def test_the_difference_is_scipys_welch_interval():
    row = statistic(compare(model("a", A), model("b", B)), "difference")
    assert (row.model, row.baseline, row.interval_method) == ("a", "b", "Welch t")
    assert (row.low, row.high) == pytest.approx(tuple(stats.ttest_ind(A, B, equal_var=False).confidence_interval()))
    assert statistic(compare(model("a", A), model("b", B), model=["b", "a"]), "difference").estimate == -row.estimate


def test_noise_that_both_models_share_cancels():
    starts = np.array([-50.0, 50.0])
    noisy = [
        with_returns([(f"run{n}",) for n in range(len(s))], np.add.outer(s, starts), model=m)
        for m, s in (("a", A), ("b", B))
    ]
    quiet = statistic(compare(model("a", A), model("b", B)), "difference")
    assert statistic(compare(noisy), "difference").low == pytest.approx(quiet.low)


def test_the_probability_of_improvement_is_scipys_mann_whitney():
    row = statistic(compare(model("a", A), model("b", B)), "probability of improvement")
    assert row.estimate == pytest.approx(stats.mannwhitneyu(A, B).statistic / 20)
    certain = aggregates.probability_of_improvement(np.array(A) + 10, np.array(B))
    assert 0.5 < certain.low < certain.estimate == certain.high == 1


def test_for_a_distance_lower_is_better():
    def distances(name, values):
        squared = np.square(values)[:, None, None, None]
        teams = [(f"run{run}",) for run in range(len(values))]
        return dataset(
            teams, scenario="simple", model=name, squared_goal_distance=squared, coords={"movable": ("agent", [True])}
        )

    frame = compare(distances("a", [1, 2]), distances("b", [3, 4]), metric="final_distance")
    assert statistic(frame, "probability of improvement").estimate == 1


def two_scenarios():
    scores = {("a", "one"): [10, 8, 6], ("b", "one"): [0, 2, 7], ("a", "two"): [-1, -3, -2], ("b", "two"): [-5, -4, -3]}
    return [model(name, values, scenario=scenario) for (name, scenario), values in scores.items()]


def test_aggregates_across_scenarios_by_hand():
    frame = compare(two_scenarios())
    normalised = {"a": [1, 0.8, 0.6, 1, 0.5, 0.75], "b": [0, 0.2, 0.7, 0, 0.25, 0.5]}
    for name, scores in normalised.items():
        assert statistic(frame, "interquartile mean", model=name).estimate == pytest.approx(
            stats.trim_mean(scores, 0.25)
        )
        assert statistic(frame, "optimality gap", model=name).estimate == pytest.approx(1 - np.mean(scores))
    assert statistic(frame, "profile", model="a", threshold=0.75).estimate == pytest.approx(3 / 6)
    assert statistic(frame, "probability of improvement", scenario=None).estimate == pytest.approx(
        (8 / 9 + 8.5 / 9) / 2
    )
    notes = " ".join(comparison_tables(frame)[-1].notes)
    assert "one 0 to 10 (worst and best run); two -5 to -1" in notes
    assert aggregates.BOOTSTRAP_COVERAGE in notes
    given = compare(two_scenarios(), bounds={"one": (0, 20), "two": (-5, 3)})
    assert statistic(given, "optimality gap", model="a").estimate == pytest.approx(1 - np.mean(normalised["a"]) / 2)


def test_the_bootstrap_follows_its_seed_and_scipys_standard_error():
    scenarios = [np.array(A), np.array(B)]
    first, again, other = (aggregates.bootstrap(aggregates.interquartile_mean, scenarios, seed) for seed in (0, 0, 1))
    assert first == again != other
    theirs = stats.bootstrap(
        scenarios,
        lambda *s: stats.trim_mean(np.concatenate(s), 0.25),
        method="percentile",
        n_resamples=2000,
        random_state=0,
    )
    assert first.standard_error == pytest.approx(theirs.standard_error, rel=0.1)
    assert first.low <= theirs.confidence_interval.low < theirs.confidence_interval.high <= first.high


def test_learning_curves_are_in_the_order_of_training():
    stages = {"10000": 3.0, "500": 1.0, "final": 4.0, "2000": 2.0}
    rows = compare([model("a", [score, score + 1], stage=stage) for stage, score in stages.items()]).query(
        "agent.isna()"
    )
    assert set(rows.statistic) == {"learning curve"}
    assert dict(zip(rows.checkpoint, rows.estimate, strict=True)) == {
        stage: score + 0.5 for stage, score in stages.items()
    }
    assert rows.checkpoint.tolist() == ["500", "2000", "10000", "final"]


def test_returns_under_different_rules_are_not_compared():
    with pytest.raises(MarlStatsError, match=r"a was played with rules mpe2 and b with iqbal.*different rewards"):
        compare(model("a", A), model("b", B, rules="iqbal"))
    both = compare(model("a", A), model("b", A, rules="iqbal"), model("b", B))
    assert statistic(both, "difference").estimate == pytest.approx(np.mean(A) - np.mean(B))


def test_one_model_is_nothing_to_compare():
    with pytest.raises(MarlStatsError, match="needs two models"):
        compare(model("a", A))


@pytest.mark.slow
@pytest.mark.parametrize("runs", [5, 10])
def test_intervals_cover_as_the_docs_say(runs):
    measured = interval_coverage.coverage("normal", runs, trials=2000)
    lowest, highest = (float(end) / 100 for end in aggregates.BOOTSTRAP_COVERAGE.rstrip("%").split(" to "))
    for name, covered in measured.items():
        if name.startswith("Bootstrap"):
            assert lowest <= round(covered, 2) <= highest, name
        else:
            assert covered >= 0.92, name
    assert_documented(measured, "statistics.md", runs)


@pytest.mark.slow
def test_rankings_cover_as_the_docs_say():
    measured = interval_coverage.coverage_of_rankings("normal", 5, trials=500)
    assert min(measured.values()) >= 0.91
    assert_documented(measured, "tournaments.md", 5)


@pytest.mark.slow
def test_equal_models_are_seldom_called_different():
    measured = interval_coverage.rate_of_false_claims("normal", 5, trials=1000)
    assert max(measured.values()) <= 0.05
    assert_documented(measured, "statistics.md", 5)


def assert_documented(measured, page, runs):
    lines = (ROOT / "docs" / page).read_text(encoding="utf-8").splitlines()
    for name, share in measured.items():
        (line,) = [line for line in lines if line.startswith(f"| {name} |") and line.count("|") == 8]
        assert float(line.split("|")[2 + (runs == 10)]) == pytest.approx(100 * share, abs=0.1)


def test_the_run_that_trained_longest_does_not_stand_for_its_model():
    stores = [model("a", A, stage="500"), model("a", A[:1], stage="900"), model("b", B, stage="500", mix_by="side")]
    with pytest.warns(MarlStatsWarning, match="fewer of its runs reached 900"):
        assert statistic(compare(stores), "difference").estimate == pytest.approx(np.mean(A) - np.mean(B))


@pytest.mark.parametrize(("scenario", "side", "wins"), [("simple_spread", "team", 0), ("simple_tag", "adversary", 1)])
def test_collisions_are_bad_for_a_team_and_good_for_predators(scenario, side, wins):
    def colliding(name, counts):
        collisions = np.reshape(counts, (2, 1, 1, 1))
        return dataset([("run1",), ("run2",)], scenario=scenario, sides=[side], model=name, collisions=collisions)

    frame = compare(colliding("a", [5, 6]), colliding("b", [1, 2]), metric="collisions")
    assert statistic(frame, "probability of improvement").estimate == wins
