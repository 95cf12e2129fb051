"""Draws blocks of print, typewriting, stamps and imitated handwriting.

A block is an array of the share of each pixel that ink covers. `em` is the font's size in pixels.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from fonts import Face, Library, pick

Block = NDArray[np.float32]

#: Text is drawn and worn at this size, and then scaled.
EM = 44
#: The scripts that have capitals, and whose letters stand apart.
ALPHABETS = ("latin", "greek", "cyrillic")


def log_uniform(low: float, high: float, random: Generator) -> float:
    """A number between the two, with every ratio as likely as any other."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def noise(shape: tuple[int, ...], grain: float, random: Generator) -> Block:
    """Smooth noise of about unit variance, whose blobs are `grain` pixels apart."""
    coarse = random.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC))


def coordinates(shape: tuple[int, ...]) -> Block:
    """The row of each pixel, and then its column."""
    return np.asarray(np.indices(shape), np.float32)


def blurred(block: Block, sigma: float) -> Block:
    """A Gaussian blur."""
    return np.asarray(cv2.GaussianBlur(block, (0, 0), sigma))


def scaled(block: Block, scale: float) -> Block:
    """The block at another size."""
    size = [max(2, round(side * scale)) for side in block.shape[::-1]]
    smooth = blurred(block, 0.35 / scale) if scale < 0.8 else block
    return np.asarray(cv2.resize(smooth, size, interpolation=cv2.INTER_LINEAR))


def rotated(block: Block, degrees: float) -> Block:
    """The block turned, in a box that holds all of it."""
    image = Image.fromarray(block).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    return np.array(image)


def warped(
    block: Block, waves: list[tuple[float, float]], slant: float, random: Generator
) -> Block:
    """Moves the ink about by noise. Each wave is a grain and an amplitude."""
    y, x = coordinates(block.shape)
    x += slant * (y - len(y) / 2)
    for grain, amplitude in waves:
        x += amplitude * noise(block.shape, grain, random)
        y += amplitude * noise(block.shape, grain, random)
    return np.asarray(cv2.remap(block, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))


@lru_cache(maxsize=64)
def font(path: Path, em: int = EM) -> ImageFont.FreeTypeFont:
    """A font at a size."""
    return ImageFont.truetype(path, em)


