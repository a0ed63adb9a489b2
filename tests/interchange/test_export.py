import json

import numpy as np
import pandas as pd
import pytest

import marl_stats
from marl_stats.naming import STOCK_SCENARIOS
from marl_stats.particle import SCENARIOS
from marl_stats.worlds.particle.settings import fields_of
from tests.analysis.handmade import dataset, with_returns
from tests.analysis.test_comparison import model
from tests.support import LISTENER, save_runs


@pytest.mark.parametrize(("name", "read"), [("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)])
@pytest.mark.slow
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
        "absolute_metrics": (None, [-1, -1]),
    }


def test_marl_eval_is_not_given_two_settings_to_pool():
    with pytest.raises(marl_stats.MarlStatsError, match="two settings"):
        marl_stats.export(model("a", [1.0]), model("b", [1.0], action_mode="sample"), format="marl-eval")


def for_marl_eval(*stores, **options):
    return json.loads(marl_stats.export(*stores, format="marl-eval", **options).read_text())["mpe2"]


def test_an_edited_stock_scenario_is_another_task_for_marl_eval():
    edits = {
        "simple_spread": {},
        "simple_spread_agent_radius=0.3_damping=0.1": {"damping": 0.1, "agent_radius": 0.3},
    }
    stores = {
        task: marl_stats.collect(
            "simple_spread", run=1, episodes=3, env_args=own, check_rules=False, out=f"{task}.zarr"
        )
        for task, own in edits.items()
    }
    tasks = for_marl_eval(*stores.values(), metric="return")
    assert tasks.keys() == edits.keys()
    for task, store in stores.items():
        returns = marl_stats.open(store).reward.sum("step").mean("agent").values[0]
        assert tasks[task]["maddpg"]["run_1"]["absolute_metrics"]["return"] == pytest.approx(returns, rel=1e-5)


@pytest.mark.parametrize("scenario", STOCK_SCENARIOS)
def test_every_edit_and_no_classic_setting_renames_a_task(scenario):
    fields = fields_of(SCENARIOS[scenario])
    data = model("m", [1.0], scenario=scenario, env_args=json.dumps({field.name: 1 for field in fields}))
    edits = sorted(field.name for field in fields if field.metadata["is_edit"])
    assert list(for_marl_eval(data, metric="return")) == [scenario + "".join(f"_{name}=1" for name in edits)]


def test_the_absolute_metrics_are_those_of_the_checkpoint_with_the_best_return():
    def stage(name, score, length):
        data = model("a", [score], stage=name)
        return data.assign(length=data.length * length)

    stores = [stage("5", 1.0, 10), stage("7", 4.0, 20), stage("9", 4.0, 30), stage("final", 2.0, 40)]
    assert for_marl_eval(stores, metric="length")["custom"]["a"]["run_1"]["absolute_metrics"] == {"length": [30, 30]}


def test_opposed_sides_have_no_best_checkpoint():
    stores = [
        dataset([("run1", "run1")], reward=[[[[pay, 0]]]], sides=["good", "adversary"], stage=stage)
        for stage, pay in (("5", 9), ("final", 1))
    ]
    assert for_marl_eval(stores)["custom"]["m"]["run_1"]["absolute_metrics"]["return.agent_0"] == [1]


def test_marl_eval_gets_only_the_metrics_that_all_its_tasks_have():
    stores = model("m", [1.0], scenario="one"), with_returns([("run0", "run0")], [[2, 3]], scenario="two")
    for task in for_marl_eval(stores, metric="return").values():
        assert list(task["m"]["run_1"]["absolute_metrics"]) == ["return", "return.agent_0"]
    bare = stores[1].drop_vars("reward")
    with pytest.warns(marl_stats.MarlStatsWarning) as caught:
        assert list(for_marl_eval(stores[0], bare, metric=["return", "length"])["one"]["m"]["run_1"]["step_1"]) == [
            "step_count",
            "length",
        ]
    assert "leaves out return" in str(caught[-1].message)
    with pytest.warns(marl_stats.MarlStatsWarning, match="lack n in two"):
        for_marl_eval(stores, model("n", [1.0], scenario="one"))
