//! A graph neural network that decides which marks are print.
//!
//! One letter of a neat hand can look printed, and one worn letter of print can look written. So
//! each mark starts with a state made from its points' scores and its proportions, and then hears
//! from the marks that it is linked to, for a few rounds. With h the states and e a link's
//! features, a round is
//!
//! ```text
//! message(i, j) = max(0, A hᵢ + B hⱼ + E eᵢⱼ)
//! hᵢ += max(0, U [hᵢ, mean message from the near marks, mean message from the like marks])
//! ```

use ndarray::{Array2, Axis, s};
use safetensors::SafeTensors;

use crate::Features;
use crate::file::{self, ClassifierError};
use crate::graph::{self, ALIKE, LINK_FEATURES, LINKS, MARK_FEATURES, NEAR};
use crate::layer::{Layer, TILE_WIDTH};
use crate::point_network::PointScores;

/// The length of a mark's state.
const STATE: usize = 32;
/// Three rounds of links reach about a word to each side.
const ROUNDS: usize = 3;
/// This many marks' messages are held at once, which bounds the memory.
const BATCH: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct MarkNetwork {
    input: Layer,
    rounds: Vec<Round>,
    output: Layer,
}

#[derive(Clone, Debug)]
struct Round {
    receiver: Layer,
    sender: Layer,
    link: Layer,
    update: Layer,
}

impl MarkNetwork {
    pub fn read(file: &SafeTensors) -> Result<Self, ClassifierError> {
        Ok(Self {
            input: file::layer(file, "mark.input", MARK_FEATURES + 2, STATE)?,
            rounds: (0..ROUNDS).map(|round| Round::read(file, round)).collect::<Result<_, _>>()?,
            output: file::layer(file, "mark.output", STATE, TILE_WIDTH)?,
        })
    }

    /// For each mark, the logit that it is print.
    pub fn score(&self, features: &Features, points: &[PointScores]) -> Vec<f32> {
        let mut states = self.input.apply_rectified(inputs(features, points).view());
        for round in &self.rounds {
            round.run(features, &mut states);
        }
        self.output.apply(states.view()).column(0).to_vec()
    }
}

/// A row for each mark: its features, the mean score of its points, and how many those are.
fn inputs(features: &Features, points: &[PointScores]) -> Array2<f32> {
    let mut sums = vec![0.0; features.links.len()];
    let mut counts = vec![0.0f32; features.links.len()];
    for (point, scores) in features.points.iter().zip(points) {
        sums[point.mark] += scores.print;
        counts[point.mark] += 1.0;
    }
    Array2::from_shape_fn((sums.len(), MARK_FEATURES + 2), |(mark, column)| match column {
        0..MARK_FEATURES => features.marks[[mark, column]],
        MARK_FEATURES => sums[mark] / counts[mark].max(1.0),
        _ => graph::contrast(counts[mark], 2.0),
    })
}

impl Round {
    fn read(file: &SafeTensors, round: usize) -> Result<Self, ClassifierError> {
        Ok(Self {
            receiver: file::layer(file, &format!("mark.{round}.receiver"), STATE, STATE)?,
            sender: file::layer(file, &format!("mark.{round}.sender"), STATE, STATE)?,
            link: file::layer(file, &format!("mark.{round}.link"), LINK_FEATURES, STATE)?,
            update: file::layer(file, &format!("mark.{round}.update"), 3 * STATE, STATE)?,
        })
    }

    fn run(&self, features: &Features, states: &mut Array2<f32>) {
        let sent = self.sender.apply(states.view());
        let batches = (states.axis_chunks_iter_mut(Axis(0), BATCH))
            .zip(features.links.chunks(BATCH))
            .zip(features.link_features.axis_chunks_iter(Axis(0), BATCH * LINKS));
        for ((mut states, links), link_features) in batches {
            let received = self.receiver.apply(states.view());
            let along_links = self.link.apply(link_features);
            let means = mean_messages(links, rows(&received), rows(&sent), rows(&along_links));
            let mut input = Array2::zeros((links.len(), 3 * STATE));
            input.slice_mut(s![.., ..STATE]).assign(&states);
            input.slice_mut(s![.., STATE..]).assign(&means);
            states += &self.update.apply_rectified(input.view());
        }
    }
}

/// A layer's output as rows of a fixed length, whose loops the compiler vectorises.
fn rows(output: &Array2<f32>) -> &[[f32; STATE]] {
    output.as_slice().expect("standard layout").as_chunks().0
}

/// A row for each mark: the mean message from its near marks, and then that from its like marks.
fn mean_messages(
    links: &[[usize; LINKS]],
    received: &[[f32; STATE]],
    sent: &[[f32; STATE]],
    along_links: &[[f32; STATE]],
) -> Array2<f32> {
    let mut means = vec![[0.0; 2 * STATE]; links.len()];
    for (mark, means) in means.iter_mut().enumerate() {
        let (near, alike) = means.split_at_mut(STATE);
        for (place, &other) in links[mark].iter().enumerate() {
            let (mean, count) =
                if place < NEAR { (&mut *near, NEAR) } else { (&mut *alike, ALIKE) };
            let share = (count as f32).recip();
            let link = &along_links[mark * LINKS + place];
            for unit in 0..STATE {
                mean[unit] +=
                    share * (received[mark][unit] + sent[other][unit] + link[unit]).max(0.0);
            }
        }
    }
    Array2::from(means)
}
