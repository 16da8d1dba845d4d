"""Writes a small store in this release's format, with what it answers.

    python -m tests.store.make_fixture

Run it when the format's number is raised. The archive of a released format never changes.
"""

import hashlib
import json
import random
import shutil
import tempfile
from datetime import date, timedelta
from pathlib import Path

from classifyd.store.database.schema import FORMAT
from tests.harness import Service, ok

FIXTURES = Path(__file__).with_name("formats")
CLASSES = ["low", "mid", "high"]
SMALL = {"hidden_layers": [4], "members": 2, "epochs": 20}


def rows(count, seed):
    """With a column of every kind, and gaps."""
    draw = random.Random(seed)
    made = []
    for _ in range(count):
        level = draw.randrange(3)
        made.append(
            {
                "size": round(level + draw.gauss(0, 0.4), 1) if draw.random() > 0.05 else None,
                "colour": draw.choice(["red", "green", "blå"][: level + 1]),
                "day": str(date(2020, 1, 1) + timedelta(100 * level + draw.randrange(150))),
                "note": " ".join(draw.sample(["a", "very", "quite", "so", CLASSES[level]], 2)),
                "label": CLASSES[level],
            }
        )
    return made


def as_csv(table):
    lines = [table[0], *(["" if v is None else str(v) for v in row.values()] for row in table)]
    return "".join(f"{','.join(line)}\n" for line in lines).encode()


def digest_of_rows(service, batch):
    response = service.get(batch, headers={"Accept": "text/csv"})
    assert response.ok, response.text
    return hashlib.sha256(response.content).hexdigest()


def fill(service):
    """Gives the network's path. Its batches take every stored form, in rows and in files."""
    network = service.network(name="kept", classes=CLASSES, columns={"note": "text"})
    service.upload(network, rows(40, seed=1))
    service.upload(network, as_csv(rows(300, seed=2)))
    service.upload(network, [row | {"size": row["size"] or "1.5"} for row in rows(900, seed=3)])
    for recipe, encoding in [("auto", "argmax"), ("auto", "floor"), ("classic", "floor")]:
        service.train(network, settings=SMALL | {"recipe": recipe, "encoding": encoding})
    ok(service.patch(network, json={"live_version": 2}))
    service.upload(network, as_csv(rows(10, seed=4) * 1_700))
    return network


def record(service, network):
    asked = {"rows": [*rows(12, seed=5), {"colour": "unseen"}]}
    versions = [f"{network}/versions/{number}" for number in (1, 2, 3)]
    batches = [
        f"{network}/batches/{b['id']}" for b in ok(service.get(f"{network}/batches"))["items"]
    ]
    predictions = [f"{network}/predictions?_probabilities=true"]
    predictions += [f"{predictions[0]}&_version={number}" for number in (1, 3)]
    return {
        "replies": {path: ok(service.get(path)) for path in [network, *versions, *batches]},
        "rows": {path: digest_of_rows(service, path) for path in batches},
        "asked": asked,
        "predictions": {path: ok(service.post(path, json=asked)) for path in predictions},
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        service = Service(folder).start()
        try:
            network = fill(service)
            service.stop()
            service = Service(folder, "--train-workers", 0).start()
            job = service.submit(network, from_version=2, settings={"epochs": 1}, promote=False)
            recorded = record(service, network) | {"queued_job": job}
        finally:
            service.stop()
        (service.store / "reserve").unlink()  # Disk that is set aside, and holds nothing.
        (service.store / "recorded.json").write_text(json.dumps(recorded, indent=1))
        print(shutil.make_archive(str(FIXTURES / str(FORMAT)), "zip", service.store))


if __name__ == "__main__":
    main()
