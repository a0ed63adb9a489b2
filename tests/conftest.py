import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from marl_stats.cli import main
from tests.support import files_under

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture
def cli():
    """Run a command that must succeed."""

    def run(*arguments):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def refused(tmp_path):
    """Run a command that must end in one line of error and change nothing. Returns that line."""

    def run(*arguments):
        before = files_under(tmp_path)
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code != 0
        assert result.stdout == ""
        assert files_under(tmp_path) == before
        *_, last = result.stderr.splitlines()
        assert last.startswith("Error: "), result.stderr
        return last

    return run
