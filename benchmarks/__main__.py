"""Runs the benchmarks one after another. Each can also be run alone, with its own options.

TABLES and FIELD_TABLES are folders of NAME.train.csv and NAME.test.csv: clean, shuffled tables, and
tables split as their users would meet them. Benchmarks that need one are skipped without it.
"""

import subprocess
import sys

import click

SELF_CONTAINED = ("throughput", "scale", "ingest", "memory", "growth", "serving", "latency")
SELF_CONTAINED += ("stalls", "lifecycle", "client")
FOLDER = click.Path(exists=True, file_okay=False)


@click.command(help=__doc__)
@click.argument("tables", required=False, type=FOLDER)
@click.argument("field_tables", required=False, type=FOLDER)
def main(tables: str | None, field_tables: str | None) -> None:
    clean, field = ([folder] if folder else [] for folder in (tables, field_tables))
    runs = [["accuracy", *clean], ["search", *clean], ["validation", *field], ["text", *field]]
    runs += [["decisions", *clean, *field], *([name] for name in SELF_CONTAINED)]
    runs += [["drift", folder] for folder in clean]
    runs += [[name, folder] for folder in field for name in ("accuracy", "promotion", "replay")]
    for name, *folders in runs:
        print(f"\n== {name}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *folders], check=True)


if __name__ == "__main__":
    main()
