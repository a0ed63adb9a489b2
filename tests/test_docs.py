"""The manual's tables are current, its links lead somewhere, and its code runs."""

import re
import shlex
from pathlib import Path

import pytest

import marl_stats
from marl_stats.checkpoints.runs import EXAMPLES
from pipelines.refresh_docs import refreshed
from tests.analysis.handmade import team_rows
from tests.support import ROOT, reference

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", PAGES)
def test_tables_are_current_and_links_exist(name):
    text = PAGES[name].read_text(encoding="utf-8")
    assert text == refreshed(text), "run pipelines/refresh_docs.py"
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (PAGES[name].parent / link).exists(), link


@pytest.mark.parametrize("skipped_way", [0, 1])
@pytest.mark.filterwarnings("ignore:.*Zarr (V3|format 3) specification")
@pytest.mark.slow
def test_the_dataset_recipes_work_both_ways(skipped_way):
    names = {"path": marl_stats.collect(mixed=True, episodes=100)}
    for index, code in enumerate(blocks("dataset.md", "python")):
        if index != skipped_way:
            exec(code, names)
    by_lineup = marl_stats.summarize(names["path"], by="lineup", metric="return").query("agent.isna()")
    assert names["matrix"].loc["run1", "run2"] == pytest.approx(by_lineup.set_index("lineup").estimate["run1+run2"])
    assert (names["velocity_x"] == names["data"].velocity.sel(agent="listener_0", xy="x")).all()
    assert team_rows(marl_stats.summarize("cross_play.zarr"))["cross-play"].episodes == 20 * 50


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("README.md", marks=pytest.mark.slow),
        "report.md",
        "checkpoints.md",
        "environments.md",
        "npy.md",
        "rules.md",
        "single_agents.md",
        "scaling.md",
        pytest.param("interventions.md", marks=pytest.mark.slow),
        pytest.param("tournaments.md", marks=pytest.mark.slow),
        pytest.param("vmas.md", marks=pytest.mark.slow),
        pytest.param("tutorial.md", marks=pytest.mark.slow),
    ],
)
def test_the_commands_run_and_print_what_is_shown(cli, name):
    printed = ""
    for line in "".join(blocks(name, "sh")).splitlines():
        if line.startswith("marl-stats ") and not re.search("my[/-]", line.partition("#")[0]):
            printed += cli(*shlex.split(line.replace("$EXAMPLES", EXAMPLES.as_posix()), comments=True)[1:]).stdout
    for shown in blocks(name, "text") if name == "README.md" else ():
        assert " ".join(shown.split()) in " ".join(printed.split())
    for code in blocks(name, "python"):
        if "dask_jobqueue" not in code:
            exec(code, {})


def test_the_messages_lead_from_an_unknown_file_to_a_table(cli, refused):
    """The tutorial's way, in which the user knows only what their own code does."""
    command = ["collect", "--checkpoint", reference("public/nathanael-fijalkow/reference_agents_source/prey_model.pth")]
    known = {"tanh", "logits", "mpe2"}
    for key, choices in re.findall(r"--policy-arg (\w+)=([\w|]+)", refused(*command)):
        command += ["--policy-arg", f"{key}={next(word for word in choices.split('|') if word in known)}"]
    command += ["--scenario", re.search(r"--scenario.* its sizes fit (\w+)\.", refused(*command))[1]]
    command += ["--rules", *known.intersection(re.search(r"--rules (\S+):", refused(*command))[1].split("|"))]
    command += ["--seat", re.search(r"--seat (\w+=random)", refused(*command))[1]]
    assert " ".join(command[3:]) in PAGES["tutorial.md"].read_text(encoding="utf-8")
    cli(*command)
    assert re.search(r"agent_0.* -5\.12 ", cli("summarize", "--metric", "return").stdout)


def test_the_study_file_of_the_manual_can_be_planned(cli):
    (text,) = blocks("studies.md", "toml")
    Path("paper.toml").write_text(text.replace("my/models", EXAMPLES.as_posix()))
    assert "meeting: 25 lineups" in cli("study", "paper.toml", "--dry-run").stderr
