"""Runs the benchmarks one after another. Each can also be run alone, with its own options."""

import subprocess
import sys

import click

BENCHMARKS = (
    "accuracy",
    "text",
    "decisions",
    "throughput",
    "scale",
    "ingest",
    "memory",
    "serving",
    "latency",
    "stalls",
    "client",
    "search",
    "lifecycle",
)
TAKE_TABLES = ("accuracy", "decisions", "search")


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False))
def main(folder: str | None) -> None:
    for name in BENCHMARKS:
        print(f"\n== {name}", flush=True)
        tables = [folder] if folder and name in TAKE_TABLES else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *tables], check=True)


if __name__ == "__main__":
    main()
