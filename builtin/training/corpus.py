"""The labelled pages from which the built-in network and background models learn."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

import drawing
import harness
import line_truth
from drawing import Block
from fonts import Library, pick

#: The sets under CC BY that name their writers.
REAL_SETS = ["copiste", "wills-whole", "medieval"]
#: Made-up writers bring the scripts that those sets lack.
IMITATED_WRITERS = 70
PAGES_A_WRITER = 2

Labels = dict[str, str]


def copy_real_pages(data: Path, folder: Path, *, held_out: bool) -> Labels:
    """Copies the pages that may be learnt from, or else the others. Each set gets a subfolder."""
    labels = {}
    for name in REAL_SETS:
        for path, writer in harness.labels(data / name).items():
            if line_truth.is_held_out(data / name, data / name / path) == held_out:
                (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(data / name / path, folder / name / path)
                labels[f"{name}/{path}"] = f"{name} {writer}"
    return labels


def draw_imitated_pages(library: Library, folder: Path, random: Generator) -> Labels:
    """Draws the made-up writers' pages."""
    (folder / "imitated").mkdir(parents=True)
    labels = {}
    for writer in range(IMITATED_WRITERS):
        for number, block in enumerate(imitated_writer(library, random)):
            path = f"imitated/{writer}_{number}.png"
            cv2.imwrite(str(folder / path), (255 * (1 - block)).astype(np.uint8))
            labels[path] = f"imitated {writer}"
    return labels


def imitated_writer(library: Library, random: Generator) -> Iterator[Block]:
    """One writer's pages. After the first, they are in any script that the writer's font has."""
    face = pick(library.handlike, True, random)
    scripts = [
        other for faces in library.handlike.values() for other in faces if other.path == face.path
    ]
    hand = drawing.Hand.random(random)
    for _ in range(PAGES_A_WRITER):
        yield drawing.handwritten(face, hand, 1200, 6, False, random)
        face = scripts[random.integers(len(scripts))]
