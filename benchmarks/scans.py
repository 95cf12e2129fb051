"""Times decoding a colour page to grey beside OpenCV and Pillow, and measures its peak memory.

Each time is the mean processor time of decoding the file again in a process that has decoded it
once, as in a job, on one thread and with reading the file included. "Whole page" goes on to its
vector, as `ductus run --model` does.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from harness import Usage, ductus, example, measure, parser, print_table

REPEATS = 4

#: Width and height, by name.
SIZES = {"300dpi": (2480, 3508), "600dpi": (4961, 7016), "100mp": (8410, 11891)}

#: Pillow's options for each way to save the page, by the name of the file.
KINDS: dict[str, dict[str, Any]] = {
    "baseline.jpg": {"quality": 90},
    "progressive.jpg": {"quality": 90, "progressive": True},
    "uncompressed.tif": {},
    "lzw.tif": {"compression": "tiff_lzw", "tiffinfo": {317: 2}},
    "deflate.tif": {"compression": "tiff_adobe_deflate", "tiffinfo": {317: 2}},
    "group4.tif": {"compression": "group4"},
    "colour.png": {"compress_level": 1},
    "lossy.jp2": {"irreversible": True, "mct": 1, "quality_layers": [20]},
    "lossless.jp2": {"mct": 1},
    "jpeg.pdf": {"quality": 90},
}


def save(source: Path, size: tuple[int, int], target: Path) -> None:
    """Saves a real page at this size, tinted, with a sensor's noise in each colour."""
    import numpy as np
    from PIL import Image, ImageChops, ImageOps

    grey = Image.open(source).convert("L").resize(size, Image.Resampling.BICUBIC)
    if target.name == "group4.tif":
        page = grey.convert("1", dither=Image.Dither.NONE)
    else:
        noise = np.random.default_rng(0).integers(0, 6, (size[1], size[0], 3), dtype=np.uint8)
        tinted = ImageOps.colorize(grey, "#302820", "#e8dcc0")
        page = ImageChops.add(tinted, Image.fromarray(noise))
    page.save(target, **KINDS[target.name])


def time_peers(path: Path) -> list[float]:
    """The seconds that OpenCV and Pillow take, each asked for grey in its quickest way."""
    import cv2
    from PIL import Image

    def opencv() -> None:
        if cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) is None:
            sys.exit(f"OpenCV cannot read {path}")

    def pillow() -> None:
        with Image.open(path) as image:
            image.draft("L", image.size)
            image.convert("L")

    cv2.setNumThreads(1)
    Image.MAX_IMAGE_PIXELS = None
    seconds = []
    for peer in (opencv, pillow):
        peer()
        start = time.process_time()
        for _ in range(REPEATS):
            peer()
        seconds.append((time.process_time() - start) / REPEATS)
    return seconds


def best_run(*command: object) -> Usage:
    """The quicker of two runs: the first may wait for the system to find it memory."""
    return min(measure(*command), measure(*command), key=lambda run: run.cpu)


def whole_page(path: Path, model: Path) -> float:
    """The seconds that a job takes for each further copy of this page."""
    seconds = []
    for copies in (1, 1 + REPEATS):
        with tempfile.TemporaryDirectory(dir=path.parent) as name:
            scans = Path(name, "scans")
            scans.mkdir()
            for number in range(copies):
                (scans / f"{number}{path.suffix}").hardlink_to(path)
            job = ["run", scans, "--model", model, "--out", Path(name, "out"), "--strict"]
            seconds.append(measure(ductus(), *job).cpu)
    return (seconds[1] - seconds[0]) / REPEATS


def main() -> None:
    """Prints a table for each size."""
    options = parser(__doc__)
    options.add_argument("--sizes", nargs="+", choices=SIZES, default=["300dpi", "600dpi"])
    options.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    arguments = options.parse_args()
    source = min((arguments.data / "iam-forms").glob("*.jpg"))
    decode = example("decode")

    # Images are handled in another process, or its memory would be counted as the decoder's.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as helper:
        model = Path(scratch, "model")
        measure(ductus(), "run", source.parent, "--model-only", "--out", model)
        for size in arguments.sizes:
            rows = []
            for kind in arguments.kinds:
                path = Path(scratch, kind)
                helper.submit(save, source, SIZES[size], path).result()
                once = best_run(decode, path)
                ours = (best_run(decode, *[path] * (1 + REPEATS)).cpu - once.cpu) / REPEATS
                peers = [] if path.suffix == ".pdf" else helper.submit(time_peers, path).result()
                beside = [f"{1e3 * peer:.0f}" for peer in peers] or ["", ""]
                ratio = f"{min(peers) / ours:.1f}" if peers else ""
                megabytes = [f"{n / 1e6:.1f}" for n in (path.stat().st_size, once.peak_bytes)]
                whole = f"{1e3 * whole_page(path, model / 'model.safetensors'):.0f}"
                rows.append([kind, f"{1e3 * ours:.0f}", *beside, ratio, whole, *megabytes])
                path.unlink()
            header = ["File", "ductus, ms", "OpenCV", "Pillow", "Ratio", "Whole page, ms"]
            header += ["File, MB", "Peak, MB"]
            print_table(f"Decoding to grey, {size}", header, rows)


if __name__ == "__main__":
    main()
