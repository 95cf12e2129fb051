"""The 2015 paper's network in PyTorch: the peer for speed, and the truth for the forward pass.

speed NETWORK PAGE      times it on one thread, in each of its modes, and prints JSON
fixture                 prints common/network/src/describe/pytorch.txt
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, max_pool2d, relu

PATCH = 32
CLASSES = 100
SECONDS_A_MODE = 0.7


class Trunk(nn.Module):
    """From patches to the hidden layer. `kernel` is 5 for configuration A and 7 for B."""

    def __init__(self, kernel: int, units: int) -> None:
        super().__init__()
        self.pool, windows = (2, 25) if kernel == 5 else (3, 9)
        self.first = nn.Conv2d(1, 16, kernel)
        self.second = nn.Conv2d(16, 256, 5)
        self.hidden = nn.Linear(256 * windows, units)

    def forward(self, patches: Tensor) -> Tensor:
        cells = relu(max_pool2d(self.first(patches), 2))
        windows = relu(max_pool2d(self.second(cells), self.pool))
        hidden: Tensor = self.hidden(windows.flatten(1))
        return hidden


def noise(indices: NDArray[np.int64]) -> NDArray[np.float32]:
    """Numbers from −1 to 1 that the Rust test computes too, so no weights need be stored."""
    mixed = indices.astype(np.uint32) * np.uint32(2_654_435_761)
    bits = (mixed ^ mixed >> 15) * np.uint32(2_246_822_519) >> 16
    return (bits / 32768 - 1).astype(np.float32)


def fixture() -> None:
    y, x = np.mgrid[:PATCH, :PATCH]
    picture = (128 + 127 * noise(1000 * y + x)).astype(np.uint8) * ((x + 2 * y) % 48 < 16)
    for kernel in (5, 7):
        trunk = Trunk(kernel, 64).requires_grad_(False)
        for name, tensor in trunk.named_parameters():
            values = noise(np.arange(tensor.numel()) + len(name)) / 8
            tensor.copy_(torch.from_numpy(values).view_as(tensor))
        hidden = trunk(torch.from_numpy(picture)[None, None] / 255)[0]
        print(*(f"{value:.6f}" for value in hidden))


def rate(work: Callable[[Tensor], object], batches: tuple[Tensor, ...]) -> float:
    """Patches a second of processor time, after a batch to warm up."""
    work(batches[0])
    start, done = time.process_time(), 0
    while (elapsed := time.process_time() - start) < SECONDS_A_MODE:
        work(batches[done % len(batches)])
        done += 1
    return done * len(batches[0]) / elapsed


def rates(trunk: Trunk, patches: Tensor, batch: int, bf16: bool) -> tuple[float, float]:
    """Of inference and of training, with the patches already cut."""
    model = nn.Sequential(trunk, nn.Linear(trunk.hidden.out_features, CLASSES))
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    classes = torch.randint(CLASSES, (batch,))

    def describe(patches: Tensor) -> None:
        with torch.inference_mode(), torch.autocast("cpu", enabled=bf16):
            trunk(patches)

    def learn(patches: Tensor) -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", enabled=bf16):
            loss = cross_entropy(model(patches), classes)
        torch.autograd.backward(loss)
        optimiser.step()

    return rate(describe, patches.split(batch)), rate(learn, patches.split(batch))


def contour_patches(page: Path) -> Tensor:
    ink = (255 - np.asarray(Image.open(page).convert("L"))) / np.float32(255)
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(ink, PATCH // 2), (PATCH, PATCH))
    rows, columns = np.nonzero(np.diff(ink > 0.5))
    chosen = np.linspace(0, len(rows) - 1, 2048).astype(int)
    return torch.from_numpy(squares[rows[chosen], columns[chosen]])[:, None]


def speed(network: Path, page: Path) -> None:
    torch.set_num_threads(1)
    tensors = load_file(network)
    del tensors["mean"], tensors["deviation"]
    trunk = Trunk(tensors["first.weight"].shape[-1], len(tensors["hidden.bias"]))
    trunk.load_state_dict(tensors)
    patches = contour_patches(page)
    modes = []
    has_bf16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
    for layout in (torch.contiguous_format, torch.channels_last):
        trunk.to(memory_format=layout)
        for bf16 in {False, has_bf16}:
            modes += [rates(trunk, patches, batch, bf16) for batch in (32, 128)]
    describe, train = map(max, zip(*modes, strict=True))
    print(json.dumps({"describe": describe, "train": train, "version": torch.__version__}))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["fixture"]:
            fixture()
        case ["speed", network, page]:
            speed(Path(network), Path(page))
        case _:
            sys.exit(__doc__)
