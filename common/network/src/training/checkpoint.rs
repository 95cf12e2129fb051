//! A training's state, from which it goes on exactly as if it had never stopped.

use super::Trainer;
use super::classifier::Classifier;
use crate::file::{self, FileError, Reader, Tensor};

const KIND: &str = "ductus-checkpoint";

impl Trainer {
    /// The state, as a safetensors file.
    pub fn checkpoint(&self) -> Vec<u8> {
        // The file holds only floats, so the hash and the count of steps take one for each byte.
        let tensors = [
            Tensor::flat("training", self.fingerprint()),
            Tensor::flat("steps", self.steps.to_le_bytes().map(f32::from).to_vec()),
            Tensor::flat("weights", flatten(&self.classifier)),
            Tensor::flat("means", flatten(&self.optimiser.means)),
            Tensor::flat("squares", flatten(&self.optimiser.squares)),
        ];
        file::write(KIND, &tensors)
    }

    /// Goes on from a [`checkpoint`](Self::checkpoint) of the same pages and settings. After an
    /// error, the trainer is as it was.
    pub fn resume(&mut self, checkpoint: &[u8]) -> Result<(), FileError> {
        let reader = Reader::new(KIND, checkpoint)?;
        let fingerprint = self.fingerprint();
        if reader.values("training", &[fingerprint.len()])? != fingerprint {
            return Err(FileError::OtherTraining);
        }
        // Everything is read before anything is changed.
        let steps = reader.values("steps", &[8])?;
        let weights = self.read_state(&reader, "weights")?;
        let means = self.read_state(&reader, "means")?;
        let squares = self.read_state(&reader, "squares")?;

        self.steps = u64::from_le_bytes(std::array::from_fn(|byte| steps[byte] as u8));
        self.classifier = weights;
        self.optimiser.means = means;
        self.optimiser.squares = squares;
        Ok(())
    }

    /// Reads what [`flatten`] made of something that has the classifier's shape.
    fn read_state(&self, reader: &Reader, name: &str) -> Result<Classifier, FileError> {
        let mut state = self.classifier.clone();
        let length = state.tensors().map(|tensor| tensor.values().len()).sum();
        let values = reader.values(name, &[length])?;
        let targets = state.tensors_mut().flat_map(|tensor| tensor.values_mut());
        targets.zip(values).for_each(|(target, value)| *target = value);
        Ok(state)
    }

    /// A hash of all that decides the training's course, one byte a number.
    fn fingerprint(&self) -> Vec<f32> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.settings).as_bytes());
        self.corpus.hash(&mut hasher);
        hasher.finalize().as_bytes().map(f32::from).to_vec()
    }
}

fn flatten(state: &Classifier) -> Vec<f32> {
    state.tensors().flat_map(|tensor| tensor.values()).copied().collect()
}
