"""Reaching the pages: directly, with a key behind nginx, and when something is missing."""

import re
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
import requests
from playwright.sync_api import expect

from tests.browser.visitor import dashboard, run_curl
from tests.harness import PENGUINS, ROOT, Service, eventually, free_ports, ok

KEYS = {"CLASSIFYD_API_KEY": "the-key-to-everything", "CLASSIFYD_PREDICT_KEY": "predictions-only"}
GUIDE = ROOT / "docs" / "guides" / "production.md"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    {server}
}}
"""


@pytest.fixture(scope="module")
def locked(browser, tmp_path_factory):
    options = ("--web-workers", 1, "--train-workers", 1)
    started = Service(tmp_path_factory.mktemp("locked"), *options, env=KEYS).start()
    yield started
    started.stop()


@pytest.fixture(scope="module")
def proxy(locked):
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if nginx is None:
        pytest.skip("the path prefix tests need nginx")
    [port] = free_ports(1)
    # The manual's own configuration, and beside it a location that forwards no headers.
    server = re.search(r"```nginx\n(.*)}\n```", GUIDE.read_text(), re.DOTALL)[1]
    server += "location /bare/ { proxy_pass http://127.0.0.1:8000/; } }"
    server = server.replace(":8080;", f":{port};").replace("http://127.0.0.1:8000", locked.url)
    (locked.folder / "nginx.conf").write_text(NGINX.format(server=server))
    process = subprocess.Popen([nginx, "-e", "stderr", "-p", locked.folder, "-c", "nginx.conf"])

    def listening():
        assert process.poll() is None, "nginx did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        eventually(listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


def unlock(visitor, key=KEYS["CLASSIFYD_API_KEY"]):
    visitor.field("Key").fill(key)
    visitor.page.keyboard.press("Enter")


def visit_locked(visit, url):
    visitor = visit(url)
    visitor.tolerated |= {401, 403}
    return visitor


def test_the_key_is_asked_for_until_it_is_right_then_kept_until_forgotten(locked, visit):
    visitor = visit_locked(visit, f"{locked.url}/")
    visitor.button("Cancel").click()
    visitor.sees("This service needs its key.")
    visitor.button("Try again").click()
    unlock(visitor, "a guess")
    visitor.sees("The key is wrong.")
    unlock(visitor, KEYS["CLASSIFYD_PREDICT_KEY"])
    visitor.sees("This key allows only predictions.")
    unlock(visitor)
    visitor.sees("Drop CSV")
    visitor.page.reload()
    visitor.sees("Drop CSV")
    visitor.button("Forget key").click()
    expect(visitor.field("Key")).to_be_visible()


def test_the_main_job_works_behind_nginx_under_a_prefix(proxy, visit):
    visitor = visit_locked(visit, f"{proxy}/classifyd/")
    unlock(visitor)
    visitor.choose_file("Drop CSV", PENGUINS)
    network = visitor.create_network("species")
    visitor.open_tab("Train")
    visitor.train(1)
    visitor.open_tab("Try it")
    command = visitor.copy_curl()
    assert f"{proxy}/classifyd{network}/predictions" in command
    assert KEYS["CLASSIFYD_API_KEY"] not in command
    assert run_curl(command, **KEYS)["labels"] == ["Adelie"]

    visitor.link("API").click()
    visitor.page.get_by_role("button", name="GET /healthz Whether").click()
    visitor.button("Execute").click()
    expect(visitor.page.locator(".live-responses-table")).to_contain_text('"ok"')


def test_links_carry_the_prefix_behind_nginx(locked, proxy):
    base = f"{proxy}/classifyd"
    for name in ("linked-1", "linked-2"):
        created = locked.session.post(f"{base}/v1/networks", json={"name": name})
        assert created.headers["Location"] == f"/classifyd/v1/networks/{name}"
    rows = iter([b"x,label\n", b"1,a\n2,b\n" * 9000])  # Heavy, so it is relayed once more.
    batch = locked.session.post(f"{base}/v1/networks/linked-1/batches", data=rows)
    assert ok(locked.session.get(proxy + batch.headers["Location"]))["rows"] == 18_000
    following = ok(locked.session.get(f"{base}/v1/networks?limit=1"))["next"]
    assert following.startswith(f"{base}/v1/networks?")
    assert ok(requests.get(f"{base}/openapi.json"))["servers"] == [{"url": "/classifyd"}]
    assert ok(requests.get(f"{base}/readyz"))["status"] == "ready"


def test_long_lists_are_followed_when_the_service_does_not_know_its_address(locked, proxy, visit):
    for number in range(101):
        locked.network(name=f"z{number:03}")
    assert ok(locked.get("/v1/networks"))["next"]
    visitor = visit_locked(visit, f"{proxy}/bare/")
    unlock(visitor)
    expect(visitor.role("heading", "z100")).to_be_visible()


def test_the_api_page_lists_every_operation(service, visit):
    paths = ok(service.get("/openapi.json"))["paths"].values()
    operations = [method for path in paths for method in path if method != "parameters"]
    visitor = visit(f"{service.url}/docs")
    expect(visitor.page.locator(".opblock")).to_have_count(len(operations))


def test_the_api_page_is_found_with_a_trailing_slash(service):
    assert service.get("/docs/").url == f"{service.url}/docs"


def test_empty_missing_and_unreachable_pages_say_what_to_do(service, visit):
    visitor = visit(dashboard(service, service.network(), "results"))
    visitor.tolerated |= {404, "ERR_INTERNET_DISCONNECTED"}
    visitor.sees("Nothing has been trained yet")
    visitor.open_tab("Train")
    visitor.sees("There is nothing to learn from")

    visitor.page.context.set_offline(True)
    visitor.link("Add rows").click()
    visitor.sees("The service cannot be reached")
    visitor.page.context.set_offline(False)
    visitor.button("Try again").click()
    expect(visitor.card("Files")).to_be_visible()

    visitor.page.goto(dashboard(service, "/v1/networks/no-such-network", "data"))
    expect(visitor.link("See all networks")).to_be_visible()
