"""Times every command, as users type it, on archives of several sizes and on one thread.

The pages are bilevel strips cut from ICDAR 2013. Each writer's four pages appear in many variants,
slanted, stretched or mirrored, and each variant counts as a writer of its own.
"""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from pathlib import Path

import harness
from harness import Usage, ductus, measure, print_table

ADDED = 20
STRIP = (1100, 450)
#: Mirrored or not, the slant, and the stretch.
VARIANTS = list(itertools.product((1, -1), (0, 0.35, -0.35), (1, 0.7, 1.4)))
QUERY = "w00001_1.png"


def draw_strips(data: Path, count: int, out: Path) -> None:
    """Writes that many pages, named `w00123_1.png`."""
    import cv2
    import numpy as np

    sets = [data / "icdar2013-train", data / "icdar2013-test"]
    sources = [folder / path for folder in sets for path in sorted(harness.labels(folder))]
    read = lru_cache(4)(lambda path: np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)))
    out.mkdir()
    for number in range(count):
        # Sources come with all their variants, so that every size of archive is as hard.
        source, variant = divmod(number // 4, len(VARIANTS))
        path = sources[(4 * source + number % 4) % len(sources)]
        page, (mirror, slant, stretch) = read(path), VARIANTS[variant]
        across = np.array([mirror * stretch, slant])
        shift = page.shape[1] / 2 - across @ STRIP / 2
        matrix = np.array([[*across, shift], [0, 1, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        strip = cv2.warpAffine(page, matrix, STRIP, flags=flags, borderValue=(255,))
        name = str(out / f"w{number // 4:05}_{number % 4 + 1}.png")
        cv2.imwrite(name, np.uint8(255) * (strip > 127), [cv2.IMWRITE_PNG_BILEVEL, 1])


def linked(pages: list[Path], folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for page in pages:
        (folder / page.name).hardlink_to(page)
    return folder


def cell(run: Usage) -> str:
    return f"{run.wall:.2f} s, {run.peak_bytes / 1e6:,.0f} MB"


def interrupted(*job: object, after: float) -> None:
    words = [str(word) for word in (ductus(), *job, "--threads", 1)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        time.sleep(after)
        child.terminate()


def commands(pages: list[Path], scratch: Path) -> Iterator[tuple[str, str]]:
    """The last few of `pages` are added later, and the very last is never in the archive."""
    scans, out, new = linked(pages[: -ADDED - 1], scratch / "scans"), scratch / "out", pages[-1]
    half = scratch / "half.csv"
    half.write_text("".join(f"{page.name},{page.name[:6]}\n" for page in pages[: -ADDED - 1 : 2]))

    def timed(*arguments: object) -> str:
        return cell(measure(ductus(), *arguments))

    job = ("run", scans, "--out", out)
    whole = measure(ductus(), *job)
    yield "`run`", cell(whole)
    shutil.rmtree(out)
    interrupted(*job, after=0.7 * whole.wall)
    yield "`run`, resumed after 70% of that time", timed(*job)
    yield "`run`, with nothing new", timed(*job)
    linked(pages[-ADDED - 1 : -1], scans)
    yield f"`run`, with {ADDED} new pages", timed(*job)
    network = ["--labels", "prefix", "--patches", 20_000, "--out", scratch / "network"]
    yield "`train-network`, 20,000 patches", timed("train-network", scans, *network)
    yield "`search`, the first time", timed("search", out, QUERY)
    yield "`search`, by id", timed("search", out, QUERY)
    yield "`search`, by a new scan", timed("search", out, new)
    yield "`search --rerank`", timed("search", out, QUERY, "--rerank")
    yield "`identify`, half of the pages labelled", timed("identify", out, new, "--labels", half)
    yield "`calibrate`", timed("calibrate", out, "--labels", "prefix")
    yield "`verify`", timed("verify", out, "--questioned", new, "--known", QUERY)
    yield "`cluster`", timed("cluster", out)
    yield "`evaluate`", timed("evaluate", out, "--labels", "prefix")
    yield from requests(out, new)


def requests(archive: Path, scan: Path) -> Iterator[tuple[str, str]]:
    """What the web page asks of `ductus serve`."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()

    def lap() -> str:
        nonlocal start
        taken, start = time.perf_counter() - start, time.perf_counter()
        return f"{1000 * taken:,.0f} ms"

    words, pipe = [str(ductus()), "serve", str(archive)], subprocess.PIPE
    env = harness.environment(harness.ONE_THREAD)
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, env=env, text=True) as server:
        try:
            api = (server.stdout or sys.exit()).readline().strip() + "api/"
            yield "`serve`, starting", lap()
            for name, request in {
                "a filtered list": "pages?filter=_1",
                "a thumbnail": f"image?size=thumbnail&source=page:{QUERY}",
                "a search": f"search?top=30&source=page:{QUERY}",
            }.items():
                opener.open(api + request).read()
                yield f"Web: {name}", lap()
            source = json.load(opener.open(api + "uploads?name=new.png", scan.read_bytes()))
            opener.open(f"{api}search?top=30&source={source['source']}").read()
            yield "Web: a dropped scan's search", lap()
        finally:
            server.terminate()


def recipes(pages: list[Path], network: Path, scratch: Path) -> None:
    scans = linked(pages, scratch / "scans")
    variants: dict[str, list[object]] = {
        "--components 64": [],
        "--preset default": [],
        "--components 2048": [],
        "--preset wacv14": [],
        "--preset gcpr15": ["--network", network],
        "--preset best": ["--network", network],
    }
    rows = []
    for name, more in variants.items():
        run = measure(ductus(), "run", scans, "--out", scratch / "out", *name.split(), *more)
        rows.append([f"`{name}`", cell(run)])
        shutil.rmtree(scratch / "out")
    print_table(f"`run` on {len(pages):,} pages", ["Recipe", "Time and peak memory"], rows)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[40, 2000, 20_000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # In another process, or its memory would be counted as the commands'.
        with ProcessPoolExecutor(1) as helper:
            count = max(*args.pages, 400) + ADDED + 1
            helper.submit(draw_strips, args.data, count, scratch / "strips").result()
        strips, columns = sorted((scratch / "strips").iterdir()), []
        for count in args.pages:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                columns.append(dict(commands(strips[: count + ADDED + 1], Path(folder))))
                shutil.move(Path(folder, "network"), scratch / "network")
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        header = ["Command", *(f"{count:,} pages" for count in args.pages)]
        print_table("Wall time and peak memory", header, rows)
        recipes(strips[:400], scratch / "network", scratch)


if __name__ == "__main__":
    main()
