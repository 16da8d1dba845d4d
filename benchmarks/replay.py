"""A table's later rows, replayed day by day with their outcomes a week late.

Compares never retraining, the service's own loop, and three of River's online learners. All start
from the training file with their default settings, and the loop retrains on the latest rows.
FOLDER has NAME.train.csv.gz and
NAME.test.csv.gz in time order, with the time in the first column and the class in `label`.
"""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import click
import pandas as pd

from benchmarks.service import started_service
from tests.harness import Service, eventually, ok

DELAY = pd.Timedelta(days=7)
TRAIN_ON = {"days": 90}
"""The best of 14, 30 and 90 when the end of electricity's training file is replayed."""


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both files, indexed by time, with a key."""
    parts = [pd.read_csv(folder / f"{name}.{part}.csv.gz") for part in ("train", "test")]
    rows = pd.concat(parts, ignore_index=True)
    rows["key"] = [f"row-{number}" for number in rows.index]
    rows.index = pd.DatetimeIndex(pd.to_datetime(rows.iloc[:, 0], utc=True)).rename(None)
    return rows[: len(parts[0])], rows[len(parts[0]) :]


def replay(
    service: Service, past: pd.DataFrame, future: pd.DataFrame, every_days: int
) -> list[str]:
    days = [rows for _, rows in future.groupby(future.index.floor("D"))]
    network = service.network(past.to_csv(index=False).encode(), key="key", record_days=30)
    service.train(network)
    never = accuracy(service, network, future.drop(columns="key"), future["label"])
    threshold = len(future) * every_days // len(days)
    ok(service.patch(network, json={"retrain_after_rows": threshold, "train_on": TRAIN_ON}))
    right, new_rows, waiting, jobs = 0.0, 0, deque(), []
    for rows in days:
        while waiting and waiting[0].index.max() + DELAY <= rows.index.min():
            outcomes = waiting.popleft()[["key", "label"]].to_csv(index=False)
            new_rows += ok(service.post(f"{network}/outcomes", data=outcomes))["matched"]
        if new_rows >= threshold:
            # A job takes seconds, which is no time at all to a day.
            jobs.append(next_job(service, network, known=len(jobs) + 1))
            new_rows = 0
        right += accuracy(service, network, rows, rows["label"]) * len(rows)
        waiting.append(rows)
    promoted = f"{sum(bool(job['promoted']) for job in jobs)} of {len(jobs)}"
    return [f"{never:.1%}", f"{right / len(future):.1%}", promoted]


def accuracy(service: Service, network: str, rows: pd.DataFrame, labels: pd.Series) -> float:
    body = rows.drop(columns="label").to_csv(index=False)
    return (labels == ok(service.post(f"{network}/predictions", data=body))["labels"]).mean()


def next_job(service: Service, network: str, known: int) -> dict:
    def listed() -> list[dict]:
        jobs = ok(service.get(f"{network}/jobs?limit=1000"))["items"]
        return sorted(jobs, key=lambda job: job["created_at"])[known:]

    return service.ended(f"/v1/jobs/{eventually(listed)[0]['id']}")


def river_accuracies(past: pd.DataFrame, future: pd.DataFrame) -> dict[str, float]:
    from river import compose, forest, linear_model, preprocessing, tree

    encoded = (compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)) + (
        compose.SelectType(float) | preprocessing.StandardScaler()
    )
    categories = [name for name, cell in next(examples(past))[1].items() if isinstance(cell, str)]
    trees = {"nominal_attributes": categories, "seed": 0}
    learners = {
        "logistic regression": encoded | linear_model.LogisticRegression(),
        "Hoeffding adaptive tree": tree.HoeffdingAdaptiveTreeClassifier(**trees),
        "adaptive random forest": forest.ARFClassifier(**trees),
    }
    positive, accuracies = past["label"].iloc[0], {}
    for name, learner in learners.items():
        for _, cells, label in examples(past):
            learner.learn_one(cells, label == positive)
        right, waiting = 0, deque()
        for moment, cells, label in examples(future):
            while waiting and waiting[0][0] + DELAY <= moment:
                learner.learn_one(*waiting.popleft()[1:])
            right += learner.predict_one(cells) == (label == positive)
            waiting.append((moment, cells, label == positive))
        accuracies[name] = right / len(future)
    return accuracies


def examples(rows: pd.DataFrame) -> Iterator[tuple[pd.Timestamp, dict, object]]:
    """River reads no dates, so it gets the time of day and the day of the week."""
    inputs = rows.iloc[:, 1:].drop(columns=["label", "key"])
    inputs = inputs.assign(
        hour=rows.index.hour + rows.index.minute / 60, day=rows.index.day_of_week
    )
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes("number"), float))
    for moment, cells, label in zip(
        rows.index, inputs.to_dict("records"), rows["label"], strict=True
    ):
        yield moment, {name: cell for name, cell in cells.items() if not pd.isna(cell)}, label


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--every-days", default=7, help="Retrain after about this many days' outcomes.")
@click.option("--river/--no-river", default=True)
def main(folder: Path, names: tuple[str, ...], every_days: int, river: bool) -> None:
    print("| Table | Never retraining | The loop | Jobs promoted | River, best first |")
    print("|---|---|---|---|---|")
    for name in names or ("electricity", "flights"):
        past, future = read(folder, name)
        with started_service() as service:
            ours = replay(service, past, future, every_days)
        peers = pd.Series(river_accuracies(past, future) if river else {}, dtype=float)
        listed = ", ".join(f"{n} {a:.1%}" for n, a in peers.sort_values(ascending=False).items())
        print(f"| {name} | {' | '.join(ours)} | {listed} |", flush=True)


if __name__ == "__main__":
    main()
