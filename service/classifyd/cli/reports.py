"""The service's replies, laid out for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from classifyd.cli.terminal import (
    MOST_LINES,
    counted,
    percent,
    say,
    say_section,
    say_table,
    spelled,
)

if TYPE_CHECKING:
    from classifyd.client.replies import (
        Batch,
        Evaluation,
        Job,
        ListedVersion,
        Metrics,
        NetworkState,
        Trial,
        Version,
    )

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
    from classifyd.policy import Policy

    state: Mapping[str, Any] = network
    changed = {name: state[name] for name, usual in vars(Policy()).items() if state[name] != usual}
    if changed:
        say(_settings(changed))
    if batches:
        lines = [(b["id"], f"{b['rows']:,}", _moment(b["created_at"])) for b in batches[::-1]]
        say_section(("Batch", "Rows", "Uploaded"), lines, "<><")
    if versions:
        header = ("Version", "", "Accuracy", "Log loss", "Created")
        say_section(header, list(map(_version_line, versions[::-1])), "><>><")


def _version_line(version: ListedVersion) -> Sequence[object]:
    metrics = version["metrics"]
    return (
        version["version"],
        "live" if version["live"] else "",
        percent(metrics and metrics["accuracy"]),
        _loss(metrics and metrics["log_loss"]),
        _moment(version["created_at"]),
    )


def show_version(version: Version, job: Job | None) -> None:
    state = "live" if version["live"] else "not live"
    say(f"Version {version['version']} of {version['network']} is {state}", bold=True)
    say(_settings({name: version["settings"].get(name) for name in _HEADLINE_SETTINGS}))
    say()
    if metrics := version["metrics"]:
        reason = version["validation"]["reason"] if version["validation"] else ""
        say(f"Measured on {counted(metrics['rows'], 'held-out row')}. {reason}".rstrip())
        show_metrics(metrics)
    else:
        say("No held-out rows measured it. `classifyd evaluate` can, on rows of yours.")
    _show_columns(version)
    if job and (comparison := job["comparison"]):
        sides = {
            f"{comparison['version']}, live then": comparison["live"],
            "this": comparison["new"],
        }
        lines = [
            (k, percent(side["accuracy"]), _loss(side["log_loss"])) for k, side in sides.items()
        ]
        title = f"Version, on {counted(comparison['rows'], 'row')}"
        say_section((title, "Accuracy", "Log loss"), lines, "<>>")
    if job and (leaderboard := job["leaderboard"]):
        header = ("Trial", "State", "Log loss", "Accuracy", "Seconds", "Changed settings")
        say_section(header, list(map(_trial_line, leaderboard)), "><>>><")


def show_metrics(metrics: Metrics | Evaluation) -> None:
    commonest, guessing = percent(metrics["baseline_accuracy"]), metrics["baseline_log_loss"]
    figures = [
        ("Accuracy", percent(metrics["accuracy"]), f"always the commonest class: {commonest}"),
        ("Balanced accuracy", percent(metrics["balanced_accuracy"]), ""),
        ("Macro F1", percent(metrics["macro_f1"]), ""),
        ("Log loss", _loss(metrics["log_loss"]), f"guessing by class frequency: {_loss(guessing)}"),
    ]
    if interval := metrics.get("accuracy_interval"):
        figures.insert(1, ("  95% interval", " to ".join(map(percent, interval)), ""))
    if (answered := metrics.get("answered", 1)) != 1:
        figures.insert(0, ("Answered", percent(answered), "the accuracy is of these"))
    if (cost := metrics.get("cost")) is not None:
        figures.append(("Cost of a row", _loss(cost), ""))
    if metrics.get("roc_auc") is not None:
        figures.append(("ROC AUC", _loss(metrics["roc_auc"]), ""))
        sought = f"of finding {spelled(metrics['per_class'][1]['label'])}"
        figures.append(("Average precision", _loss(metrics["average_precision"]), sought))
    for name, figure, baseline in figures:
        say(f"  {name:<18}{figure:>7}" + (f"  ({baseline})" if baseline else ""))
    classes = metrics["per_class"]
    if len(classes) > MOST_LINES:
        classes = sorted(classes, key=lambda each: (not each["support"], each["f1"] or 0))
    lines = [
        (
            spelled(each["label"]),
            *map(percent, (each["precision"], each["recall"], each["f1"])),
            f"{each['support']:,}",
        )
        for each in classes
    ]
    title = "Class" if len(classes) <= MOST_LINES else "Class, weakest first"
    say_section((title, "Precision", "Recall", "F1", "Rows"), lines, "<>>>>")
    _show_confusion(metrics)


def _show_confusion(metrics: Metrics | Evaluation) -> None:
    names = [spelled(each["label"]) for each in metrics["per_class"]]
    matrix = list(zip(names, metrics["confusion_matrix"], strict=True))
    width = max(map(len, names)) + sum(max(len(name), 4) + 2 for name in names)
    if len(names) <= _MOST_CLASSES_IN_MATRIX and width <= 80:
        lines = [(name, *(f"{count:,}" for count in row)) for name, row in matrix]
        say_section(("True \\ predicted", *names), lines, "<" + ">" * len(names))
        return
    mistakes = [
        (true, predicted, count)
        for true, row in matrix
        for predicted, count in zip(names, row, strict=True)
        if count and predicted != true
    ]
    if mistakes := sorted(mistakes, key=lambda mistake: -mistake[2])[:10]:
        say_section(("Most confused", "Taken for", "Rows"), mistakes, "<<>")


def _show_columns(version: Version) -> None:
    shares, kinds = version["importance"], version["columns"]
    most = max(shares.values(), default=0) or 1
    lines = [
        (
            name,
            kinds[name],
            percent(shares.get(name)),
            "#" * round(_BAR_WIDTH * shares.get(name, 0) / most),
        )
        for name in sorted(kinds, key=lambda name: -shares.get(name, -1))
    ]
    say_section(("Column", "Kind", "Importance", ""), lines, "<<><")


def _trial_line(trial: Trial) -> Sequence[object]:
    return (
        trial["trial"],
        trial["state"],
        _loss(trial["validation_log_loss"]),
        percent(trial["validation_accuracy"]),
        "-" if trial["seconds"] is None else f"{trial['seconds']:.1f}",
        _settings(trial["settings"]) or "none",
    )


def _settings(settings: Mapping[str, Any]) -> str:
    """In the form that --set and `classifyd change` take."""
    return " ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={spelled(value)}"
        for name, value in settings.items()
    )


def _loss(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}"


def _moment(text: str) -> str:
    return f"{text[:10]} {text[11:16]} UTC"
