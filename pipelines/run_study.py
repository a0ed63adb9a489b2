"""Run a whole study from a file: collect its stores, then write tables, figures, an export and a report.

    python pipelines/run_study.py configs/maddpg_vs_ddpg.toml

Running it again collects only what is missing.
"""

import logging
from pathlib import Path
from typing import Any

import click

import marl_stats
from marl_stats.checkpoints.runs import EXAMPLES
from marl_stats.cli.config import config_keys, named_options
from marl_stats.report.figures.kinds import save_figure
from marl_stats.report.tables.comparison import comparison_tables
from marl_stats.report.tables.summary import summary_tables
from marl_stats.report.tables.table import latex
from marl_stats.toml_files import read_toml

STUDY_KEYS = {key: key for key in ("title", "out", "compare", "figures", "shared", "collect")}
COLLECT_KEYS = config_keys(marl_stats.collect, "out")


def with_model_folders(options: dict[str, Any]) -> dict[str, Any]:
    """Let `seats` name a model of the same scenario in place of its path."""
    options = {"models": EXAMPLES} | options if "checkpoint" not in options else options
    scenario = Path(options.get("models", ""), options.get("scenario", "")).expanduser()
    seats = {
        seat: scenario / name if (scenario / name).is_dir() else name for seat, name in options.get("seats", {}).items()
    }
    return options | {"seats": seats}


def run_study(config: Path) -> Path:
    study = named_options(read_toml(config), STUDY_KEYS, str(config))
    out = Path(study.get("out", Path("outputs", config.stem))).expanduser()
    shared = named_options(study.get("shared", {}), COLLECT_KEYS, f"{config} [shared]")
    # Every table is read before the first is played, so a misspelt key costs no time.
    jobs = {
        name: with_model_folders(shared | named_options(table, COLLECT_KEYS, f"{config} [collect.{name}]"))
        for name, table in study.get("collect", {}).items()
    }
    if not jobs:
        raise marl_stats.MarlStatsError(f"{config} has no [collect.NAME] table. Add one for each store.")
    stores = [marl_stats.collect(**options, out=out / "stores" / f"{name}.zarr") for name, options in jobs.items()]

    summary = marl_stats.summarize(stores, metric="headline")
    tables = {"summary": summary_tables(summary[summary["checkpoint"] == "final"])}
    if "compare" in study:
        tables["comparison"] = comparison_tables(marl_stats.compare(stores, model=study["compare"]))
    for name, parts in tables.items():
        (out / f"{name}.tex").write_text(latex(parts), encoding="utf-8")
    for kind in study.get("figures", ()):
        for name, figure in marl_stats.plots(kind, stores, title=False).items():
            save_figure(figure, out / "figures" / f"{name}.pdf")
    marl_stats.export(stores, out=out / "episodes.parquet")
    return marl_stats.write_report(
        stores, out=out / "report.html", title=study.get("title", config.stem), progress=True
    )


@click.command(help=__doc__)
@click.argument("config", type=click.Path(path_type=Path))
def main(config: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("marl_stats").setLevel(logging.INFO)
    try:
        click.echo(run_study(config))
    except marl_stats.MarlStatsError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
