//! A page of the input, by where it is.

use serde::{Deserialize, Serialize};

/// One page of one file, and that file's size and age when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Page {
    /// The file's path below the input folder.
    pub file: String,
    /// Which of the file's pages this is, from 0.
    pub index: u32,
    /// How many pages the file has. A fresh listing says 1 until they are counted.
    pub count: u32,
    /// The file's length.
    pub bytes: u64,
    /// When the file was last written, in microseconds since 1970.
    pub modified: i64,
}

impl Page {
    /// The name by which users know the page: its path, and `#2` for the second of several.
    pub fn id(&self) -> String {
        match self.count {
            1 => self.file.clone(),
            _ => format!("{}#{}", self.file, self.index + 1),
        }
    }

    /// All pages of this page's file, which has `count` of them.
    pub fn siblings(&self, count: u32) -> impl Iterator<Item = Self> + use<> {
        let page = Self { count, ..self.clone() };
        (0..count).map(move |index| Self { index, ..page.clone() })
    }

    /// Whether both were listed from a file of the same size and age.
    pub fn is_unchanged(&self, earlier: &Self) -> bool {
        (self.bytes, self.modified) == (earlier.bytes, earlier.modified)
    }
}
