//! The one form in which descriptors are passed, cached and stored.

/// Rows of one byte a dimension.
///
/// Extractors quantise at once, so a descriptor is the same whether it is fresh, cached or read
/// back from storage. What a byte means is up to the extractor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptors {
    dim: usize,
    bytes: Vec<u8>,
}

impl Descriptors {
    /// Wraps rows of `dim` bytes.
    ///
    /// # Panics
    /// If `dim` is zero or `bytes` is not a whole number of rows.
    pub fn new(dim: usize, bytes: Vec<u8>) -> Self {
        assert!(dim > 0 && bytes.len().is_multiple_of(dim), "not whole rows of {dim} bytes");
        Self { dim, bytes }
    }

    /// The length of a row.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dim
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// All rows, one after another.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The memory that these `sets` take together.
    pub fn total_bytes<'a>(sets: impl IntoIterator<Item = &'a Self>) -> u64 {
        sets.into_iter().map(|set| set.bytes.len() as u64).sum()
    }

    /// The rows, in order.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.dim)
    }

    /// A copy of the rows with these indices.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut bytes = Vec::new();
        for index in indices {
            bytes.extend_from_slice(&self.bytes[index * self.dim..][..self.dim]);
        }
        Self { dim: self.dim, bytes }
    }

    /// Adds the rows of `other`, which must be as long as ours.
    pub fn append(&mut self, other: &Self) {
        assert_eq!(self.dim, other.dim, "rows of different lengths");
        self.bytes.extend_from_slice(&other.bytes);
    }
}
