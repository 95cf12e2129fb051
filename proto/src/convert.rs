//! Conversions between messages and domain types. What comes off the wire is checked here.

use ductus_archive::{Location, Page, Shard};

use crate::{
    Outcome, Product, Reuse, Task, Work,
    wire::{self, outcome, task},
};

/// The coordinator makes a record for each page, so a wild count must not exhaust its memory.
const MOST_PAGES_A_FILE: u32 = 1 << 20;

/// A message that no honest peer of our version sends.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed message: {0}")]
pub struct Malformed(pub &'static str);

fn require(holds: bool, otherwise: &'static str) -> Result<(), Malformed> {
    holds.then_some(()).ok_or(Malformed(otherwise))
}

/// Names end up in paths, so they must be hashes.
fn chunk_name(name: String) -> Result<String, Malformed> {
    let is_hash = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    require(is_hash, "a chunk's name is not a hash").map(|()| name)
}

impl From<Shard> for wire::Shard {
    fn from(Shard { name, rows, bytes, npy_blake3, csv_blake3 }: Shard) -> Self {
        Self { name, rows: rows as u64, bytes, npy_blake3, csv_blake3 }
    }
}

impl TryFrom<wire::Shard> for Shard {
    type Error = Malformed;

    fn try_from(message: wire::Shard) -> Result<Self, Malformed> {
        let wire::Shard { name, rows, bytes, npy_blake3, csv_blake3 } = message;
        let shard = Self { name, rows: rows as usize, bytes, npy_blake3, csv_blake3 };
        require(shard.is_well_named(), "a shard's name is not its hash").map(|()| shard)
    }
}

impl From<Page> for wire::Page {
    fn from(Page { file, index, count, bytes, modified }: Page) -> Self {
        Self { file, index, count, bytes, modified }
    }
}

impl From<wire::Page> for Page {
    fn from(wire::Page { file, index, count, bytes, modified }: wire::Page) -> Self {
        Self { file, index, count, bytes, modified }
    }
}

impl From<Reuse> for wire::Reuse {
    fn from(Reuse { shard, whitened, rows }: Reuse) -> Self {
        let (positions, rows) = rows.into_iter().unzip();
        Self { shard: Some(shard.into()), whitened, positions, rows }
    }
}

/// Reads the rows to reuse for a task that has this many `pages`.
fn checked_reuse(message: wire::Reuse, pages: usize) -> Result<Reuse, Malformed> {
    let wire::Reuse { shard, whitened, positions, rows } = message;
    let shard = Shard::try_from(shard.ok_or(Malformed("no shard to reuse"))?)?;
    let in_range = positions.len() == rows.len()
        && positions.iter().all(|&position| (position as usize) < pages)
        && rows.iter().all(|&row| (row as usize) < shard.rows);
    require(in_range, "a reused row is out of range")?;
    Ok(Reuse { shard, whitened, rows: positions.into_iter().zip(rows).collect() })
}

impl From<Task> for wire::Task {
    fn from(Task { model, root, pages, work }: Task) -> Self {
        let work = match work {
            Work::Count => task::Work::Count(wire::Empty {}),
            Work::Sample { per_page, keep } => task::Work::Sample(wire::Sample { per_page, keep }),
            Work::Accumulate { chunks } => task::Work::Accumulate(wire::Accumulate { chunks }),
            Work::Encode { whiten, reuse } => {
                let reuse = reuse.into_iter().map(Into::into).collect();
                task::Work::Encode(wire::Encode { whiten, reuse })
            }
        };
        let pages = pages.into_iter().map(Into::into).collect();
        Self { model, root: root.to_string(), pages, work: Some(work) }
    }
}

impl TryFrom<wire::Task> for Task {
    type Error = Malformed;

    fn try_from(wire::Task { model, root, pages, work }: wire::Task) -> Result<Self, Malformed> {
        let work = match work.ok_or(Malformed("a task without work"))? {
            task::Work::Count(_) => Work::Count,
            task::Work::Sample(wire::Sample { per_page, keep }) => Work::Sample { per_page, keep },
            task::Work::Accumulate(wire::Accumulate { chunks }) => Work::Accumulate {
                chunks: chunks.into_iter().map(chunk_name).collect::<Result<_, _>>()?,
            },
            task::Work::Encode(wire::Encode { whiten, reuse }) => {
                let reuse = reuse.into_iter().map(|stored| checked_reuse(stored, pages.len()));
                Work::Encode { whiten, reuse: reuse.collect::<Result<_, _>>()? }
            }
        };
        let pages = pages.into_iter().map(Into::into).collect();
        Ok(Self { model, root: Location::from_text(root), pages, work })
    }
}

impl From<Outcome> for wire::Outcome {
    fn from(Outcome { skipped, product }: Outcome) -> Self {
        let product = match product {
            Product::Nothing => None,
            Product::Counts(pages) => Some(outcome::Product::Counts(wire::Counts { pages })),
            Product::Chunk { name, descriptors } => {
                Some(outcome::Product::Chunk(wire::Chunk { name, descriptors }))
            }
            Product::Totals(streams) => Some(outcome::Product::Totals(wire::Totals { streams })),
            Product::Shard(shard) => Some(outcome::Product::Shard(shard.into())),
        };
        Self { skipped: skipped.into_iter().collect(), product }
    }
}

impl Outcome {
    /// Reads a worker's answer to `task`, which must be of the right kind and account for every
    /// page exactly once.
    pub fn answering(task: &Task, message: wire::Outcome) -> Result<Self, Malformed> {
        for (&position, reason) in &message.skipped {
            require((position as usize) < task.pages.len(), "a skipped page is unknown")?;
            require(!reason.is_empty(), "a skipped page has no reason")?;
        }
        let kept = task.pages.len() - message.skipped.len();
        let product = match (&task.work, message.product) {
            (Work::Accumulate { .. }, Some(outcome::Product::Totals(totals))) => {
                Product::Totals(totals.streams)
            }
            (Work::Count, Some(outcome::Product::Counts(wire::Counts { pages })))
                if pages.len() == kept
                    && pages.iter().all(|count| (1..=MOST_PAGES_A_FILE).contains(count)) =>
            {
                Product::Counts(pages)
            }
            (Work::Sample { .. }, Some(outcome::Product::Chunk(chunk))) if kept > 0 => {
                Product::Chunk { name: chunk_name(chunk.name)?, descriptors: chunk.descriptors }
            }
            (Work::Encode { .. }, Some(outcome::Product::Shard(shard)))
                if kept > 0 && shard.rows == kept as u64 =>
            {
                Product::Shard(shard.try_into()?)
            }
            (Work::Sample { .. } | Work::Encode { .. }, None) if kept == 0 => Product::Nothing,
            _ => return Err(Malformed("the report does not answer its task")),
        };
        Ok(Self { skipped: message.skipped.into_iter().collect(), product })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(work: Work) -> Task {
        let page = Page { file: "a.tif".into(), index: 0, count: 1, bytes: 9, modified: -4 };
        Task {
            model: "m".into(),
            root: Location::new("/scans"),
            pages: page.siblings(2).collect(),
            work,
        }
    }

    #[test]
    fn tasks_survive_the_wire() {
        let guard = tempfile::tempdir().unwrap();
        let row = ductus_archive::Row::new(&task(Work::Count).pages[0], 1);
        let shard = Shard::write(&Location::new(guard.path()), &[row], &[1.0]).unwrap();
        let reuse =
            |row| vec![Reuse { shard: shard.clone(), whitened: true, rows: vec![(1, row)] }];
        let cross = |work| Task::try_from(wire::Task::from(task(work)));
        for work in [
            Work::Count,
            Work::Sample { per_page: Some(7), keep: true },
            Work::Accumulate { chunks: vec!["0af3".into()] },
            Work::Encode { whiten: true, reuse: reuse(0) },
        ] {
            assert_eq!(cross(work.clone()), Ok(task(work)));
        }
        assert!(cross(Work::Encode { whiten: true, reuse: reuse(1) }).is_err());
        assert!(cross(Work::Accumulate { chunks: vec!["../model".into()] }).is_err());
    }

    #[test]
    fn a_report_must_account_for_every_page() {
        let answer = |work, skipped: &[u32], product| {
            let skipped = skipped.iter().map(|&at| (at, "blank".to_owned())).collect();
            Outcome::answering(&task(work), Outcome { skipped, product }.into()).is_ok()
        };
        let encode = || Work::Encode { whiten: true, reuse: Vec::new() };
        assert!(answer(Work::Count, &[1], Product::Counts(vec![3])));
        assert!(answer(encode(), &[0, 1], Product::Nothing));
        assert!(!answer(Work::Count, &[], Product::Counts(vec![3])));
        assert!(!answer(Work::Count, &[], Product::Counts(vec![3, 0])));
        assert!(!answer(Work::Count, &[2], Product::Counts(vec![3])));
        assert!(!answer(encode(), &[0], Product::Nothing));
        assert!(!answer(encode(), &[], Product::Counts(vec![1, 1])));
    }
}
