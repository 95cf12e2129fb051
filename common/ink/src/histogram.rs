//! Weighted counts of bytes.

/// The weight of each value of a byte.
#[derive(Clone)]
pub(crate) struct Histogram([u64; 256]);

impl Histogram {
    /// Each value counts once.
    pub fn of(values: impl Iterator<Item = u8>) -> Self {
        Self::weighted(values.map(|value| (value, 1)))
    }

    pub fn weighted(values: impl Iterator<Item = (u8, u64)>) -> Self {
        let mut weights = [0; 256];
        values.for_each(|(value, weight)| weights[usize::from(value)] += weight);
        Self(weights)
    }

    /// The values from `least` on, each weighted by its square as well.
    pub fn squared_from(mut self, least: usize) -> Self {
        for (value, weight) in self.0.iter_mut().enumerate() {
            *weight *= if value < least { 0 } else { (value * value) as u64 };
        }
        self
    }

    /// The first value at which more than `share` of the weight is reached, unless there is none.
    pub fn quantile(&self, share: f64) -> Option<usize> {
        let wanted = (self.0.iter().sum::<u64>() as f64 * share) as u64;
        let mut sum = 0;
        self.0.iter().position(|weight| {
            sum += weight;
            sum > wanted
        })
    }
}
