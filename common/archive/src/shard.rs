//! A shard: vectors in `NAME.npy`, and the page of each in `NAME.csv`.
//!
//! The name comes from the contents. Two workers that do the same task write the same files, and
//! no write ever changes a file that a manifest names.

use ndarray::ArrayView2;
use ndarray_npy::{ViewNpyExt, WriteNpyExt};
use serde::{Deserialize, Serialize};

use crate::{ArchiveError, Bytes, Location, Page, checksum};

/// 80 bits of a hash, in hexadecimal, which no two of an archive's shards will share.
const NAME_LENGTH: usize = 20;
/// The header that NumPy's format gives a matrix.
const HEADER_BYTES: usize = 128;

/// What is needed to find a shard in its folder, and to check it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shard {
    /// The files' name without the suffix.
    pub name: String,
    /// The number of vectors.
    pub rows: usize,
    /// The length of the `.npy` file.
    pub bytes: u64,
    /// The BLAKE3 hash of the `.npy` file.
    pub npy_blake3: String,
    /// The BLAKE3 hash of the `.csv` file.
    pub csv_blake3: String,
}

/// The page that a vector stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The page's id.
    pub id: String,
    /// Its file, below the archive's input folder.
    pub file: String,
    /// Which page of that file it is, from 0.
    pub index: u32,
    /// How many descriptors the vector was made from: a measure of how much writing there is.
    pub descriptors: u64,
    /// The degrees by which the page was turned clockwise to set it upright: 0, 90, 180 or 270.
    #[serde(default)]
    pub turn: u16,
    /// The percentage of its ink that was left out as print, rounded up.
    #[serde(default)]
    pub print: u8,
}

impl Row {
    /// The row for a vector of `page`, which was neither turned nor rid of print.
    pub fn new(page: &Page, descriptors: u64) -> Self {
        Self {
            id: page.id(),
            file: page.file.clone(),
            index: page.index,
            descriptors,
            turn: 0,
            print: 0,
        }
    }
}

/// A shard's vectors, mapped into memory.
#[derive(Debug)]
pub struct Vectors {
    bytes: Bytes,
    /// Where the numbers start, after the header.
    start: usize,
    dimensions: usize,
}

impl Shard {
    /// Writes one vector for each of `pages` into `folder`.
    ///
    /// # Panics
    /// Unless there is a page, and `vectors` has as many values for each.
    pub fn write(folder: &Location, pages: &[Row], vectors: &[f32]) -> Result<Self, ArchiveError> {
        let matrix = ArrayView2::from_shape((pages.len(), vectors.len() / pages.len()), vectors);
        let mut npy = Vec::with_capacity(HEADER_BYTES + size_of_val(vectors));
        matrix.expect("a row for each page").write_npy(&mut npy).expect("memory takes every write");
        let csv = to_csv(pages);
        let npy_blake3 = checksum(&npy);
        let csv_blake3 = checksum(&csv);
        let name = Self::name_for(&npy_blake3, &csv_blake3);
        let shard =
            Self { name, rows: pages.len(), bytes: npy.len() as u64, npy_blake3, csv_blake3 };
        shard.file(folder, "csv").write(&csv)?;
        shard.file(folder, "npy").write(&npy)?;
        Ok(shard)
    }

    fn name_for(npy_blake3: &str, csv_blake3: &str) -> String {
        checksum(format!("{npy_blake3}{csv_blake3}").as_bytes())[..NAME_LENGTH].to_owned()
    }

    /// Whether the name is the one that these contents get, and so is safe in a path.
    pub fn is_well_named(&self) -> bool {
        self.name == Self::name_for(&self.npy_blake3, &self.csv_blake3)
    }

    /// The name of the shard that a file so called would belong to.
    pub(crate) fn owner(file_name: &str) -> Option<&str> {
        let name = file_name.strip_suffix(".npy").or(file_name.strip_suffix(".csv"))?;
        (name.len() == NAME_LENGTH && name.bytes().all(|b| b.is_ascii_hexdigit())).then_some(name)
    }

    fn file(&self, folder: &Location, suffix: &str) -> Location {
        folder.join(&format!("{}.{suffix}", self.name))
    }

