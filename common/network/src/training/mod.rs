//! Training the network to tell classes of patches apart.
//!
//! A step's patches depend on the seed and the step's number alone, and its gradient is summed in
//! fixed shares and a fixed order. So the result depends neither on the number of threads nor on
//! where the training was interrupted.

mod checkpoint;
mod classifier;
mod corpus;
mod optimiser;

use std::sync::Mutex;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

pub use self::classifier::Score;
use self::classifier::{Classifier, STACK, Stack};
pub use self::corpus::{Corpus, Part, TooFewClasses};
use self::optimiser::{Optimiser, schedule};
use crate::{Architecture, Network};

/// The parts of a step that threads can work on side by side.
const SHARES: usize = 16;
const STACKS_PER_SHARE: usize = 2;
/// The patches of one step.
const BATCH: u64 = (SHARES * STACKS_PER_SHARE * STACK) as u64;
/// The most stacks from which a score or the descriptors' moments are estimated.
const SAMPLE_STACKS: u64 = 256;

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
    shares: Vec<Classifier>,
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
        let (architecture, classes) = (settings.architecture, corpus.classes());
        let zeros = Classifier::zeros(architecture, classes);
        let mut rng = generator(settings.seed, Purpose::Weights, 0);
        Self {
            corpus,
            settings,
            steps: 0,
            classifier: Classifier::random(architecture, classes, &mut rng),
            shares: vec![zeros.clone(); SHARES],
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
        let share = |(index, gradient): (usize, &mut Classifier)| {
            let idle = || self.idle.lock().expect("no holder panics");
            let spare = idle().pop();
            let mut stack = spare.unwrap_or_else(|| Stack::new(&self.classifier));
            let number = self.steps * SHARES as u64 + index as u64;
            let mut rng = generator(self.settings.seed, Purpose::Step, number);
            gradient.tensors_mut().for_each(|tensor| tensor.clear());
            let pass = |_| {
                stack.fill(|| self.corpus.patch(Part::Training, &mut rng));
                let score = stack.forward(&prepared);
                stack.backward(&self.classifier, gradient);
                score
            };
            let score = (0..STACKS_PER_SHARE).map(pass).sum();
            idle().push(stack);
            score
        };
        let scores: Vec<Score> = self.shares.par_iter_mut().enumerate().map(share).collect();
        add_up(&mut self.shares);
        self.steps += 1;
        let share =
            schedule((self.steps as f32 - 0.5) / self.settings.patches.div_ceil(BATCH) as f32);
        self.optimiser.step(&mut self.classifier, &self.shares[0], self.steps, share);
        scores.into_iter().sum()
    }

    /// How the network does on a part of the corpus, unless that has no pages.
    pub fn score(&self, part: Part) -> Option<Score> {
        (self.corpus.pages(part) > 0).then(|| self.sample(part, |_, score| score).into_iter().sum())
    }

    /// The network as it stands.
    pub fn network(&self) -> Network {
        let stacks = self.sample(Part::Training, |stack, _| stack.hidden.clone());
        let rows = || stacks.iter().flat_map(|hidden| (0..STACK).map(|patch| hidden.row(patch)));
        let moments = |unit: usize| {
            let (count, values) =
                (rows().count() as f64, || rows().map(|row| f64::from(row[unit])));
            let mean = values().sum::<f64>() / count;
            let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            (mean as f32, (variance.sqrt() as f32).max(1e-6))
        };
        let (mean, deviation) = (0..self.settings.architecture.hidden()).map(moments).unzip();
        Network::new(self.classifier.trunk.clone(), mean, deviation)
    }

    /// Passes the same patches forwards every time, and `read`s each stack.
    fn sample<T: Send>(&self, part: Part, read: impl Fn(&Stack, Score) -> T + Sync) -> Vec<T> {
        let prepared = self.classifier.prepare();
        let pass = |stack: &mut Stack, number| {
            let mut rng = generator(self.settings.seed, Purpose::Sample, number);
            stack.fill(|| self.corpus.patch(part, &mut rng));
            let score = stack.forward(&prepared);
            read(stack, score)
        };
        // A short training should not spend longer on this than on learning.
        let stacks = SAMPLE_STACKS.min(self.settings.patches.div_ceil(BATCH));
        (0..stacks).into_par_iter().map_init(|| Stack::new(&self.classifier), pass).collect()
    }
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
