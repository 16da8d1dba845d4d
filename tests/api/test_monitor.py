"""Counting predictions, drift, and the alerts that follow."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import eventually, ok, problem

QUICK = {"recipe": "plain", "epochs": 20}


def orders(count, seed=0, first=0, month=1):
    random = np.random.default_rng(seed)
    return [
        {
            "order": f"o{first + number}",
            "placed": f"2024-{month:02d}-{random.integers(1, 29):02d}",
            "amount": (amount := round(random.lognormal(3, 1), 2)),
            "weight": round(random.normal(10, 2), 2),
            "shop": str(random.choice(["north", "south", "east", "west", "web", "app"])),
            "label": "large" if amount > 20 else "small",
        }
        for number in range(count)
    ]


def ask(service, network, rows, **options):
    asked = [{name: cell for name, cell in row.items() if name != "label"} for row in rows]
    return ok(service.post(f"{network}/predictions", json=asked, params=options))


def monitor_at(service, network, predictions, **query):
    def counted():
        reply = ok(service.get(f"{network}/monitor", params=query))
        return reply["predictions"] >= predictions and reply

    reply = eventually(counted)
    assert reply["predictions"] == predictions
    return reply


def measures(service, network):
    return {
        sample.name.removeprefix("classifyd_"): sample.value
        for family in text_string_to_metric_families(service.get("/metrics").text)
        for sample in family.samples
        if sample.labels == {"network": network.rpartition("/")[2]}
    }


@pytest.fixture
def shop(service):
    network = service.network(orders(1000))
    service.train(network, settings=QUICK)
    return network


def test_predictions_are_counted_and_evaluations_are_not(service, shop):
    assert monitor_at(service, shop, 0)["columns"] == {}
    ok(service.post(f"{shop}/evaluations", json=orders(30)))
    labels = ask(service, shop, orders(40, 1))["labels"]
    labels += ask(service, shop, orders(9, 2), _min_confidence=1)["labels"]
    labels += [service.predict(shop, amount=1e6)["label"]]

    reply = monitor_at(service, shop, 50, days=1)
    assert reply["unanswered"] == labels.count(None) > 0
    assert reply["labels"] == {name: labels.count(name) for name in ("large", "small")}
    assert (reply["version"], reply["outcomes"], reply["alerts"]) == (1, None, [])
    too_few = {"drift": None, "drifted": False, "missing": 1 / 50, "unseen": 0}
    assert reply["columns"]["shop"] == too_few
    assert len(reply["series"]) == 24
    assert sum(step["predictions"] for step in reply["series"]) == 50
    assert measures(service, shop)["predictions_total"] == 50
    problem(service.get(f"{shop}/monitor?days=0"), 422)


def test_broken_columns_are_named_however_much_good_traffic_came_before(service, shop):
    ask(service, shop, orders(8000, 1, month=9))
    assert monitor_at(service, shop, 8000)["alerts"] == []
    assert measures(service, shop)["drift"] < 1

    renamed = {"web": "online", "app": "mobile"}
    broken = [
        row | {"amount": row["amount"] * 100, "shop": renamed.get(row["shop"], row["shop"])}
        for row in orders(500, 2)
    ]
    ask(service, shop, [row | {"placed": None} for row in broken])
    alerts = monitor_at(service, shop, 8500)["alerts"]
    messages = {alert["column"]: alert["message"] for alert in alerts}
    assert messages.keys() == {"placed", "amount", "shop"}
    assert "are empty" in messages["placed"] and "are new values" in messages["shop"]
    assert measures(service, shop)["drift"] > 1
    name = shop.rpartition("/")[2]
    listed = ok(service.get("/v1/alerts"))["items"]
    assert [each for each in listed if each.pop("network") == name] == alerts

    service.train(shop, settings=QUICK, promote=True)
    assert monitor_at(service, shop, 8500)["alerts"] == []


def test_a_held_promotion_is_an_alert_until_somebody_decides(service, shop):
    service.train(shop, settings=QUICK | {"learning_rate": 1e-9}, promote=False)
    assert monitor_at(service, shop, 0)["alerts"] == []
    assert not service.train(shop, settings=QUICK | {"learning_rate": 1e-9})["promoted"]
    assert [alert["code"] for alert in monitor_at(service, shop, 0)["alerts"]] == ["promotion_held"]
    assert measures(service, shop)["promotion_held"] == 1
    ok(service.patch(shop, json={"live_version": 1}))
    assert monitor_at(service, shop, 0)["alerts"] == []


def test_an_imported_version_is_watched_for_drift(service, shop):
    export, copy = ok(service.get(f"{shop}/versions/1/export")), service.network()
    drift = export["drift"]
    for damage in (
        {"counts": drift["counts"][1:]},
        {"edges": [[0] * 99] * 4},
        {"columns": [1] * 4},
    ):
        damaged = export | {"drift": drift | damage}
        problem(service.post(f"{copy}/versions", json=damaged), 422, "invalid_export")
    ok(service.post(f"{copy}/versions", json=export | {"drift": drift | {"places": [99]}}), 201)
    ask(service, copy, [row | {"weight": row["weight"] * 2.54} for row in orders(200, 1)])
    assert [alert["column"] for alert in monitor_at(service, copy, 200)["alerts"]] == ["weight"]
