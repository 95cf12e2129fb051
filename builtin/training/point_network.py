"""Trains the perceptron of `common/handwriting/src/point_network.rs`."""

import numpy as np
from numpy.typing import NDArray

from line_truth import Kind
from optimiser import Adam, Array, Layers, forward, gradient, sigmoid
from samples import Sample

#: The hidden units of each layer, for each of the four turns.
FIRST = 40
SECOND = 24
INPUTS = 384
#: The descriptors' bytes have about this mean and standard deviation.
MEAN = 34
DEVIATION = 32
STEPS = 36_000
#: A batch has so many bags, each of so many points of one page.
BAGS = 32
BAG = 16
#: The points of a bag are far from independent, so their summed logits are scaled down.
BAG_SCALE = 0.25
#: The weight of each point's own turn, beside its bag's.
POINT_WEIGHT = 0.2
#: No page gives more points than this, so that dense pages do not outweigh the others.
POINTS_PER_PAGE = 700

Indices = dict[str, NDArray[np.intp]]


def turned(descriptor: NDArray[np.intp], quarters: int) -> NDArray[np.intp]:
    """The descriptor of the same point after the page is turned clockwise."""
    cells = np.rot90(descriptor.reshape(-1, 4, 4, 8), -quarters, axes=(1, 2))
    return np.roll(cells, 2 * quarters, axis=3).ravel()


def tying() -> Indices:
    """For each entry of each layer, which of that layer's free weights it holds.

    The t-th quarter of a hidden layer sees the page as it would be after t quarter turns.
    """
    first = np.arange((INPUTS + 1) * FIRST).reshape(-1, FIRST)
    orders = [np.append(np.argsort(turned(np.arange(INPUTS), t)), INPUTS) for t in range(4)]
    second = np.arange((4 * FIRST + 1) * SECOND).reshape(-1, SECOND)
    shifts = [np.append(np.roll(np.arange(4 * FIRST), t * FIRST), 4 * FIRST) for t in range(4)]
    output = np.arange((4 * SECOND + 1) * 2).reshape(-1, 2)
    turn_columns = [np.append(np.roll(output[:-1, 0], t * SECOND), output[-1, 0]) for t in range(4)]
    print_column = np.append(np.tile(output[:SECOND, 1], 4), output[-1, 1])
    return {
        "point.first": np.hstack([first[order] for order in orders]),
        "point.second": np.hstack([second[shift] for shift in shifts]),
        "point.output": np.column_stack([*turn_columns, print_column]),
    }


def activations(layers: Layers, inputs: Array) -> tuple[Array, Array, Array]:
    """Both hidden layers, and the scores: four for the turns and one for print."""
    first = np.maximum(forward(layers["point.first"], inputs), 0)
    second = np.maximum(forward(layers["point.second"], first), 0)
    return first, second, forward(layers["point.output"], second)


def turn_errors(logits: Array, turns: NDArray[np.intp]) -> Array:
    """The gradient of the cross-entropy for rows of four logits."""
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(odds / odds.sum(1, keepdims=True) - np.eye(4)[turns], np.float32)


def gradients(
    layers: Layers, inputs: Array, kinds: NDArray[np.uint8], turns: NDArray[np.intp]
) -> Layers:
    """Of the cross-entropies of the turn, where it is known, and of print.

    A page's turn is the sum of its points' logits, so the sum over each bag is trained as well.
    Point by point, Hebrew looks like Latin on its head, and the commoner script would win.
    """
    first, second, scores = activations(layers, inputs)
    # Print is easy to set upright, and should not take the hidden units from handwriting.
    weights = np.select([kinds == Kind.HANDWRITTEN, kinds == Kind.STAMPED], [1, 0], 0.4)[:, None]
    sums = ((weights > 0) * scores[:, :4]).reshape(BAGS, BAG, 4).sum(1)
    bag_errors = turn_errors(BAG_SCALE * sums, turns[::BAG]).repeat(BAG, axis=0)
    errors = np.empty_like(scores)
    errors[:, :4] = weights * (POINT_WEIGHT * turn_errors(scores[:, :4], turns) + bag_errors)
    errors[:, 4] = 2 * (sigmoid(scores[:, 4]) - (kinds != Kind.HANDWRITTEN))
    second_errors = errors @ layers["point.output"][:-1].T * (second > 0)
    first_errors = second_errors @ layers["point.second"][:-1].T * (first > 0)
    return {
        "point.first": gradient(inputs, first_errors),
        "point.second": gradient(first, second_errors),
        "point.output": gradient(second, errors),
    }


def train(samples: list[Sample], random: np.random.Generator) -> Layers:
    """The layers, for descriptors' bytes as they are."""
    chosen = [random.permutation(np.flatnonzero(s.point_kinds))[:POINTS_PER_PAGE] for s in samples]
    pairs = list(zip(samples, chosen, strict=True))
    descriptors = np.concatenate([sample.descriptors[points] for sample, points in pairs])
    kinds = np.concatenate([sample.point_kinds[points] for sample, points in pairs])
    turns = np.concatenate([np.full(len(points), sample.turns) for sample, points in pairs])

    counts = np.array([len(points) for points in chosen])
    starts = np.cumsum(counts) - counts
    # A short page is drawn nearly as often as a long one, or the rarer scripts would be too rare.
    chances = np.minimum(counts, 200) / np.minimum(counts, 200).sum()

    ties = tying()
    free = {
        name: random.normal(0, len(tie) ** -0.5, tie.max() + 1).astype(np.float32)
        for name, tie in ties.items()
    }
    optimiser = Adam(free, STEPS, rate=0.004, decay=0.03)
    for _ in range(STEPS):
        pages = random.choice(len(counts), BAGS, p=chances).repeat(BAG)
        batch = starts[pages] + random.integers(counts[pages])
        inputs = (descriptors[batch].astype(np.float32) - MEAN) / DEVIATION
        layers = {name: free[name][tie] for name, tie in ties.items()}
        slopes = gradients(layers, inputs, kinds[batch], turns[batch])
        for name, tie in ties.items():
            slopes[name] = np.bincount(tie.ravel(), slopes[name].ravel()).astype(np.float32)
        optimiser.step(slopes)

    layers = {name: free[name][tie] for name, tie in ties.items()}
    first = layers["point.first"]
    first[:-1] /= DEVIATION
    first[-1] -= MEAN * first[:-1].sum(0)
    return layers


def print_scores(layers: Layers, sample: Sample) -> Array:
    """The logit that each of a page's points is print."""
    return activations(layers, sample.descriptors.astype(np.float32))[2][:, 4]
