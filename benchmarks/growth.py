"""How records and lists grow with streamed rows and retraining: python -m benchmarks.growth"""

import sqlite3
import tempfile
from contextlib import closing

from tests.harness import PENGUINS, Service, ok

BATCHES_PER_VERSION = 30
STAGES = (10, 100)
QUICK = {"recipe": "plain", "epochs": 1}
HEADER, *LINES = PENGUINS.read_bytes().splitlines(keepends=True)


def sizes(service, network):
    with closing(sqlite3.connect(service.store / "classifyd.db")) as database:
        [(stored,)] = database.execute("SELECT sum(length(description)) FROM versions")
    lists = [service.get(f"{network}/{name}?limit=1000") for name in ("versions", "jobs")]
    return [stored, *(len(each.content) for each in lists if ok(each))]


def main():
    print("| Retrainings | Versions' records, KB | Versions list, KB | Jobs list, KB |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        service = Service(folder, "--web-workers", 1, "--train-workers", 1).start()
        try:
            network = service.penguins()
            for number in range(1, STAGES[-1] + 1):
                for line in LINES[number::7][:BATCHES_PER_VERSION]:
                    service.upload(network, HEADER + line)
                service.train(network, settings=QUICK)
                if number in STAGES:
                    cells = (f"{size / 1000:,.0f}" for size in sizes(service, network))
                    print(f"| {number} | {' | '.join(cells)} |")
        finally:
            service.stop()


if __name__ == "__main__":
    main()
