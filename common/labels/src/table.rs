//! Reads a list of pages and writers without being told its layout.
//!
//! The pages' own names settle the layout: the right separator and column are those under which
//! most cells name a page. The writer is in the column headed so, or in the only other one.

use std::collections::BTreeSet;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::Labels;
use super::names::{Fit, Names, split_page_number};

/// Headings of the writer's column, the surest first.
const WRITER_HEADINGS: [&str; 7] = ["writer", "scribe", "hand", "label", "author", "class", "wid"];
/// Words in the heading of the pages' column.
const PAGE_HEADINGS: [&str; 8] = ["path", "file", "page", "image", "scan", "name", "id", "doc"];
/// What people enter when they do not know the writer. These pages are not by one hand.
const NO_WRITER: [&str; 7] = ["", "?", "-", "n/a", "#n/a", "unknown", "unidentified"];

/// What is wrong with a file of labels.
#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// The file cannot be read.
    #[error("{0}")]
    Io(#[from] std::io::Error),
    /// The file is a workbook, or text in a legacy encoding.
    #[error("it is not UTF-8 text; in a spreadsheet, save it as \"CSV UTF-8\"")]
    NotText,
    /// No cell names a page.
    #[error("no row names a page; rows should look like \"{example},WRITER\"")]
    NoPages {
        /// One page's id.
        example: String,
    },
    /// The pages are there, without writers.
    #[error("it names pages, but gives none of them a writer")]
    NoWriters,
    /// Several columns might hold the writer.
    #[error("{columns} columns could hold the writer; head the right one \"writer\"")]
    WhichColumn {
        /// How many.
        columns: usize,
    },
    /// A bare name fits pages in several folders.
    #[error("{name:?} could be {:?} or {:?}; give its folder too", pages[0], pages[1])]
    WhichPage {
        /// The name in the file.
        name: String,
        /// Two pages that it fits.
        pages: [String; 2],
    },
    /// A page is listed twice, with different writers.
    #[error("{page:?} has two writers, {:?} and {:?}; keep one", writers[0], writers[1])]
    TwoWriters {
        /// The page's id.
        page: String,
        /// The writers.
        writers: [String; 2],
    },
}

pub(super) fn read(path: &Path, ids: &[&str]) -> Result<Labels, TableError> {
    let bytes = std::fs::read(path)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(TableError::NotText);
    }
    parse(&text, ids)
}

pub(super) fn parse(text: &str, ids: &[&str]) -> Result<Labels, TableError> {
    let names = Names::new(ids);
    // Of equally good readings the last wins, so the space, which names may hold, comes first.
    let (_, table, page_column) = (b" |,;\t".iter())
        .map(|&separator| Table::split(text, separator))
        .filter_map(|table| table.page_column(&names).map(|(merit, at)| (merit, table, at)))
        .max_by_key(|(merit, ..)| *merit)
        .ok_or_else(|| TableError::NoPages { example: ids.first().unwrap_or(&"").to_string() })?;
    let (first_row, writer_column) = table.writer_column(page_column, &names)?;

    let mut best: Vec<Option<(_, &str)>> = vec![None; ids.len()];
    let mut unmatched = Vec::new();
    for row in &table.rows[first_row..] {
        let (name, writer) = (cell(row, page_column), cell(row, writer_column));
        let is_one_page = !split_page_number(name).1.is_empty();
        // A page without a writer matters only as an exception to the row for its file.
        if name.is_empty() || is_nobody(writer) && !is_one_page {
            continue;
        }
        let Some((fit, pages)) = names.find(name) else {
            unmatched.extend((!is_nobody(writer)).then(|| name.to_owned()));
            continue;
        };
        if fit == Fit::Tail {
            refuse_several_folders(name, pages, ids)?;
        }
        // A row for one page overrides a row for its whole file.
        let fit = (is_one_page, !is_nobody(writer), fit);
        for &page in pages {
            match best[page] {
                Some((other_fit, _)) if other_fit > fit => {}
                Some((other_fit, other)) if other_fit == fit => {
                    if !is_nobody(writer) && identity(other) != identity(writer) {
                        let writers = [other, writer].map(str::to_owned);
                        return Err(TableError::TwoWriters { page: ids[page].into(), writers });
                    }
                }
                _ => best[page] = Some((fit, writer)),
            }
        }
    }
    let writers = best.iter().map(|best| Some((*best)?.1).filter(|writer| !is_nobody(writer)));
    let labels = Labels::new(writers, unmatched, identity);
    if labels.writers.is_empty() { Err(TableError::NoWriters) } else { Ok(labels) }
}

fn is_nobody(writer: &str) -> bool {
    NO_WRITER.iter().any(|word| writer.eq_ignore_ascii_case(word))
}

