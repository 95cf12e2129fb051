"""Measures verification, identification, grouping and re-ranking with the default recipe.

Every second writer is known and the others are strangers. It also checks `ductus evaluate`'s
measures against scikit-learn's on the same scores, and fails if they differ.
"""

import base64
import csv
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

import harness
import pairs
from harness import ductus, measure, print_table

SETS = ["icdar2013-test", "khatt", "medieval"]
Scores = NDArray[np.floating[Any]]


def ask(*arguments: object) -> Any:  # noqa: ANN401
    return measure(ductus(), *arguments, "--json", env={}).json()


def write_labels(path: Path, labels: dict[str, str]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(labels.items())
    return path


def score_matrix(
    archive: Path, labels: dict[str, str], variation: str = ""
) -> tuple[Scores, NDArray[np.bool_]]:
    """The labelled pages' matrix of scores, and which of its pairs have one writer."""
    ids, shards = pairs.read(archive)
    rows = np.concatenate(shards)[[page in labels for page in ids]]
    directions = np.frombuffer(base64.b64decode(variation), "<f4").reshape(-1, rows.shape[1])
    rows -= rows @ directions.T @ directions
    writers = np.array([labels[page] for page in ids if page in labels])
    return rows @ rows.T, writers[:, None] == writers


def equal_error_rate(scores: Scores, same: NDArray[np.bool_]) -> float:
    false_accept, true_accept, _ = metrics.roc_curve(same, scores)
    return float(np.interp(0, false_accept + true_accept - 1, false_accept))


def verification(archive: Path, labels: dict[str, str], saved: dict[str, Any], fit: str) -> str:
    """The equal error rate and Cllr of all pairs of the labelled pages, under a calibration."""
    scores, same = score_matrix(archive, labels, saved["variation"])
    upper = np.triu_indices(len(scores), 1)
    scores, same, line = scores[upper], same[upper], saved[fit][0]["likelihood"]
    ratios = 10 ** np.clip(line["slope"] * scores + line["offset"], *line["bounds"])
    cllr = (np.log2(1 + 1 / ratios[same]).mean() + np.log2(1 + ratios[~same]).mean()) / 2
    return f"{100 * equal_error_rate(scores, same):.2f}% / {cllr:.3f}"


def check_against_scikit_learn(archive: Path, labels: dict[str, str], ours: dict[str, Any]) -> None:
    scores, same = score_matrix(archive, labels)
    others = ~np.eye(len(scores), dtype=bool)
    queries = [(t[o], s[o]) for t, s, o in zip(same, scores, others, strict=True) if t[o].any()]
    theirs = {
        "map": np.mean([metrics.average_precision_score(*query) for query in queries]),
        "top1": np.mean([truth[score.argmax()] for truth, score in queries]),
        "auc": metrics.roc_auc_score(same[others], scores[others]),
        "eer": equal_error_rate(scores[others], same[others]),
    }
    for name, value in theirs.items():
        if abs(ours[name] - value) > 5e-5:
            sys.exit(f"{archive.name}: {name} is {ours[name]}, and scikit-learn's is {value}")


def identification(archive: Path, labels: dict[str, str], enrolled: list[str]) -> str:
    """The share of known writers' other pages that is named rightly, and of strangers' rejected."""
    listed = write_labels(archive.with_suffix(".csv"), {page: labels[page] for page in enrolled})
    known = {labels[page] for page in enrolled}
    answers = ask("identify", archive, *sorted(set(labels) - set(enrolled)), "--labels", listed)
    right = [a["writer"] == labels[a["query"]] for a in answers if labels[a["query"]] in known]
    rejected = [a["writer"] is None for a in answers if labels[a["query"]] not in known]
    return f"{100 * np.mean(right):.1f}% / {100 * np.mean(rejected):.1f}%"


def measure_set(scans: Path, scratch: Path) -> dict[str, str]:
    whole, half, new = (scratch / f"{scans.name}-{part}" for part in ("whole", "half", "new"))
    ask("run", scans, "--out", whole)
    ids = set(pairs.read(whole)[0])
    labels = {page: writer for page, writer in harness.labels(scans).items() if page in ids}
    pages_of = defaultdict(list)
    for page, writer in sorted(labels.items()):
        pages_of[writer].append(page)
    known = [pages_of[writer] for writer in sorted(pages_of)[::2]]
    reference = {page: labels[page] for pages in known for page in pages}
    strangers = {page: writer for page, writer in labels.items() if page not in reference}

    def calibrated(archive: Path) -> Any:  # noqa: ANN401
        ask("calibrate", archive, "--labels", write_labels(scratch / "known.csv", reference))
        return json.loads((archive / "calibration.json").read_text())

    # The strangers' pages as new scans: the model has seen the known writers only.
    for pages, out, model in [
        (reference, half, []),
        (strangers, new, ["--model", half / "model.safetensors"]),
    ]:
        out.with_suffix(".txt").write_text("".join(f"{scans.resolve() / p}\n" for p in pages))
        ask("run", "--list", out.with_suffix(".txt"), "--out", out, *model)
    without_strangers = calibrated(half)

    plain = ask("evaluate", whole, "--labels", scans / "labels.csv")
    check_against_scikit_learn(whole, labels, plain)
    reranked = ask("evaluate", whole, "--labels", scans / "labels.csv", "--rerank")
    hands = ask("cluster", whole)
    rand = metrics.adjusted_rand_score([labels[p["id"]] for p in hands], [p["hand"] for p in hands])
    count = min(2, max(map(len, known)) - 1)
    first = [page for pages in known for page in pages[:count]]
    ends = [page for pages in known for page in [pages[0], pages[-1]][:count]]
    return {
        "mAP, plain / re-ranked": f"{100 * plain['map']:.1f} / {100 * reranked['map']:.1f}",
        "EER / Cllr, the archive's pages": verification(
            whole, strangers, calibrated(whole), "own_pages"
        ),
        "EER / Cllr, new scans": verification(new, strangers, without_strangers, "new_scans"),
        "The same under the fit for the archive's pages": verification(
            new, strangers, without_strangers, "own_pages"
        ),
        "Named / rejected, first pages enrolled": identification(whole, labels, first),
        "Named / rejected, first and last enrolled": identification(whole, labels, ends),
        "Adjusted Rand index": f"{rand:.3f}",
        "Hands found / writers": f"{max(p['hand'] for p in hands)} / {len(pages_of)}",
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help="the sets to measure")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        columns = [measure_set(options.data / name, Path(scratch)) for name in options.sets]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table("mAP, top-1, AUC and EER equal scikit-learn's", ["Measure", *options.sets], rows)


if __name__ == "__main__":
    main()
