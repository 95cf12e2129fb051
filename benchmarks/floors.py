"""Fails if the accuracy on real handwriting has fallen below its floors.

The sets are in the folder that DUCTUS_DATA names, by default ../shared/data beside the repository.
Without that folder nothing is checked, and the script says so.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import harness
from harness import ductus, measure, print_table


class Floor(NamedTuple):
    """The least top-1 and mAP, in percent, of `ductus run` with these options on one set."""

    pages: str
    options: str
    top1: float
    map: float
    #: How `roughen.py` spoils the set first, if it does.
    roughened: str = ""


# Only sets that may be tuned on: a check that every change must pass steers the work, and
# icdar2013-test is kept for reporting. Each floor lies a little under the measured figure: far
# enough for a query or a few to go the other way on another processor.
FLOORS = [
    Floor("icdar2013-train", "", top1=99.5, map=94.5),
    Floor("icdar2013-train", "", top1=99.0, map=94.0, roughened="turned"),
    Floor("icdar2013-train", "", top1=96.0, map=78.0, roughened="pens"),
    Floor("khatt", "", top1=95.0, map=96.5),
    Floor("medieval", "", top1=99.0, map=99.4),
    Floor("iam-forms", "", top1=99.0, map=99.4),
    Floor("copiste", "", top1=95.0, map=97.5),
    Floor("wills-whole", "", top1=87.0, map=84.0),
    Floor("wills", "--preset wacv14", top1=98.0, map=98.7),
]


def accuracy(data: Path, floor: Floor) -> tuple[float, float]:
    """Top-1 and mAP in percent, with a model that is fitted on the set itself."""
    with tempfile.TemporaryDirectory() as scratch:
        pages = data / floor.pages
        if floor.roughened:
            spoilt = Path(scratch) / "pages"
            measure(
                sys.executable, harness.HERE / "roughen.py", floor.roughened, pages, spoilt, env={}
            )
            pages = spoilt
        archive = Path(scratch) / "archive"
        measure(ductus(), "run", pages, "--out", archive, *floor.options.split(), env={})
        command = ["evaluate", archive, "--labels", pages / "labels.csv", "--json"]
        report = measure(ductus(), *command, env={}).json()
    return 100 * report["top1"], 100 * report["map"]


def main() -> None:
    data = Path(os.environ.get("DUCTUS_DATA") or harness.HERE.parent.parent / "shared/data")
    if not data.is_dir():
        print(f"Accuracy was NOT checked: there is no folder {data}. DUCTUS_DATA names another.")
        return

    rows = []
    missed = []
    for floor in FLOORS:
        name = f"{floor.pages} {floor.roughened}{floor.options}".strip()
        top1, mean_precision = accuracy(data, floor)
        rows.append([name, f"{top1:.1f} / {mean_precision:.1f}", f"{floor.top1} / {floor.map}"])
        if top1 < floor.top1 or mean_precision < floor.map:
            missed.append(name)
    print_table("Top-1 / mAP in percent", ["Pages", "Measured", "Floor"], rows)
    if missed:
        sys.exit(f"Below the floor: {', '.join(missed)}")


if __name__ == "__main__":
    main()
