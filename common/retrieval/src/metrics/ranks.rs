//! Where one query's relevant pages come in its ranking.
//!
//! With the R relevant pages at ranks r₁ < … < r_R, counted from 1:
//!
//! ```text
//! average precision = (1/R) Σᵢ i / rᵢ      soft top-k: r₁ ≤ k      hard top-k: r_k = k
//! ```
//!
//! A relevant page ranks after every other page of equal score. File names often sort by writer,
//! so an order-keeping sort would let a tie help.

/// The summary of one query's ranking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranks {
    /// The rank of the first relevant page, from 1.
    pub first: usize,
    /// How many relevant pages come before any other.
    pub leading: usize,
    /// The mean of the precisions at the relevant pages.
    pub average_precision: f64,
}

impl Ranks {
    /// Ranks the `relevant` pages' scores among the `others`. Nothing, if no page is relevant.
    pub fn new(mut relevant: Vec<f32>, others: impl Iterator<Item = f32>) -> Option<Self> {
        relevant.sort_unstable_by(|a, b| b.total_cmp(a));
        let lowest = *relevant.last()?;
        // For each relevant page, the other pages that rank between it and the relevant one before.
        let mut just_before = vec![0; relevant.len()];
        for score in others.filter(|&score| score >= lowest) {
            just_before[relevant.partition_point(|&other| other > score)] += 1;
        }
        let mut rank = 0;
        let mut precisions = 0.0;
        for (found, count) in just_before.iter().enumerate() {
            rank += count + 1;
            precisions += (found + 1) as f64 / rank as f64;
        }
        Some(Self {
            first: just_before[0] + 1,
            leading: just_before.iter().take_while(|&&count| count == 0).count(),
            average_precision: precisions / relevant.len() as f64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_one_two_and_five() {
        let ranks = Ranks::new(vec![0.2, 0.9, 0.8], [0.1, 0.5, 0.3].into_iter()).unwrap();
        assert_eq!((ranks.first, ranks.leading), (1, 2));
        assert!((ranks.average_precision - (1.0 + 1.0 + 3.0 / 5.0) / 3.0).abs() < 1e-12);
    }

    #[test]
    fn a_tie_never_helps() {
        let ranks = Ranks::new(vec![0.5], std::iter::repeat_n(0.5, 9_999)).unwrap();
        assert_eq!(ranks, Ranks { first: 10_000, leading: 0, average_precision: 1e-4 });
    }
}
