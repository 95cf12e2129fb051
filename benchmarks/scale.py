"""Measures how a job scales: with workers, with a crowd of them, and with the number of pages.

workers  the default job on icdar2013-test with one and with two one-thread worker processes
crowd    a real coordinator over a million empty files, with 256 light workers (crowd.rs)
pages    1,000, 10,000 and 100,000 small synthetic pages, and EM on more than memory holds
"""

import json
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

import harness
from harness import Usage, measure, print_table

MIB = 1 << 20


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def cluster(job: Sequence[object], workers: int, *options: object) -> tuple[Usage, list[Usage]]:
    """Runs a coordinator and one-thread workers, each in a process of its own."""
    ductus, address = harness.ductus(), free_address()
    with ThreadPoolExecutor(workers) as pool:
        worker = [ductus, "worker", "--coordinator", address, "--threads", 1, *options]
        running = [pool.submit(measure, *worker) for _ in range(workers)]
        serve = ["--listen", address, "--local-workers", 0, "--threads", workers, "--json"]
        return measure(ductus, "run", *job, *serve), [one.result() for one in running]


def workers(data: Path, scratch: Path) -> None:
    rows = []
    test, train = data / "icdar2013-test", data / "icdar2013-train"
    jobs: dict[str, list[object]] = {
        "default": [test],
        "wacv14": [test, "--train-on", train, "--preset", "wacv14"],
    }
    for name, job in jobs.items():
        runs = []
        for count in (1, 2):
            with harness.on_cores(count):
                runs.append(cluster([*job, "--out", scratch / f"{name}-{count}"], count)[0])
        one, two = runs
        manifests = {(scratch / f"{name}-{n}/manifest.json").read_bytes() for n in (1, 2)}
        same = "yes" if len(manifests) == 1 else "NO"
        rows.append(
            [name, f"{one.wall:.1f}", f"{two.wall:.1f}", f"{one.wall / two.wall:.2f}", same]
        )
    header = ["Preset", "One worker, s", "Two workers, s", "Ratio", "Same bytes"]
    print_table("One-thread worker processes on ICDAR 2013", header, rows)


def crowd(_: Path, scratch: Path) -> None:
    files, light, seconds = 1_000_000, 256, 2
    for number in range(files):
        folder = scratch / f"million/collection-{number // 100_000}/volume-{number // 500:04}"
        if number % 500 == 0:
            folder.mkdir(parents=True)
        os.close(os.open(folder / f"page-{number:07}.tif", os.O_CREAT))
    ductus, address = harness.ductus(), free_address()
    program = harness.example("crowd")
    # This sample makes 512 tasks in each of the 25 passes.
    job = [scratch / "million", "--preset", "wacv14", "--train-sample", 102_400_000]
    serve = ["--out", scratch / "crowd", "--listen", address, "--local-workers", 0]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(measure, ductus, "run", *job, *serve)
        while not (scratch / "crowd/work/status.json").exists() and not running.done():
            time.sleep(0.2)
        tally = measure(program, address, light, seconds, env={}).json()
        coordinator = running.result()
    row = [
        f"{tally['reports']:,}",
        f"{tally['busy']:.0%}",
        f"{coordinator.cpu:.1f}",
        f"{1000 * coordinator.cpu / tally['reports']:.2f}",
        coordinator.peak_bytes // MIB,
    ]
    header = ["Reports", "Workers busy in EM", "Coordinator CPU, s", "ms a report", "Peak, MiB"]
    print_table(f"{files:,} pages, {light} light workers, tasks of {seconds} s", header, [row])


def small_pages(count: int, scratch: Path) -> Path:
    """Links to 96 pieces of the demo's pages, of about two lines each."""
    pieces = scratch / "pieces"
    if not pieces.exists():
        measure(harness.ductus(), "demo", "--out", scratch / "demo")
        pieces.mkdir()
        for page in (scratch / "demo/scans").glob("*.png"):
            Image.open(page).crop((0, 0, 450, 170)).save(pieces / page.name)
    sources = sorted(pieces.iterdir())
    for number in range(count):
        link = scratch / f"pages-{count}/{number // 1000:03}/{number:06}.png"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(sources[number % len(sources)])
    return scratch / f"pages-{count}"


def pages(_: Path, scratch: Path) -> None:
    rows = []
    for count, sample in [(1000, ""), (10_000, ""), (100_000, ""), (2000, "all")]:
        job = [small_pages(count, scratch), "--out", scratch / "out"]
        training = ["--train-sample", sample] if sample else []
        memory = "64M" if sample else "1G"
        coordinator, (worker,) = cluster([*job, *training], 1, "--memory", memory)
        shards = json.loads((scratch / "out/manifest.json").read_text())["shards"]
        tables = (scratch / "out/shards").glob("*.csv")
        lines = (line for table in tables for line in table.read_text().splitlines()[1:])
        descriptors = sum(int(line.rsplit(",", 1)[1]) for line in lines)
        label = f"{count:,}, EM on all {128 * descriptors // MIB:,} MiB" if sample else f"{count:,}"
        usage = [f"{coordinator.wall:.1f}", f"{worker.cpu:.1f}", f"{coordinator.cpu:.1f}"]
        peaks = [worker.peak_bytes // MIB, coordinator.peak_bytes // MIB]
        rows.append([label, memory, *usage, *peaks, len(shards)])
        shutil.rmtree(scratch / "out")
    header = ["Pages", "--memory", "Wall, s", "Worker CPU, s", "Coordinator CPU, s"]
    header += ["Worker, MiB", "Coordinator, MiB", "Shards"]
    print_table("The default job with one one-thread worker", header, rows)


def main() -> None:
    benchmarks = {run.__name__: run for run in (workers, crowd, pages)}
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", help="the benchmarks to run; all by default")
    args = parser.parse_args()
    if unknown := set(args.names) - set(benchmarks):
        sys.exit(f"there is no benchmark called {unknown.pop()}")
    for name in args.names or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](args.data, Path(scratch))


if __name__ == "__main__":
    main()
