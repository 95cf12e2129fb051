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

/// A number to three decimals, or an empty cell.
pub fn decimal(value: Option<impl Into<f64>>) -> Cell {
    number(value.map_or(String::new(), |value| format!("{:.3}", value.into())))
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
            Cell::Text(text) => ductus_archive::inert(&text).into_owned(),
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
    // A file's name may hold a terminal's control codes.
    let shown =
        |(Cell::Text(text) | Cell::Number(text)): Cell| text.replace(char::is_control, "\u{fffd}");
    let lines: Vec<[String; N]> = [header.map(str::to_owned)]
        .into_iter()
        .chain(rows.into_iter().map(|row| row.map(shown)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0)
    });
    for line in lines {
        let pad = |at: usize| {
            let padding = " ".repeat(widths[at] - line[at].chars().count());
            if is_number[at] { padding + &line[at] } else { line[at].clone() + &padding }
        };
        writeln!(out, "{}", (0..N).map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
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
