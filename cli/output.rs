//! Tables, CSV and JSON on standard output.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
use serde::Serialize;

/// The choice among a table for people, CSV and JSON.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Format {
    /// Print one JSON value
    #[arg(long)]
    pub json: bool,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

/// A cell of a table. Only text can come from a user, and only text is escaped.
pub enum Cell {
    Text(String),
    Number(String),
}

pub fn text(text: impl Into<String>) -> Cell {
    Cell::Text(text.into())
}

pub fn number(value: impl ToString) -> Cell {
    Cell::Number(value.to_string())
}

/// A number to three decimals.
pub fn decimal(value: impl Into<f64>) -> Cell {
    number(format!("{:.3}", value.into()))
}

/// The same, or an empty cell.
pub fn optional_decimal(value: Option<impl Into<f64>>) -> Cell {
    value.map_or(number(""), decimal)
}

impl Cell {
    /// The cell without the terminal's control codes that a file's name may hold.
    fn printable(self) -> String {
        let (Self::Text(text) | Self::Number(text)) = self;
        text.replace(char::is_control, "\u{fffd}")
    }
}

impl Format {
    pub fn is_for_people(self) -> bool {
        !self.json && !self.csv
    }

    /// Prints `value` as JSON, or else the table.
    pub fn print<const N: usize>(
        self,
        value: &impl Serialize,
        header: [&str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        if self.json {
            serde_json::to_writer(&mut bytes, value)?;
            bytes.push(b'\n');
        } else if self.csv {
            write_csv(&mut bytes, header, rows)?;
        } else {
            write_table(&mut bytes, header, rows.into_iter().collect())?;
        }
        io::stdout().write_all(&bytes)
    }

    /// Adds a paragraph below a table for people.
    pub fn remark(self, remark: &str) -> io::Result<()> {
        if self.is_for_people() { writeln!(io::stdout(), "\n{remark}") } else { Ok(()) }
    }
}

fn write_csv<const N: usize>(
    out: impl Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.map(|cell| match cell {
            Cell::Text(text) => ductus::inert(&text).into_owned(),
            Cell::Number(number) => number,
        }))?;
    }
    writer.flush()
}

fn write_table<const N: usize>(
    mut out: impl Write,
    header: [&str; N],
    rows: Vec<[Cell; N]>,
) -> io::Result<()> {
    let is_number: [bool; N] = std::array::from_fn(|at| {
        rows.first().is_some_and(|row| matches!(row[at], Cell::Number(_)))
    });
    let mut lines = vec![header.map(str::to_owned)];
    lines.extend(rows.into_iter().map(|row| row.map(Cell::printable)));
    let widths: [usize; N] = std::array::from_fn(|at| {
        lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0)
    });
    for line in lines {
        let mut cells = Vec::with_capacity(N);
        for (at, cell) in line.into_iter().enumerate() {
            let padding = " ".repeat(widths[at] - cell.chars().count());
            cells.push(if is_number[at] { padding + &cell } else { cell + &padding });
        }
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

/// Writes a file that an option asked for.
pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let written = std::fs::File::create(path)
        .map(BufWriter::new)
        .and_then(|mut file| write(&mut file).and_then(|()| file.flush()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    tracing::info!("wrote {}", path.display());
    Ok(())
}
