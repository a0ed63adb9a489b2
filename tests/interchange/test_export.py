import json

import numpy as np
import pandas as pd
import pytest

import marl_stats
from tests.analysis.test_comparison import model
from tests.support import LISTENER, save_runs


@pytest.mark.parametrize(("name", "read"), [("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)])
def test_a_row_for_each_distinct_episode(cli, name, read):
    save_runs(LISTENER, [1, 2], model="=cmd")
    save_runs("simple_tag")
    data = marl_stats.open(marl_stats.collect(LISTENER, mixed=True, episodes=7))
    marl_stats.collect(LISTENER, run=1, episodes=9)
    marl_stats.collect("simple_tag", episodes=3)
    rows = read(cli("export", "--out", name).stdout.strip())
    assert len(rows) == 4 * 7 + 2 + 3
    own = rows[rows.lineup == "run2+run1"]
    np.testing.assert_allclose(own["return"], data.reward.sel(lineup="run2+run1").sum("step").mean("agent"), rtol=1e-6)
    assert own.episode.tolist() == list(range(7))
    assert own.iloc[0][["group", "run.speaker_0", "run.listener_0", "seed"]].tolist() == [
        "cross-play",
        "run2",
        "run1",
        1,
    ]
    assert set(own.model) == {"'=cmd" if name.endswith("csv") else "=cmd"}
    assert rows.touch_steps.notna().tolist() == (rows.scenario == "simple_tag").tolist()


def test_marl_evals_layout():
    stages = {"2000": 2.0, "500": 1.0, "final": 3.0}
    stores = [model(name, [score, -score], stage=stage) for name in ("a", "b,c") for stage, score in stages.items()]
    nested = json.loads(marl_stats.export(stores, format="marl-eval", metric="return").read_text())
    assert list(nested["mpe2"]["custom"]) == ["a", "b;c"]
    run = nested["mpe2"]["custom"]["a"]["run_2"]
    assert {step: (values.get("step_count"), values["return"]) for step, values in run.items()} == {
        "step_1": (500, [-1, -1]),
        "step_2": (2000, [-2, -2]),
        "absolute_metrics": (None, [-3, -3]),
    }


def test_marl_eval_is_not_given_two_settings_to_pool():
    with pytest.raises(marl_stats.MarlStatsError, match="two settings"):
        marl_stats.export(model("a", [1.0]), model("b", [1.0], action_mode="sample"), format="marl-eval")
