"""Flags, config keys, checks and docs all follow from one declaration."""

import inspect
import re

import numpy as np
import pytest

import marl_stats
from marl_stats.cli.flags import as_flags
from tests.analysis.handmade import with_returns
from tests.support import ROOT

FUNCTIONS = [name for name in marl_stats.__all__ if name.islower()]


@pytest.mark.parametrize(
    ("arguments", "flags", "in_python", "in_a_command"),
    [
        ({"gif_episodes": 0}, "--gif-episodes 0", "`gif_episodes` takes a whole", "--gif-episodes takes a whole"),
        ({"run": 1, "exclude_run": 1}, "--run 1 --exclude-run 1", "`run` and `exclude_run`", "--run and --exclude-run"),
        ({"policy_args": {"a": 1}}, "--policy-arg a=1", "Unknown `policy_args` for", "Unknown --policy-arg for"),
        ({"mixed": True, "mix_by": "side"}, "--mixed --mix-by side", "Drop `mix_by='side'`.", "Drop --mix-by side."),
    ],
)
def test_an_error_names_the_argument_or_the_flag(refused, arguments, flags, in_python, in_a_command):
    with pytest.raises(marl_stats.MarlStatsError, match=re.escape(in_python)) as error:
        marl_stats.collect(**arguments)
    assert "--" not in str(error.value)
    assert in_a_command in refused("collect", *flags.split())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_has_every_parameter_the_result_and_an_example(name):
    function = getattr(marl_stats, name)
    _, parameters, result, example = re.split(r"\n(?:Parameters|Returns|Examples)\n-+\n", inspect.getdoc(function))
    assert re.findall(r"^\w+", parameters, re.MULTILINE) == list(inspect.signature(function).parameters)
    assert result.strip()
    assert f"marl_stats.{name}(" in example


def test_every_option_with_a_value_in_a_message_has_a_flag():
    sources = [file.read_text(encoding="utf-8") for file in (ROOT / "marl_stats").rglob("*.py")]
    mentions = {mention for text in sources for mention in re.findall(r"`\w+=[^`\n]+`", text)}
    assert len(mentions) > 10
    assert [mention for mention in mentions if not as_flags(mention).startswith("--")] == []


def test_values_that_the_first_release_took_still_work():
    stores = [with_returns([["run1"], ["run2"]], [[1, 2], [3, 5]], model=name) for name in "ab"]
    assert marl_stats.compare(stores, seed=None, radius=np.array(0.2), progress=0).equals(marl_stats.compare(stores))
    assert marl_stats.summarize(stores[0].set_coords("length")).equals(marl_stats.summarize(stores[0]))
    with pytest.raises(TypeError, match=r"summarize\(\) got an unexpected keyword argument 'metrics'"):
        marl_stats.summarize(metrics="all")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('episodes = "10"', "not the text '10'. Drop the quotes."),
        ('fps = "2.5"', "Drop the quotes."),
        ('mixed = "true"', "Drop the quotes."),
        ("model = 2024", "not the number 2024. Put it in quotes."),
        ('episodes = "ten"', "at least 1, not 'ten'."),
    ],
)
def test_wrong_quotes_are_named(refused, tmp_path, line, advice):
    (tmp_path / "study.toml").write_text(line)
    assert refused("collect", "--config", "study.toml").endswith(advice)
