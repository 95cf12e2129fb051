//! The network as a safetensors file, with the tensors that PyTorch would have.
//!
//! The metadata's one entry holds the format's version and a BLAKE3 checksum of the tensors. The
//! architecture follows from their shapes.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::Network;
use crate::architecture::{Architecture, Configuration, FILTERS, KERNEL};
use crate::matrix::{LANES, Matrix};
use crate::parameters::Trunk;

pub(crate) const KIND: &str = "ductus-network";
const VERSION: u32 = 1;

/// Why bytes are not a usable network or checkpoint.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The container cannot be parsed.
    #[error("it is cut off, or is not a safetensors file ({0})")]
    Container(#[from] safetensors::SafeTensorError),
    /// A safetensors file that holds something else, such as a model.
    #[error("it holds something else, not a {0} that ductus wrote")]
    Foreign(&'static str),
    /// The format is a later one.
    #[error("it has format {0}, and this ductus reads format {VERSION}: upgrade ductus")]
    TooNew(u32),
    /// The tensors have changed since they were written.
    #[error("it is damaged: its checksum does not match")]
    Damaged,
    /// A tensor is missing, has the wrong shape or holds impossible values.
    #[error("its tensor `{0}` does not fit the network")]
    Mismatch(String),
    /// A checkpoint of some other training.
    #[error("it is from a training with other pages or settings")]
    OtherTraining,
}

/// A named array of numbers, with its shape.
pub(crate) struct Tensor {
    name: &'static str,
    shape: Vec<usize>,
    /// Little-endian floats.
    bytes: Vec<u8>,
}

impl Tensor {
    pub fn new(
        name: &'static str,
        shape: Vec<usize>,
        values: impl IntoIterator<Item = f32>,
    ) -> Self {
        Self { name, shape, bytes: values.into_iter().flat_map(f32::to_le_bytes).collect() }
    }

    /// A tensor of one dimension.
    pub fn flat(name: &'static str, values: Vec<f32>) -> Self {
        Self::new(name, vec![values.len()], values)
    }
}

fn checksum<'a>(tensors: impl Iterator<Item = (&'a str, &'a [u8])>) -> String {
    let mut tensors: Vec<_> = tensors.collect();
    // By name, since a file does not keep the tensors' order.
    tensors.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    for (_, bytes) in tensors {
        hasher.update(bytes);
    }
    hasher.finalize().to_string()
}

/// A file of the given `kind`. Equal tensors give equal bytes.
pub(crate) fn write(kind: &str, tensors: &[Tensor]) -> Vec<u8> {
    let sum = checksum(tensors.iter().map(|tensor| (tensor.name, tensor.bytes.as_slice())));
    let views = tensors.iter().map(|tensor| {
        let view = TensorView::new(Dtype::F32, tensor.shape.clone(), &tensor.bytes);
        (tensor.name, view.expect("shapes fit their values"))
    });
    // One entry, so that the bytes cannot depend on the order of a hash map.
    let metadata = HashMap::from([(kind.to_owned(), format!("{VERSION} {sum}"))]);
    safetensors::serialize(views, Some(metadata)).expect("the header is small")
}

/// A file whose kind, version and checksum are right.
pub(crate) struct Reader<'a>(SafeTensors<'a>);

impl<'a> Reader<'a> {
    pub fn new(kind: &'static str, bytes: &'a [u8]) -> Result<Self, FileError> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let entry = header.metadata().as_ref().and_then(|metadata| metadata.get(kind));
        let (version, sum) =
            entry.and_then(|e| e.split_once(' ')).ok_or(FileError::Foreign(kind))?;
        match version.parse() {
            Ok(VERSION) => {}
            Ok(later) if later > VERSION => return Err(FileError::TooNew(later)),
            _ => return Err(FileError::Damaged),
        }
        let tensors = SafeTensors::deserialize(bytes)?;
        if checksum(tensors.iter().map(|(name, view)| (name, view.data()))) != sum {
            return Err(FileError::Damaged);
        }
        Ok(Self(tensors))
    }

    fn shape(&self, name: &str) -> Vec<usize> {
        self.0.tensor(name).map(|view| view.shape().to_vec()).unwrap_or_default()
    }

    /// The values of a tensor, which must have this shape and be finite.
    pub fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, FileError> {
        let view = self.0.tensor(name).ok();
        view.filter(|view| view.dtype() == Dtype::F32 && view.shape() == shape)
            .map(|view| view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
            .filter(|values: &Vec<f32>| values.iter().all(|value| value.is_finite()))
            .ok_or_else(|| FileError::Mismatch(name.to_owned()))
    }
}

/// One of the trunk's tensors.
struct Parameter<'a> {
    /// Its name and shape in the file.
    name: &'static str,
    shape: Vec<usize>,
    /// Its values, in the order that the kernels want.
    values: &'a mut [f32],
    /// The positions that one channel's weights cover: 1 for a bias.
    taps: usize,
}

impl<'a> Parameter<'a> {
    fn weight(name: &'static str, shape: Vec<usize>, matrix: &'a mut Matrix, taps: usize) -> Self {
        Self { name, shape, values: matrix.values_mut(), taps }
    }

