"""Run a whole study from a file. This is the same as `marl-stats study`, and takes its options.

python pipelines/run_study.py configs/maddpg_vs_ddpg.toml
"""

import sys
from pathlib import Path

import marl_stats
from marl_stats.cli import main


def run_study(config: Path) -> Path:
    return marl_stats.run_study(config)


if __name__ == "__main__":
    main(["study", *sys.argv[1:]], prog_name="marl-stats")
