"""The service's replies, laid out for people."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from classifyd.cli.terminal import counted, say, say_table

if TYPE_CHECKING:
    from classifyd.client.replies import (
        Batch,
        Evaluation,
        Label,
        ListedVersion,
        Metrics,
        NetworkState,
        Trial,
        Version,
    )

_MOST_LINES = 20
_MOST_CLASSES_IN_MATRIX = 10
_BAR_WIDTH = 20
_HEADLINE_SETTINGS = ("recipe", "encoding", "hidden_layers", "activation", "members")


def show_networks(networks: Sequence[NetworkState]) -> None:
    if not networks:
        say("There are no networks yet. Make one with `classifyd train FILE --label COLUMN`.")
        return
    rows = [
        (n["name"], n["label"], len(n["classes"]), f"{n['rows']:,}", n["live_version"] or "-")
        for n in networks
    ]
    say_table(("Network", "Label", "Classes", "Rows", "Live version"), rows, "<<>>>")


def show_network(
    network: NetworkState, batches: Sequence[Batch], versions: Sequence[ListedVersion]
) -> None:
    rows = counted(network["rows"], "row")
    say(f"{network['name']} predicts {network['label']}, and has {rows}", bold=True)
    if batches:
        lines = [(b["id"], f"{b['rows']:,}", _moment(b["created_at"])) for b in batches[::-1]]
        _section(("Batch", "Rows", "Uploaded"), lines, "<><")
    if versions:
        header = ("Version", "", "Accuracy", "Log loss", "Created")
        _section(header, list(map(_version_line, versions[::-1])), "><>><")


def _version_line(version: ListedVersion) -> Sequence[object]:
    metrics = version["metrics"]
    return (
        version["version"],
        "live" if version["live"] else "",
        _percent(metrics and metrics["accuracy"]),
        _loss(metrics and metrics["log_loss"]),
        _moment(version["created_at"]),
    )


def show_version(version: Version, leaderboard: Sequence[Trial] | None) -> None:
    state = "live" if version["live"] else "not live"
    say(f"Version {version['version']} of {version['network']} is {state}", bold=True)
    say(_settings({name: version["settings"].get(name) for name in _HEADLINE_SETTINGS}))
    say()
    if metrics := version["metrics"]:
        say(f"Measured on {counted(metrics['rows'], 'held-out row')}:")
        show_metrics(metrics)
    else:
        say("No held-out rows measured it. `classifyd evaluate` can, on rows of yours.")
    _show_columns(version)
    if leaderboard:
        header = ("Trial", "State", "Log loss", "Accuracy", "Seconds", "Changed settings")
        _section(header, list(map(_trial_line, leaderboard)), "><>>><")


def show_metrics(metrics: Metrics | Evaluation) -> None:
    commonest, guessing = _percent(metrics["baseline_accuracy"]), metrics["baseline_log_loss"]
    figures = [
        ("Accuracy", _percent(metrics["accuracy"]), f"always the commonest class: {commonest}"),
        ("Balanced accuracy", _percent(metrics["balanced_accuracy"]), ""),
        ("Macro F1", _percent(metrics["macro_f1"]), ""),
        ("Log loss", _loss(metrics["log_loss"]), f"guessing by class frequency: {_loss(guessing)}"),
    ]
    if metrics.get("roc_auc") is not None:
        figures.append(("ROC AUC", _loss(metrics["roc_auc"]), ""))
        figures.append(("Average precision", _loss(metrics["average_precision"]), ""))
    for name, figure, baseline in figures:
        say(f"  {name:<18}{figure:>7}" + (f"  ({baseline})" if baseline else ""))
    classes = metrics["per_class"]
    if len(classes) > _MOST_LINES:
        classes = sorted(classes, key=lambda each: (not each["support"], each["f1"] or 0))
    lines = [
        (
            _spelled(each["label"]),
            *map(_percent, (each["precision"], each["recall"], each["f1"])),
            f"{each['support']:,}",
        )
        for each in classes
    ]
    title = "Class" if len(classes) <= _MOST_LINES else "Class, weakest first"
    _section((title, "Precision", "Recall", "F1", "Rows"), lines, "<>>>>")
    _show_confusion(metrics)


def _show_confusion(metrics: Metrics | Evaluation) -> None:
    names = [_spelled(each["label"]) for each in metrics["per_class"]]
    matrix = list(zip(names, metrics["confusion_matrix"], strict=True))
    width = max(map(len, names)) + sum(max(len(name), 4) + 2 for name in names)
    if len(names) <= _MOST_CLASSES_IN_MATRIX and width <= 80:
        lines = [(name, *(f"{count:,}" for count in row)) for name, row in matrix]
        _section(("True \\ predicted", *names), lines, "<" + ">" * len(names))
        return
    mistakes = [
        (true, predicted, count)
        for true, row in matrix
        for predicted, count in zip(names, row, strict=True)
        if count and predicted != true
    ]
    if mistakes := sorted(mistakes, key=lambda mistake: -mistake[2])[:10]:
        _section(("Most confused", "Taken for", "Rows"), mistakes, "<<>")


def _show_columns(version: Version) -> None:
    shares, kinds = version["importance"], version["columns"]
    most = max(shares.values(), default=0) or 1
    lines = [
        (
            name,
            kinds[name],
            _percent(shares.get(name)),
            "#" * round(_BAR_WIDTH * shares.get(name, 0) / most),
        )
        for name in sorted(kinds, key=lambda name: -shares.get(name, -1))
    ]
    _section(("Column", "Kind", "Importance", ""), lines, "<<><")


def _trial_line(trial: Trial) -> Sequence[object]:
    return (
        trial["trial"],
        trial["state"],
        _loss(trial["validation_log_loss"]),
        _percent(trial["validation_accuracy"]),
        "-" if trial["seconds"] is None else f"{trial['seconds']:.1f}",
        _settings(trial["settings"]) or "none",
    )


def _section(header: Sequence[object], lines: Sequence[Sequence[object]], align: str) -> None:
    say()
    say_table(header, lines[:_MOST_LINES], align)
    if len(lines) > _MOST_LINES:
        say(f"... and {len(lines) - _MOST_LINES:,} more; --json has them all.")


def _settings(settings: Mapping[str, Any]) -> str:
    """In the form that --set takes."""
    return " ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={_spelled(value)}"
        for name, value in settings.items()
    )


def _spelled(value: Label | None) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _percent(share: Any) -> str:
    return "-" if share is None else f"{share:.1%}"


def _loss(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}"


def _moment(text: str) -> str:
    return f"{text[:10]} {text[11:16]} UTC"
