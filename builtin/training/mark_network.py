"""Trains the graph network of `common/handwriting/src/mark_network.rs`."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csc_array

from line_truth import Kind
from optimiser import Adam, Array, Layers, forward, gradient, random_layer, sigmoid
from samples import Sample

STATE = 32
ROUNDS = 3
NEAR = 8
ALIKE = 3
LINKS = NEAR + ALIKE
STEPS = 5000
PAGES_PER_STEP = 6
#: Of a page with more marks than this, a band is taken.
MARKS_PER_PAGE = 300
#: The points' scores are divided by this, which brings them to the range of the other inputs.
SCORE_SCALE = 4
#: To leave out handwriting is so many times worse than to keep print.
HANDWRITING_WEIGHT = 2

#: Takes a mark's messages to their two means.
MEANS = np.array([[1 / NEAR] * NEAR + [0] * ALIKE, [0] * NEAR + [1 / ALIKE] * ALIKE], np.float32)


@dataclass
class Graph:
    """The marks of one or more pages."""

    inputs: Array
    links: NDArray[np.int32]
    link_features: Array
    is_print: NDArray[np.bool_]
    weights: Array


def page_graph(sample: Sample, point_scores: Array) -> Graph:
    """A page's marks, as the network is given them."""
    marks = len(sample.links)
    counts = np.bincount(sample.point_marks, minlength=marks)
    scores = np.bincount(sample.point_marks, point_scores, marks) / np.maximum(counts, 1)
    inputs = np.column_stack(
        [sample.mark_features, scores / SCORE_SCALE, (counts - 2) / (counts + 2)]
    )
    is_print = sample.mark_kinds > Kind.HANDWRITTEN
    weights = np.minimum(sample.letters, 4) * (sample.mark_kinds != Kind.UNKNOWN)
    weights *= np.where(is_print, 1, HANDWRITING_WEIGHT)
    return Graph(inputs.astype(np.float32), sample.links, sample.link_features, is_print, weights)


def varied(page: Graph, random: Generator) -> Graph:
    """A band of a page, with worse scores: the first network is less sure of what it never saw."""
    start = int(random.integers(max(1, len(page.links) - MARKS_PER_PAGE + 1)))
    band = slice(start, start + MARKS_PER_PAGE)
    inputs = page.inputs[band].copy()
    is_print = page.is_print[band]
    offsets = random.normal(0, 1.2, 2) / SCORE_SCALE
    has_points = inputs[:, -1] > -1
    inputs[:, -2] = random.uniform(0.6, 1.1) * inputs[:, -2] + has_points * np.where(
        is_print, *offsets
    )

    # A link that leaves the band goes to another of the mark's links instead, or to the mark.
    links = page.links[band] - start
    is_inside = (links >= 0) & (links < len(links))
    substitutes = np.where(
        is_inside.any(1), links[np.arange(len(links)), is_inside.argmax(1)], np.arange(len(links))
    )
    links = np.where(is_inside, links, substitutes[:, None]).astype(np.int32)
    return Graph(inputs, links, page.link_features[band], is_print, page.weights[band])


def joined(pages: list[Graph]) -> Graph:
    """Several pages as one graph."""
    starts = np.cumsum([0] + [len(page.links) for page in pages])
    return Graph(
        np.concatenate([page.inputs for page in pages]),
        np.concatenate([page.links + start for page, start in zip(pages, starts, strict=False)]),
        np.concatenate([page.link_features for page in pages]),
        np.concatenate([page.is_print for page in pages]),
        np.concatenate([page.weights for page in pages]),
    )


@dataclass
class Round:
    """What one round computed, as far as its gradients need it."""

    states: Array
    messages: Array
    gathered: Array
    change: Array


def run(layers: Layers, graph: Graph) -> tuple[list[Round], Array]:
    """The rounds, and the marks' last states."""
    marks = len(graph.links)
    states = np.maximum(forward(layers["mark.input"], graph.inputs), 0)
    rounds = []
    for number in range(ROUNDS):
        name = f"mark.{number}"
        link_rows = graph.link_features.reshape(marks * LINKS, -1)
        messages = forward(layers[f"{name}.link"], link_rows).reshape(marks, LINKS, STATE)
        messages += forward(layers[f"{name}.receiver"], states)[:, None]
        messages += forward(layers[f"{name}.sender"], states).take(graph.links, axis=0)
        np.maximum(messages, 0, out=messages)
        gathered = np.hstack([states, (MEANS @ messages).reshape(marks, -1)])
        change = np.maximum(forward(layers[f"{name}.update"], gathered), 0)
        rounds.append(Round(states, messages, gathered, change))
        states = states + change
    return rounds, states


def gradients(layers: Layers, graph: Graph) -> Layers:
    """Of the weighted cross-entropy."""
    marks = len(graph.links)
    rounds, states = run(layers, graph)
    # The real sets' labels are sometimes wrong, so the targets stop short of certainty.
    targets = np.where(graph.is_print, np.float32(0.997), np.float32(0.003))
    errors = sigmoid(forward(layers["mark.output"], states)) - targets[:, None]
    errors *= graph.weights[:, None]
    slopes = {"mark.output": gradient(states, errors)}
    errors = errors @ layers["mark.output"][:-1].T

    count = marks * LINKS
    ones = np.ones(count, np.float32)
    to_senders = csc_array((ones, graph.links.ravel(), np.arange(count + 1)), (marks, count))
    for number, step in reversed(list(enumerate(rounds))):
        name = f"mark.{number}"
        change_errors = errors * (step.change > 0)
        slopes[f"{name}.update"] = gradient(step.gathered, change_errors)
        gathered_errors = change_errors @ layers[f"{name}.update"][:-1].T
        message_errors = MEANS.T @ gathered_errors[:, STATE:].reshape(marks, 2, STATE)
        message_errors *= step.messages > 0
        by_link = message_errors.reshape(count, STATE)
        slopes[f"{name}.link"] = gradient(graph.link_features.reshape(count, -1), by_link)
        errors = errors + gathered_errors[:, :STATE]
        ends = {"receiver": ones[:LINKS] @ message_errors, "sender": to_senders @ by_link}
        for end, end_errors in ends.items():
            slopes[f"{name}.{end}"] = gradient(step.states, end_errors)
            errors += end_errors @ layers[f"{name}.{end}"][:-1].T
    slopes["mark.input"] = gradient(graph.inputs, errors * (rounds[0].states > 0))
    return slopes


def train(pages: list[Graph], random: Generator) -> Layers:
    """The layers, for the points' scores as they are."""
    layers = {
        "mark.input": random_layer(pages[0].inputs.shape[1], STATE, random),
        "mark.output": 0.1 * random_layer(STATE, 1, random),
    }
    link_features = pages[0].link_features.shape[1] // LINKS
    inputs = {"receiver": STATE, "sender": STATE, "link": link_features, "update": 3 * STATE}
    for number in range(ROUNDS):
        for name, length in inputs.items():
            layers[f"mark.{number}.{name}"] = 0.7 * random_layer(length, STATE, random)

    optimiser = Adam(layers, STEPS, rate=0.005, decay=0.03)
    for _ in range(STEPS):
        batch = [
            varied(pages[page], random) for page in random.integers(len(pages), size=PAGES_PER_STEP)
        ]
        optimiser.step(gradients(layers, joined(batch)))
    # The row before the biases is the count's, and the one before that the score's.
    layers["mark.input"][-3] /= SCORE_SCALE
    return layers
