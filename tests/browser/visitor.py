"""A person at the dashboard, who finds things by their roles and names."""

import json
import os
import re
import subprocess
from urllib.parse import urljoin
from uuid import uuid4

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}

# A toast is soon gone, and may repeat the one before, so each is noted as it appears.
_NOTE_TOASTS = """
window.toasts = [];
new MutationObserver((changes) => {
    for (const { target, addedNodes } of changes)
        if (target.id === "toast") toasts.push(...[...addedNodes].map((node) => node.textContent));
}).observe(document, { childList: true, subtree: true });
"""


def dashboard(service, network, tab):
    """The address of a tab, from the network's path in the API."""
    return f"{service.url}/#{network.removeprefix('/v1')}/{tab}"


def upload(name, content):
    data = content if isinstance(content, bytes) else content.encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def run_curl(command, **variables):
    environment = os.environ | {"no_proxy": "*"} | variables
    return json.loads(subprocess.check_output(command, shell=True, env=environment))


class Visitor:
    def __init__(self, page, url):
        self.page = page
        self.faults = []
        self.tolerated = set()
        """Failures that the test provokes. Chromium logs each one, even when it is handled."""
        self._root = urljoin(url, ".")
        page.on("pageerror", self.faults.append)
        page.on("console", self._on_console)
        page.on("request", self._on_request)
        page.add_init_script(_NOTE_TOASTS)
        page.goto(url)

    def _on_console(self, message):
        provoked = message.text.startswith("Failed to load resource") and any(
            str(failure) in message.text for failure in self.tolerated
        )
        if message.type == "error" and not provoked:
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        if not request.url.startswith((self._root, "data:", "blob:")):
            self.faults.append(f"requested {request.url}")

    def role(self, role, name=None):
        return self.page.get_by_role(role, name=name, exact=True)

    def button(self, name):
        return self.role("button", name)

    def link(self, name):
        return self.role("link", name)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def card(self, title):
        return self.role("region", title)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def is_told(self, text):
        """Waits for a toast that has come since the last one waited for."""
        told = "text => toasts.some((it) => it.includes(text)) && toasts.splice(0)"
        self.page.wait_for_function(told, arg=text)

    def open_tab(self, title):
        self.link(title).click()
        expect(self.link(title)).to_have_attribute("aria-current", "page")

    def choose_file(self, zone, file):
        self.page.get_by_label(zone).set_input_files(file)

    def drop_files(self, zone, texts):
        """`texts` are by file name."""
        transfer = self.page.evaluate_handle(
            """files => {
                const transfer = new DataTransfer();
                for (const [name, text] of files) transfer.items.add(new File([text], name));
                return transfer;
            }""",
            [list(file) for file in texts.items()],
        )
        self.page.get_by_text(zone).dispatch_event("drop", {"dataTransfer": transfer})

    def create_network(self, label):
        """Finish the form that a file has opened. Gives the network's path in the API."""
        name = f"n{uuid4().hex[:12]}"
        self.field("Column to predict").select_option(label)
        self.field("Name of the network").fill(name)
        self.button("Create the network").click()
        return f"/v1/networks/{name}"

    def train(self, version):
        self.button("Start training").click()
        self.sees(f"Version {version} is ready")

    def press(self, target, key="Enter"):
        """Reach the target with Tab alone, and press a key on it."""
        expect(target).to_be_visible()
        for _ in range(100):
            if target.evaluate("element => element === document.activeElement"):
                return self.page.keyboard.press(key)
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reached {target}")

    def copy_curl(self):
        self.button("Copy as curl").click()
        self.is_told("Copied.")
        return self.page.evaluate("navigator.clipboard.readText()")

    def download(self, begin):
        with self.page.expect_download() as download:
            begin()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def come_back(self):
        """As from another window. The page then looks for changes without waiting for its timer."""
        self.page.evaluate("dispatchEvent(new Event('focus'))")

    def check_fit(self):
        """Nothing makes the page scroll sideways."""
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def numbers(locator):
    expect(locator.first).to_be_visible()
    return [float(re.search(r"[\d.]+", text)[0]) for text in locator.all_inner_texts()]
