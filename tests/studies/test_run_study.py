import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import marl_stats
from marl_stats.checkpoints.runs import EXAMPLES
from tests.support import LISTENER, reference, save_runs

OUT = Path("outputs/models_study")


def planned(**options):
    return tomllib.loads(marl_stats.run_study(dry_run=True, **options).read_text(encoding="utf-8"))["collect"]


def stamps():
    return {path.relative_to(OUT).as_posix(): path.stat().st_mtime_ns for path in OUT.rglob("*") if path.is_file()}


def changed(before):
    """The files and the stores that were written since."""
    return {name.partition(".zarr")[0] for name, stamp in stamps().items() if before.get(name) != stamp} - {
        ".made.json"
    }


def test_a_folder_gets_what_it_allows():
    tables = planned(models=EXAMPLES)
    assert [name.removeprefix("simple_") for name in tables if "_ddpg" not in name] == [
        *("adversary_maddpg", "adversary_tournament", "adversary_random_adversary", "adversary_random_good"),
        *(f"speaker_listener_{what}" for what in ("maddpg", "maddpg_mixed", "maddpg_stages", "random")),
        *("spread_maddpg", "spread_maddpg_mixed", "spread_random"),
    ]
    assert [name for name, own in tables.items() if "listening" in own] == [f"{LISTENER}_ddpg", f"{LISTENER}_maddpg"]
    assert tables[f"{LISTENER}_maddpg_stages"]["incremental"] == [1000, 4000, 16000]
    assert tables["simple_adversary_tournament"].items() >= {"model": ["ddpg", "maddpg"], "mix_by": "side"}.items()
    assert not list(Path().rglob("*.zarr"))


def test_a_model_that_cannot_be_played_is_named_and_the_others_are(cli):
    save_runs("simple")
    save_runs("simple", model="odd", sizes=[(5, 5)])
    said = cli("study", "--dry-run", "--episodes", 10).stderr
    assert "Warning: simple odd is left out." in said
    assert "In all, that is 20 episodes with up to 500 steps" in said
    assert "# simple odd is left out." in (OUT / "study.toml").read_text(encoding="utf-8")


def test_an_edited_file_is_kept(cli, refused):
    save_runs("simple")
    file = Path(cli("study", "--dry-run").stdout.strip())
    save_runs("simple", model="new", seed=9)
    assert "simple_new" in planned()
    file.write_text(file.read_text().replace("A study", "My study"))
    assert f"marl-stats study {file}" in refused("study")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[collect.a]\n[collect.b]\nmodel = 'absent'", "[collect.b]: "),
        ("[collect.a]\nepisode = 3", "did you mean 'episodes'"),
        ("figures = ['crosplay']\n[collect.a]", "did you mean 'crossplay'"),
        ("title = 'Empty'", "no [collect.NAME] table"),
        ("[collect]\nmodel = 'maddpg'", "collect takes pairs"),
        ("[collect.a]\n[collect.A]", "one folder's"),
        ("[rename]\nmadpg = 'Ours'\n[collect.a]\nmodel = 'maddpg'", "did you mean 'maddpg'"),
    ],
)
def test_a_mistake_anywhere_in_a_file_costs_no_play(refused, text, message):
    Path("study.toml").write_text(f"{text}\n[shared]\nscenario = 'simple_spread'")
    assert message in refused("study", "study.toml")


@pytest.mark.slow
def test_running_it_again_does_only_what_changed(cli, refused):
    for model in ("a", "b"):
        save_runs(LISTENER, [1, 2], model=model, seed=ord(model) * 10)
    assert cli("study", "--episodes", 4).stdout.strip() == str(OUT / "report.html")
    summary = marl_stats.summarize(OUT / "stores", metric="headline")
    assert pd.read_csv(OUT / "summary.csv").estimate.tolist() == pytest.approx(summary.estimate.tolist())

    before, file = stamps(), OUT / "study.toml"
    for words in (["--episodes", 4], [file], [file, "--overwrite"]):
        assert "results under outputs/models_study are up to date" in cli("study", *words).stderr
    assert stamps() == before

    file.write_text(file.read_text().replace("A study", "My study").replace('"codes",', ""))
    (OUT / "episodes.parquet").write_text("mine")
    cli("study", file)
    assert changed(before) == {"study.toml", "report.html", "episodes.parquet", "episodes_kept.parquet"}
    assert (OUT / "episodes_kept.parquet").read_text() == "mine"
    assert not list(OUT.glob("figures/*codes*"))

    save_runs(LISTENER, [2], model="b", seed=7)
    assert "b/run2 has changed" in refused("study", file)
    before = stamps()
    cli("study", file, "--overwrite")
    assert {name for name in changed(before) if "stores" in name} == {
        f"stores/{LISTENER}_b",
        f"stores/{LISTENER}_b_mixed",
    }
    assert {"report.html", "summary.tex"} <= changed(before)


@pytest.mark.slow
def test_opposed_stages_are_scored_against_final_opponents():
    for seed, model in enumerate("ab"):
        save_runs("simple_push", [1, 2], model=model, seed=10 * seed)
        for stage in (10, 20):
            save_runs("simple_push", [1, 2], model=model, seed=10 * seed + 100 * stage, root="early")
            for run in Path("early/simple_push", model).iterdir():
                (folder := Path("models/simple_push", model, run.name, "incremental")).mkdir(exist_ok=True)
                shutil.move(run / "model.pt", folder / f"model_ep{stage}.pt")
    marl_stats.run_study(episodes=4)
    rows = pd.read_csv(OUT / "comparison.csv").query("group == 'common opponents'")
    curves = rows.query("statistic == 'learning curve'")
    assert set(zip(curves.model, curves.checkpoint, strict=True)) == {
        (m, s) for m in "ab" for s in ("10", "20", "final")
    }
    assert rows.query("statistic == 'difference'").verdict.notna().tolist() == [True, True]


@pytest.mark.slow
def test_a_trainers_own_folders():
    tables = planned(models=reference("public/agi-brain"))
    algorithms = {folder.name for folder in reference("public/agi-brain/MPE/simple_spread_v3").iterdir()}
    assert {own["model"] for own in tables.values()} == algorithms


@pytest.mark.slow
def test_a_study_follows_its_file_as_interventions_and_metrics_come_and_go(cli, refused):
    save_runs(LISTENER, [1, 2])
    start = f"out = '{OUT}'\nmetrics = ['final_distance']\n[collect.a]\nmodels = 'models'\nepisodes = 4\nmixed = true\n"
    Path("s.toml").write_text(f"{start}intervene = ['delay=1', 'freeze=1']")
    cli("study", "s.toml")
    for name in ("crossplay", "ranking", "robustness"):
        assert set(pd.read_csv(OUT / f"{name}.csv").metric) == {"return", "final_distance"}

    next(OUT.glob("stores/a_interventions/delay/*/reward/c.*")).write_bytes(b"damaged")
    assert "is not whole" in refused("study", "s.toml")
    before = stamps()
    cli("study", "s.toml", "--overwrite")
    assert {name for name in changed(before) if "stores" in name} == {"stores/a_interventions/delay/level=1"}

    Path("s.toml").write_text(start)
    cli("study", "s.toml")
    assert not list(OUT.glob("robustness.*"))
    assert "freeze=1" not in (OUT / "report.html").read_text(encoding="utf-8")
