"""The manual's examples run as written, and its generated parts and links are current."""

import json
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import jsonschema_rs
import pytest

from classifyd.web.examples import REPLIES, REQUESTS
from docs.generate import fresh_pages
from tests.harness import ROOT, Service, ok

RUNNERS = {
    "sh": ["bash", "-e", "-o", "pipefail", "-c"],
    "python": [sys.executable, "-c"],
    "js": ["node", "--input-type=module", "-e"],
}
# So that an error's status fails the script, and each reply is on a line of its own.
STRICT_CURL = (
    'curl() { command curl -sS --fail-with-body "$@" && { [ -p /dev/stdout ] || echo; }; }\n'
)


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def run(service, page, language):
    """Runs the page's examples in that language, and gives the lines that they print."""
    for program in {RUNNERS[language][0], "curl"}:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    output = service.folder / "printed"
    with output.open("w") as printed:
        for code in examples(page, language):
            code = code.replace("localhost:8000", urlsplit(service.url).netloc)
            command = [*RUNNERS[language], STRICT_CURL * (language == "sh") + code]
            status = subprocess.run(command, cwd=ROOT, stdout=printed).returncode
            assert status == 0, output.read_text()
    return output.read_text().splitlines()


@pytest.fixture(scope="module")
def after_readme(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("docs")).start()
    try:
        service.replies = [json.loads(line) for line in run(service, "README.md", "sh")]
        yield service
    finally:
        service.stop()


def test_the_readmes_four_commands_give_the_answer_that_it_shows(after_readme):
    _, batch, job, answer = after_readme.replies
    assert (batch["rows"], job["state"]) == (344, "succeeded")
    [shown] = map(json.loads, examples("README.md", "json"))
    assert answer == shown | {
        name: pytest.approx(shown[name], abs=0.05) for name in ("confidence", "probabilities")
    }


def test_the_api_pages_examples(after_readme):
    assert json.loads(run(after_readme, "docs/api.md", "sh")[-1])["live_version"] == 1
    assert run(after_readme, "docs/api.md", "js") == ["Gentoo"]


def test_the_examples_for_other_clients(after_readme):
    assert len(examples("docs/interop.md", "python")) == 2
    run(after_readme, "docs/interop.md", "python")  # They assert their own results.


@pytest.mark.package_index
def test_the_generated_typescript_client_compiles_strictly_and_runs(after_readme, tmp_path):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    [code] = examples("docs/interop.md", "ts")
    (tmp_path / "main.mts").write_text(code.replace("http://localhost:8000", after_readme.url))
    (tmp_path / "api.json").write_bytes(after_readme.get("/openapi.json").content)
    (tmp_path / "package.json").write_text("{}")
    packages = "openapi-fetch@0.17.0 openapi-typescript@7.13.0 typescript@5.9.3"
    script = f"""
        npm install --silent --prefer-offline --no-audit --ignore-scripts {packages}
        node_modules/.bin/openapi-typescript api.json -o classifyd.ts
        node_modules/.bin/tsc --strict --skipLibCheck --target es2022 --module nodenext main.mts
        node main.mjs
    """
    done = subprocess.run([*RUNNERS["sh"], script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("apple grape\n"), done.stdout + done.stderr


def test_the_examples_in_openapi_work_in_the_order_of_its_page(start_service):
    service = start_service("--web-workers", 1, "--train-workers", 1)
    document, tried = ok(service.get("/openapi.json")), set()
    for template, item in document["paths"].items():
        values = {each["name"]: each.get("example") for each in item.pop("parameters", ())}
        for method, operation in item.items():
            for kind, content in operation.get("requestBody", {}).get("content", {}).items():
                if example := content.get("example"):
                    body = {"json" if kind == "application/json" else "data": example}
                    response = service.request(method.upper(), template.format(**values), **body)
                    assert response.ok, response.text
                    tried.add(operation["operationId"])
                    if response.status_code == 202:
                        assert service.ended(response.headers["Location"])["version"] == 1
    assert tried == REQUESTS.keys()
    for name, example in REPLIES.items():
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", **document}, example)


def test_the_example_of_both_encodings(after_readme):
    argmax, floor = map(json.loads, run(after_readme, "docs/settings.md", "sh")[-2:])
    assert argmax["label"] == floor["label"] == "mild"
    assert len(argmax["activations"]) == 5
    assert 0.4 <= floor["activations"][0] < 0.6


def test_the_generated_tables_are_fresh():
    for page, text in fresh_pages().items():
        assert page.read_text() == text, "run `make docs`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_its_file_and_heading():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")]
    links = [
        (page.parent / file if file else page, anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file, name) for file, name in links if name and name not in anchors(file)] == []
