"""Trains the classifier that tells handwriting from print and sets pages upright."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

import harness
import mark_network
import pages
import point_network
import samples
from fonts import Library

#: The Rust code takes layers whose outputs are a multiple of this.
TILE_WIDTH = 32


def train(data: Path, library: Library, seed: int) -> bytes:
    """The classifier's file. Its second network is trained on the scores of the first."""
    program = harness.example("handwriting_features")
    with tempfile.TemporaryDirectory() as synthetic:
        subprocess.run([program, synthetic], check=True)
        drawn = pages.training_pages(data, Path(synthetic), library, seed)
        measured = list(samples.measure(drawn, program))

    random = np.random.default_rng(seed)
    layers = point_network.train(measured, random)
    graphs = [
        mark_network.page_graph(sample, point_network.print_scores(layers, sample))
        for sample in measured
    ]
    layers |= mark_network.train(graphs, random)
    padded = {
        name: np.pad(layer, ((0, 0), (0, -layer.shape[1] % TILE_WIDTH))).astype("<f4", order="C")
        for name, layer in layers.items()
    }
    return safetensors.numpy.save(padded)
