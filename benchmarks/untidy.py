"""Prints the accuracy on untidy pages beside its targets, and what `compare` gives.

Every set is fitted on itself, with default settings. `roughen.py` needs Debian's fonts-liberation
and fonts-dejavu-core. It takes about 20 minutes of processor time.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import accuracy
import harness
import line_truth
import pairs
import print_removal
from harness import ductus, measure, print_table

Row = list[str]
#: The share of the reference pairs by one writer that must score lower for `compare` to lean to one
#: writer, and the share below which it leans to two. They are those of `answers/src/compare.rs`.
USUAL = 0.3
RARE = 0.05


def run(pages: Path, archive: Path, *options: object) -> Path:
    """Makes a fresh archive."""
    shutil.rmtree(archive, ignore_errors=True)
    measure(ductus(), "run", pages, "--out", archive, *options, env={})
    return archive


def evaluate(archive: Path, labels: Path, *options: str) -> dict[str, float]:
    """Top-1 and mAP, in percent."""
    command = ["evaluate", archive, "--labels", labels, "--json", *options]
    report = measure(ductus(), *command, env={}).json()
    return {name: 100 * report[name] for name in ["top1", "map"]}


def mean_precision(pages: Path, scratch: Path, *options: object) -> float:
    """The mAP of a job on a set. Its archive stays in `scratch`."""
    return evaluate(run(pages, scratch / "archive", *options), pages / "labels.csv")["map"]


def row(name: str, value: float, target: float | None) -> Row:
    """A figure that should reach its target."""
    if target is None:
        return [name, f"{value:.1f}", ""]
    return [
        name,
        f"{value:.1f}",
        f"{target:.1f}" + ("" if round(value, 1) >= round(target, 1) else ", missed"),
    ]


def roughened_rows(train: Path, scratch: Path) -> Iterator[Row]:
    """The training set, as it is and made untidy in each way."""
    clean = mean_precision(train, scratch)
    yield row("`icdar2013-train`", clean, None)
    near_clean = clean - 1.5
    for kind, target in dict(
        skewed=near_clean, turned=near_clean, printed=near_clean, pens=78, all=73
    ).items():
        measure(sys.executable, harness.HERE / "roughen.py", kind, train, scratch / kind, env={})
        yield row(f"The same, `{kind}`", mean_precision(scratch / kind, scratch), target)


def real_rows(data: Path, scratch: Path) -> Iterator[Row]:
    """The other tuning sets, with the held-out writers of those that were learnt from."""
    targets = {
        "copiste": 98.5,
        "wills-whole": 87,
        "medieval": 99.5,
        "khatt": 96.5,
        "iam-forms": 99.5,
    }
    for name, target in targets.items():
        pages = data / name
        if name not in line_truth.LEARNT_FROM:
            yield row(f"`{name}`", mean_precision(pages, scratch), target)
            continue
        yield row(f"`{name}`, in part learnt from", mean_precision(pages, scratch), target)
        labels = harness.labels(pages)
        held_out = {
            page: labels[page] for page in labels if line_truth.is_held_out(pages, pages / page)
        }
        harness.write_labels(scratch, held_out)
        figures = evaluate(scratch / "archive", scratch / "labels.csv")
        yield row("Its held-out writers, among themselves", figures["map"], None)


def test_rows(data: Path, scratch: Path) -> Iterator[Row]:
    """The set that nothing is tuned on."""
    test = data / "icdar2013-test"
    archive = run(test, scratch / "archive")
    figures = evaluate(archive, test / "labels.csv")
    yield row("`icdar2013-test`", figures["map"], 92.7)
    yield row("The same, top-1", figures["top1"], 99.6)
    yield row(
        "The same, re-ranked", evaluate(archive, test / "labels.csv", "--rerank")["map"], 97.5
    )
    rescaled = accuracy.write_set(scratch / "rescaled", accuracy.rescaled(test))
    yield row("The same, rescaled", mean_precision(rescaled, scratch), 89)
    trained = mean_precision(test, scratch, "--train-on", data / "icdar2013-train")
    yield row("The same, `--train-on icdar2013-train`", trained, 90.4)
    yield row("The same, `--preset best`", mean_precision(test, scratch, "--preset", "best"), 95)


def compare_rows(data: Path, scratch: Path) -> Iterator[Row]:
    """All pairs under the built-in model, whose cosines are the scores that `compare` prints."""
    built_in = harness.HERE.parent / "builtin"
    reference = json.loads((built_in / "scores.json").read_text(encoding="utf-8"))["one_writer"]
    low, high = np.quantile(reference, [RARE, USUAL])
    for name in ["icdar2013-train", "khatt", "iam-forms"]:
        archive = run(data / name, scratch / "archive", "--model", built_in / "model.safetensors")
        kinds = pairs.scores(archive, harness.labels(data / name))
        leanings = [
            f"{(scores >= high).mean():.1%} / {(scores < low).mean():.1%}" for scores in kinds
        ]
        yield [f"`{name}`", f"{pairs.equal_error_rate(*kinds):.1%}", *leanings]


def median_rows(data: Path, scratch: Path) -> Iterator[Row]:
    """The median score in an archive of one hand, and in one of 25 strangers."""
    train = data / "icdar2013-train"
    first_pages = {writer: page for page, writer in reversed(harness.labels(train).items())}
    (scratch / "strangers").mkdir()
    for page in sorted(first_pages.values())[:25]:
        shutil.copy(train / page, scratch / "strangers")
    for name, pages, target in [
        ("`one-clerk`, in part learnt from", data / "one-clerk", "above 0.25"),
        ("25 strangers", scratch / "strangers", "within 0.1 of 0"),
    ]:
        _, rows = pairs.vectors(run(pages, scratch / "archive"))
        scores = (rows @ rows.T)[np.triu_indices(len(rows), 1)]
        yield [name, f"{np.median(scores):.2f}", target]


def main() -> None:
    data = harness.parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rows = [
            *roughened_rows(data / "icdar2013-train", scratch),
            *real_rows(data, scratch),
            *test_rows(data, scratch),
        ]
        print_table("mAP in percent", ["Pages", "Result", "Target"], rows)
        print_table("Print and turns", print_removal.HEADER, print_removal.rows(data))
        header = ["Pages", "Equal error rate", "Pairs by one writer", "Pairs by two"]
        print_table(
            "compare, and how often it leans to one writer / to two",
            header,
            compare_rows(data, scratch),
        )
        print_table("The median score", ["Archive", "Result", "Target"], median_rows(data, scratch))


if __name__ == "__main__":
    main()
