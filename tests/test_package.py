"""The package as a user gets it: installed outside the checkout, with only what it declares."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import PENGUINS, ROOT, Service, ok

# Building fetches the build backend, and installing fetches the dependencies.
pytestmark = pytest.mark.package_index

SOURCE = ROOT / "service" / "classifyd"


def run(*command, cwd, **variables):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not re.match("CLASSIFYD_|PYTHONPATH|GIT_(DIR|INDEX_FILE|WORK_TREE)", name)
    }
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of what a commit of the checkout would hold just now."""
    folder = tmp_path_factory.mktemp("repository")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    git = ("git", f"--git-dir={folder / '.git'}", *author)
    run("git", "init", cwd=folder)
    run(*git, f"--work-tree={ROOT}", "add", ".", cwd=ROOT)
    run(*git, "commit", "--no-verify", "--no-gpg-sign", "--message=Snapshot", cwd=folder)
    return folder


def wheel(folder, _):
    # Without --wheel, it is built from the source distribution, which is so tested as well.
    uv("build", "--out-dir", folder / "dist", ROOT, cwd=folder)
    (built,) = (folder / "dist").glob("*.whl")
    return built


def git_url(_, repository):
    return f"git+{repository.as_uri()}"


def files_of(package):
    return {
        path.relative_to(package)
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Both installations are made here in turn, so that the kernels are compiled only once."""
    return tmp_path_factory.mktemp("home")


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installation_does_the_main_job(origin, home, repository, tmp_path):
    programs = home / "venv" / "bin"
    uv("venv", "--clear", "--python", sys.executable, home / "venv", cwd=tmp_path)
    pins = ("--constraints", ROOT / "constraints.txt")
    requirement = origin(tmp_path, repository)
    uv("pip", "install", "--python", programs / "python", *pins, requirement, cwd=tmp_path)

    script = "import classifyd; print(classifyd.__path__[0])"
    installed = Path(run(programs / "python", "-c", script, cwd=tmp_path).strip())
    assert installed.is_relative_to(home)
    assert files_of(installed) == files_of(SOURCE)

    caches = {"XDG_CACHE_HOME": str(home / "cache"), "PYTHONPATH": ""}
    service = Service(tmp_path, "--web-workers", 1, "--train-workers", 1, env=caches)
    service.command[:3] = [programs / "classifyd"]
    try:
        service.start()  # on an empty folder, which takes the migrations
        check_pages(service)
        check_main_job(programs, tmp_path, service.url)
    finally:
        service.stop()
    assert "_crashed" not in service.log


def check_pages(service):
    for page in ("/", "/docs"):
        links = re.findall(r'(?:src|href)="((?:dashboard|docs)/[^"]+)"', service.get(page).text)
        assert links, page
        assert {service.get(f"/{link}").status_code for link in links} == {200}
    assert "/v1/networks" in ok(service.get("/openapi.json"))["paths"]


def check_main_job(programs, folder, url):
    def classifyd(*arguments):
        return run(programs / "classifyd", *arguments, cwd=folder, CLASSIFYD_URL=url)

    assert "Version 1 of penguins is live" in classifyd("train", PENGUINS, "--label", "species")
    rows = [line.split(",") for line in classifyd("predict", "penguins", PENGUINS).splitlines()]
    assert sum(row[0] == row[-2] for row in rows) > 330
