"""The Compose files and the Dockerfile, checked without a Docker engine.

Each container's command and environment run as a plain process. Only volumes, addresses and ports
are replaced, by folders and loopback.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from urllib.parse import urlsplit

import pytest

from tests.harness import PENGUIN, ROOT, Service, eventually, ok, problem

SINGLE, CLUSTER = "docker-compose.yml", "docker-compose.cluster.yml"
SECRETS = {"CLASSIFYD_API_KEY": "the-api-key", "POSTGRES_PASSWORD": "p@ss/w%rd"}
DOCKERFILE = (ROOT / "Dockerfile").read_text()


@cache
def compose_command():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and not run([*command, "version"]).returncode:
            return command
    pytest.skip("Docker Compose is not installed; .ci/run installs it")


def run(command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def render(file, variables):
    options = ["--env-file", os.devnull, "--file", ROOT / file, "config", "--format", "json"]
    basics = {name: os.environ[name] for name in ("PATH", "HOME")}
    return run([*compose_command(), *options], env=basics | variables)


def containers_of(file):
    rendered = render(file, SECRETS)
    assert rendered.returncode == 0, rendered.stderr
    return json.loads(rendered.stdout)["services"]


def instruction(name):
    return json.loads(re.search(rf"^{name} (\[.*\])$", DOCKERFILE, re.MULTILINE)[1])


@pytest.fixture
def as_process(tmp_path):
    made = []

    def make(container, replaced=None):
        image = dict(re.findall(r"^ENV (CLASSIFYD_\w+)=(\S+)$", DOCKERFILE, re.MULTILINE))
        env = image | container["environment"]
        [volume] = container["volumes"]
        assert (volume["type"], volume["target"]) == ("volume", env["CLASSIFYD_STORE"])
        for port in container.get("ports", []):
            assert (port["host_ip"], str(port["target"])) == ("127.0.0.1", env["CLASSIFYD_PORT"])
        env["CLASSIFYD_STORE"] = str(tmp_path / volume["source"])
        env |= {"CLASSIFYD_HOST": "127.0.0.1", "CLASSIFYD_PORT": "0"}
        for inside, outside in (replaced or {}).items():
            env = {name: value.replace(inside, outside) for name, value in env.items()}
        process = Service(tmp_path, env=env)
        arguments = container.get("command") or instruction("CMD")
        _, program = instruction("ENTRYPOINT")  # Its first part has a test of its own, below.
        process.command = [sys.executable, "-m", program, *arguments]
        made.append(process)
        return process

    yield make
    for each in made:
        if hasattr(each, "process"):
            each.kill()


def is_healthy(web):
    _, *arguments = instruction(r"HEALTHCHECK [^\n]*\n +CMD")
    env = {"CLASSIFYD_PORT": str(urlsplit(web.url).port)}
    return run([sys.executable, *arguments], env=env).returncode == 0


def does_the_main_job(web):
    problem(web.get("/v1/networks", headers={"Authorization": None}), 401)
    network = web.penguins()
    web.train(network)
    return web.predict(network, **PENGUIN)["label"] == "Chinstrap"


@pytest.mark.parametrize(
    ("file", "secret"), [(SINGLE, "CLASSIFYD_API_KEY"), *((CLUSTER, name) for name in SECRETS)]
)
def test_no_secret_has_a_default(file, secret):
    rendered = render(file, {name: value for name, value in SECRETS.items() if name != secret})
    assert rendered.returncode != 0 and secret in rendered.stderr


def test_the_default_is_one_container_that_does_it_all(as_process, tmp_path):
    [container] = containers_of(SINGLE).values()
    web = as_process(container).start()
    assert does_the_main_job(web) and is_healthy(web)
    shutil.rmtree(tmp_path / "store" / "files")
    assert not is_healthy(web)


def test_the_cluster_trains_on_its_workers(as_process, postgres):
    containers = containers_of(CLUSTER)
    given = containers["postgres"]["environment"]
    user, password = given["POSTGRES_USER"], given["POSTGRES_PASSWORD"]
    postgres.sql(f"CREATE USER {user} PASSWORD '{password}'")
    postgres.sql(f"CREATE DATABASE {given['POSTGRES_DB']} OWNER {user}")
    address = {"@postgres:5432/": f"@127.0.0.1:{postgres.port}/"}
    replicas = containers["worker"]["deploy"]["replicas"]
    nodes = [as_process(containers[name], address) for name in ["web", *["worker"] * replicas]]
    with ThreadPoolExecutor(len(nodes)) as pool:
        web, *_ = pool.map(Service.start, nodes)
    eventually(lambda: ok(web.get("/readyz"))["training_workers"] == replicas)
    assert does_the_main_job(web) and is_healthy(web)
    assert "job_started" not in web.log


@pytest.mark.parametrize(
    ("flags", "wish", "expected"),
    [
        ("sse2 avx avx2 bmi2 fma", "", "x86-64-v3 "),
        ("sse2 avx fma4", "", "generic "),
        ("fp asimd", "", "generic "),
        ("avx2 bmi2 fma avx512f avx512cd", "", "x86-64-v3 "),
        ("avx2 bmi2 fma avx512f avx512bw avx512cd avx512dq avx512vl", "", "x86-64-v4 +avx512f"),
        ("avx2 bmi2 fma", "generic", "generic "),
    ],
)
def test_the_image_picks_kernels_that_the_processor_can_run(tmp_path, flags, wish, expected):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    script = re.search(r"<<'SCRIPT'[^\n]*\n(.*)\nSCRIPT", DOCKERFILE, re.DOTALL)[1]
    (tmp_path / "script").write_text(script.replace("/proc/", f"{tmp_path}/"))
    show = ["sh", "-c", 'echo "$NUMBA_CPU_NAME ${NUMBA_CPU_FEATURES-unset}"']
    env = {"PATH": os.environ["PATH"], "NUMBA_CPU_NAME": wish}
    assert run(["sh", tmp_path / "script", *show], env=env).stdout == f"{expected}\n"
