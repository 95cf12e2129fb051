//! Finds the pages that a name in a list stands for.
//!
//! Lists name a page by its id, or with the suffix dropped or changed, in another letter case,
//! with Windows separators, or with more or fewer folders in front.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// How well a name fits a page. A better fit overrides a worse one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The end of the page's path, which other folders may share.
    Tail,
    /// The page's whole path, spelt another way.
    Loose,
    /// The page's whole path, or its file's, as it is.
    Exact,
}

/// The pages, by every name that they may go by.
pub(super) struct Names<'a> {
    /// By id, and by file.
    exact: HashMap<&'a str, Vec<usize>>,
    /// By the same, in their [`plain_spelling`] and without a suffix.
    loose: HashMap<String, Vec<usize>>,
    /// By the loose names, less one or more leading folders.
    tails: HashMap<String, Vec<usize>>,
}

impl<'a> Names<'a> {
    pub(super) fn new(ids: &[&'a str]) -> Self {
        let mut names =
            Self { exact: HashMap::new(), loose: HashMap::new(), tails: HashMap::new() };
        for (page, &id) in ids.iter().enumerate() {
            names.insert(id, page);
            // The name of a file with several pages stands for them all.
            let (file, _) = split_page_number(id);
            if file != id {
                names.insert(file, page);
            }
        }
        names
    }

    fn insert(&mut self, name: &'a str, page: usize) {
        self.exact.entry(name).or_default().push(page);
        let key = without_suffix(&plain_spelling(name));
        for tail in tails(&key) {
            self.tails.entry(tail.to_owned()).or_default().push(page);
        }
        self.loose.entry(key).or_default().push(page);
    }

    /// The pages that `name` stands for, and how well it fits them.
    pub(super) fn find(&self, name: &str) -> Option<(Fit, &[usize])> {
        if let Some(pages) = self.exact.get(name) {
            return Some((Fit::Exact, pages));
        }
        // `scan.v2` may be a name without its suffix, so it is tried whole first.
        let name = plain_spelling(name);
        self.find_loosely(&name).or_else(|| self.find_loosely(&without_suffix(&name)))
    }

    fn find_loosely(&self, key: &str) -> Option<(Fit, &[usize])> {
        if let Some(pages) = self.loose.get(key) {
            return Some((Fit::Loose, pages));
        }
        // The list has fewer folders in front than the id.
        if let Some(pages) = self.tails.get(key) {
            return Some((Fit::Tail, pages));
        }
        // The list has more. The name then still holds the page's whole path.
        let pages = tails(key).find_map(|tail| self.loose.get(tail))?;
        Some((Fit::Loose, pages))
    }
}

/// Splits `book.tif#2` into `book.tif` and `#2`.
pub(super) fn split_page_number(id: &str) -> (&str, &str) {
    match id.rfind('#') {
        Some(at) if is_number(&id[at + 1..]) => id.split_at(at),
        _ => (id, ""),
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Lower case, with `/` between folders and accents composed: systems differ in all three.
fn plain_spelling(name: &str) -> String {
    let name = name.to_lowercase().replace('\\', "/");
    name.trim_start_matches("./").nfc().collect()
}

/// Drops `.tif` or `.jp2`, but not the `.2` or `.12r` that tells two leaves apart.
fn without_suffix(name: &str) -> String {
    let (file, page) = split_page_number(name);
    match file.rsplit_once('.') {
        Some((stem, end)) if is_suffix(end) => format!("{stem}{page}"),
        _ => name.to_owned(),
    }
}

fn is_suffix(text: &str) -> bool {
    (3..=4).contains(&text.len())
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// `b/c` and `c`, for `a/b/c`.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}
