"""What the words in a report's tables mean. Each section explains those that it uses."""

import re
from collections.abc import Iterable

from marl_stats.report.tables.table import Table
from marl_stats.report.wording import DOUBT_MARK, INTERVAL_MEANINGS

MEANINGS = {
    "run": "One training of a model. Runs of one model differ in their random seed.",
    "self-play": "Every agent comes from the same run, which is then playing in its own team.",
    "cross-play": "The agents come from different runs of one model.",
    "gap": "Self-play minus cross-play: what changes when runs are mixed.",
    "strangers": "Every seat has an agent from another run.",
    "distinct runs": "How many different runs play in a lineup.",
    "cross-model": "Runs of different models play together, one run of each.",
    "cross-model mixed": "Runs of different models play together, and several of one model among them.",
    "cross-stage": "One run plays with itself at another stage of training.",
    "random": "Agents that choose their actions at random, as a baseline.",
    "common opponents": "The opponents that all models' runs have met, so that their scores can be compared.",
    "lineup": "A choice of who plays in each seat, which is an agent's place in the scenario.",
    "95% interval": "The range in which the true value lies, in 95 of 100 studies like this one.",
    "P(": "The chance that a run of the first model does better than a run of the second.",
    "verdict": "A model is ahead only where chance is an unlikely cause, given how many comparisons the table makes.",
    "baseline": "A player that is no training run, such as random play or a script.",
    "interquartile mean": "The mean of the middle half of all runs' scores.",
    "optimality gap": "How far the runs' scores fall short of 1, on average.",
    "checkpoint": "A run's weights at one stage of training. The final one does not say how long it was trained.",
    "intervention": "A disturbance, such as noise or lost messages. Its level is its strength.",
    "change": "A disturbed episode's value minus that of the undisturbed episode on the same start.",
    "symbol": "One of the messages that a speaker can send.",
    DOUBT_MARK: "The number rests on a run that a check has cast doubt on. The table's notes name it.",
}
# How a term is listed, where that is not how it appears.
_NAMES = {"P(": "P(A beats B)"}


def terms_in(tables: Iterable[Table]) -> dict[str, str]:
    """The meaning of each term in these tables' headings and cells, and of each kind of interval behind them."""
    words, intervals = set[str](), set[str]()
    for table in tables:
        words.update([table.title, *table.header], (cell for row in table.rows for cell in row))
        for row in table.source:
            words.add(row.get("group") or "")
            intervals.add(row.get("interval_over") or "")
    text = "\n".join(words)
    used = {_NAMES.get(term, term): meaning for term, meaning in MEANINGS.items() if _appears(term, text)}
    return used | {f"over {over}": meaning for over, meaning in INTERVAL_MEANINGS.items() if over in intervals}


def _appears(term: str, text: str) -> bool:
    ending = "s?(?![a-z_-])" if term[-1].isalpha() else ""
    return bool(re.search(rf"(?<![\w-]){re.escape(term)}{ending}", text))
