"""Prints the default recipe's accuracy on the labelled sets beside wacv14's, plain and re-ranked.

Every figure comes from `ductus run` and `ductus evaluate` at their default settings.
"""

import csv
import random
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

import harness
from harness import ductus, measure, print_table

#: A page's image and its writer.
Page = tuple[Image.Image, str]


def write_set(folder: Path, pages: Iterable[Page]) -> Path:
    folder.mkdir()
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "writer"])
        for number, (image, writer) in enumerate(pages):
            image.save(folder / f"{number:04}.png", compress_level=1)
            table.writerow([f"{number:04}.png", writer])
    return folder


def rescaled(folder: Path) -> Iterator[Page]:
    """Each page in grey, scaled by its own factor from 0.6 to 1.5."""
    factors = random.Random(0)
    for path, writer in harness.labels(folder).items():
        page, factor = Image.open(folder / path).convert("L"), factors.uniform(0.6, 1.5)
        size = round(page.width * factor), round(page.height * factor)
        yield page.resize(size, Image.Resampling.BILINEAR), writer


def tiles(folder: Path, counts: list[int]) -> Iterator[Page]:
    """So many tiles for each of the first writers, taken from their pages in turn.

    The middle of a page, without its margins, gives eight tiles.
    """
    by_writer = defaultdict(list)
    for path, writer in harness.labels(folder).items():
        by_writer[writer].append(path)
    for (writer, paths), count in zip(by_writer.items(), counts, strict=False):
        pages = [Image.open(folder / path) for path in paths]
        for number in range(count):
            tile, index = divmod(number, len(pages))
            page = pages[index]
            left, top = 0.1 + 0.4 * (tile % 2), 0.14 + 0.17 * (tile // 2)
            box = left, top, left + 0.4, top + 0.17
            x0, y0, x1, y1 = (round(at * side) for at, side in zip(box, page.size * 2, strict=True))
            yield page.crop((x0, y0, x1, y1)), writer


def protocols(data: Path, scratch: Path) -> Iterator[tuple[str, Path, list[object]]]:
    """Each row's name, its pages, and its options for `ductus run`."""
    test, train, medieval = data / "icdar2013-test", data / "icdar2013-train", data / "medieval"
    yield "icdar2013-test, trained on icdar2013-train", test, ["--train-on", train]
    yield "icdar2013-test", test, []
    yield "icdar2013-test, rescaled", write_set(scratch / "rescaled", rescaled(test)), []
    for name in ["khatt", "medieval", "iam-forms", "wills"]:
        yield name, data / name, []
    yield "20 pages", harness.subset(train, 0.05, scratch), []
    yield "One hand wrote half", write_set(scratch / "half", tiles(medieval, [24] + [2] * 12)), []
    yield "Five hands", write_set(scratch / "five", tiles(medieval, [24] * 5)), []


def figures(pages: Path, archive: Path, options: list[object]) -> Iterator[str]:
    """Top-1 and mAP, plain and then re-ranked."""
    measure(ductus(), "run", pages, "--out", archive, *options, env={})
    for ranking in [[], ["--rerank"]]:
        command = ["evaluate", archive, "--labels", pages / "labels.csv", "--json", *ranking]
        report = measure(ductus(), *command, env={}).json()
        yield f"{100 * report['top1']:.1f} / {100 * report['map']:.1f}"
    shutil.rmtree(archive)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--presets", nargs="+", default=["default", "wacv14"], metavar="PRESET")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for title, pages, options in protocols(arguments.data, scratch):
            row = [title]
            for preset in arguments.presets:
                settings = [*options, "--preset", preset, "--seed", arguments.seed]
                row += figures(pages, scratch / "archive", settings)
            rows.append(row)
    header = [title for preset in arguments.presets for title in [preset, "re-ranked"]]
    print_table("Top-1 / mAP in percent", ["Pages", *header], rows)


if __name__ == "__main__":
    main()
