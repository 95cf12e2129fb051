"""Times `ductus search` beside FAISS, one thread each.

Every FAISS index proposes a shortlist that is then scored exactly, from the same mapped shards as
ours, and is given the cheapest settings that reach the recall. The archive takes 10 GB of disk.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

import grown
import harness
import pairs
from harness import LEVELS, ONE_THREAD, ductus, measure, print_table

RECALL = 0.99
TOP = 10
QUERIES = 100


def best_of(runs: int, *arguments: object, env: Mapping[str, str] = ONE_THREAD) -> harness.Usage:
    """The quickest of a few runs of ductus."""
    usages = (measure(ductus(), *arguments, env=env) for _ in range(runs))
    return min(usages, key=lambda run: run.cpu)


def beside_faiss(archive: Path) -> None:
    """Prints each index's time for a query at the recall, and its size."""
    threadpool_limits(1)
    faiss.omp_set_num_threads(1)
    ids, shards = pairs.read(archive)
    rows = [row for shard in shards for row in shard]
    asked = np.linspace(0, len(ids) - 1, QUERIES).astype(int)
    queries = np.stack([rows[page] for page in asked])
    scores = np.concatenate([queries @ shard.T for shard in shards], axis=1)
    scores[np.arange(QUERIES), asked] = -1
    truth = [set(best) for best in np.argsort(-scores)[:, :TOP].tolist()]

    def recall(found: list[list[int]]) -> float:
        return sum(len(t & set(f)) for t, f in zip(truth, found, strict=True)) / (TOP * QUERIES)

    measure(ductus(), "search", archive, ids[0])
    number = {page: at for at, page in enumerate(ids)}
    size = sum(file.stat().st_size for file in (archive / "index").iterdir())
    table, times, wholes = [], [], []
    for program, env in LEVELS:
        wholes.append(best_of(3, "search", archive, ids[0], env=env).cpu)
        many = best_of(3, "search", archive, *(ids[page] for page in asked), "--json", env=env)
        found = [[number[match["id"]] for match in answer["matches"]] for answer in many.json()]
        times.append((many.cpu - wholes[-1]) / (QUERIES - 1))
        cells = [f"{recall(found):.3f}", f"{1000 * times[-1]:.1f}", f"{size / 1e6:.0f}"]
        table.append([program, *cells, f"{times[-1] / times[0]:.1f}"])
    ours, whole = times[0], wholes[0]

    def signs(vectors: grown.Rows) -> object:
        return np.packbits(vectors > 0, axis=1)

    def peers() -> Iterator[tuple[str, Any, Callable[[grown.Rows], object], list[int]]]:
        dimensions, product = queries.shape[1], faiss.METRIC_INNER_PRODUCT
        yield "BinaryFlat", faiss.IndexBinaryFlat(dimensions), signs, [0]
        yield "BinaryHNSW16", faiss.IndexBinaryHNSW(dimensions, 16), signs, [1000, 4000, 16000]
        yield "RaBitQfs", faiss.index_factory(dimensions, "RaBitQfs", product), np.asarray, [0]
        lists = faiss.index_factory(dimensions, "IVF64,RaBitQfs", product)
        yield "IVF64,RaBitQfs", lists, np.asarray, [16, 32, 40, 48, 56, 64]

    for name, index, code, efforts in peers():
        index.train(code(np.concatenate(shards[:5])))
        for shard in shards:
            index.add(code(shard))
        serialise = faiss.serialize_index_binary if code is signs else faiss.serialize_index
        for effort in efforts:
            if hasattr(index, "hnsw"):
                index.hnsw.efSearch = effort
            elif effort:
                index.nprobe = effort
            ranked = index.search(code(queries), 1000)[1].tolist()
            enough = (n for n in range(20, 1001, 10) if recall([r[:n] for r in ranked]) >= RECALL)
            if length := next(enough, 0):
                break
        length = length or 1000
        start = time.process_time()
        for query in queries:
            shortlist = index.search(code(query[None]), length)[1][0]
            np.argsort([query.dot(rows[page]) for page in shortlist])
        theirs = (time.process_time() - start) / QUERIES
        reached = recall([r[:length] for r in ranked])
        cells = [f"{reached:.3f}", f"{1000 * theirs:.1f}", f"{len(serialise(index)) / 1e6:.0f}"]
        table.append([f"FAISS {name}", *cells, f"{theirs / ours:.1f}"])

    title = f"{len(ids):,} vectors; a whole `ductus search` of one id takes {1000 * whole:.0f} ms"
    print_table(title, ["Index", "Recall@10", "ms a query", "MB", "Its time / ours"], table)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--pages", type=int, default=100_000, help="vectors beside FAISS")
    options = parser.parse_args()

    scans = options.data / "icdar2013-test"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        real = scratch / "real"
        measure(ductus(), "run", scans, "--out", real, env={})
        whole = best_of(5, "search", real, min((options.data / "icdar2013-train").glob("*.tif")))
        print(f"A whole search of a new scan among 1,000 pages: {1000 * whole.cpu:.0f} ms")
        grown.grow(real, harness.labels(scans), options.pages, scratch / "grown")
        beside_faiss(scratch / "grown")


if __name__ == "__main__":
    main()
