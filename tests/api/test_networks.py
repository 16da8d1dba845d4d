import pytest

from tests.harness import ok, problem


def test_a_network_reports_its_rows_classes_and_columns(service):
    network = ok(service.get(service.penguins()))
    assert network["rows"] == 344
    assert network["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert network["class_counts"] == {"Adelie": 152, "Chinstrap": 68, "Gentoo": 124}
    assert network["columns"]["island"] == "category"
    assert network["columns"]["bill_length_mm"] == "number"
    assert network["live_version"] is None


def test_a_body_sent_as_curl_d_sends_it_is_json(service):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = service.post("/v1/networks", data='{"name": "by-curl"}', headers=headers)
    assert ok(response, 201)["label"] == "label"
    assert response.headers["Location"] == "/v1/networks/by-curl"
    problem(service.post("/v1/networks", json={"name": "by-curl"}), 409, "network_exists")


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ({"name": "../etc"}, "invalid_request", "letters, digits"),
        ({"name": "refused\n"}, "invalid_request", "letters, digits"),
        ({}, "invalid_request", "name"),
        ([], "invalid_request", "JSON object"),
        ({"name": "refused", "lable": "x"}, "invalid_request", "'label'"),
        ({"name": "refused", "columns": {"a": "numeric"}}, "invalid_request", "number, category"),
        ({"name": "refused", "columns": {"label": "text"}}, "label_in_columns", "is the label"),
        ({"name": "refused", "classes": ["a", 1e30]}, "invalid_request", "rounded"),
        ({"name": "refused", "classes": ["a", "a"]}, None, "'a'"),
        ({"name": "refused", "settings": {"epoch": 3}}, "unknown_setting", "'epochs'"),
        ({"name": "refused", "settings": {"epochs": 1.7}}, "invalid_setting", "epochs"),
        (
            {"name": "refused", "settings": {"optimizer": "adam", "momentum": 0.5}},
            "conflicting_settings",
            "momentum",
        ),
    ],
)
def test_a_bad_network_is_refused_with_its_cause_and_not_stored(service, body, code, cause):
    assert cause in problem(service.post("/v1/networks", json=body), 422, code)
    problem(service.get("/v1/networks/refused"), 404, "network_not_found")


def test_malformed_json_is_refused_with_its_place(service):
    detail = problem(service.post("/v1/networks", data='{"name": }'), 400, "malformed_json")
    assert "line 1, column 10" in detail


def test_unknown_routes_and_methods_are_problems_too(service):
    problem(service.get("/v1/nothing"), 404)
    response = service.put("/v1/networks")
    problem(response, 405)
    assert "POST" in response.headers["Allow"]


def test_a_patch_merges_settings_and_a_null_removes_one(service):
    network = service.penguins(settings={"epochs": 5, "seed": 1})
    patch = {"settings": {"epochs": None, "members": 1}, "columns": {"year": "category"}}
    changed = ok(service.patch(network, json=patch))
    assert changed["settings"] == {"seed": 1, "members": 1}
    assert changed["columns"]["year"] == "category"
    assert ok(service.get(network)) == changed


def test_declared_classes_must_cover_the_stored_rows(service):
    network = service.penguins()
    patch = {"classes": ["Gentoo", "Adelie"], "settings": {"seed": 3}}
    assert "Chinstrap" in problem(service.patch(network, json=patch), 422)
    assert ok(service.get(network))["settings"] == {}
    order = ["Gentoo", "Adelie", "Chinstrap"]
    assert ok(service.patch(network, json={"classes": order}))["classes"] == order


def test_following_next_lists_every_network_once(service):
    names = {service.network().rsplit("/")[-1] for _ in range(5)}
    listed, url = [], f"{service.url}/v1/networks?limit=2"
    while url:
        page = ok(service.session.get(url))
        assert len(page["items"]) <= 2
        listed += [network["name"] for network in page["items"]]
        url = page["next"]
    assert names <= set(listed)
    assert listed == sorted(set(listed))
