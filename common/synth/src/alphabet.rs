//! The copybook letters that every writer starts from.

use rand::RngExt;
use rand_pcg::Pcg64;

/// The points that the pen passes through in each letter, in tenths of the x-height: rightwards
/// from the letter's start, and upwards from the baseline. A letter ends where the next begins.
#[rustfmt::skip]
pub(crate) const LETTERS: [&[[i8; 2]]; 20] = [
    /* e */ &[[1, 3], [6, 7], [5, 10], [2, 6], [4, 0], [8, 2]],
    /* t */ &[[2, 6], [4, 17], [3, 3], [5, 0], [5, 9], [0, 11], [8, 11], [9, 4]],
    /* a */ &[[3, 7], [8, 10], [3, 8], [2, 1], [6, 2], [9, 9], [9, 1], [13, 2]],
    /* o */ &[[3, 7], [6, 10], [2, 6], [4, 0], [9, 4], [7, 10], [7, 7], [12, 7]],
    /* n */ &[[1, 7], [3, 10], [3, 0], [6, 8], [9, 9], [9, 1], [13, 2]],
    /* i */ &[[2, 5], [3, 10], [3, 1], [7, 2]],
    /* s */ &[[2, 6], [4, 11], [7, 4], [5, 0], [2, 1], [10, 2]],
    /* r */ &[[2, 7], [2, 11], [4, 9], [7, 9], [7, 1], [10, 2]],
    /* h */ &[[3, 9], [6, 18], [4, 20], [2, 12], [2, 0], [5, 8], [9, 8], [9, 1], [13, 2]],
    /* l */ &[[3, 8], [6, 17], [4, 20], [2, 13], [3, 1], [8, 2]],
    /* d */ &[[3, 7], [7, 10], [2, 7], [3, 0], [8, 6], [9, 19], [9, 2], [13, 2]],
    /* u */ &[[2, 10], [2, 2], [5, 0], [9, 10], [9, 1], [13, 2]],
    /* c */ &[[3, 8], [7, 9], [4, 10], [2, 4], [5, 0], [10, 3]],
    /* m */ &[[2, 10], [3, 0], [5, 8], [8, 9], [8, 0], [11, 8], [14, 9], [14, 1], [17, 2]],
    /* g */ &[[3, 7], [8, 10], [2, 7], [3, 0], [9, 9], [8, -6], [4, -10], [4, -5], [13, 3]],
    /* f */ &[[3, 9], [6, 18], [4, 20], [2, 8], [2, -9], [5, -6], [3, 2], [9, 3]],
    /* y */ &[[2, 10], [2, 2], [5, 1], [9, 10], [8, -6], [4, -10], [4, -5], [13, 3]],
    /* p */ &[[3, 11], [2, -9], [3, 5], [7, 10], [10, 5], [5, 0], [13, 2]],
    /* b */ &[[3, 9], [6, 18], [4, 20], [2, 10], [4, 0], [8, 3], [8, 9], [12, 7]],
    /* v */ &[[1, 8], [3, 9], [5, 0], [9, 7], [8, 10], [12, 7]],
];

/// Draws a word, as places in [`LETTERS`]. Earlier letters are the more frequent.
pub(crate) fn random_word(rng: &mut Pcg64) -> Vec<usize> {
    let length = rng.random_range(2..8);
    (0..length).map(|_| random_letter(rng)).collect()
}

/// The lesser of two even draws, whose chance falls in a straight line along the alphabet.
fn random_letter(rng: &mut Pcg64) -> usize {
    let first = rng.random_range(0..LETTERS.len());
    let second = rng.random_range(0..LETTERS.len());
    first.min(second)
}
