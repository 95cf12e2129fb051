//! Adapting the model to each page, and writing the vectors as a shard.

use std::collections::BTreeMap;

use ductus_archive::{Location, Page, Row, Shard};
use ductus_model::{Description, Model};
use ductus_proto::{Product, Reuse, supervector_folder};
use rayon::prelude::*;

use super::task_pages::TaskPages;
use crate::{
    attempt::Attempt,
    error::TaskError,
    pages::{PageResult, describe},
    state::WorkerState,
};

struct PageVector {
    values: Vec<f32>,
    row: Row,
}

pub(super) fn encode(
    attempt: &Attempt,
    model: &Model,
    pages: &mut TaskPages,
    whiten: bool,
    reuse: &[Reuse],
) -> Result<Product, TaskError> {
    // EM is over by now.
    attempt.state.chunks.clear();
    let mut vectors = BTreeMap::new();
    for stored in reuse {
        vectors.extend(read_stored(attempt.state, model, stored)?);
    }
    vectors.retain(|position, _| !pages.skipped.contains_key(position));

    let to_read = pages.remaining().filter(|(position, _)| !vectors.contains_key(position));
    let (positions, to_read): (Vec<_>, Vec<_>) = to_read.unzip();
    let results = describe(attempt, model, &to_read, |page, description| {
        page_vector(model, page, &description, whiten)
    })?;
    vectors.extend(pages.skip_failures(positions, results));
    if vectors.is_empty() {
        return Ok(Product::Nothing);
    }

    let mut rows = Vec::new();
    let mut values = Vec::with_capacity(vectors.len() * model.dimensions());
    for (position, vector) in vectors {
        // A stored vector may have been made under another name for the page.
        let Row { descriptors, turn, print, .. } = vector.row;
        rows.push(Row { turn, print, ..Row::new(&pages.all[position as usize], descriptors) });
        values.extend(vector.values);
    }
    attempt.check_cancelled()?;
    Ok(Product::Shard(Shard::write(&folder(attempt.state, whiten), &rows, &values)?))
}

fn page_vector(
    model: &Model,
    page: &Page,
    description: &Description,
    whiten: bool,
) -> PageResult<PageVector> {
    let Description { streams, corrections } = description;
    let supervector = model.supervector(streams);
    let values = if whiten { model.whiten(supervector) } else { supervector };
    let is_finite = values.iter().all(|value| value.is_finite());
    if !is_finite || values.iter().all(|&value| value == 0.0) {
        return Err("its descriptors give no vector".into());
    }
    let row = Row {
        turn: 90 * u16::from(corrections.quarter_turns),
        print: (100.0 * corrections.print_share).ceil() as u8,
        ..Row::new(page, streams.iter().map(|set| set.len() as u64).sum())
    };
    Ok(PageVector { values, row })
}

/// The whitened vectors that a shard has for the task, with their pages' positions in it.
fn read_stored(
    state: &WorkerState,
    model: &Model,
    stored: &Reuse,
) -> Result<Vec<(u32, PageVector)>, TaskError> {
    let folder = folder(state, stored.whitened);
    let rows = stored.shard.pages(&folder)?;
    let vectors = stored.shard.vectors(&folder)?;
    let copies = stored.rows.par_iter().map(|&(position, row)| {
        let values = vectors.row(row as usize).to_vec();
        let values = if stored.whitened { values } else { model.whiten(values) };
        (position, PageVector { values, row: rows[row as usize].clone() })
    });
    Ok(state.threads.install(|| copies.collect()))
}

/// The folder of the archive's shards, or of those that hold supervectors.
fn folder(state: &WorkerState, whitened: bool) -> Location {
    if whitened { state.shard_folder.clone() } else { supervector_folder(&state.work_folder) }
}
