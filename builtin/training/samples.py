"""Pages as the classifier sees them, measured by the Rust code and labelled."""

import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from line_truth import Kind
from pages import Page


@dataclass
class Sample:
    """One page's `Features`, and the truth."""

    source: str
    turns: int
    descriptors: NDArray[np.uint8]
    point_marks: NDArray[np.int32]
    point_kinds: NDArray[np.uint8]
    mark_features: NDArray[np.float32]
    mark_kinds: NDArray[np.uint8]
    letters: NDArray[np.float32]
    links: NDArray[np.int32]
    link_features: NDArray[np.float32]


def measure(pages: Iterable[Page], program: Path) -> Iterator[Sample]:
    """The pages on which `program`, the example `handwriting_features`, finds writing."""
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        for page in pages:
            child.stdin.write(np.array(page.grey.shape[::-1], np.uint32).tobytes())
            child.stdin.write(page.grey.astype(np.uint8).tobytes())
            child.stdin.flush()
            if length := int(np.frombuffer(child.stdout.read(4), np.uint32)[0]):
                tensors = safetensors.numpy.load(child.stdout.read(length))
                point_marks = tensors["point_marks"].ravel()
                point_kinds = kinds_at(page, tensors["point_positions"])
                mark_kinds = kinds_at(page, tensors["mark_positions"])
                yield Sample(
                    page.source,
                    page.turns,
                    tensors["descriptors"],
                    point_marks,
                    point_kinds,
                    tensors["mark_features"],
                    by_majority(mark_kinds, point_marks, point_kinds),
                    tensors["letters"].ravel(),
                    tensors["links"],
                    tensors["link_features"],
                )


def kinds_at(page: Page, positions: NDArray[np.float32]) -> NDArray[np.uint8]:
    """The truth at points (x, y)."""
    x, y = np.minimum(positions.astype(int), np.array(page.kinds.shape[::-1]) - 1).T
    return np.asarray(page.kinds[y, x])


def by_majority(
    mark_kinds: NDArray[np.uint8], point_marks: NDArray[np.int32], point_kinds: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    """Each mark's commonest kind, among its points and the one place that `mark_kinds` tells of."""
    votes = 0.5 * np.eye(len(Kind))[mark_kinds]
    np.add.at(votes, (point_marks, point_kinds), 1)
    return np.asarray(votes.argmax(1), np.uint8)
