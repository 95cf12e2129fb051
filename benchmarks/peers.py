"""The peers' sides of the kernel benchmarks. speed.py runs each in a process of its own."""

import argparse
import json
import shutil
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import baseline
import harness


def clocks() -> NDArray[np.float64]:
    """Wall and CPU time."""
    return np.array([time.perf_counter(), time.process_time()])


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def convert(source: Path, scratch: Path) -> object:
    """Saves a set's pages as grey PNG, so that both sides start from the same pixels."""
    for index, path in enumerate(harness.labels(source)):
        page = np.asarray(cv2.imread(str(source / path), cv2.IMREAD_GRAYSCALE))
        cv2.imwrite(str(scratch / f"{index:05}.png"), page)
    return len(harness.labels(source))


def tint(source: Path, target: Path) -> object:
    """Copies a grey set as brown ink on parchment, in JPEG, as tall as A4 at 300 dpi."""
    tones = np.linspace((30, 45, 70), (205, 235, 250), 256).astype(np.uint8)
    for path in harness.labels(source):
        page = np.asarray(cv2.imread(str(source / path), cv2.IMREAD_GRAYSCALE))
        scale = 3508 / max(page.shape)
        large = cv2.resize(page, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            str(target / path),
            np.take(tones, large.astype(np.uint8), axis=0),
            [cv2.IMWRITE_JPEG_QUALITY, 90],
        )
    shutil.copyfile(source / "labels.csv", target / "labels.csv")
    return len(harness.labels(source))


def features(path: Path) -> baseline.Floats:
    """What the example sift_pages left beside a page: x, y, size, angle and the descriptor."""
    return np.fromfile(path.with_suffix(".f32"), np.float32).reshape(-1, 132)


def place(keypoints: baseline.Floats) -> baseline.Floats:
    """Keypoints as points, in which a degree of angle counts as a tenth of a pixel."""
    angles = np.radians(keypoints[:, 3:4])
    return np.hstack([keypoints[:, :3], 5.73 * np.cos(angles), 5.73 * np.sin(angles)])


def sift(scratch: Path) -> object:
    """Times OpenCV's SIFT without decoding, and compares its output with ours."""
    detector = cv2.SIFT.create()
    spent, theirs, ours, matched, close = np.zeros(2), 0, 0, 0, 0
    for path in sorted(scratch.glob("*.png")):
        page = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
        start = clocks()
        keypoints, descriptors = detector.detectAndCompute(page, None)
        spent += clocks() - start

        rows = features(path)
        wanted = np.array([(*key.pt, key.size, key.angle) for key in keypoints], np.float32)
        distances, nearest = KDTree(place(rows)).query(place(wanted))
        same = distances < 0.1
        errors = np.abs(rows[nearest[same], 4:] - descriptors[same]).max(axis=1)
        theirs, ours = theirs + len(wanted), ours + len(rows)
        matched, close = matched + int(same.sum()), close + int((errors <= 1).sum())
    shares = {"matched": matched / max(theirs, ours), "close": close / matched}
    return {"seconds": spent.tolist(), **shares}


def em(scratch: Path) -> object:
    """The seconds of an EM pass, at best. Leaves the descriptors in rows.bin."""
    rng = np.random.default_rng(0)
    pool = np.concatenate([features(path)[:, 4:] for path in sorted(scratch.glob("*.png"))])
    rows = baseline.root(rng.permutation(pool.astype(np.uint8))[: baseline.TRAINING_DESCRIPTORS])
    rows.tofile(scratch / "rows.bin")

    mixture, powers = baseline.initial(rows, rng), baseline.with_squares(rows)
    for _ in range(5):
        mixture = baseline.em_pass(mixture, powers)
    blocks = [256, 512, 1024, 2048] * 3
    numpy = min(seconds(partial(baseline.em_pass, mixture, powers, block)) for block in blocks)

    warnings.simplefilter("ignore", ConvergenceWarning)
    fitter = GaussianMixture(
        baseline.COMPONENTS, covariance_type="diag", init_params="random_from_data", tol=0
    ).set_params(means_init=mixture.means, precisions_init=1 / mixture.variances)
    # A fit also starts and ends with work that is no pass, which the difference removes.
    fits = [
        [seconds(partial(fitter.set_params(max_iter=n).fit, rows)) for _ in range(3)]
        for n in (1, 7)
    ]
    short, long = map(min, fits)
    return {"rows": len(rows), "NumPy, in blocks": numpy, "scikit-learn": (long - short) / 6}


def main() -> None:
    tasks: dict[str, Callable[..., object]] = {
        task.__name__: task for task in (convert, tint, sift, em)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folders", type=Path, nargs="+")
    args = parser.parse_args()
    print(json.dumps(tasks[args.task](*args.folders)))


if __name__ == "__main__":
    main()
