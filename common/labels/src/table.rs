//! Reads a list of pages and writers without being told its layout.
//!
//! The pages' own names settle the layout: the right separator and column are those under which
//! most cells name a page. The writer is in the column headed so, or in the only other one.

use std::collections::BTreeSet;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::names::{Fit, Names, split_page_number};
use super::{Labels, folder};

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
    // This follows a byte-order mark, so it reads UTF-16 too.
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
        .filter_map(|table| table.page_column(&names).map(|(column, score)| (score, table, column)))
        .max_by_key(|(score, ..)| *score)
        .ok_or_else(|| TableError::NoPages { example: ids.first().unwrap_or(&"").to_string() })?;
    let (first_row, writer_column) = table.writer_column(page_column, &names)?;

    let mut entries: Vec<Option<Entry>> = vec![None; ids.len()];
    let mut unmatched = Vec::new();
    for row in &table.rows[first_row..] {
        let name = cell(row, page_column);
        let writer = cell(row, writer_column);
        let has_writer = !is_nobody(writer);
        let is_one_page = !split_page_number(name).1.is_empty();
        // A page without a writer matters only as an exception to the row for its file.
        if name.is_empty() || !has_writer && !is_one_page {
            continue;
        }
        let Some((fit, pages)) = names.find(name) else {
            if has_writer {
                unmatched.push(name.to_owned());
            }
            continue;
        };
        if fit == Fit::Tail {
            refuse_several_folders(name, pages, ids)?;
        }
        let entry = Entry { writer, priority: Priority { is_one_page, has_writer, fit } };
        for &page in pages {
            entries[page] = Some(prevailing(entries[page], entry, ids[page])?);
        }
    }
    let writers = entries
        .iter()
        .map(|entry| entry.filter(|entry| entry.priority.has_writer).map(|entry| entry.writer));
    let labels = Labels::new(writers, unmatched, identity);
    if labels.writers.is_empty() { Err(TableError::NoWriters) } else { Ok(labels) }
}

/// What one row says about a page.
#[derive(Clone, Copy)]
struct Entry<'a> {
    writer: &'a str,
    priority: Priority,
}

/// Decides between rows that name the same page. The fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    /// A row for one page overrides a row for its whole file.
    is_one_page: bool,
    has_writer: bool,
    fit: Fit,
}

/// The entry that holds for `page`. Two of equal priority must agree on the writer.
fn prevailing<'a>(
    earlier: Option<Entry<'a>>,
    later: Entry<'a>,
    page: &str,
) -> Result<Entry<'a>, TableError> {
    let Some(earlier) = earlier else { return Ok(later) };
    if later.priority > earlier.priority {
        return Ok(later);
    }
    let both_count = later.priority == earlier.priority && later.priority.has_writer;
    if both_count && identity(earlier.writer) != identity(later.writer) {
        let writers = [earlier.writer, later.writer].map(str::to_owned);
        return Err(TableError::TwoWriters { page: page.into(), writers });
    }
    Ok(earlier)
}

fn is_nobody(writer: &str) -> bool {
    NO_WRITER.iter().any(|word| writer.eq_ignore_ascii_case(word))
}

fn refuse_several_folders(name: &str, pages: &[usize], ids: &[&str]) -> Result<(), TableError> {
    match pages.iter().find(|&&page| folder(ids[page]) != folder(ids[pages[0]])) {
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

/// A cell without the white space and the quotes that the CSV reader has left on it.
fn clean(cell: &str) -> String {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || c.is_control());
    // A quote after a space, or a single one, is no quote to a CSV reader.
    let unquoted =
        ['"', '\''].iter().find_map(|&quote| cell.strip_prefix(quote)?.strip_suffix(quote));
    // A leading ' is how text that starts like a formula is kept from a spreadsheet.
    let unescaped = cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']));
    unquoted.or(unescaped).unwrap_or(cell).to_owned()
}

/// A cell that names a page.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Mention {
    page: usize,
    fit: Fit,
    /// Whether its row has another cell, which could hold the writer.
    has_more_cells: bool,
}

/// How well a column serves as the pages' column. The fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ColumnScore {
    /// With the wrong separator a row stays one cell, even if that cell names a page.
    with_more_cells: usize,
    /// A column of numbers may fit pages called `1.png`, but less well than their own names.
    total_fit: usize,
}

