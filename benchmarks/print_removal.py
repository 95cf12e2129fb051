"""Measures how much print and how much handwriting is left out, and which pages are turned.

The classifier learnt from two thirds of some sets. Their other pages get rows of their own.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import harness
import line_truth
from line_truth import Kind

HEADER = ["Measure", "Pages", "Learnt from", "Result", "Target"]
#: The grey level of left-out ink in the drawings of `sort_ink`.
LEFT_OUT = 128

Row = list[str]
Examined = dict[Path, dict[str, Any]]


def examine(scans: list[Path], *options: object) -> Examined:
    """What the classifier says of each scan."""
    output = harness.measure(harness.example("sort_ink"), *options, *scans, env={}).output
    return dict(zip(scans, map(json.loads, output.splitlines()), strict=True))


def groups(data: Path, *names: str) -> list[tuple[str, str, list[Path]]]:
    """These sets' pages and, if some were learnt from, the others: a name, a note and the scans."""
    title = ", ".join(f"`{name}`" for name in names)
    scans = {scan: data / name for name in names for scan in line_truth.scans(data / name)}
    if line_truth.LEARNT_FROM.isdisjoint(names):
        return [(title, "no", list(scans))]
    held_out = [scan for scan, folder in scans.items() if line_truth.is_held_out(folder, scan)]
    return [(title, "in part", list(scans)), (f"{title}, held out", "no", held_out)]


def marked_ink_rows(data: Path) -> list[Row]:
    """The share of each kind of ink that is left out, by the makers' outlines of the lines."""
    sets = groups(data, "letters", "deeds")
    scans = sets[0][2]
    inked = {}
    left_out = {}
    with tempfile.TemporaryDirectory() as folder:
        examine(scans, "--draw", folder)
        for number, scan in enumerate(scans):
            drawing = np.asarray(Image.open(Path(folder) / f"{number}.png"))
            kinds = line_truth.kinds(scan, drawing.shape[1], drawing.shape[0])
            inked[scan] = np.bincount(kinds[drawing > 0], minlength=len(Kind))
            left_out[scan] = np.bincount(kinds[drawing == LEFT_OUT], minlength=len(Kind))
    targets = {Kind.TYPED: "≥ 90%", Kind.PRINTED: "≥ 75%", Kind.HANDWRITTEN: "≤ 2%"}
    result = []
    for kind, target in targets.items():
        for title, learnt, pages in sets:
            share = sum(left_out[s][kind] for s in pages) / sum(inked[s][kind] for s in pages)
            result.append(
                [f"{kind.name.title()} ink left out", title, learnt, f"{share:.1%}", target]
            )
    return result


def rows(data: Path) -> list[Row]:
    """The table's rows, under `HEADER`."""
    upright = ["icdar2013-train", "khatt", "iam-forms", "medieval", "copiste", "typescripts"]
    examined = examine([scan for name in upright for scan in line_truth.scans(data / name)])
    result = marked_ink_rows(data)
    for name in "icdar2013-train", "khatt", "medieval":
        for title, learnt, scans in groups(data, name):
            left_out = sum(examined[scan]["left_out"] for scan in scans)
            share = left_out / (left_out + sum(examined[scan]["kept"] for scan in scans))
            result.append(["Ink left out", title, learnt, f"{share:.1%}", "≤ 2%"])
    for title, learnt, scans in groups(data, "typescripts"):
        skipped = sum(examined[scan]["kept"] == 0 for scan in scans)
        result.append(["No vector", title, learnt, f"{skipped} of {len(scans)}", "≥ 80%"])
    for name in upright:
        title, learnt, scans = groups(data, name)[0]
        turned = sum(examined[scan]["quarter_turns"] != 0 for scan in scans)
        result.append(["Upright pages turned", title, learnt, f"{turned} of {len(scans)}", "0"])
    return result


def main() -> None:
    """Prints the table."""
    args = harness.parser(__doc__).parse_args()
    harness.print_table("Print and turns", HEADER, rows(args.data))


if __name__ == "__main__":
    main()
