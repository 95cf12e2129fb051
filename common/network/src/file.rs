//! The network as a safetensors file, with the tensors that PyTorch would have.
//!
//! The metadata's one entry holds the format's version and a BLAKE3 checksum of the tensors. The
//! architecture follows from their shapes.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::Network;
use crate::architecture::{Architecture, Configuration, FILTERS, KERNEL};
use crate::matrix::LANES;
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
    #[error("it holds something else, not a {0} that `ductus train-network` wrote")]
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
pub(crate) type Tensor = (String, Vec<usize>, Vec<f32>);

fn checksum<'a>(tensors: impl Iterator<Item = (&'a str, &'a [u8])>) -> String {
    let mut tensors: Vec<_> = tensors.collect();
    tensors.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    for (_, bytes) in tensors {
        hasher.update(bytes);
    }
    hasher.finalize().to_string()
}

/// A file of the given `kind`. Equal tensors give equal bytes.
pub(crate) fn write(kind: &str, tensors: &[Tensor]) -> Vec<u8> {
    let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let data: Vec<Vec<u8>> = tensors.iter().map(|(_, _, values)| bytes(values)).collect();
    let named = || tensors.iter().zip(&data);
    let sum = checksum(named().map(|((name, ..), data)| (name.as_str(), data.as_slice())));
    let views = named().map(|((name, shape, _), data)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), data).expect("shapes fit their values"))
    });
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

/// One of the trunk's tensors: its name and shape in the file, its values as we hold them, and
/// where among those each of the file's values is.
type Slot<'a> = (&'static str, Vec<usize>, &'a mut [f32], Box<dyn Fn(usize) -> usize>);

fn slots(trunk: &mut Trunk) -> [Slot<'_>; 6] {
    // PyTorch puts a filter's channels before its taps, where the kernels want them after.
    let channels_last = |taps: usize| -> Box<dyn Fn(usize) -> usize> {
        Box::new(move |i| i - i % (taps * LANES) + i % taps * LANES + i / taps % LANES)
    };
    let Trunk { architecture, first, second, hidden } = trunk;
    let (side, units) = (architecture.first_kernel(), architecture.hidden());
    let windows = architecture.windows();
    let shapes = [
        vec![LANES, 1, side, side],
        vec![FILTERS, LANES, KERNEL, KERNEL],
        vec![units, FILTERS * windows],
    ];
    let [first_shape, second_shape, hidden_shape] = shapes;
    [
        ("first.weight", first_shape, first.weight.values_mut(), channels_last(side * side)),
        ("first.bias", vec![LANES], first.bias.values_mut(), channels_last(1)),
        ("second.weight", second_shape, second.weight.values_mut(), channels_last(KERNEL * KERNEL)),
        ("second.bias", vec![FILTERS], second.bias.values_mut(), channels_last(1)),
        ("hidden.weight", hidden_shape, hidden.weight.values_mut(), channels_last(windows)),
        ("hidden.bias", vec![units], hidden.bias.values_mut(), channels_last(1)),
    ]
}

impl Network {
    /// The network as a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut trunk = self.trunk.clone();
        let layers = slots(&mut trunk).map(|(name, shape, values, place)| {
            (name.to_owned(), shape, (0..values.len()).map(|i| values[place(i)]).collect())
        });
        let moments = [("mean", &self.mean), ("deviation", &self.deviation)]
            .map(|(name, values)| (name.to_owned(), vec![values.len()], values.clone()));
        write(KIND, &[&layers[..], &moments[..]].concat())
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let reader = Reader::new(KIND, bytes)?;
        let configuration = match reader.shape("first.weight").last() {
            Some(5) => Configuration::A,
            _ => Configuration::B,
        };
        let units = reader.shape("hidden.bias").first().copied().unwrap_or_default();
        let architecture = Architecture::new(configuration, units)
            .ok_or_else(|| FileError::Mismatch("hidden.bias".to_owned()))?;
        let mut trunk = Trunk::zeros(architecture);
        for (name, shape, values, place) in slots(&mut trunk) {
            for (i, value) in reader.values(name, &shape)?.into_iter().enumerate() {
                values[place(i)] = value;
            }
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
        let bias = |value| [("hidden.bias".to_owned(), vec![64], vec![value; 64])];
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
