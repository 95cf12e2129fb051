"""An archive's vectors, and the scores of all pairs of its pages."""

import csv
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]


def read(archive: Path) -> tuple[list[str], list[NDArray[np.float32]]]:
    """An archive's ids, and its shards mapped into memory."""
    names = [s["name"] for s in json.loads((archive / "manifest.json").read_text())["shards"]]
    ids: list[str] = []
    for name in names:
        with (archive / "shards" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            ids += [row["id"] for row in csv.DictReader(file)]
    return ids, [np.asarray(np.load(archive / "shards" / f"{n}.npy", "r")) for n in names]


def vectors(archive: Path) -> tuple[list[str], NDArray[np.float32]]:
    """The ids of the archive's pages, and a row for each."""
    ids, shards = read(archive)
    return ids, np.concatenate(shards)


def scores(archive: Path, labels: dict[str, str]) -> tuple[Scores, Scores]:
    """The cosines of the labelled pages' pairs by one writer, and of those by two."""
    ids, rows = vectors(archive)
    labelled = [row for row, page in enumerate(ids) if page in labels]
    writers = np.array([labels[ids[row]] for row in labelled])
    first, second = np.triu_indices(len(labelled), 1)
    cosines = (rows[labelled] @ rows[labelled].T)[first, second]
    is_one_writer = writers[first] == writers[second]
    return cosines[is_one_writer], cosines[~is_one_writer]


def equal_error_rate(one_writer: Scores, two_writers: Scores) -> float:
    """The rate at which as many of the one kind are missed as of the other are accepted."""
    missed = np.arange(len(one_writer)) / len(one_writer)
    accepted = 1 - np.searchsorted(np.sort(two_writers), np.sort(one_writer)) / len(two_writers)
    return float(np.maximum(missed, accepted).min())
