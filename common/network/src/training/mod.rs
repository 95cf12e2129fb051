//! Training the network to tell classes of patches apart.
//!
//! A step's patches depend on the seed and the step's number alone, and its gradient is summed in
//! fixed shares and a fixed order. So the result depends neither on the number of threads nor on
//! where the training was interrupted.

mod checkpoint;
mod classifier;
mod corpus;
mod optimiser;

use std::sync::{Mutex, MutexGuard};

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

pub use self::classifier::Score;
use self::classifier::{Classifier, Prepared, STACK, Stack};
pub use self::corpus::{Corpus, Part, TooFewClasses};
use self::optimiser::{Optimiser, schedule};
use crate::{Architecture, Network};

/// The parts of a step that threads can work on side by side. Each has a gradient of its own, and
/// their number is fixed so that the order of summation is.
const SHARES: usize = 16;
const STACKS_PER_SHARE: usize = 2;
/// The patches of one step.
const BATCH: u64 = (SHARES * STACKS_PER_SHARE * STACK) as u64;
/// The most stacks from which a score or the descriptors' moments are estimated.
const SAMPLE_STACKS: u64 = 256;
/// Descriptors are divided by each unit's deviation, so that of a dead unit must not be zero.
const LEAST_DEVIATION: f32 = 1e-6;

/// What to train, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The shapes of the layers.
    pub architecture: Architecture,
    /// The number of patches to learn from.
    pub patches: u64,
    /// Decides the first weights and every patch.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { architecture: Architecture::default(), patches: 4_000_000, seed: 0 }
    }
}

/// A training in progress.
pub struct Trainer {
    corpus: Corpus,
    settings: Settings,
    steps: u64,
    classifier: Classifier,
    optimiser: Optimiser,
    /// Each share's gradient.
    gradients: Vec<Classifier>,
    /// The stacks that no thread is using. A thread so finds one that is still in its cache.
    idle: Mutex<Vec<Stack>>,
}

/// What a sequence of random numbers is for.
#[derive(Clone, Copy)]
enum Purpose {
    Pages,
    Weights,
    Step,
    Sample,
}

/// An independent generator for each seed, purpose and number.
fn generator(seed: u64, purpose: Purpose, number: u64) -> Pcg64Mcg {
    let key = [seed, purpose as u64, number].map(u64::to_le_bytes);
    Pcg64Mcg::from_seed(blake3::hash(key.as_flattened()).as_bytes().as_chunks().0[0])
}

impl Trainer {
    /// Starts from random weights.
    pub fn new(corpus: Corpus, settings: Settings) -> Self {
        let architecture = settings.architecture;
        let classes = corpus.classes();
        let zeros = Classifier::zeros(architecture, classes);
        let mut rng = generator(settings.seed, Purpose::Weights, 0);
        Self {
            corpus,
            settings,
            steps: 0,
            classifier: Classifier::random(architecture, classes, &mut rng),
            gradients: vec![zeros.clone(); SHARES],
            idle: Mutex::default(),
            optimiser: Optimiser { means: zeros.clone(), squares: zeros },
        }
    }

    /// The patches learnt from so far.
    pub fn patches(&self) -> u64 {
        self.steps * BATCH
    }

    /// Whether as many patches have been learnt from as the settings ask for.
    pub fn is_finished(&self) -> bool {
        self.patches() >= self.settings.patches
    }

    /// Learns from one batch of patches, and tells how it did on them beforehand.
    pub fn step(&mut self) -> Score {
        let prepared = self.classifier.prepare();
        // They are taken out for the time being, so that the threads can share all the rest of `self`.
        let mut gradients = std::mem::take(&mut self.gradients);
        let scores: Vec<Score> = gradients
            .par_iter_mut()
            .enumerate()
            .map(|(share, gradient)| self.compute_gradient(&prepared, share, gradient))
            .collect();
        add_up(&mut gradients);

        self.steps += 1;
        // Progress is taken at the step's middle, because the schedule is zero at both of its ends.
        let progress = (self.steps as f32 - 0.5) / self.total_steps() as f32;
        self.optimiser.step(&mut self.classifier, &gradients[0], self.steps, schedule(progress));
        self.gradients = gradients;
        scores.into_iter().sum()
    }

