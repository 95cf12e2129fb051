"""What the real sets' makers say is handwritten, typed or printed, and which pages are held out.

Both the built-in model's training and its benchmarks read this, so that they agree.
"""

import zlib
from enum import IntEnum
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import harness


class Kind(IntEnum):
    """What lies at a pixel."""

    UNKNOWN = 0
    HANDWRITTEN = 1
    TYPED = 2
    PRINTED = 3
    STAMPED = 4


#: The makers' labels. A line with none of them is handwritten.
LABELS = {
    "DefaultLine:Typewritten": Kind.TYPED,
    "DefaultLine:Print": Kind.PRINTED,
    "structure {type:printed;}": Kind.PRINTED,
    "StampZone": Kind.STAMPED,
}
#: The sets under CC BY. The built-in model learns from those of their pages that are not held out.
LEARNT_FROM = {"copiste", "wills-whole", "medieval", "one-clerk", "letters", "deeds", "typescripts"}
#: Two scans of one letter. They must be held out together.
COPIES = {"SC0033B_s4_b01_f14_i093.jpg": "Lettre75.jpg"}


def scans(folder: Path) -> list[Path]:
    """A set's pages, in order."""
    return sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png", ".tif"))


def is_held_out(folder: Path, scan: Path) -> bool:
    """Whether training must leave this page out: about a third of the writers, or else pages."""
    name = scan.relative_to(folder).as_posix()
    key = _writers(folder).get(name, COPIES.get(name, name))
    return zlib.crc32(key.encode()) % 3 == 0


@cache
def _writers(folder: Path) -> dict[str, str]:
    writers = harness.labels(folder) if (folder / "labels.csv").exists() else {}
    return writers if len(set(writers.values())) > 1 else {}


def kinds(scan: Path, width: int, height: int) -> NDArray[np.uint8]:
    """The `Kind` of each pixel of a scan of this size, from the ALTO or PAGE file beside it."""
    root = ElementTree.parse(scan.with_suffix(".xml")).getroot()
    page = next(root.iterfind(".//{*}Page"))
    scale = width / float(page.get("WIDTH") or page.attrib["imageWidth"])
    tags = {tag.get("ID"): tag.get("LABEL") for tag in root.iterfind(".//{*}OtherTag")}
    image = Image.new("L", (width, height))
    for name, default in ("TextBlock", Kind.UNKNOWN), ("TextLine", Kind.HANDWRITTEN):
        for element in root.iterfind(".//{*}" + name):
            label = tags.get(element.get("TAGREFS")) or element.get("custom", "")
            kind = LABELS.get(label, default)
            outline = [scale * place for place in _outline(element)]
            if kind != Kind.UNKNOWN and len(outline) >= 6:
                ImageDraw.Draw(image).polygon(outline, fill=int(kind))
    return np.array(image)


def _outline(element: ElementTree.Element) -> list[float]:
    for shape in [*element.iterfind("{*}Shape/{*}Polygon"), *element.iterfind("{*}Coords")]:
        points = shape.get("POINTS") or shape.get("points", "")
        return [float(place) for place in points.replace(",", " ").split()]
    return []
