"""Sets our figures beside the ICDAR 2013 tables of Christlein et al. (WACV 2014).

    python benchmarks/paper.py DATA [--only job|variants] [--plot curves.svg]

The first table comes from `ductus run` and `ductus evaluate`. The others vary the recipe through
the library, which spares describing the pages again. Figures are medians over the seeds.
"""

import json
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import harness
from harness import measure, print_table

#: What `ductus evaluate --json` prints.
Evaluation = dict[str, Any]

PARTS = {"w": "weights", "m": "means", "v": "variances"}


@dataclass(frozen=True)
class Variant:
    """Settings of the method. The defaults are the preset's."""

    root: bool = True
    components: int = 100
    encoding: str = "supervector"
    relevance: int = 28
    parts: str = "wmv"
    normalisation: str = "root"

    def as_encoding(self) -> object:
        """The encoding as a recipe spells it."""
        if self.encoding != "supervector":
            return self.encoding
        parts = {name: letter in self.parts for letter, name in PARTS.items()}
        settings = {
            "relevance": self.relevance,
            "parts": parts,
            "normalisation": self.normalisation,
        }
        return {"supervector": settings}


Results = dict[Variant, list[Evaluation]]

#: Where the paper's comparison of descriptors and its sweeps start from.
START = Variant(components=64, relevance=16)
#: Its Table 1, top-1.
DESCRIPTORS = {
    replace(START, root=False): 94.3,
    replace(START, root=False, encoding="fisher"): 82.8,
    replace(START, root=False, encoding="vlad"): 86.1,
    START: 97.2,
    replace(START, encoding="fisher"): 94.5,
    replace(START, encoding="vlad"): 93.1,
}
#: Its Figure 3, which gives no numbers.
SWEEPS: dict[str, dict[object, Variant]] = {
    "K": {k: replace(START, components=k) for k in (16, 32, 64, 100, 128, 256)},
    "r": {r: replace(START, relevance=r) for r in (4, 8, 16, 28, 48, 96)},
    "Parts": {parts: replace(START, parts=parts) for parts in ("v", "m", "mv", "wmv")},
}
#: Its Table 2, top-1 and mAP.
NORMALISATIONS = {Variant(normalisation="l2"): (97.0, 66.6), Variant(): (97.1, 67.1)}
#: Its Table 4, hard top-1 to top-3 and mAP.
ENCODINGS = {
    Variant(): (97.1, 42.8, 23.8, 67.1),
    Variant(encoding="fisher"): (94.2, 47.5, 25.0, 67.7),
    Variant(encoding="vlad"): (92.6, 42.9, 24.8, 65.1),
}


def percent(runs: list[Evaluation], name: str, published: float | None = None) -> str:
    """The median of a measure such as `map` or `hard_top.2`, and the paper's figure in brackets."""
    name, _, rank = name.partition(".")
    ours = 100 * median(run[name][rank] if rank else run[name] for run in runs)
    return f"{ours:.1f}" if published is None else f"{ours:.1f} ({published:.1f})"


def job(training: Path, test: Path, seeds: int, scratch: Path) -> None:
    runs = []
    for seed in range(seeds):
        out = scratch / str(seed)
        options = ["--train-on", training, "--preset", "wacv14", "--seed", seed, "--out", out]
        measure(harness.ductus(), "run", test, *options, env={})
        labels = ["--labels", test / "labels.csv", "--json"]
        runs.append(measure(harness.ductus(), "evaluate", out, *labels, env={}).json())
    rows = [(seed, percent([run], "top1"), percent([run], "map")) for seed, run in enumerate(runs)]
    middle = ("Median", *map(percent, [runs] * 2, ["top1", "map"], NORMALISATIONS[Variant()]))
    print_table("The preset, as a job", ["Seed", "Top-1", "mAP"], [*rows, middle])