    fn total_steps(&self) -> u64 {
        self.settings.patches.div_ceil(BATCH)
    }

    /// Draws the patches of one `share` of this step, and sets `gradient` to that of their loss.
    fn compute_gradient(
        &self,
        prepared: &Prepared<'_>,
        share: usize,
        gradient: &mut Classifier,
    ) -> Score {
        let spare = self.idle_stacks().pop();
        let mut stack = spare.unwrap_or_else(|| Stack::new(&self.classifier));
        let number = self.steps * SHARES as u64 + share as u64;
        let mut rng = generator(self.settings.seed, Purpose::Step, number);
        gradient.tensors_mut().for_each(|tensor| tensor.clear());
        let mut scores = [Score::default(); STACKS_PER_SHARE];
        for score in &mut scores {
            stack.fill(|| self.corpus.patch(Part::Training, &mut rng));
            *score = stack.forward(prepared);
            stack.backward(&self.classifier, gradient);
        }
        self.idle_stacks().push(stack);
        scores.into_iter().sum()
    }

    fn idle_stacks(&self) -> MutexGuard<'_, Vec<Stack>> {
        self.idle.lock().expect("no holder panics")
    }

    /// How the network does on a part of the corpus, unless that has no pages.
    pub fn score(&self, part: Part) -> Option<Score> {
        (self.corpus.pages(part) > 0).then(|| self.sample(part, |_, score| score).into_iter().sum())
    }

    /// The network as it stands.
    pub fn network(&self) -> Network {
        let stacks = self.sample(Part::Training, |stack, _| stack.hidden.clone());
        let rows: Vec<&[f32]> =
            stacks.iter().flat_map(|hidden| (0..STACK).map(|patch| hidden.row(patch))).collect();
        let units = 0..self.settings.architecture.hidden();
        let (mean, deviation) = units.map(|unit| mean_and_deviation(&rows, unit)).unzip();
        Network::new(self.classifier.trunk.clone(), mean, deviation)
    }

    /// Passes the same patches forwards every time, and `read`s each stack.
    fn sample<T: Send>(&self, part: Part, read: impl Fn(&Stack, Score) -> T + Sync) -> Vec<T> {
        let prepared = self.classifier.prepare();
        // A short training should not spend longer on this than on learning.
        let stacks = SAMPLE_STACKS.min(self.total_steps());
        (0..stacks)
            .into_par_iter()
            .map_init(
                || Stack::new(&self.classifier),
                |stack, number| {
                    let mut rng = generator(self.settings.seed, Purpose::Sample, number);
                    stack.fill(|| self.corpus.patch(part, &mut rng));
                    let score = stack.forward(&prepared);
                    read(stack, score)
                },
            )
            .collect()
    }
}

/// Of one hidden unit, given the hidden layer of each patch as a row.
fn mean_and_deviation(rows: &[&[f32]], unit: usize) -> (f32, f32) {
    let count = rows.len() as f64;
    let values = rows.iter().map(|row| f64::from(row[unit]));
    let mean = values.clone().sum::<f64>() / count;
    let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    (mean as f32, (variance.sqrt() as f32).max(LEAST_DEVIATION))
}

/// Sums the shares' gradients into the first one's, as a fixed tree.
fn add_up(shares: &mut [Classifier]) {
    if shares.len() > 1 {
        let (left, right) = shares.split_at_mut(shares.len() / 2);
        rayon::join(|| add_up(left), || add_up(right));
        for (sums, terms) in left[0].tensors_mut().zip(right[0].tensors()) {
            sums.values_mut().iter_mut().zip(terms.values()).for_each(|(sum, term)| *sum += term);
        }
    }
}
