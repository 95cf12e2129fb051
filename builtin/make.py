#!/usr/bin/env python3
"""Makes the built-in model again, from the sets under CC BY and from pages that it draws.

It writes handwriting.safetensors, model.safetensors and scores.json beside itself, and builds the
program in between, since each part is made with the one before. A third of the real writers is held
out of all training. It needs Debian 12, whose fonts it fetches with `apt-get download`, and the
packages of requirements.txt. It takes about 35 minutes of processor time.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE / "training"), str(HERE.parent / "benchmarks")]

import harness  # noqa: E402

# More threads would add sums in another order, and so give other weights.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("DUCTUS", None)

import numpy as np  # noqa: E402
import safetensors.numpy  # noqa: E402

import classifier  # noqa: E402
import corpus  # noqa: E402
import pairs  # noqa: E402
from fonts import Library  # noqa: E402

MODEL = HERE / "model.safetensors"
#: So many quantiles stand for each kind of pair: enough to place a score to half a percent.
QUANTILES = 200


def run(*command: object) -> None:
    """Runs a program on all cores."""
    print(*command, file=sys.stderr)
    harness.measure(*command, env={})


def make_model(data: Path, library: Library, scratch: Path, keep_network: bool) -> None:
    """Trains the network, unless it is kept, and then the background models and the whitening."""
    pages = scratch / "pages"
    labels = corpus.copy_real_pages(data, pages, held_out=False)
    labels |= corpus.draw_imitated_pages(library, pages, np.random.default_rng(0))
    harness.write_labels(pages, labels)
    network = scratch / "network"
    if keep_network:
        network.write_bytes(safetensors.numpy.load_file(MODEL)["network"].tobytes())
    else:
        run(
            harness.ductus(),
            "train-network",
            pages,
            "--labels",
            pages / "labels.csv",
            "--out",
            network,
        )
    run(harness.example("built_in_model"), pages, network, scratch / "model")
    shutil.copyfile(scratch / "model/model.safetensors", MODEL)


def make_scores(data: Path, scratch: Path) -> None:
    """Scores the held-out writers' pairs of pages, among which `ductus compare` places a score."""
    labels = corpus.copy_real_pages(data, scratch / "held-out", held_out=True)
    run(
        harness.ductus(), "run", scratch / "held-out", "--model", MODEL, "--out", scratch / "scored"
    )
    # Pages of different sets are too easy to tell apart.
    by_set = [
        pairs.scores(
            scratch / "scored",
            {page: writer for page, writer in labels.items() if page.startswith(name)},
        )
        for name in corpus.REAL_SETS
    ]
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    reference = {}
    for kind, name in enumerate(["one_writer", "two_writers"]):
        scores = np.concatenate([of_set[kind] for of_set in by_set])
        print(f"{name}: {len(scores)} pairs", file=sys.stderr)
        reference[name] = [round(float(score), 4) for score in np.quantile(scores, shares)]
    (HERE / "scores.json").write_text(json.dumps(reference) + "\n", encoding="utf-8")


def main() -> None:
    """Makes each part in turn."""
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--keep",
        nargs="+",
        default=[],
        choices=["classifier", "network"],
        help="parts that stay as they are",
    )
    parser.add_argument(
        "--fonts", type=Path, default=HERE.parent / "target/fonts", help="keeps the fonts"
    )
    args = parser.parse_args()

    library = Library(args.fonts)
    if "classifier" not in args.keep:
        print("Training the classifier", file=sys.stderr)
        (HERE / "handwriting.safetensors").write_bytes(classifier.train(args.data, library, 0))
        harness.build.cache_clear()
    with tempfile.TemporaryDirectory() as scratch:
        make_model(args.data, library, Path(scratch), "network" in args.keep)
        make_scores(args.data, Path(scratch))


if __name__ == "__main__":
    main()