@lru_cache(maxsize=4000)
def glyphs(path: Path, text: str) -> tuple[Block, float]:
    """A letter or a word, an em from its box's left and 1.5 em from its top, and its advance."""
    advance = font(path).getlength(text)
    image = Image.new("L", (int(advance) + 2 * EM, 5 * EM // 2))
    ImageDraw.Draw(image).text((EM, 1.5 * EM), text, 255, font(path), anchor="ls")
    return np.asarray(image, np.float32) / np.float32(255), advance


def put(block: Block, piece: Block, left: float, top: float) -> None:
    """Adds the part of a piece's ink that falls within a block."""
    x, y = round(left), round(top)
    piece = piece[max(0, -y) :, max(0, -x) :]
    window = block[max(0, y) :, max(0, x) :][: piece.shape[0], : piece.shape[1]]
    np.maximum(window, piece[: window.shape[0], : window.shape[1]], out=window)


def word(face: Face, capitals: bool, random: Generator) -> str:
    """A word of the face's script, or now and then a number."""
    if face.script == "latin" and random.random() < 0.07:
        return str(random.integers(2000)) + str(random.choice(["", ".", ","]))
    text = face.words[random.integers(len(face.words))]
    return text.upper() if capitals and face.script == "latin" else text


def set_text(face: Face, width: int, lines: int, is_typed: bool, random: Generator) -> Block:
    """Lines of type. A typewriter's letters jump, and each key has a fault of its own."""
    capitals = random.random() < (0.12 if is_typed or lines > 4 else 0.45)
    leading = EM * random.uniform(1.05, 2.1 if is_typed else 1.7)
    tracking = EM * (
        random.uniform(0, 0.3) if random.random() < 0.2 else random.uniform(-0.03, 0.02)
    )
    jump = random.uniform(0, 1.1) if is_typed else random.choice([0, 0, 0.3])
    unevenness = random.uniform(0, 0.22) if is_typed else 0.02
    faults = random.normal(0, jump, (128, 2))
    is_ragged = random.random() < 0.4
    block = np.zeros((int(leading * (lines - 1) + 1.7 * EM), width), np.float32)
    for line in range(lines):
        x = 0.2 * EM + is_ragged * random.uniform(0, 0.2) * width
        end = width * (1 - is_ragged * random.uniform(0, 0.5)) - EM
        while x < end:
            text = word(face, capitals, random)
            for piece in text if face.script in ALPHABETS else [text]:
                ink, advance = glyphs(face.path, piece)
                offset = faults[ord(piece[0]) % 128] + random.normal(0, 0.5 * jump, 2)
                force = 1 - abs(random.normal(0, unevenness))
                if x + advance < width:
                    put(
                        block,
                        ink * force,
                        x - EM + offset[0],
                        line * leading - 0.35 * EM + offset[1],
                    )
                x += advance + tracking
            x += tracking + (
                glyphs(face.path, " ")[1] if is_typed else EM * random.uniform(0.25, 0.5)
            )
        if random.random() < 0.06:
            y = int(line * leading + 1.3 * EM)
            block[y : y + 2, int(random.uniform(0, x)) : int(x)] = 1
    return block


def worn(block: Block, wear: float, random: Generator) -> Block:
    """Spreads or starves the ink and roughens its edges, for a `wear` from 0 to 1."""
    soft = blurred(block, 0.5 + wear * random.uniform(0, 1.7))
    soft /= max(float(soft.max()), 0.1)
    soft *= 1 + wear * random.uniform(0, 0.4) * noise(block.shape, random.uniform(1.5, 5), random)
    soft *= 1 + wear * random.uniform(0, 0.25) * noise(block.shape, random.uniform(12, 90), random)
    edge = 0.42 + (0.4 + 0.6 * wear) * random.uniform(-0.3, 0.08)
    return np.clip((soft - edge) / min(random.uniform(0.15, 0.7), 1.8 * edge) + 0.5, 0, 1)


def printed(library: Library, width: int, lines: int, em: float, random: Generator) -> Block:
    """A block of print or typewriting, `width` pixels wide."""
    is_typed = random.random() < 0.3
    face = pick(library.typewriter if is_typed else library.typeset, False, random)
    is_typed = is_typed and face.script in ALPHABETS
    block = set_text(face, max(3 * EM, int(width * EM / em)), lines, is_typed, random)
    block = worn(block, random.random() ** (0.6 if is_typed else 1.6), random)
    stretch = log_uniform(0.85, 1.2, random)
    block = np.asarray(cv2.resize(block, None, fx=stretch, fy=1))
    return scaled(block, em / EM)[:, :width]


def stamp(library: Library, em: float, random: Generator) -> Block:
    """A rubber stamp, a postmark, a seal or a logo, at any angle."""
    face = pick(library.typeset, False, random)
    if random.random() < 0.5:
        block = round_stamp(library, face, random)
    else:
        width = int(EM * random.uniform(6, 16))
        block = set_text(face, width, int(random.integers(1, 5)), False, random)
        if random.random() < 0.3:
            put(
                block := np.pad(block, ((0, 0), (2 * EM, 0))),
                emblem(library, 1.3 * EM, random),
                0,
                0,
            )
        if random.random() < 0.3:
            block = np.pad(np.pad(np.pad(block, 8), 3, constant_values=1), 4)
    degrees = random.uniform(0, 360) if random.random() < 0.4 else random.normal(0, 15)
    return rotated(scaled(worn(block, random.uniform(0.3, 1.2), random), em / EM), degrees)


def emblem(library: Library, size: float, random: Generator) -> Block:
    """A small picture."""
    face = library.emblems[random.integers(len(library.emblems))]
    image = Image.new("L", (int(1.4 * size), int(1.4 * size)))
    sign = face.words[random.integers(len(face.words))]
    ImageDraw.Draw(image).text(
        (0.7 * size, 0.7 * size), sign, 255, font(face.path, int(size)), "mm"
    )
    return np.asarray(image, np.float32) / np.float32(255)


def round_stamp(library: Library, face: Face, random: Generator) -> Block:
    """Text around a ring, with a date or an engraved picture inside it."""
    radius = int(EM * random.uniform(3, 5))
    rim = np.zeros((radius, int(2 * np.pi * (radius - EM))), np.float32)
    text = set_text(face, rim.shape[1], 1, False, random)
    put(rim, text, 0, 6)
    rim[3 : random.integers(5, 10)] = 1
    rim[len(text) + 4 : len(text) + 7] = random.random() < 0.6
    y, x = coordinates((2 * radius, 2 * radius)) - np.float32(radius)
    along = (np.arctan2(y, x) / (2 * np.pi) + 0.5) * rim.shape[1]
    block = np.asarray(cv2.remap(rim, along, radius - np.hypot(x, y), cv2.INTER_LINEAR))

    inner = radius - len(text)
    if random.random() < 0.5:
        middle = set_text(face, max(3 * EM, 2 * inner), int(random.integers(1, 3)), False, random)
    else:
        middle = emblem(library, 1.5 * inner, random)
        shape = middle.shape
        lines = np.indices(shape)[0] / random.uniform(0.8, 1.6) + 4 * noise(shape, 30, random)
        hatching = np.sin(lines) + noise(shape, 4, random) / 2 + noise(shape, 25, random) > 0.3
        if random.random() < 0.7:
            middle[hatching] = 1
    inside = np.zeros(block.shape, np.float32)
    put(inside, middle, radius - middle.shape[1] / 2, radius - middle.shape[0] / 2)
    block = np.maximum(block, inside * (np.hypot(x, y) < inner))
    return np.asarray(cv2.resize(block, None, fx=random.choice([1, 1, 1.4]), fy=1))


def thinning_tables() -> list[NDArray[np.uint8]]:
    """Whether a pixel stays in each of Zhang and Suen's two steps, by its neighbours' bits."""
    ring = (np.arange(256)[:, None] >> np.arange(8)) & 1
    north, east, south, west = ring[:, ::2].T
    rises = ((1 - ring) * np.roll(ring, -1, axis=1)).sum(1)
    on_edge = (ring.sum(1) >= 3) & (ring.sum(1) <= 6) & (rises == 1)
    first = on_edge & (north * east * south == 0) & (east * south * west == 0)
    second = on_edge & (north * east * west == 0) & (north * south * west == 0)
    return [(~first).astype(np.uint8), (~second).astype(np.uint8)]


def skeleton(block: Block) -> Block:
    """The middle lines of strokes that are at most eight pixels wide."""
    ink = (block > 0.3).astype(np.uint8)
    bits = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)
    for table in 4 * thinning_tables():
        ink &= np.asarray(cv2.LUT(cv2.filter2D(ink, -1, bits), table), np.uint8)
    return ink.astype(np.float32)


@dataclass(frozen=True)
class Hand:
    """What an imitated writer keeps from page to page, besides the font."""

    slant: float
    #: The letters' width, as a multiple of the font's.
    stretch: float
    untidiness: float
    #: The deviation of the pen's blur, in pixels.
    pen: float

    @classmethod
    def random(cls, random: Generator) -> "Hand":
        """Any writer."""
        stretch = log_uniform(0.8, 1.35, random)
        pen = log_uniform(0.9, 3.2, random)
        return cls(random.normal(0.08, 0.18), stretch, random.uniform(0.6, 1.4), pen)


def handwritten(
    face: Face, hand: Hand, width: int, lines: int, capitals: bool, random: Generator
) -> Block:
    """An imitation of handwriting: a font's skeleton, distorted and drawn with a pen."""
    leading = EM * random.uniform(1.3, 2.2)
    block = np.zeros((int(leading * lines + 1.5 * EM), width), np.float32)
    for line in range(lines):
        x = random.uniform(0, EM)
        drift = random.normal(0, 0.012)
        while x < width - 3 * EM:
            ink, advance = glyphs(face.path, word(face, capitals, random))
            size = log_uniform(0.88, 1.15, random)
            y = line * leading + 1.7 * EM + drift * (x - width / 2) + random.normal(0, 0.05 * EM)
            put(block, scaled(ink, size), x - size * EM, y - 1.5 * size * EM)
            x += size * advance + EM * random.uniform(0.2, 0.7)
    waves = [(0.3 * EM, 0.028 * EM * hand.untidiness), (0.8 * EM, 0.06 * EM * hand.untidiness)]
    block = warped(block, waves, hand.slant, random)
    block = np.asarray(cv2.resize(block, None, fx=1.4 * hand.stretch, fy=1.4))
    # A blurred line of single pixels peaks at 0.4 / sigma.
    ink = blurred(skeleton(block), hand.pen) * hand.pen / 0.4
    ink *= 1 + random.uniform(0, 0.2) * noise(ink.shape, 20, random)
    return np.clip(2.5 * ink - 0.7, 0, 1)


def book_hand(library: Library, width: int, lines: int, random: Generator) -> Block:
    """A scribe's page: the letters of type on straight lines, but no two of them quite alike."""
    face = pick(library.typeset, False, random)
    if random.random() < 0.3:
        face = library.blackletter
    block = set_text(face, width, lines, False, random)
    untidiness = random.uniform(0.8, 1.5)
    waves = [(0.25 * EM, 0.016 * EM * untidiness), (0.6 * EM, 0.03 * EM * untidiness)]
    block = warped(block, waves, random.normal(0, 0.05), random)
    if random.random() < 0.5:
        return worn(block, random.uniform(0, 0.5), random)
    # A broad nib, held at an angle, follows the middle of the strokes.
    nib = np.zeros((11, 11), np.uint8)
    reach = int(random.integers(1, 4)), int(random.integers(1, 3))
    cv2.line(nib, (5 - reach[0], 5 + reach[1]), (5 + reach[0], 5 - reach[1]), (1,))
    return np.clip(2 * blurred(np.asarray(cv2.dilate(skeleton(block), nib)), 0.9), 0, 1)
