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
    exact: HashMap<&'a str, Vec<usize>>,
    loose: HashMap<String, Vec<usize>>,
    tails: HashMap<String, Vec<usize>>,
}

impl<'a> Names<'a> {
    pub(super) fn new(ids: &[&'a str]) -> Self {
        let mut names =
            Self { exact: HashMap::new(), loose: HashMap::new(), tails: HashMap::new() };
        for (page, &id) in ids.iter().enumerate() {
            let file = split_page_number(id).0;
            for name in [Some(id), (file != id).then_some(file)].into_iter().flatten() {
                names.exact.entry(name).or_default().push(page);
                let key = without_suffix(&fold(name));
                for tail in tails(&key) {
                    names.tails.entry(tail.to_owned()).or_default().push(page);
                }
                names.loose.entry(key).or_default().push(page);
            }
        }
        names
    }

    pub(super) fn find(&self, name: &str) -> Option<(Fit, &[usize])> {
        if let Some(pages) = self.exact.get(name) {
            return Some((Fit::Exact, pages));
        }
        // `scan.v2` may be a name without its suffix, so it is tried whole first.
        let folded = fold(name);
        [&folded, &without_suffix(&folded)].into_iter().find_map(|key| {
            let whole = self.loose.get(key).map(|pages| (Fit::Loose, pages));
            let shorter = || self.tails.get(key).map(|pages| (Fit::Tail, pages));
            let longer = || Some((Fit::Loose, tails(key).find_map(|tail| self.loose.get(tail))?));
            whole.or_else(shorter).or_else(longer).map(|(fit, pages)| (fit, pages.as_slice()))
        })
    }
}

/// Splits `book.tif#2` into `book.tif` and `#2`.
pub(super) fn split_page_number(id: &str) -> (&str, &str) {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    id.split_at(id.rfind('#').filter(|&at| is_number(&id[at + 1..])).unwrap_or(id.len()))
}

fn fold(name: &str) -> String {
    let name = name.to_lowercase().replace('\\', "/");
    name.trim_start_matches("./").nfc().collect()
}

/// Drops `.tif` or `.jp2`, but not the `.2` or `.12r` that tells two leaves apart.
fn without_suffix(name: &str) -> String {
    let (file, page) = split_page_number(name);
    let is_suffix = |text: &str| {
        (3..=4).contains(&text.len())
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.bytes().all(|b| b.is_ascii_alphanumeric())
    };
    let stem = file.rsplit_once('.').filter(|(_, end)| is_suffix(end)).map_or(file, |(s, _)| s);
    format!("{stem}{page}")
}

/// `b/c` and `c`, for `a/b/c`.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}
