"""One network: its rows, its training, its versions and its answers."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import IO, Any, Literal, Unpack, cast, overload

from classifyd.client import bodies, jobs
from classifyd.client.bodies import File, Rows, Values, as_json, body_of
from classifyd.client.errors import ServiceError, pass_on
from classifyd.client.options import (
    EvaluationOptions,
    JobOptions,
    ListOptions,
    NetworkFields,
    PredictionOptions,
    ReadOptions,
    as_query,
)
from classifyd.client.parts import PER_ROW, predict_in_parts
from classifyd.client.progress import Bar
from classifyd.client.replies import (
    Batch,
    Erasure,
    Evaluation,
    Job,
    Label,
    ListedJob,
    ListedVersion,
    Monitor,
    NetworkState,
    Outcomes,
    Prediction,
    Predictions,
    Suspect,
    Tradeoffs,
    Training,
    Unlabelled,
    Version,
)
from classifyd.client.transport import Query, Transport, route


class Network:
    """Get one from `Client.create` or `Client.network`.

    Rows are a path or an open file, a dict or a list of them, a list of lists, a numpy array, or
    a pandas, polars or Arrow frame. `columns` names the values of lists and arrays, and `labels`
    go with rows that have no label column.
    """

    def __init__(self, transport: Transport, name: str, progress: bool) -> None:
        self.name = name
        self._transport = transport
        self._path = route("networks", name)
        self._bar = partial(Bar, progress)

    def __repr__(self) -> str:
        return f"<Network {self.name!r} at {self._transport.url}>"

    def read(self) -> NetworkState:
        return cast(NetworkState, self._transport.call("GET", self._path))

    def change(self, **fields: Unpack[NetworkFields]) -> NetworkState:
        """`columns` and `settings` are merged. A None removes one, or restores a default."""
        return self._patch(fields)

    def promote(self, version: int) -> NetworkState:
        """Make that version the live one. An older one is a rollback."""
        return self._patch({"live_version": version})

    def delete(self) -> None:
        """Delete the network with its batches, jobs and versions."""
        self._transport.call("DELETE", self._path)

    def upload(
        self,
        rows: Rows,
        labels: Values | None = None,
        *,
        columns: Values | None = None,
        batch: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Batch:
        """Add the rows as one batch. Given an id as `batch`, they replace any batch of that id."""
        method, path = ("POST", "/batches") if batch is None else ("PUT", route("batches", batch))
        query = as_query(options, ReadOptions)
        return cast(Batch, self._send_rows(method, path, query, rows, columns, labels))

    def batches(self, **options: Unpack[ListOptions]) -> list[Batch]:
        return self._transport.items(f"{self._path}/batches", **options)

    def download_batch(self, batch: str, output: IO[bytes]) -> None:
        """Write the batch's rows as CSV."""
        self._transport.copy_csv("GET", self._path + route("batches", batch), output)

    def delete_batch(self, batch: str) -> None:
        self._transport.call("DELETE", self._path + route("batches", batch))

    def relabel(self, batch: str, row: int, label: Label) -> None:
        """Correct a row's label in a network without a key. `suspects` gives `batch` and `row`."""
        path = self._path + route("batches", batch, "labels", row)
        self._transport.call("PUT", path, as_json({"label": label}))

    def row(self, key: str | int) -> dict[str, Any]:
        """The cells of the row with that value in the network's `key` column."""
        return cast(dict[str, Any], self._transport.call("GET", self._row_path(key)))

    def change_row(self, key: str | int, cells: Mapping[str, Any]) -> dict[str, Any]:
        """Change some of its cells, such as the label."""
        changed = self._transport.call("PATCH", self._row_path(key), as_json(cells))
        return cast(dict[str, Any], changed)

    def delete_row(self, key: str | int) -> Erasure | None:
        """Erase every copy. Names the versions that learned from it, unless that reply was lost."""
        return cast(Erasure | None, self._transport.call("DELETE", self._row_path(key)))

    def train(self, **options: Unpack[JobOptions]) -> Training:
        """Train on all the batches, and wait for the result. Ctrl-C cancels the job."""
        job_id = self.start_job(**options)["id"]
        try:
            job = jobs.wait_for(self._transport, job_id, self._bar())
        except KeyboardInterrupt:
            with suppress(ServiceError):
                jobs.cancel(self._transport, job_id)
            raise
        if not job["promoted"] and options.get("promote") is not False:
            message = f"Version {job['version']} is not live. {job['promotion_reason']}"
            pass_on([{"code": "not_promoted", "message": message}])
        return {**job, "metrics": self.version(job["version"])["metrics"]}

    def start_job(self, **options: Unpack[JobOptions]) -> Job:
        """Like `train`, without waiting. `Client.wait` takes the job's id."""
        document = {name: value for name, value in options.items() if value is not None}
        if isinstance(trials := document.get("search"), int):
            document["search"] = {"trials": trials}
        return cast(Job, self._transport.call("POST", f"{self._path}/jobs", as_json(document)))

    def jobs(self, **options: Unpack[ListOptions]) -> list[ListedJob]:
        return self._transport.items(f"{self._path}/jobs", **options)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self, rows: Mapping[str, Any], **options: Unpack[PredictionOptions]
    ) -> Prediction: ...

    @overload
    def predict(
        self, rows: Rows, *, columns: Values | None = None, **options: Unpack[PredictionOptions]
    ) -> Predictions: ...

    def predict(
        self, rows: Rows, *, columns: Values | None = None, **options: Unpack[PredictionOptions]
    ) -> Prediction | Predictions:
        """One dict gets a `label` and a `confidence`; other rows get `labels` and `confidences`."""
        query = as_query(options, PredictionOptions)
        if bodies.is_file(rows):
            return cast(Predictions, self._send_rows("POST", "/predictions", query, rows, columns))
        if alone := bodies.is_one_row(rows):
            query["_probabilities"] = True
        ask = partial(self._transport.call, "POST", f"{self._path}/predictions")
        with self._bar() as bar:
            answer = predict_in_parts(ask, bodies.in_memory(rows, columns), query, bar)
        pass_on(answer["warnings"])
        return _only_row(answer) if alone else cast(Predictions, answer)

    def predict_csv(
        self, rows: Rows, output: IO[bytes], **options: Unpack[PredictionOptions]
    ) -> None:
        """Write the rows with `predicted_label` and `confidence` added, in bounded memory."""
        query = as_query(options, PredictionOptions)
        with self._bar() as bar, body_of(rows, bar) as body:
            self._transport.copy_csv("POST", f"{self._path}/predictions", output, body, query)

    def evaluate(
        self,
        rows: Rows,
        labels: Values | None = None,
        *,
        columns: Values | None = None,
        **options: Unpack[EvaluationOptions],
    ) -> Evaluation:
        """Measure a version on labelled rows, which are not stored."""
        query = as_query(options, EvaluationOptions)
        answer = self._send_rows("POST", "/evaluations", query, rows, columns, labels)
        return cast(Evaluation, answer)

    def versions(self, **options: Unpack[ListOptions]) -> list[ListedVersion]:
        return self._transport.items(f"{self._path}/versions", **options)

    def version(self, number: int | None = None) -> Version:
        """By default, the live one."""
        return cast(Version, self._transport.call("GET", self._version_path(number)))

    def tradeoffs(self, *, version: int | None = None, label: Label | None = None) -> Tradeoffs:
        """What each promised accuracy would do, and each cost of `label` or the rarer of two."""
        path = f"{self._version_path(version)}/tradeoffs"
        return cast(Tradeoffs, self._transport.call("GET", path, query={"label": label}))

    def suspects(self, *, version: int | None = None, limit: int | None = 100) -> list[Suspect]:
        """The rows most likely to be mislabelled, likeliest first."""
        return self._transport.items(f"{self._version_path(version)}/suspects", limit)

    def delete_version(self, number: int) -> None:
        self._transport.call("DELETE", self._path + route("versions", number))

    def export(
        self, format: Literal["json", "safetensors", "onnx"] = "json", *, version: int | None = None
    ) -> bytes:
        path = f"{self._version_path(version)}/export"
        return self._transport.send("GET", path, query={"format": format}).content

    def import_version(self, export: File, *, promote: bool | None = None) -> Version:
        """Add a JSON or safetensors export. By default it goes live only if nothing else is."""
        return cast(Version, self._send_rows("POST", "/versions", {"promote": promote}, export))

    def add_outcomes(self, rows: Rows, **options: Unpack[ReadOptions]) -> Outcomes:
        """Rows of key and label. Each scores its recorded prediction, and is trained on."""
        query = as_query(options, ReadOptions)
        return cast(Outcomes, self._send_rows("POST", "/outcomes", query, rows))

    def unlabelled(self, limit: int | None = 100) -> list[Unlabelled]:
        """The recorded predictions without an outcome, least sure first."""
        return self._transport.items(f"{self._path}/unlabelled", limit)

    def monitor(self, days: int | None = None) -> Monitor:
        """Traffic, drift, outcomes and alerts over the last days."""
        path = f"{self._path}/monitor"
        return cast(Monitor, self._transport.call("GET", path, query={"days": days}))

    def _patch(self, fields: Mapping[str, object]) -> NetworkState:
        return cast(NetworkState, self._transport.call("PATCH", self._path, as_json(fields)))

    def _row_path(self, key: str | int) -> str:
        return self._path + route("rows", key, slashes=True)

    def _version_path(self, number: int | None) -> str:
        if number is None and (number := self.read()["live_version"]) is None:
            detail = f"The network {self.name!r} has no live version. Train it, or promote one."
            raise ServiceError("not_trained", detail, 409)
        return self._path + route("versions", number)

    def _send_rows(
        self,
        method: str,
        path: str,
        query: Query,
        rows: Rows,
        columns: Values | None = None,
        labels: Values | None = None,
    ) -> Any:
        with (
            self._bar() as bar,
            body_of(rows, bar, columns, labels, lambda: self.read()["label"]) as body,
        ):
            answer = self._transport.call(method, self._path + path, body, query)
        pass_on(answer["warnings"])
        return answer


def _only_row(answer: dict[str, Any]) -> Prediction:
    singular = {"labels": "label", "confidences": "confidence"}
    row = {singular.get(k, k): value[0] if k in PER_ROW else value for k, value in answer.items()}
    return cast(Prediction, row)
