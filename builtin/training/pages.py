"""The training pages: parts of real pages and synthetic ones, with print added, badly scanned."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import drawing
import line_truth
from drawing import Block, log_uniform
from fonts import Library, pick
from line_truth import Kind

#: The sets under CC BY, and how many training pages are cut from each of their scans.
REAL_SETS = {
    "copiste": 4,
    "wills-whole": 3,
    "medieval": 5,
    "one-clerk": 2,
    "letters": 7,
    "deeds": 8,
    "typescripts": 7,
}
IMITATED_PAGES = 1200
BOOK_HAND_PAGES = 200
PRINTED_PAGES = 400


@dataclass
class Page:
    """A page, with the truth about it."""

    source: str
    #: From 0 for black to 255 for white.
    grey: Block
    #: The `Kind` of each pixel. What is not upright is `STAMPED`, whatever made it.
    kinds: NDArray[np.uint8]
    #: The quarter turns clockwise that set it upright.
    turns: int = 0


def training_pages(data: Path, synthetic: Path, library: Library, seed: int) -> Iterator[Page]:
    """All pages. `synthetic` holds pages by the project's own generator."""
    random = np.random.default_rng(seed)
    for page in clean_pages(data, synthetic, library, random):
        if page.source in ("copiste", "wills-whole") and random.random() < 0.2:
            # A felt pen.
            page.grey = np.asarray(cv2.erode(page.grey, disc(int(random.choice([3, 5, 5, 7])))))
        if page.source == "printed" or random.random() < 0.5:
            add_print(page, library, random)
        yield scanned(page, random)


def clean_pages(data: Path, synthetic: Path, library: Library, random: Generator) -> Iterator[Page]:
    """The pages before anything is added to them."""
    for name, count in REAL_SETS.items():
        for scan in line_truth.scans(data / name):
            if not line_truth.is_held_out(data / name, scan):
                page = real_page(name, scan)
                yield from (part(page, random) for _ in range(count))
    for scan in line_truth.scans(synthetic):
        yield real_page("synthetic", scan)
    for _ in range(IMITATED_PAGES):
        face = pick(library.handlike, True, random)
        block = drawing.handwritten(
            face,
            drawing.Hand.random(random),
            900,
            int(random.integers(2, 8)),
            random.random() < 0.25,
            random,
        )
        yield on_paper(f"imitated {face.script}", block, Kind.HANDWRITTEN, random)
    for _ in range(BOOK_HAND_PAGES):
        block = drawing.book_hand(library, 1100, int(random.integers(4, 12)), random)
        block = drawing.scaled(block, log_uniform(0.5, 1.1, random))
        yield on_paper("book hand", np.pad(block, 40), Kind.HANDWRITTEN, random)
    for _ in range(PRINTED_PAGES):
        em = log_uniform(18, 50, random)
        block = drawing.printed(library, int(26 * em), int(random.integers(3, 12)), em, random)
        yield on_paper("printed", np.pad(block, int(2 * em)), Kind.PRINTED, random)


def disc(diameter: int) -> NDArray[np.uint8]:
    """The shape by which strokes are made wider or narrower."""
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)), np.uint8)