fn refuse_several_folders(name: &str, pages: &[usize], ids: &[&str]) -> Result<(), TableError> {
    let folder = |page: usize| ids[page].rsplit_once('/').map(|(folder, _)| folder);
    match pages.iter().find(|&&page| folder(page) != folder(pages[0])) {
        Some(&other) => Err(TableError::WhichPage {
            name: name.to_owned(),
            pages: [ids[pages[0]].into(), ids[other].into()],
        }),
        None => Ok(()),
    }
}

/// `Anna  Roth` and `anna roth` are one writer, but the sigla `A` and `a` are two.
fn identity(writer: &str) -> String {
    let name: String = writer.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect();
    if name.chars().count() > 2 { name.to_lowercase() } else { name }
}

fn cell(row: &[String], column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

/// The text as read with one separator.
struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    fn split(text: &str, separator: u8) -> Self {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true);
        // A quote after a space, or a single one, is no quote to a CSV reader.
        let clean = |cell: &str| {
            let cell = cell.trim_matches(|c: char| c.is_whitespace() || c.is_control());
            let bare = ['"', '\''].iter().find_map(|&q| cell.strip_prefix(q)?.strip_suffix(q));
            // This is how text that starts like a formula is kept from a spreadsheet.
            let escaped = cell.strip_prefix('\'').filter(|c| c.starts_with(['=', '+', '-', '@']));
            bare.or(escaped).unwrap_or(cell).to_owned()
        };
        let cells = |record: csv::StringRecord| {
            record.iter().filter(|cell| separator != b' ' || !cell.is_empty()).map(clean).collect()
        };
        // A flexible reader of valid text in memory has no way to fail.
        Self {
            rows: reader.from_reader(text.as_bytes()).into_records().flatten().map(cells).collect(),
        }
    }

    fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The column that names most pages, and how good a reading of the file that is.
    fn page_column(&self, names: &Names) -> Option<((usize, usize), usize)> {
        let mut columns = vec![BTreeSet::new(); self.width()];
        for row in &self.rows {
            for (column, name) in columns.iter_mut().zip(row) {
                column.extend(names.find(name).map(|(fit, pages)| (pages[0], fit, row.len() > 1)));
            }
        }
        // A column of numbers may fit pages called `1.png`, but less well than their own names.
        let merit = |found: &BTreeSet<(usize, Fit, bool)>| {
            let with_writer = found.iter().filter(|(.., has_more_cells)| *has_more_cells).count();
            (with_writer, found.iter().map(|&(_, fit, _)| 1 + fit as usize).sum::<usize>())
        };
        let merits = columns.iter().map(merit).zip(0..columns.len());
        merits.rev().max_by_key(|&(merit, _)| merit).filter(|&((_, fit), _)| fit > 0)
    }

    /// The first row of data, and the column that holds its writer.
    fn writer_column(
        &self,
        page_column: usize,
        names: &Names,
    ) -> Result<(usize, usize), TableError> {
        let is_page = |row: &Vec<String>| names.find(cell(row, page_column)).is_some();
        let first_page = self.rows.iter().position(is_page).unwrap_or(0);
        let above = || self.rows[..first_page].iter().enumerate().rev();

        for (at, row) in above().filter(|(_, row)| !cell(row, page_column).is_empty()) {
            // A row of data for a page that is not here may well have a writer called `Hand 2`.
            let headed = |heading: &&str| {
                (0..row.len()).find(|&c| c != page_column && is_heading(&row[c], heading))
            };
            if let Some(column) = WRITER_HEADINGS.iter().find_map(headed) {
                return Ok((at + 1, column));
            }
        }

        let filled: BTreeSet<usize> = (self.rows.iter().filter(|row| is_page(row)))
            .flat_map(|row| (0..row.len()).filter(|&c| c != page_column && !row[c].is_empty()))
            .collect();
        let header = above().find(|(_, row)| {
            let heading = cell(row, page_column).to_lowercase();
            PAGE_HEADINGS.iter().any(|word| heading.contains(word))
                && !heading.contains(|c: char| c == '.' || c.is_ascii_digit())
        });
        match (filled.first(), filled.len()) {
            (Some(&column), 1) => Ok((header.map_or(0, |(at, _)| at + 1), column)),
            (None, _) => Err(TableError::NoWriters),
            (_, columns) => Err(TableError::WhichColumn { columns }),
        }
    }
}

/// Whether `cell` is `heading`, perhaps as in `Writer ID` or `writer_name`.
fn is_heading(cell: &str, heading: &str) -> bool {
    let letters = cell.to_lowercase().replace([' ', '_', '-', '.', ':'], "");
    let rest = letters.strip_prefix(heading);
    rest.is_some_and(|rest| ["", "s", "id", "name", "no", "number", "label"].contains(&rest))
}
