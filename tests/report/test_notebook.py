import pickle

import numpy as np
import pandas as pd
import pytest

import marl_stats
from tests.analysis.handmade import matrix
from tests.support import ROOT


@pytest.mark.slow
def test_the_example_runs_and_its_results_show():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs/examples/cross_play.ipynb", as_version=4)
    NotebookClient(notebook, extra_arguments=["--HistoryManager.enabled=False"]).execute(cwd=".")
    summary, selection, figure, spoken, replay = (
        cell.outputs[-1].data["text/html"] for cell in notebook.cells if cell.cell_type == "code"
    )
    gap = marl_stats.summarize(metric="return").query("group == 'gap'").iloc[0]
    assert f"[{gap.low:.1f}, {gap.high:.1f}]" in summary
    assert 'class="dataframe"' in selection
    assert "image/png" in figure
    assert "symbols sent by speaker_0" in spoken
    assert "image/gif" in replay


def test_a_result_stays_a_plain_frame_and_never_shows_stale_numbers():
    summary = marl_stats.summarize(matrix(np.random.default_rng(0).normal(size=(3, 3, 4)), model="<i>"))
    assert type(summary) is pd.DataFrame
    assert "custom: &lt;i&gt;" in summary._repr_html_()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(summary)), summary)
    summary["estimate"] *= 2
    assert summary._repr_html_() == summary.copy()._repr_html_()
