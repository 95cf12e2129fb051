"""The accuracy tables of docs/network.md, as top-1 / mAP in percent.

presets        gcpr15 and best on icdar2013-test, with a network from icdar2013-train
architectures  short trainings on half of icdar2013-train's writers, judged on other writers
unlabelled     a network from each set's own pages, without labels, beside the default preset
"""

import itertools
import shutil
import tempfile
from pathlib import Path

from harness import ductus, labels, measure, parser, print_table, write_labels

SHORT_TRAINING = 200_000


def train(pages: Path, out: Path, *options: object) -> tuple[float, float | None]:
    """Trains a network, and returns its accuracy on training and on held-back pages."""
    usage = measure(ductus(), "train-network", pages, "--out", out, "--json", *options, env={})
    print(f"Trained on {pages.name} in {usage.cpu / 60:.1f} core-minutes", flush=True)
    return usage.json()["accuracy"], usage.json()["held_back_accuracy"]


def accuracy(pages: Path, *options: object, rerank: bool = False) -> list[str]:
    """Runs a job and evaluates it, and with `rerank` once more, re-ranked."""
    with tempfile.TemporaryDirectory() as archive:
        measure(ductus(), "run", pages, "--out", archive, *options, env={})
        command = [ductus(), "evaluate", archive, "--labels", pages / "labels.csv", "--json"]
        results = [
            measure(*command, *more, env={}).json() for more in ([], ["--rerank"])[: 1 + rerank]
        ]
    return [f"{100 * result['top1']:.1f} / {100 * result['map']:.1f}" for result in results]


def presets(data: Path, network: Path) -> None:
    training, test = data / "icdar2013-train", data / "icdar2013-test"
    writers = ["--labels", training / "labels.csv"]
    if not network.exists():
        train(training, network, *writers, "--preset", "gcpr15")
    shared = ["--network", network, "--train-on", training, "--preset"]
    runs: dict[str, list[object]] = {
        "`gcpr15`": ["gcpr15"],
        "`gcpr15`, uncentred": [
            "gcpr15",
            "--normalisation",
            "kl",
            "--components",
            100,
            "--relevance",
            68,
        ],
        "`best`": ["best", *writers],
        "`best`, whitened on the test pages": ["best", *writers, "--whiten-on", test],
    }
    rows = [[name, *accuracy(test, *shared, *more, rerank=True)] for name, more in runs.items()]
    print_table("icdar2013-test", ["Recipe", "Cosine", "Re-ranked"], rows)


def every_nth_writer(folder: Path, first: int, step: int, target: Path) -> Path:
    pages = labels(folder)
    chosen = sorted(set(pages.values()))[first::step]
    rows = [(path, writer) for path, writer in pages.items() if writer in chosen]
    target.mkdir()
    for path, _ in rows:
        shutil.copyfile(folder / path, target / path)
    write_labels(target, dict(rows))
    return target


def architectures(data: Path, scratch: Path) -> None:
    known = every_nth_writer(data / "icdar2013-train", 0, 2, scratch / "known")
    others = every_nth_writer(data / "icdar2013-train", 1, 4, scratch / "others")
    network, rows = scratch / "short", []
    for configuration, hidden in itertools.product("AB", (64, 128, 256)):
        shape = ["--configuration", configuration, "--hidden", hidden, "--patches", SHORT_TRAINING]
        right = train(
            known, network, "--labels", known / "labels.csv", "--preset", "gcpr15", *shape
        )
        retrieval = accuracy(others, "--preset", "gcpr15", "--network", network)
        patches = " / ".join(f"{100 * (share or 0):.1f}" for share in right)
        rows.append([configuration, hidden, patches, *retrieval])
    header = ["Configuration", "Hidden units", "Patches right: training / held back", "`gcpr15`"]
    print_table("Architectures", header, rows)


def unlabelled(data: Path, scratch: Path, patches: int) -> None:
    network, rows = scratch / "unlabelled", []
    for name in ("icdar2013-train", "khatt", "medieval"):
        train(data / name, network, "--patches", patches)
        best = accuracy(data / name, "--preset", "best", "--network", network)
        rows.append([f"`{name}`", *accuracy(data / name), *best])
    print_table("Without labels", ["Set", "`default`", "`best`"], rows)


def main() -> None:
    tables = ["presets", "architectures", "unlabelled"]
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", choices=tables, default=tables)
    arguments.add_argument("--network", type=Path, help="keep the presets' network in this file")
    arguments.add_argument(
        "--patches", type=int, default=1_000_000, help="for unlabelled trainings"
    )
    args = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "presets" in args.tables:
            presets(args.data, args.network or scratch / "network")
        if "architectures" in args.tables:
            architectures(args.data, scratch)
        if "unlabelled" in args.tables:
            unlabelled(args.data, scratch, args.patches)


if __name__ == "__main__":
    main()
