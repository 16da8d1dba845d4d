"""Following a job to its end."""

import math
import time
from typing import cast

from classifyd.client.errors import JobFailed, pass_on
from classifyd.client.progress import Bar
from classifyd.client.replies import Job
from classifyd.client.transport import Transport, route

_UNFINISHED = ("queued", "running")
_GLANCE_SECONDS = 0.25
# Less than the minute after which proxies commonly give up on a silent request.
_LONG_WAIT_SECONDS = 30


def wait_for(transport: Transport, job_id: str, bar: Bar, seconds: float | None = None) -> Job:
    with bar:
        job = _follow(transport, job_id, bar, seconds)
    pass_on(job["warnings"])
    if job["state"] != "succeeded":
        raise JobFailed(job)
    return job


def cancel(transport: Transport, job_id: str) -> Job:
    return cast(Job, transport.call("POST", route("jobs", job_id, "cancel")))


def _follow(transport: Transport, job_id: str, bar: Bar, seconds: float | None) -> Job:
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    longest = min(_GLANCE_SECONDS if bar.enabled else _LONG_WAIT_SECONDS, transport.timeout / 2)
    bar.show("Training", 0)
    while True:
        asked = time.monotonic()
        wait = max(0, min(longest, deadline - asked))
        job: Job = transport.call("GET", route("jobs", job_id), query={"wait": wait})
        if job["state"] not in _UNFINISHED:
            return job
        if time.monotonic() >= deadline:
            raise TimeoutError(f"The job {job_id} is still {job['state']} after {seconds:g} s.")
        bar.show(_activity(job), job["progress"], _best_so_far(job))
        # When too many are waiting, the service answers at once.
        time.sleep(max(0, asked + min(wait, _GLANCE_SECONDS) - time.monotonic()))


def _activity(job: Job) -> str:
    if job["state"] == "queued":
        return "Waiting for a worker"
    return "Searching" if job.get("search") else "Training"


def _best_so_far(job: Job) -> str:
    if trials := job.get("leaderboard"):
        ended = sum(trial["state"] not in _UNFINISHED for trial in trials)
        loss = trials[0]["validation_log_loss"]
        return "" if loss is None else f"{ended} tried, best log loss {loss:.4f}"
    if not job["history"]:
        return ""
    last = job["history"][-1]
    accuracy = last.get("validation_accuracy")
    return f"epoch {last['epoch']:,}" + ("" if accuracy is None else f", accuracy {accuracy:.1%}")
