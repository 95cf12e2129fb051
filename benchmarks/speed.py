"""Prints every speed ratio beside its peer, one thread against one thread.

    python benchmarks/speed.py DATA [NAME...] [--share 0.1]

Where the processor has AVX-512, ductus is also timed without it; the peers always keep theirs.
DUCTUS names a binary to time in place of a fresh build. Run it on an otherwise idle machine.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import LEVELS, ONE_THREAD, Usage, measure, print_table

PEERS = (sys.executable, harness.HERE / "peers.py")
#: Makes glibc keep freed memory. OpenCV otherwise spends much of its time on page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33)}


@dataclass
class Bench:
    """The sets, and the runs that several benchmarks share."""

    data: Path
    share: float
    scratch: Path
    scripts: dict[tuple[object, ...], Usage] = field(default_factory=dict)

    def pages(self, name: str, most: float = 1) -> Path:
        return harness.subset(self.data / name, min(self.share, most), self.scratch)

    def icdar(self) -> tuple[object, ...]:
        """The inputs of the paper's protocol."""
        return self.pages("icdar2013-test"), "--train-on", self.pages("icdar2013-train")

    def job(self, *command: object, env: Mapping[str, str] = ONE_THREAD) -> Usage:
        """Runs a job into a new folder."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            return measure(*command, "--out", Path(folder) / "out", env=env)

    def describe(self, name: str, most: float) -> tuple[Path, int, dict[str, list[float]]]:
        """Our SIFT on some of a set: the folder of results, the pages, wall and CPU seconds."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        pages = measure(*PEERS, "convert", self.pages(name, most), folder).json()
        command = [harness.example("sift_pages"), *sorted(folder.glob("*.png"))]
        return folder, pages, {name: measure(*command, env=env).json() for name, env in LEVELS}

    def against_script(self, title: str, inputs: tuple[object, ...], preset: str) -> None:
        job = (harness.ductus(), "run", *inputs, "--preset", preset)
        runs = {name: self.job(*job, env=env) for name, env in LEVELS}
        if inputs not in self.scripts:
            self.scripts[inputs] = self.job(sys.executable, harness.HERE / "baseline.py", *inputs)
        print_jobs(title, runs | {"OpenCV and NumPy": self.scripts[inputs]})


def ratios(times: Sequence[float], units: Sequence[float]) -> list[str]:
    return [f"{time / unit:.2f}" for time, unit in zip(times, units, strict=True)]


def print_jobs(title: str, runs: dict[str, Usage]) -> None:
    unit = next(iter(runs.values()))
    header = ["Program", "Wall, s", "CPU, s", "Peak, MB", "Wall ratio", "CPU ratio", "User ratio"]
    rows = [
        (
            name,
            f"{run.wall:.1f}",
            f"{run.cpu:.1f}",
            run.peak_bytes // 10**6,
            *ratios((run.wall, run.cpu, run.user), (unit.wall, unit.cpu, unit.user)),
        )
        for name, run in runs.items()
    ]
    print_table(title, header, rows)


def em(bench: Bench) -> None:
    folder, _, _ = bench.describe("icdar2013-train", 0.2)
    peers = measure(*PEERS, "em", folder).json()
    rows = peers.pop("rows")
    command = [harness.example("em_pass"), folder / "rows.bin", 128, 100]
    times = {name: rows / measure(*command, env=env).json() for name, env in LEVELS} | peers
    cells = [(name, f"{1000 * t:.1f}", f"{t / times['ductus']:.2f}") for name, t in times.items()]
    title = f"The best EM pass over {rows:,} descriptors, K = 100, D = 128"
    print_table(title, ["Program", "Wall, ms", "Ratio"], cells)


def sift(bench: Bench) -> None:
    for name, most in [("icdar2013-test", 0.1), ("medieval", 0.1)]:
        folder, pages, ours = bench.describe(name, most)
        plain = measure(*PEERS, "sift", folder).json()
        tuned = measure(*PEERS, "sift", folder, env=ONE_THREAD | KEEP_MEMORY).json()
        times = {
            **ours,
            "OpenCV": plain["seconds"],
            "OpenCV, tuned malloc": tuned["seconds"],
        }
        title = (
            f"SIFT on {pages} pages of {name}: {plain['matched']:.1%} of the keypoints agree, "
            f"and {plain['close']:.1%} of their descriptors to within 1 in every byte"
        )
        header = ["Program", "Wall, ms a page", "CPU, ms a page", "Wall ratio", "CPU ratio"]
        rows = [
            [
                program,
                *(f"{1000 * time / pages:.1f}" for time in pair),
                *ratios(pair, ours["ductus"]),
            ]
            for program, pair in times.items()
        ]
        print_table(title, header, rows)


def wacv14(bench: Bench) -> None:
    bench.against_script("The 2014 method on ICDAR 2013", bench.icdar(), "wacv14")


def default(bench: Bench) -> None:
    bench.against_script("The default job on ICDAR 2013", bench.icdar(), "default")


def colour(bench: Bench) -> None:
    folder = bench.scratch / "colour"
    pages = measure(*PEERS, "tint", bench.pages("medieval", 0.4), folder).json()
    bench.against_script(f"The default job on {pages} colour JPEG pages", (folder,), "default")


def threads(bench: Bench) -> None:
    jobs = {
        "default": (bench.pages("icdar2013-test"),),
        "wacv14": (*bench.icdar(), "--preset", "wacv14"),
    }
    for name, job in jobs.items():
        runs: dict[str, list[Usage]] = {"Two": [], "One": []}
        for _ in range(3):
            for count, taken in zip((2, 1), runs.values(), strict=True):
                with harness.on_cores(count):
                    taken.append(bench.job(harness.ductus(), "run", *job, "--threads", count))
        best = {count: min(taken, key=lambda run: run.wall) for count, taken in runs.items()}
        print_jobs(f"Threads on as many cores, `{name}` on ICDAR 2013, best of three", best)


def script(name: str) -> Callable[[Bench], object]:
    """A benchmark that has a script of its own."""
    return lambda bench: subprocess.run(
        [sys.executable, harness.HERE / name, bench.data], check=True
    )


BENCHMARKS: dict[str, Callable[[Bench], object]] = {
    "em": em,
    "sift": sift,
    "wacv14": wacv14,
    "default": default,
    "colour": colour,
    "threads": threads,
    "scans": script("scans.py"),
    "search": script("search.py"),
    "network": script("network.py"),
    "commands": script("commands.py"),
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"all, or some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--share", type=float, default=1, help="of the writers, for a trial")
    args = parser.parse_intermixed_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")

    print("A ratio is a row's time divided by the first row's.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.data.resolve(), args.share, Path(scratch))
        for name in args.names or BENCHMARKS:
            BENCHMARKS[name](bench)


if __name__ == "__main__":
    main()
