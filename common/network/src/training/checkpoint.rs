//! A training's state, from which it goes on exactly as if it had never stopped.

use super::Trainer;
use super::classifier::Classifier;
use crate::file::{self, FileError, Reader};

const KIND: &str = "ductus-checkpoint";

impl Trainer {
    /// The state, as a safetensors file.
    pub fn checkpoint(&self) -> Vec<u8> {
        let flat = |state: &Classifier| state.tensors().flat_map(|t| t.values()).copied().collect();
        let parts: [(&str, Vec<f32>); 5] = [
            ("training", self.fingerprint()),
            ("steps", self.steps.to_le_bytes().map(f32::from).to_vec()),
            ("weights", flat(&self.classifier)),
            ("means", flat(&self.optimiser.means)),
            ("squares", flat(&self.optimiser.squares)),
        ];
        file::write(KIND, &parts.map(|(name, values)| (name.into(), vec![values.len()], values)))
    }

    /// Goes on from a [`checkpoint`](Self::checkpoint) of the same pages and settings. After an
    /// error, the trainer is as it was.
    pub fn resume(&mut self, checkpoint: &[u8]) -> Result<(), FileError> {
        let (reader, fingerprint) = (Reader::new(KIND, checkpoint)?, self.fingerprint());
        if reader.values("training", &[fingerprint.len()])? != fingerprint {
            return Err(FileError::OtherTraining);
        }
        let read = |name: &str| -> Result<Classifier, FileError> {
            let mut state = self.classifier.clone();
            let values = reader.values(name, &[state.tensors().map(|t| t.values().len()).sum()])?;
            let targets = state.tensors_mut().flat_map(|tensor| tensor.values_mut());
            targets.zip(values).for_each(|(target, value)| *target = value);
            Ok(state)
        };
        let steps = reader.values("steps", &[8])?;
        (self.classifier, self.optimiser.means, self.optimiser.squares) =
            (read("weights")?, read("means")?, read("squares")?);
        self.steps = u64::from_le_bytes(std::array::from_fn(|byte| steps[byte] as u8));
        Ok(())
    }

    /// A hash of all that decides the training's course, one byte a number.
    fn fingerprint(&self) -> Vec<f32> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.settings).as_bytes());
        self.corpus.hash(&mut hasher);
        hasher.finalize().as_bytes().map(f32::from).to_vec()
    }
}
