"""Trade-offs, doubtful rows and monitoring, laid out for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from classifyd.cli.terminal import counted, percent, say, say_section, say_table, spelled

if TYPE_CHECKING:
    from classifyd.client.replies import Alert, Monitor, Suspect, Tradeoffs, Unlabelled

_PROMISES = (0.8, 0.9, 0.95, 0.98, 0.99)
_COSTS = (1, 2, 3, 5, 10, 20, 50, 100)
_HALF_A_STEP = 1.052
"""The odds of neighbouring thresholds differ by the square of this."""
_WIDEST_CELLS = 60


def show_tradeoffs(tradeoffs: Tradeoffs) -> None:
    say(
        f"Version {tradeoffs['version']}, on {counted(tradeoffs['rows'], 'held-out row')}",
        bold=True,
    )
    lines = []
    for promise in _PROMISES:
        kept = next((each for each in tradeoffs["coverage"] if each["promised"] >= promise), None)
        answered, accuracy = (kept["answered"], kept["accuracy"]) if kept else (0, None)
        lines.append((promise, percent(answered), percent(accuracy)))
    say_section(("min_accuracy", "Answered", "Accuracy"), lines, ">>>")
    if points := tradeoffs.get("thresholds"):
        lines = []
        for cost in _COSTS:
            # The nearest of the thresholds, which end where no row is flagged any more.
            least = 1 / (1 + cost * _HALF_A_STEP)
            point = next((each for each in points if each["threshold"] >= least), None)
            recall, precision = (point["recall"], point["precision"]) if point else (0, None)
            lines.append((cost, percent(recall), percent(precision)))
        header = (f"Cost of missing {spelled(tradeoffs['label'])}", "Recall", "Precision")
        say_section(header, lines, ">>>")


def show_suspects(suspects: Sequence[Suspect]) -> None:
    """Each row is named as `classifyd row` or `classifyd relabel` takes it."""
    lines = [
        (
            each["key"] or f"{each['batch']} {each['row']}",
            spelled(each["label"]),
            spelled(each["suggested"]),
            percent(each["confidence"]),
            _cells(each["cells"]),
        )
        for each in suspects
    ]
    name = "Key" if suspects and suspects[0]["key"] else "Batch and row"
    say_table((name, "Label", "Suggested", "Confidence", "Cells"), lines, "<<<><")


def show_unlabelled(predictions: Sequence[Unlabelled]) -> None:
    lines = [
        (each["key"], spelled(each["label"]), percent(each["confidence"]), _cells(each["row"]))
        for each in predictions
    ]
    say_table(("Key", "Likeliest", "Confidence", "Cells"), lines, "<<><")


def _cells(row: Mapping[str, Any]) -> str:
    text = ", ".join(map(spelled, row.values()))
    return text if len(text) <= _WIDEST_CELLS else f"{text[: _WIDEST_CELLS - 3]}..."


def show_monitor(monitor: Monitor) -> None:
    predictions = counted(monitor["predictions"], "prediction")
    say(f"{predictions}, {monitor['unanswered']:,} without an answer", bold=True)
    if outcomes := monitor["outcomes"]:
        answers = counted(round(outcomes["rows"] * outcomes["answered"]), "answer")
        say(f"Accuracy of {answers} with an outcome: {percent(outcomes['accuracy'])}")
    for alert in monitor["alerts"]:
        say(f"Alert: {alert['message']}")
    labels = sorted(monitor["labels"].items(), key=lambda pair: -pair[1])
    say_section(("Label", "Rows"), [(label, f"{rows:,}") for label, rows in labels], "<>")
    columns = sorted(monitor["columns"].items(), key=lambda pair: -(pair[1]["drift"] or 0))
    lines = [
        (
            name,
            "-" if column["drift"] is None else f"{column['drift']:.1f}",
            percent(column["missing"]),
            percent(column["unseen"]),
            "drifted" * column["drifted"],
        )
        for name, column in columns
    ]
    say_section(("Column", "Drift", "Missing", "Unseen", ""), lines, "<>>><")


def show_alerts(alerts: Sequence[Alert]) -> None:
    if alerts:
        say_table(("Network", "Alert"), [(a["network"], a["message"]) for a in alerts], "<<")
    else:
        say("There are no alerts.")