    /// Whether both files are in `folder`, and the vectors have their full length.
    pub fn is_present(&self, folder: &Location) -> Result<bool, ArchiveError> {
        let whole =
            self.file(folder, "npy").entry()?.is_some_and(|entry| entry.bytes == self.bytes);
        Ok(whole && self.file(folder, "csv").entry()?.is_some())
    }

    /// The page of each vector, checked against the checksum.
    pub fn pages(&self, folder: &Location) -> Result<Vec<Row>, ArchiveError> {
        let file = self.file(folder, "csv");
        let bytes = file.read_if_present()?.filter(|bytes| checksum(bytes) == self.csv_blake3);
        let rows = bytes.and_then(|bytes| from_csv(&bytes).ok());
        rows.filter(|rows| rows.len() == self.rows).ok_or(ArchiveError::DamagedShard(file))
    }

    /// The vectors, checked against the checksum.
    pub fn vectors(&self, folder: &Location) -> Result<Vectors, ArchiveError> {
        let vectors = self.vectors_unchecked(folder)?;
        self.check(&vectors, folder).map(|()| vectors)
    }

    /// Compares `vectors`, which were read from `folder`, with the checksum.
    pub fn check(&self, vectors: &Vectors, folder: &Location) -> Result<(), ArchiveError> {
        let intact = checksum(&vectors.bytes) == self.npy_blake3;
        intact.then_some(()).ok_or_else(|| ArchiveError::DamagedShard(self.file(folder, "npy")))
    }

    /// The vectors, with only their shape checked, for reading a few rows of a large shard.
    pub fn vectors_unchecked(&self, folder: &Location) -> Result<Vectors, ArchiveError> {
        let file = self.file(folder, "npy");
        let bytes = match file.map() {
            Err(error) if error.is_not_found() => return Err(ArchiveError::DamagedShard(file)),
            other => other?,
        };
        let view = ArrayView2::<f32>::view_npy(&bytes).ok();
        let view =
            view.filter(|v| v.nrows() == self.rows && !v.is_empty() && v.is_standard_layout());
        let (rows, dimensions) = view.ok_or(ArchiveError::DamagedShard(file))?.dim();
        Ok(Vectors { start: bytes.len() - size_of::<f32>() * rows * dimensions, bytes, dimensions })
    }
}

impl Vectors {
    /// The length of a vector.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// All vectors, one after another.
    pub fn as_slice(&self) -> &[f32] {
        bytemuck::cast_slice(&self.bytes[self.start..])
    }

    /// One vector.
    pub fn row(&self, index: usize) -> &[f32] {
        &self.as_slice()[index * self.dimensions..][..self.dimensions]
    }
}

pub(crate) fn to_csv<T: Serialize>(rows: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.serialize(row).expect("rows are flat records");
    }
    writer.into_inner().expect("memory takes every write")
}

pub(crate) fn from_csv<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> csv::Result<Vec<T>> {
    csv::Reader::from_reader(bytes).deserialize().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_reads_back_and_any_damage_is_noticed() {
        let guard = tempfile::tempdir().unwrap();
        let folder = Location::new(guard.path());
        let page = Page { file: "a, \"b\".tif".into(), index: 0, count: 2, bytes: 1, modified: 1 };
        let pages: Vec<Row> = page.siblings(2).map(|page| Row::new(&page, 9)).collect();
        let shard = Shard::write(&folder, &pages, &[1.0, 0.0, 0.6, 0.8]).unwrap();
        assert_eq!(shard.pages(&folder).unwrap()[1].id, "a, \"b\".tif#2");
        assert_eq!(shard.vectors(&folder).unwrap().row(1), [0.6, 0.8]);

        for suffix in ["npy", "csv"] {
            let file = shard.file(&folder, suffix);
            let intact = file.read().unwrap();
            for at in 0..intact.len() {
                let mut flipped = intact.clone();
                flipped[at] ^= 4;
                for damaged in [&flipped[..], &intact[..at]] {
                    file.write_unsynced(damaged).unwrap();
                    let error =
                        shard.vectors(&folder).and_then(|_| shard.pages(&folder)).unwrap_err();
                    assert!(matches!(error, ArchiveError::DamagedShard(named) if named == file));
                }
            }
            file.write(&intact).unwrap();
        }
    }
}
