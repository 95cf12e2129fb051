"""The network's speed beside PyTorch's on the CPU, one thread each, in patches a second.

ductus is timed as whole commands, so its figures include reading the scans, finding the ink and
cutting the patches, and for descriptors also the encoding. PyTorch gets its patches ready cut, and
is given the best of its memory layouts, two batch sizes and, where the processor has it, bf16.
"""

import csv
import sys
import tempfile
from pathlib import Path

from harness import HERE, LEVELS, ductus, labels, measure, parser, print_table, subset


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
        network, model = scratch / "network", scratch / "model"
        learn = ["--labels", pages / "labels.csv", "--patches", 150_000, "--out", network, "--json"]
        trainings = [measure(ductus(), "train-network", pages, *learn, env=e) for _, e in LEVELS]
        options = ["--preset", "gcpr15", "--network", network, "--model-only", "--out", model]
        measure(ductus(), "run", pages, *options)
        rates = {}
        for (program, env), training in zip(LEVELS, trainings, strict=True):
            options = ["--model", model / "model.safetensors", "--out", scratch / program]
            job = measure(ductus(), "run", pages, *options, env=env)
            described, learnt = descriptors(scratch / program), training.json()["patches"]
            rates[program] = (described / job.cpu, learnt / training.cpu)
        page = pages / next(iter(labels(pages)))
        peer = measure(sys.executable, HERE / "network_torch.py", "speed", network, page).json()
    its = rates[f"PyTorch {peer['version']}"] = (peer["describe"], peer["train"])
    rows = [
        (program, *(f"{a:,.0f} ({a / b:.1f})" for a, b in zip(pair, its, strict=True)))
        for program, pair in rates.items()
    ]
    title = "The network, in patches a second and as a multiple of PyTorch's"
    print_table(title, ["Program", "Descriptors", "Training"], rows)


if __name__ == "__main__":
    main()
