"""What a version reports on default settings, beside what it scores on the test file."""

from pathlib import Path
from statistics import fmean

import click

from benchmarks.accuracy_tables import as_csv, splits
from benchmarks.service import started_service
from tests.harness import ok


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--only", multiple=True, help="The name of a table.")
@click.option("--per-class", type=int, help="Train on only this many rows of each class.")
def main(folder: Path | None, only: tuple[str, ...], per_class: int | None) -> None:
    print("| Table | Held out by | Reported (95%) | Test accuracy | Test log loss (guessing) |")
    print("|---|---|---|---|---|")
    excess = []
    with started_service() as service:
        for split in splits(folder):
            if only and split.name not in only:
                continue
            rows = split.train.groupby("label").head(per_class) if per_class else split.train
            network = service.network(as_csv(rows))
            service.train(network)
            version = ok(service.get(f"{network}/versions/1"))
            tested = ok(service.post(f"{network}/evaluations", data=as_csv(split.test)))
            validation, reported = version["validation"], version["metrics"]
            low, high = reported["accuracy_interval"]
            excess.append(reported["accuracy"] - tested["accuracy"])
            by = validation["by"] + (f" `{validation['column']}`" if validation["column"] else "")
            print(
                f"| {split.name} | {by} | {reported['accuracy']:.1%} ({low:.1%} to {high:.1%}) "
                f"| {tested['accuracy']:.1%} "
                f"| {tested['log_loss']:.3f} ({tested['baseline_log_loss']:.3f}) |",
                flush=True,
            )
    print(f"\nReported less tested: {fmean(excess):+.1%} on average, {max(excess):+.1%} at most.")


if __name__ == "__main__":
    main()
