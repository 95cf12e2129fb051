"""What the benchmarks share: building and timing programs, subsets of pages, and tables.

This module imports nothing heavy. On Linux a child's peak memory starts from its parent's.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

#: Holds OpenBLAS, OpenMP, OpenCV and rayon to one thread. They read it when they are loaded.
ONE_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "RAYON_NUM_THREADS"], "1"
)

#: A name and an environment for ductus as it is and, if the processor has AVX-512, without that.
LEVELS = [("ductus", ONE_THREAD)]
if (_cpu := Path("/proc/cpuinfo")).exists() and "avx512_vnni" in _cpu.read_text():
    LEVELS.append(("ductus, AVX2", ONE_THREAD | {"DUCTUS_SIMD": "avx2"}))


@dataclass(frozen=True)
class Usage:
    """What a finished program took, and what it printed."""

    wall: float
    cpu: float
    #: The part of `cpu` that was not the kernel's.
    user: float
    peak_bytes: int
    output: str

    def json(self) -> Any:  # noqa: ANN401
        """The output, parsed."""
        return json.loads(self.output)


def environment(more: Mapping[str, str]) -> dict[str, str]:
    """Our own variables and `more`, without those that would hold OpenBLAS to a slower kernel."""
    return {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | dict(more)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Holds the programs that are started meanwhile to so many cores, for their I/O as well."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def measure(*command: object, env: Mapping[str, str] = ONE_THREAD) -> Usage:
    """Runs a program, by default on one thread. Its log is shown only if it fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=output, stderr=log, env=environment(env))
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if child.returncode != 0:
            sys.exit(f"{' '.join(words)} ended with status {child.returncode}:\n{log.read()}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_utime, peak, output.read())


@cache
def build() -> Path:
    """The folder of the program and the examples, built at once so that they share their crates."""
    if named := os.environ.get("DUCTUS"):
        return Path(named).parent
    command = ["cargo", "build", "--release", "--bins", "--examples"]
    command.append("--message-format=json-render-diagnostics")
    built = subprocess.run(command, cwd=HERE.parent, check=True, stdout=subprocess.PIPE, text=True)
    paths = [Path(json.loads(line).get("executable") or "") for line in built.stdout.splitlines()]
    return next(path.parent for path in paths if path.stem == "ductus")


def ductus() -> Path:
    """The program: the one that the variable DUCTUS names, or else a fresh release build."""
    return Path(os.environ.get("DUCTUS") or build() / "ductus")


def example(name: str) -> Path:
    """One of the crates' examples, from the same build."""
    return build() / "examples" / name


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line that starts with the folder of labelled sets."""
    result = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    result.add_argument(
        "data", type=Path, help="holds a folder for each set, with its scans and labels.csv"
    )
    return result


def labels(folder: Path) -> dict[str, str]:
    """The writer of each page of a set, by the page's path within it."""
    with (folder / "labels.csv").open(newline="", encoding="utf-8-sig") as file:
        return {row["path"]: row["writer"] for row in csv.DictReader(file)}


def write_labels(folder: Path, writers: Mapping[str, str]) -> None:
    """Writes the file that `labels` reads."""
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "writer"), *writers.items()])


def subset(folder: Path, share: float, scratch: Path) -> Path:
    """A set with all pages of an evenly spread share of the writers, copied under `scratch`."""
    if share >= 1:
        return folder
    pages = labels(folder)
    writers = sorted(set(pages.values()))
    count = max(2, round(share * len(writers)))
    chosen = {writers[index * len(writers) // count] for index in range(count)}
    rows = [(path, writer) for path, writer in pages.items() if writer in chosen]
    target = scratch / f"{folder.name}-{count}"
    for path, _ in rows:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / path, target / path)
    write_labels(target, dict(rows))
    return target


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, as the docs hold them."""
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [" | ".join(map(str.ljust, row, widths)) for row in cells]
    print(f"\n{title}\n", *(f"| {line} |" for line in lines), sep="\n", flush=True)