def score(training: Path, test: Path, seeds: int, scratch: Path) -> Results:
    swept = [variant for sweep in SWEEPS.values() for variant in sweep.values()]
    groups: dict[tuple[bool, int, int], list[Variant]] = defaultdict(list)
    for variant in dict.fromkeys([*DESCRIPTORS, *swept, *NORMALISATIONS, *ENCODINGS]):
        for seed in range(seeds):
            groups[variant.root, variant.components, seed].append(variant)
    pages = harness.labels(test)
    numbers = {writer: number for number, writer in enumerate(sorted(set(pages.values())))}
    plan = {
        "training": [str(training / path) for path in harness.labels(training)],
        "pages": [str(test / path) for path in pages],
        "writers": [numbers[writer] for writer in pages.values()],
        "backgrounds": [
            {
                "root": root,
                "components": k,
                "seed": seed,
                "encodings": [v.as_encoding() for v in group],
            }
            for (root, k, seed), group in groups.items()
        ],
    }
    (scratch / "plan.json").write_text(json.dumps(plan))
    program = harness.example("variants")
    lines = measure(program, scratch / "plan.json", env={}).output.splitlines()
    results: Results = defaultdict(list)
    for variant, line in zip([v for group in groups.values() for v in group], lines, strict=True):
        results[variant].append(json.loads(line))
    return results


def accepted(run: Evaluation, false_accept: float) -> float:
    """The share of same-writer pairs that the thinned ROC curve accepts at this cost."""
    return float(max(p["true_accept"] for p in run["roc"] if p["false_accept"] <= false_accept))


def print_variants(results: Results) -> None:
    def cells(variant: Variant, names: list[str], published: tuple[float, ...] = ()) -> list[str]:
        figures = [*published, *[None] * len(names)]
        return [percent(results[variant], *pair) for pair in zip(names, figures, strict=False)]

    plain = ["top1", "map"]
    rows = [
        ["RootSIFT" if variant.root else "SIFT", variant.encoding, *cells(variant, plain, (top1,))]
        for variant, top1 in DESCRIPTORS.items()
    ]
    print_table("Descriptors, K = 64, r = 16", ["Descriptor", "Encoding", "Top-1", "mAP"], rows)
    for name, sweep in SWEEPS.items():
        rows = [[str(value), *cells(variant, plain)] for value, variant in sweep.items()]
        print_table(f"{name}, from K = 64, r = 16 and all parts", [name, "Top-1", "mAP"], rows)
    rows = [[v.normalisation, *cells(v, plain, figures)] for v, figures in NORMALISATIONS.items()]
    print_table("Normalisation", ["Normalisation", "Top-1", "mAP"], rows)

    ranks = ["top1", "hard_top.2", "hard_top.3", "map", "soft_top.2", "soft_top.5", "soft_top.10"]
    header = ["Top-1", "Hard top-2", "Hard top-3", "mAP", "Soft top-2", "Soft top-5", "Soft top-10"]
    rows = [[v.encoding, *cells(v, ranks, figures)] for v, figures in ENCODINGS.items()]
    print_table("Ranks", ["Encoding", *header], rows)
    rates, rows = [0.0001, 0.001, 0.01, 0.1], []
    for variant in ENCODINGS:
        points = [median(accepted(run, rate) for run in results[variant]) for rate in rates]
        rows.append(
            [variant.encoding, *(f"{100 * p:.1f}" for p in points), *cells(variant, ["eer"])]
        )
    header = [f"At {100 * rate:g}%" for rate in rates]
    print_table("True accepts at a rate of false accepts", ["Encoding", *header, "EER"], rows)


def plot(results: Results, path: Path) -> None:
    """The CMC and ROC curves of the first seed, as in the paper's Figures 4b and 5b."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ductus"})
    figure, (cmc, roc) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for variant in ENCODINGS:
        run = results[variant][0]
        cmc.plot(range(1, 11), run["cmc"][:10], marker=".", label=variant.encoding)
        roc.plot(
            *([point[axis] for point in run["roc"]] for axis in ("false_accept", "true_accept"))
        )
    cmc.set(xlabel="Rank", ylabel="Identification rate")
    cmc.legend()
    roc.set(xscale="log", xlim=(1e-5, 1), xlabel="False accept rate", ylabel="True accept rate")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=["job", "variants"])
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds, from 0")
    parser.add_argument("--plot", type=Path, help="draw the encodings' curves into this file")
    args = parser.parse_args()

    sets = args.data / "icdar2013-train", args.data / "icdar2013-test"
    print("In percent; the paper's figures are in brackets.")
    with tempfile.TemporaryDirectory() as scratch:
        if args.only != "variants":
            job(*sets, args.seeds, Path(scratch))
        if args.only != "job":
            results = score(*sets, args.seeds, Path(scratch))
            print_variants(results)
            if args.plot:
                plot(results, args.plot)


if __name__ == "__main__":
    main()
