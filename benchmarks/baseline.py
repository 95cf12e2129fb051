"""The 2014 method as an OpenCV and NumPy script: the peer of a whole job.

It is written to be fast. Each page is described once, scoring is one f32 matrix product in
blocks that stay in the cache, and only as many descriptors as ductus uses are trained on.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import harness

Floats = NDArray[np.float32]

COMPONENTS = 100
RELEVANCE = 28
TRAINING_DESCRIPTORS = 150_000
PASSES = 25
BLOCK = 1024


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture with diagonal covariances."""

    weights: Floats
    means: Floats
    variances: Floats


def sift(path: Path) -> NDArray[np.uint8]:
    """The descriptors of a page, without those that are all zero."""
    page = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if page is None:
        raise ValueError(f"OpenCV cannot read {path}")
    rows = np.asarray(cv2.SIFT.create().detectAndCompute(page, None)[1], dtype=np.uint8)
    return rows[rows.any(axis=1)]


def root(descriptors: NDArray[np.uint8]) -> Floats:
    """RootSIFT."""
    rows = descriptors.astype(np.float32)
    rows /= rows.sum(axis=1, keepdims=True)
    np.sqrt(rows, out=rows)
    return rows


def with_squares(rows: Floats) -> Floats:
    """[x, x²], which both scoring and accumulation multiply by."""
    return np.hstack([rows, rows * rows])


def statistics(mixture: Mixture, powers: Floats, block: int = BLOCK) -> tuple[Floats, ...]:
    """N, F and S of rows that come with their squares."""
    precisions = 1 / mixture.variances
    slopes = np.hstack([mixture.means * precisions, -0.5 * precisions])
    constants = np.log(2 * np.pi * mixture.variances) + mixture.means**2 * precisions
    offsets = (np.log(mixture.weights) - 0.5 * constants.sum(axis=1))[:, None]
    counts, moments = np.zeros(offsets.shape, np.float32), np.zeros(slopes.shape, np.float32)
    for start in range(0, len(powers), block):
        rows = powers[start : start + block]
        # With components along the first axis, NumPy's reductions run along whole rows.
        posteriors = slopes @ rows.T
        posteriors += offsets
        posteriors -= posteriors.max(axis=0)
        # Denormal numbers would slow both the exponential and the product.
        np.maximum(posteriors, -50, out=posteriors)
        np.exp(posteriors, out=posteriors)
        posteriors *= 1 / posteriors.sum(axis=0)
        counts += posteriors.sum(axis=1, keepdims=True)
        moments += posteriors @ rows
    dim = mixture.means.shape[1]
    return counts, moments[:, :dim], moments[:, dim:]


def em_pass(mixture: Mixture, powers: Floats, block: int = BLOCK) -> Mixture:
    """One step of expectation and maximisation."""
    counts, first, second = statistics(mixture, powers, block)
    means = first / counts
    variances = np.maximum(second / counts - means**2, 1e-5)
    return Mixture(counts[:, 0] / counts.sum(), means, variances)


def initial(rows: Floats, rng: np.random.Generator) -> Mixture:
    """Equal components on randomly chosen rows, which is the cheapest start there is."""
    weights = np.full(COMPONENTS, 1 / COMPONENTS, dtype=np.float32)
    means = rng.choice(rows, COMPONENTS, replace=False)
    return Mixture(weights, means, np.tile(rows.var(axis=0), (COMPONENTS, 1)))


def train(pages: list[NDArray[np.uint8]]) -> Mixture:
    """The background model."""
    rng = np.random.default_rng(0)
    pool = np.concatenate(pages)
    rows = root(rng.choice(pool, min(len(pool), TRAINING_DESCRIPTORS), replace=False))
    mixture, powers = initial(rows, rng), with_squares(rows)
    for _ in range(PASSES):
        mixture = em_pass(mixture, powers)
    return mixture


def supervector(ubm: Mixture, rows: Floats) -> Floats:
    """The MAP-adapted weights, means and variances, rooted and of unit length."""
    counts, first, second = statistics(ubm, with_squares(rows))
    total = counts + RELEVANCE
    alpha = (counts / total)[:, 0]
    weights = alpha * counts[:, 0] / len(rows) + (1 - alpha) * ubm.weights
    means = (first + RELEVANCE * ubm.means) / total
    variances = (second + RELEVANCE * (ubm.variances + ubm.means**2)) / total - means**2
    stacked = np.concatenate([weights / weights.sum(), means.ravel(), variances.ravel()])
    vector: Floats = np.sqrt(np.maximum(stacked, 0))
    vector /= np.linalg.norm(vector)
    return vector


def described(folder: Path) -> Iterator[NDArray[np.uint8]]:
    """The descriptors of each page of a set."""
    return (sift(folder / path) for path in harness.labels(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--train-on", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    training = list(described(args.train_on or args.archive))
    ubm = train(training)
    pages = described(args.archive) if args.train_on else training
    np.save(args.out, np.stack([supervector(ubm, root(page)) for page in pages]))


if __name__ == "__main__":
    main()
