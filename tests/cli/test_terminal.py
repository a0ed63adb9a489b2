import os
import resource
import signal
import subprocess
import time
from contextlib import suppress

import pytest

import marl_stats
from marl_stats.cli.terminal import firm_interrupts
from tests.support import command, save_runs


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("format_", ["csv", "table"])
def test_output_that_does_not_fit_is_an_error(tmp_path, unbuffered, format_):
    save_runs("simple_spread")
    marl_stats.collect(episodes=2, check_rules=False)
    with (tmp_path / "printed").open("w") as file:
        result = subprocess.run(
            command("summarize", "--format", format_),
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: The output is cut short: File too large.")
    assert "Traceback" not in result.stderr


class PressedWhileFinalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def in_a_finaliser():
    PressedWhileFinalised()
    for _ in range(1000):
        time.sleep(0.01)
    return "went on"


def as_another_error():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as error:
        raise ImportError from error


def caught_by_a_library():
    with suppress(BaseException):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("work", [in_a_finaliser, as_another_error, caught_by_a_library])
def test_ctrl_c_is_never_lost(work):
    results, usual = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), firm_interrupts():
        results.append(work())
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert "went on" not in results
