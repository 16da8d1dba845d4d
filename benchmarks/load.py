"""Load from wrk, on a core that the server does not use."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests

SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Call:
    url: str
    body: bytes | None = None
    headers: dict[str, str] = field(default_factory=dict)
    numbered: bool = False
    """Whether a random number is added to each address. It is for a GET."""

    @staticmethod
    def of_json(url: str, body: object) -> "Call":
        return Call(url, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def send(self) -> requests.Response:
        method = "POST" if self.body else "GET"
        return requests.request(method, self.url, data=self.body, headers=self.headers)


def requests_per_cpu_second(call: Call, seconds: int, pid: int) -> float:
    """By the time that the server's processes computed, which other work disturbs far less."""

    def spent() -> float:
        server = psutil.Process(pid)
        return sum(sum(each.cpu_times()[:2]) for each in [server, *server.children(recursive=True)])

    call.send().raise_for_status()
    before = spent()
    return requests_per_second(call, seconds) * seconds / (spent() - before)


def requests_per_second(call: Call, seconds: int, connections: int = 8) -> float:
    call.send().raise_for_status()
    command = ["taskset", "-c", str(CLIENT_CORE), "wrk", "-t1", f"-c{connections}", f"-d{seconds}s"]
    command += [f"-H{name}: {value}" for name, value in call.headers.items()]
    with TemporaryDirectory() as folder:
        if call.body:
            Path(folder, "body").write_bytes(call.body)
            script = 'wrk.method = "POST"\nwrk.body = io.open("body", "rb"):read("*a")'
            Path(folder, "post.lua").write_text(script)
            command += ["-spost.lua"]
        elif call.numbered:
            script = (
                "math.randomseed(os.time())\n"
                "request = function() return wrk.format(nil, wrk.path .. math.random(1e12)) end"
            )
            Path(folder, "get.lua").write_text(script)
            command += ["-sget.lua"]
        report = subprocess.check_output([*command, call.url], cwd=folder, text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])
