"""The two ways that users install it, each run in an empty folder outside the checkout."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, needs


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_copy_runs_both_commands(how):
    if how == "wheel":
        output(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        (source,) = Path("dist").glob("*.whl")
    else:
        needs((ROOT / ".git").exists(), "a git checkout")
        source = f"git+{ROOT.as_uri()}"
    venv.create("fresh", with_pip=True)
    scripts = Path("fresh/bin").absolute()
    output(scripts / "pip", "install", "--no-deps", source)
    # The dependencies are borrowed, without the editable install's path file, to save downloading torch again.
    (packages,) = Path("fresh/lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    Path("empty").mkdir()
    assert "fresh" in output(scripts / "python", "-c", "import marl_stats; print(marl_stats.__file__)", cwd="empty")
    output(scripts / "marl-stats", "collect", "--run", 3, "--mixed", cwd="empty")
    assert "cross-play" in output(scripts / "marl-stats", "summarize", cwd="empty")