    fn bias(name: &'static str, matrix: &'a mut Matrix) -> Self {
        Self::weight(name, vec![matrix.columns()], matrix, 1)
    }

    /// Where in `values` the file's value of this `index` is. Within each group of [`LANES`]
    /// channels, PyTorch goes channel by channel, and the kernels tap by tap.
    fn place(&self, index: usize) -> usize {
        let group_start = index - index % (self.taps * LANES);
        let channel = index / self.taps % LANES;
        let tap = index % self.taps;
        group_start + tap * LANES + channel
    }

    fn to_tensor(&self) -> Tensor {
        let values = (0..self.values.len()).map(|index| self.values[self.place(index)]);
        Tensor::new(self.name, self.shape.clone(), values)
    }

    fn read(&mut self, reader: &Reader) -> Result<(), FileError> {
        for (index, value) in reader.values(self.name, &self.shape)?.into_iter().enumerate() {
            self.values[self.place(index)] = value;
        }
        Ok(())
    }
}

fn parameters(trunk: &mut Trunk) -> [Parameter<'_>; 6] {
    let Trunk { architecture, first, second, hidden } = trunk;
    let side = architecture.first_kernel();
    let windows = architecture.windows();
    let first_shape = vec![LANES, 1, side, side];
    let second_shape = vec![FILTERS, LANES, KERNEL, KERNEL];
    let hidden_shape = vec![architecture.hidden(), FILTERS * windows];
    [
        Parameter::weight("first.weight", first_shape, &mut first.weight, side * side),
        Parameter::bias("first.bias", &mut first.bias),
        Parameter::weight("second.weight", second_shape, &mut second.weight, KERNEL * KERNEL),
        Parameter::bias("second.bias", &mut second.bias),
        Parameter::weight("hidden.weight", hidden_shape, &mut hidden.weight, windows),
        Parameter::bias("hidden.bias", &mut hidden.bias),
    ]
}

impl Network {
    /// The network as a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        // `parameters` also serves for reading, so it needs a trunk that it may change.
        let mut trunk = self.trunk.clone();
        let mut tensors: Vec<Tensor> =
            parameters(&mut trunk).iter().map(Parameter::to_tensor).collect();
        tensors.push(Tensor::flat("mean", self.mean.clone()));
        tensors.push(Tensor::flat("deviation", self.deviation.clone()));
        write(KIND, &tensors)
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let reader = Reader::new(KIND, bytes)?;
        // This is only a guess at the architecture. Reading checks every tensor's shape against it.
        let configuration = match reader.shape("first.weight").last() {
            Some(5) => Configuration::A,
            _ => Configuration::B,
        };
        let units = reader.shape("hidden.bias").first().copied().unwrap_or_default();
        let architecture = Architecture::new(configuration, units)
            .ok_or_else(|| FileError::Mismatch("hidden.bias".to_owned()))?;
        let mut trunk = Trunk::zeros(architecture);
        for mut parameter in parameters(&mut trunk) {
            parameter.read(&reader)?;
        }
        let deviation = reader.values("deviation", &[units])?;
        if deviation.iter().any(|&deviation| deviation <= 0.0) {
            return Err(FileError::Mismatch("deviation".to_owned()));
        }
        Ok(Self::new(trunk, reader.values("mean", &[units])?, deviation))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn file(configuration: Configuration, hidden: usize) -> Vec<u8> {
        let architecture = Architecture::new(configuration, hidden).unwrap();
        let trunk = Trunk::random(architecture, &mut SeedableRng::seed_from_u64(1));
        Network::new(trunk, vec![0.5; hidden], vec![2.0; hidden]).to_bytes()
    }

    #[test]
    fn a_file_is_read_back_exactly() {
        for (configuration, hidden) in [(Configuration::A, 64), (Configuration::B, 128)] {
            let bytes = file(configuration, hidden);
            let network = Network::from_bytes(&bytes).unwrap();
            assert_eq!(Some(network.architecture()), Architecture::new(configuration, hidden));
            assert!(network.to_bytes() == bytes);
        }
    }

    #[test]
    fn each_kind_of_bad_file_has_its_own_error() {
        let bytes = file(Configuration::B, 64);
        let error = |bytes: &[u8]| Network::from_bytes(bytes).unwrap_err();
        let changed =
            |place: usize, byte: u8| [&bytes[..place], &[byte], &bytes[place + 1..]].concat();
        let version = bytes.windows(4).position(|text| text == b":\"1 ").unwrap() + 2;
        let bias = |value| [Tensor::flat("hidden.bias", vec![value; 64])];
        assert!(matches!(error(b""), FileError::Container(_)));
        assert!(matches!(error(&bytes[..bytes.len() - 1]), FileError::Container(_)));
        assert!(matches!(error(&changed(9000, !bytes[9000])), FileError::Damaged));
        assert!(matches!(error(&changed(version, b'2')), FileError::TooNew(2)));
        assert!(matches!(error(&write("other", &bias(0.0))), FileError::Foreign(_)));
        assert!(matches!(error(&write(KIND, &bias(0.0))), FileError::Mismatch(_)));
        let not_a_number = write(KIND, &bias(f32::NAN));
        assert!(Reader::new(KIND, &not_a_number).unwrap().values("hidden.bias", &[64]).is_err());
    }
}
