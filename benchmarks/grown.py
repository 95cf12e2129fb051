"""Large archives of synthetic vectors that score like a real archive's.

No labelled collection has 100,000 pages. Each synthetic page is its writer's centre plus a part of
its own, and each of those is a random mix of real vectors plus independent noise. The shares are
set so that one writer's pages, and strangers' pages, score as they do in the real archive. With
four pages a writer, seven of a page's ten nearest are strangers who only just stand out.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

import pairs

Rows = NDArray[np.float32]

PAGES_EACH = 4
SHARD_PAGES = 512
MIXED_PAGES = 500


def grow(real: Path, writers: dict[str, str], pages: int, out: Path) -> None:
    """Writes an archive of that many pages, named `w000123_1`, modelled on the archive `real`."""
    ids, shards = pairs.read(real)
    rows = np.concatenate(shards)
    scores = rows @ rows.T
    names = np.array([writers[page] for page in ids])
    same = names[:, None] == names
    likeness = float(scores[same & ~np.eye(len(ids), dtype=bool)].mean())
    rows, mixed = rows[:MIXED_PAGES], scores[:MIXED_PAGES, :MIXED_PAGES]
    # Two random mixes score with a deviation of ‖G‖ / n, and two noises with 1 / √D.
    wanted = scores[~same].var() - 1 / rows.shape[1]
    share = min(1.0, float(np.sqrt(wanted) * len(rows) / np.linalg.norm(mixed)))
    rng = np.random.default_rng(0)

    def draw(count: int, width: int, energy: float) -> Rows:
        centres = rng.random((count // PAGES_EACH, 1, width), np.float32) - 0.5
        values = rng.random((count // PAGES_EACH, PAGES_EACH, width), np.float32) - 0.5
        values += centres * np.float32(np.sqrt(likeness / (1 - likeness)))
        values *= np.float32(np.sqrt(12 * (1 - likeness) * energy / width))
        return values.reshape(count, width)

    shutil.copytree(real, out, ignore=shutil.ignore_patterns("shards", "index"))
    (out / "shards").mkdir()
    entries = []
    for first in range(0, pages, SHARD_PAGES):
        count = min(SHARD_PAGES, pages - first)
        vectors = draw(count, len(rows), share) @ rows + draw(count, rows.shape[1], 1 - share)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        entries.append(write_shard(out / "shards", first, vectors))
    manifest = json.loads((real / "manifest.json").read_text())
    (out / "manifest.json").write_text(json.dumps(manifest | {"pages": pages, "shards": entries}))


def write_shard(folder: Path, first: int, vectors: Rows) -> dict[str, object]:
    """Writes a shard as docs/formats.md describes it, and returns its entry for the manifest."""
    ids = [
        f"w{p // PAGES_EACH:06}_{p % PAGES_EACH + 1}" for p in range(first, first + len(vectors))
    ]
    table = ("id,file,index,descriptors\n" + "".join(f"{i},{i},0,0\n" for i in ids)).encode()
    array = io.BytesIO()
    np.save(array, vectors)
    hashes = [blake3(array.getbuffer()).hexdigest(), blake3(table).hexdigest()]
    name = blake3("".join(hashes).encode()).hexdigest()[:20]
    (folder / f"{name}.csv").write_bytes(table)
    size = (folder / f"{name}.npy").write_bytes(array.getbuffer())
    return {
        "name": name,
        "rows": len(ids),
        "bytes": size,
        "npy_blake3": hashes[0],
        "csv_blake3": hashes[1],
    }