impl ColumnScore {
    fn of(mentions: &BTreeSet<Mention>) -> Self {
        Self {
            with_more_cells: mentions.iter().filter(|mention| mention.has_more_cells).count(),
            total_fit: mentions.iter().map(|mention| 1 + mention.fit as usize).sum(),
        }
    }
}

/// The text as read with one separator.
struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    fn split(text: &str, separator: u8) -> Self {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true);
        let mut rows = Vec::new();
        // A flexible reader of valid text in memory has no way to fail.
        for record in reader.from_reader(text.as_bytes()).into_records().flatten() {
            // Several spaces in a row are one separator.
            let cells = record.iter().filter(|cell| separator != b' ' || !cell.is_empty());
            rows.push(cells.map(clean).collect());
        }
        Self { rows }
    }

    fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The column that names most pages, and how good a reading of the file that is.
    fn page_column(&self, names: &Names) -> Option<(usize, ColumnScore)> {
        // Sets, so that a writer's name that happens to fit a page does not count once a row.
        let mut columns = vec![BTreeSet::new(); self.width()];
        for row in &self.rows {
            for (mentions, name) in columns.iter_mut().zip(row) {
                if let Some((fit, pages)) = names.find(name) {
                    mentions.insert(Mention { page: pages[0], fit, has_more_cells: row.len() > 1 });
                }
            }
        }
        let scores = columns.iter().map(ColumnScore::of).enumerate();
        // Of equal maxima the last is returned, so going backwards prefers the leftmost column.
        scores.rev().max_by_key(|&(_, score)| score).filter(|(_, score)| score.total_fit > 0)
    }

    /// The first row of data, and the column that holds its writer.
    fn writer_column(
        &self,
        page_column: usize,
        names: &Names,
    ) -> Result<(usize, usize), TableError> {
        let mut page_rows = self
            .rows
            .iter()
            .enumerate()
            .filter(|(_, row)| names.find(cell(row, page_column)).is_some())
            .peekable();
        // The header is sought upwards from the first page, since a title may stand above it.
        let above = &self.rows[..page_rows.peek().map_or(0, |&(at, _)| at)];
        for (at, row) in above.iter().enumerate().rev() {
            if let Some(column) = headed_writer_column(row, page_column) {
                return Ok((at + 1, column));
            }
        }

        // With no such heading, the writer must be in the only other column that holds anything.
        let mut filled = BTreeSet::new();
        for (_, row) in page_rows {
            filled.extend(
                (0..row.len()).filter(|&column| column != page_column && !row[column].is_empty()),
            );
        }
        let header = above.iter().rposition(|row| is_page_heading(cell(row, page_column)));
        match (filled.first(), filled.len()) {
            (Some(&column), 1) => Ok((header.map_or(0, |at| at + 1), column)),
            (None, _) => Err(TableError::NoWriters),
            (_, columns) => Err(TableError::WhichColumn { columns }),
        }
    }
}

/// The column that `row` heads as the writer's, if it is a header.
fn headed_writer_column(row: &[String], page_column: usize) -> Option<usize> {
    if cell(row, page_column).is_empty() {
        return None;
    }
    // Only a whole heading counts: a row for a page that is not here may have a writer `Hand 2`.
    WRITER_HEADINGS.iter().find_map(|heading| {
        (0..row.len()).find(|&column| column != page_column && is_heading(&row[column], heading))
    })
}

/// Whether `cell` heads the pages' column. With a dot or a digit, as in `page1.png`, it is a name.
fn is_page_heading(cell: &str) -> bool {
    let heading = cell.to_lowercase();
    PAGE_HEADINGS.iter().any(|word| heading.contains(word))
        && !heading.contains(|c: char| c == '.' || c.is_ascii_digit())
}

/// Whether `cell` is `heading`, perhaps as in `Writer ID` or `writer_name`.
fn is_heading(cell: &str, heading: &str) -> bool {
    let letters = cell.to_lowercase().replace([' ', '_', '-', '.', ':'], "");
    let rest = letters.strip_prefix(heading);
    rest.is_some_and(|rest| ["", "s", "id", "name", "no", "number", "label"].contains(&rest))
}
