"""The network's speed beside PyTorch's on the CPU, one thread each, in patches a second.

ductus is timed as whole commands, so its figures include reading the scans, finding the ink and
cutting the patches, and for descriptors also the encoding. PyTorch gets its patches ready cut, and
is given the best of its memory layouts, two batch sizes and, where the processor has it, bf16.
"""

import csv
import sys
import tempfile
from pathlib import Path

from harness import HERE, ductus, labels, measure, parser, print_table, subset


def descriptors(archive: Path) -> int:
    total = 0
    for shard in (archive / "shards").glob("*.csv"):
        with shard.open(newline="", encoding="utf-8") as file:
            total += sum(int(row["descriptors"]) for row in csv.DictReader(file))
    return total


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        pages = subset(data / "icdar2013-train", 0.08, scratch)
        network, model, archive = scratch / "network", scratch / "model", scratch / "archive"
        options = ["--labels", pages / "labels.csv", "--patches", 75_000, "--out", network]
        training = measure(ductus(), "train-network", pages, *options, "--threads", 1, "--json")
        options = ["--preset", "gcpr15", "--network", network, "--model-only", "--out", model]
        measure(ductus(), "run", pages, *options)
        options = ["--model", model / "model.safetensors", "--out", archive]
        job = measure(ductus(), "run", pages, *options, "--threads", 1)
        page = pages / next(iter(labels(pages)))
        peer = measure(sys.executable, HERE / "network_torch.py", "speed", network, page).json()
        rates = [
            ("Descriptors", descriptors(archive) / job.cpu, peer["describe"]),
            ("Training", training.json()["patches"] / training.cpu, peer["train"]),
        ]
    print_table(
        "The network, in patches a second",
        ["Work", "ductus", f"PyTorch {peer['version']}", "Ratio"],
        [(work, f"{ours:,.0f}", f"{its:,.0f}", f"{ours / its:.1f}") for work, ours, its in rates],
    )


if __name__ == "__main__":
    main()
