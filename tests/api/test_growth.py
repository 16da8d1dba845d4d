"""Lists stay small as the years pass, and a version still knows what it learned from."""

from tests.harness import PENGUINS, ok

QUICK = {"recipe": "plain", "epochs": 1}
HEADER, *LINES = PENGUINS.read_bytes().splitlines(keepends=True)


def every_page(service, path, **query):
    page = ok(service.get(path, params={"limit": 2, **query}))
    items = page["items"]
    while page["next"]:
        page = ok(service.session.get(page["next"]))
        items += page["items"]
    return items


def test_a_version_tells_its_contents_after_they_were_replaced_or_deleted(service):
    network = service.network(label="species")

    def put(name, step):
        reply = service.put(f"{network}/batches/{name}", data=HEADER + b"".join(LINES[::step]))
        return {
            "batch": name,
            **{key: reply.json()[key] for key in ("revision", "rows", "created_at")},
        }

    def contents(number):
        version = ok(service.get(f"{network}/versions/{number}"))
        assert version["batches"] == [each["batch"] for each in version["contents"]]
        return [(each.pop("current"), each) for each in version["contents"]]

    first, second = put("a", 2), put("b", 3)
    service.train(network, settings=QUICK)
    replacement = put("a", 4)
    service.train(network, settings=QUICK, promote=True)
    ok(service.delete(f"{network}/batches/b"), 204)
    assert first["revision"] != replacement["revision"]
    assert contents(1) == [(False, first), (False, second)]
    ok(service.delete(f"{network}/versions/1"), 204)
    assert contents(2) == [(True, replacement), (False, second)]


def test_lists_come_in_either_order_and_leave_out_what_is_large(service):
    network = service.network(label="species")
    for start in range(3):
        service.upload(network, HEADER + b"".join(LINES[start::3]))
        service.train(network, settings=QUICK)
    lists = {
        name: every_page(service, f"{network}/{name}") for name in ("batches", "jobs", "versions")
    }
    for name, items in lists.items():
        assert len(items) == 3
        assert every_page(service, f"{network}/{name}", order="newest") == items[::-1]
    assert not lists["jobs"][0].keys() & {"history", "leaderboard"}
    assert not lists["versions"][0].keys() & {"batches", "contents", "categories"}
    assert "accuracy" in lists["versions"][-1]["metrics"]
    assert "confusion_matrix" not in lists["versions"][-1]["metrics"]


def test_a_descendant_keeps_no_category_of_deleted_rows(service):
    network = service.penguins()
    rows = (
        b"Adelie,Atlantis,40,18,190,3500,male,2007,Zoe\nGentoo,Dream,50,15,220,5000,male,2008,Al\n"
    )
    gone = service.upload(network, HEADER.strip() + b",vet\n" + rows * 9)
    service.train(network, settings=QUICK)
    assert b"Atlantis" in service.get(f"{network}/versions/1/export").content
    ok(service.delete(f"{network}/batches/{gone['id']}"), 204)
    service.train(network, settings=QUICK, from_version=1, promote=True)
    export = service.get(f"{network}/versions/2/export")
    assert b"Atlantis" not in export.content and b'"Zoe"' not in export.content
    assert service.get(f"{network}/versions/2/export?format=onnx").ok
    imported = ok(service.post(f"{network}/versions", data=export.content), 201)
    assert sorted(imported["categories"]["island"]) == ["Biscoe", "Dream", "Torgersen"]
    assert service.predict(network, island="Atlantis", vet="Zoe")["version"] == 2