def real_page(source: str, scan: Path) -> Page:
    """A scan, with what its set's makers say about it."""
    grey = np.asarray(cv2.imread(str(scan), cv2.IMREAD_GRAYSCALE))
    height, width = grey.shape
    if scan.with_suffix(".xml").exists():
        kinds = line_truth.kinds(scan, width, height)
    else:
        kind = Kind.TYPED if source == "typescripts" else Kind.HANDWRITTEN
        kinds = np.full(grey.shape, kind, np.uint8)
    if source == "one-clerk":
        # The table's printed heading is marked like any other line.
        kinds[: height // 5] = Kind.UNKNOWN
    return Page(source, grey.astype(np.float32), kinds)


def part(page: Page, random: Generator) -> Page:
    """A window on the page, around a place of which the truth is known."""
    known = np.argwhere(page.kinds[::16, ::16])
    middle = 16 * known[random.integers(len(known))] if len(known) else (0, 0)
    # The medieval pages are dense, and have a low resolution.
    shrink = 0.65 if page.source == "medieval" else 1
    sides = shrink * random.uniform(500, 1100), shrink * random.uniform(1000, 1600)
    window = []
    for centre, side, length in zip(middle, sides, page.grey.shape, strict=True):
        start = int(max(0, min(centre - side / 2, length - side)))
        window.append(slice(start, start + int(side)))
    return Page(page.source, page.grey[*window].copy(), page.kinds[*window].copy())


def on_paper(source: str, block: Block, kind: Kind, random: Generator) -> Page:
    """A page that bears only this block."""
    grey = random.uniform(190, 255) * (1 - random.uniform(0.5, 1) * block)
    return Page(source, grey.astype(np.float32), np.full(block.shape, kind, np.uint8))


def add_print(page: Page, library: Library, random: Generator) -> None:
    """Adds headings, captions and a form's words in cleared spaces, and stamps over anything."""
    height, width = page.grey.shape
    paper = float(np.quantile(page.grey[::4, ::4], 0.7))
    darkness = 1 - float(np.quantile(page.grey[::2, ::2], 0.005)) / max(paper, 1)
    for _ in range(random.integers(1, 5)):
        em = log_uniform(17, 70, random)
        style = random.choice(["lines", "words", "sideways", "stamp"], p=[0.4, 0.25, 0.1, 0.25])
        if style == "stamp":
            block = drawing.stamp(library, min(em, 42), random)
        elif style == "words":
            block = drawing.printed(library, int(em * random.uniform(4, 12)), 1, em, random)
        else:
            length = int(min(width * random.uniform(0.5, 1), 45 * em))
            block = drawing.printed(library, length, int(random.integers(1, 4)), em, random)
        if style == "sideways":
            block = np.rot90(block, int(random.integers(1, 4)))
        block = np.ascontiguousarray(block[: 2 * height // 3, :width])
        top = random.integers(height - block.shape[0] + 1)
        left = random.integers(width - block.shape[1] + 1)
        window = np.s_[top : top + block.shape[0], left : left + block.shape[1]]
        if style != "stamp" or random.random() < 0.6:
            clear(page, window, int(em * random.uniform(0, 1.2)))
        page.grey[window] *= 1 - np.clip(darkness * random.uniform(0.75, 1.4), 0.3, 1) * block
        inked = cv2.dilate((block > 0.15).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        page.kinds[window][inked] = Kind.PRINTED if style in ("lines", "words") else Kind.STAMPED


def clear(page: Page, window: tuple[slice, slice], margin: int) -> None:
    """Rubs out the ink in a window and its margin, and leaves the paper's shade."""
    rows, columns = (slice(max(0, side.start - margin), side.stop + margin) for side in window)
    grey = page.grey[rows, columns]
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8))
    grey[:] = cv2.blur(closed, (15, 15))
    page.kinds[rows, columns] = Kind.UNKNOWN


def scanned(page: Page, random: Generator) -> Page:
    """The page with another pen, at another angle and resolution, and perhaps in two tones."""
    grey = page.grey.astype(np.float32)
    if random.random() < 0.4:
        changed = cv2.erode(grey, disc(3)) if random.random() < 0.65 else cv2.dilate(grey, disc(3))
        grey += random.uniform(0.4, 1) * (changed - grey)

    height, width = grey.shape
    scale = log_uniform(0.6, 1.3, random) if random.random() < 0.6 else 1
    degrees = random.normal(0, random.choice([0.01, 1, 3], p=[0.3, 0.55, 0.15]))
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, scale)
    size = int(width * scale), int(height * scale)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    grey = drawing.blurred(grey, log_uniform(0.3, 1.0, random) / scale)
    paper = float(np.quantile(grey[::4, ::4], 0.6))
    grey = np.asarray(cv2.warpAffine(grey, matrix, size, borderValue=(paper,)))
    kinds = np.asarray(cv2.warpAffine(page.kinds, matrix, size, flags=cv2.INTER_NEAREST))

    grey += random.uniform(0, 4) * drawing.noise(grey.shape, 2, random)
    if random.random() < 0.3:
        grey = two_tones(grey, random)
    turns = int(random.integers(4))
    return Page(page.source, np.rot90(grey.clip(0, 255), turns), np.rot90(kinds, turns), turns)


def two_tones(grey: Block, random: Generator) -> Block:
    """Black and white, cut somewhere between the paper and the ink."""
    paper = cv2.blur(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8)), (21, 21))
    depth = 1 - grey / np.maximum(paper, 1)
    limit = max(0.12, random.uniform(0.3, 0.55) * float(np.quantile(depth[::2, ::2], 0.995)))
    return np.where(depth > limit, np.float32(0), np.float32(255))
