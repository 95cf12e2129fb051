//! Who wrote which page, from labels as people keep them: a table, the folders or the file names.

mod names;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use regex_lite::Regex;
use unicode_normalization::UnicodeNormalization;

pub use table::TableError;

/// Where the labels come from. It parses from a file's path, or from a rule as written below.
#[derive(Clone, Debug)]
pub enum Source {
    /// A CSV, TSV or white-space separated list of pages and their writers.
    File(PathBuf),
    /// `folder`: the folder that holds a page names its writer.
    Folder,
    /// `prefix`: the file's name up to its first `_` or `-`.
    Prefix,
    /// `pattern:REGEX`: the first group, or else the whole match, in the file's name.
    Pattern(Regex),
}

impl Source {
    /// The forms that a source takes, for a command's help.
    pub const HELP: &str = "The pages' writers: a CSV, TSV or `name writer` list; or `folder` \
        (a page's folder names its writer), `prefix` (the file name up to its first _ or -) or \
        `pattern:REGEX` (the first group in the file name)";
}

impl FromStr for Source {
    type Err = LabelError;

    fn from_str(text: &str) -> Result<Self, LabelError> {
        Ok(match (text, text.strip_prefix("pattern:")) {
            ("folder", _) => Self::Folder,
            ("prefix", _) => Self::Prefix,
            (_, Some(pattern)) => Self::Pattern(Regex::new(pattern).map_err(LabelError::Pattern)?),
            _ => Self::File(text.into()),
        })
    }
}

/// Why no labels could be had.
#[derive(Debug, thiserror::Error)]
pub enum LabelError {
    /// The file cannot be read, or does not say clearly who wrote what.
    #[error("cannot use the labels in {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: TableError,
    },
    /// The pattern is no regular expression.
    #[error("the pattern is not a valid regular expression: {0}")]
    Pattern(regex_lite::Error),
    /// A rule on names gave no page a writer.
    #[error("that rule finds no writer in any page's name; the pages have names like {example:?}")]
    NoWriterInNames {
        /// One page's id.
        example: String,
    },
}

/// The writers of a list of pages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    /// The writers' names, in the order of their first pages.
    pub writers: Vec<String>,
    /// For each page, its writer's place in `writers`.
    pub of_page: Vec<Option<u32>>,
    /// The names in the file that match no page.
    pub unmatched: Vec<String>,
}

/// Finds the writer of each page in `ids`. At least one page has a writer in the result.
pub fn read(source: &Source, ids: &[impl AsRef<str>]) -> Result<Labels, LabelError> {
    let ids: Vec<&str> = ids.iter().map(AsRef::as_ref).collect();
    match source {
        Source::File(path) => {
            table::read(path, &ids).map_err(|cause| LabelError::File { path: path.clone(), cause })
        }
        Source::Folder => from_ids(&ids, folder),
        Source::Prefix => from_ids(&ids, prefix),
        Source::Pattern(pattern) => from_ids(&ids, |id| first_group(pattern, id)),
    }
}

/// The labels that `writer_of` finds in the pages' own ids.
fn from_ids(ids: &[&str], writer_of: impl Fn(&str) -> Option<&str>) -> Result<Labels, LabelError> {
    let writers = ids.iter().map(|id| writer_of(id).filter(|writer| !writer.is_empty()));
    // Unlike in a table, letter case and spaces count: `Anna/` and `anna/` are two folders.
    let labels = Labels::new(writers, Vec::new(), str::to_owned);
    if labels.writers.is_empty() {
        let example = ids.first().copied().unwrap_or_default().to_owned();
        return Err(LabelError::NoWriterInNames { example });
    }
    Ok(labels)
}

fn folder(id: &str) -> Option<&str> {
    id.rsplit_once('/').map(|(folder, _)| folder)
}

fn prefix(id: &str) -> Option<&str> {
    file_name(id).split_once(['_', '-']).map(|(prefix, _)| prefix)
}

/// The pattern's first group in the file's name, or its whole match if it has no group.
fn first_group<'a>(pattern: &Regex, id: &'a str) -> Option<&'a str> {
    let groups = pattern.captures(file_name(id))?;
    let group = if groups.len() > 1 { groups.get(1) } else { groups.get(0) };
    Some(group?.as_str())
}

fn file_name(id: &str) -> &str {
    id.rsplit_once('/').map_or(id, |(_, name)| name)
}

impl Labels {
    /// Numbers the writers. Names with the same `identity` are one writer.
    fn new<'a>(
        names: impl Iterator<Item = Option<&'a str>>,
        unmatched: Vec<String>,
        identity: fn(&str) -> String,
    ) -> Self {
        let mut writers = Vec::new();
        let mut numbers = HashMap::new();
        let mut of_page = Vec::new();
        for name in names {
            let Some(name) = name else {
                of_page.push(None);
                continue;
            };
            // A writer is shown as they were first spelt.
            let number = numbers.entry(identity(name)).or_insert_with(|| {
                writers.push(name.nfc().collect());
                writers.len() as u32 - 1
            });
            of_page.push(Some(*number));
        }
        Self { writers, of_page, unmatched }
    }

    /// Each page that has a writer, with that writer.
    pub fn labelled(&self) -> impl Iterator<Item = (usize, u32)> {
        self.of_page.iter().enumerate().filter_map(|(page, writer)| Some((page, (*writer)?)))
    }

    /// A sentence each on the labels that match no page and the pages without a label, if any.
    pub fn warnings(&self, ids: &[impl AsRef<str>]) -> Vec<String> {
        let pages = ids.iter().zip(&self.of_page);
        let unlabelled = pages.filter(|(_, writer)| writer.is_none()).map(|(id, _)| id.as_ref());
        let unmatched = self.unmatched.iter().map(String::as_str);
        [
            sentence(unmatched.collect(), "label matches no page", "labels match no page"),
            sentence(unlabelled.collect(), "page has no label", "pages have no label"),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn sentence(names: Vec<&str>, one: &str, many: &str) -> Option<String> {
    const SHOWN: usize = 5;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
    let what = if names.len() == 1 { one } else { many };
    let more = if names.len() > SHOWN { ", …" } else { "" };
    (!names.is_empty()).then(|| format!("{} {what}: {}{more}", names.len(), shown.join(", ")))
}
