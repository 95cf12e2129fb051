//! Principal directions from the dot products of pages.
//!
//! There are far fewer pages than dimensions, so everything is found as a mix of the pages. With
//! weights w, the mean m = Σwᵢxᵢ / (Σwᵢ + 1) and the rows yᵢ = √wᵢ (xᵢ − m), an eigenvector v of
//! YYᵀ with eigenvalue e gives the direction u = Yᵀv / √e. The 1 in the mean is a page that equals
//! the background model: it keeps two pages from becoming each other's opposite.

/// Eigenvalues below this are rounding errors: pages have unit length.
const NOISE: f64 = 1e-4;
/// The least factor, so that damping can be undone.
const LEAST_FACTOR: f64 = 0.005;

/// How much is damped.
#[derive(Clone, Copy)]
pub(super) struct Strength {
    /// The most directions.
    pub directions: usize,
    /// λ, in units of one page's scatter.
    pub ridge: f64,
}

pub(crate) struct Spectrum {
    /// The mean, as a mix of the pages.
    pub mean: Vec<f32>,
    /// Each unit direction, as a mix of the pages.
    pub directions: Vec<f32>,
    /// What each direction is scaled by.
    pub factors: Vec<f32>,
    /// For each direction, the share of its scatter that comes from each page.
    pub shares: Vec<f32>,
}

impl Spectrum {
    /// From the dot products of pages that have these weights.
    pub(super) fn of(gram: &[f32], weights: &[f32], strength: Strength) -> Option<Self> {
        let count = weights.len();
        let mean = mean(weights);
        let roots: Vec<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
        let mut scatter = centred(gram, &mean);
        for (row, root) in scatter.chunks_mut(count).zip(&roots) {
            row.iter_mut().zip(&roots).for_each(|(value, other)| *value *= root * other);
        }
        let trace: f32 = scatter.iter().step_by(count + 1).sum();
        let ridge = strength.ridge * f64::from(trace / weights.iter().sum::<f32>());
        let eigen =
            ductus_linalg::leading_eigen(&scatter, count, strength.directions.saturating_add(1))?;
        let floor = eigen.values.get(strength.directions).map_or(0.0, |value| value.max(0.0));

        let mut directions = Vec::new();
        let mut factors = Vec::new();
        let mut shares = Vec::new();
        let leading = eigen.vectors.chunks(count).zip(eigen.values).take(strength.directions);
        for (vector, value) in leading.filter(|(_, value)| *value > NOISE) {
            let mix =
                || vector.iter().zip(&roots).map(|(v, root)| (v / value.sqrt()) as f32 * root);
            let total: f32 = mix().sum();
            directions.extend(mix().zip(&mean).map(|(share, mean)| share - total * mean));
            shares.extend(vector.iter().map(|v| (v * v) as f32));
            factors.push(((floor + ridge) / (value + ridge)).clamp(LEAST_FACTOR, 1.0) as f32);
        }
        Some(Self { mean, directions, factors, shares })
    }

    /// The dot products of the same pages once they are centred and damped.
    pub fn whitened(&self, gram: &[f32]) -> Vec<f32> {
        let count = self.mean.len();
        let mut whitened = centred(gram, &self.mean);
        let along = ductus_linalg::product(&self.directions, gram, count);
        let mut lost = vec![0.0; along.len()];
        let rank = self.factors.len();
        for (direction, (along, factor)) in along.chunks(count).zip(&self.factors).enumerate() {
            let of_mean = ductus_numeric::dot(along, &self.mean);
            let share = (1.0 - factor * factor).sqrt();
            for (page, along) in along.iter().enumerate() {
                lost[page * rank + direction] = share * (along - of_mean);
            }
        }
        if rank > 0 {
            whitened
                .iter_mut()
                .zip(ductus_linalg::gram(&lost, rank))
                .for_each(|(dot, lost)| *dot -= lost);
        }
        whitened
    }
}

/// The mean of pages with these weights, as a mix of them.
pub(super) fn mean(weights: &[f32]) -> Vec<f32> {
    let total = weights.iter().sum::<f32>() + 1.0;
    weights.iter().map(|weight| weight / total).collect()
}

/// The dot products of the pages once the mix `mean` is taken off each.
pub(super) fn centred(gram: &[f32], mean: &[f32]) -> Vec<f32> {
    let with_mean: Vec<f32> =
        gram.chunks(mean.len()).map(|row| ductus_numeric::dot(row, mean)).collect();
    let square = ductus_numeric::dot(&with_mean, mean);
    let mut centred = gram.to_vec();
    for (row, own) in centred.chunks_mut(mean.len()).zip(&with_mean) {
        row.iter_mut().zip(&with_mean).for_each(|(dot, other)| *dot += square - (own + other));
    }
    centred
}
