//! A crowd of light workers, for measuring a coordinator on a machine too small for real ones.
//!
//! Usage: `crowd ADDRESS WORKERS SECONDS`. Each worker has a connection of its own, fetches every
//! model, sleeps SECONDS over each task, and sends a report of the real size with made-up
//! contents. The archive that results is worthless. At the end it prints, as JSON, the number of
//! reports and the share of the EM passes' time in which a worker had a task.

use std::{
    fs::File,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context;
use ductus_archive::{Location, Row, Shard};
use ductus_features::Descriptors;
use ductus_gmm::Totals;
use ductus_model::Model;
use ductus_proto::{
    Chunk, Client, Dialer, Outcome, Product, Task, VERSION, Work,
    wire::{self, next_reply::Next, report_request},
};
use tokio::task::JoinSet;

/// What every chunk is said to hold, and what it does hold.
const CLAIMED: u64 = 200_000;
const STORED: usize = 1000;

#[derive(Default)]
struct Tally {
    reports: u64,
    /// When each EM task was received.
    em_starts: Vec<Instant>,
    /// The newest model, parsed once for all workers.
    model: Option<(String, Arc<Model>)>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [_, address, workers, seconds] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: crowd ADDRESS WORKERS SECONDS");
    };
    let (workers, pause): (u32, _) = (workers.parse()?, Duration::from_secs_f64(seconds.parse()?));
    let (tally, mut crowd) = (Arc::new(Mutex::new(Tally::default())), JoinSet::new());
    for _ in 0..workers {
        crowd.spawn(work(Dialer::Loopback(address.clone()), pause, Arc::clone(&tally)));
    }
    crowd.join_all().await.into_iter().collect::<anyhow::Result<()>>()?;

    let Tally { reports, em_starts, .. } = &*tally.lock().unwrap();
    let (first, last) = em_starts.first().zip(em_starts.last()).context("there was no EM pass")?;
    let busy =
        (pause * em_starts.len() as u32).div_duration_f64((*last - *first + pause) * workers);
    println!(
        "{}",
        serde_json::json!({ "reports": reports, "em_reports": em_starts.len(), "busy": busy })
    );
    Ok(())
}

async fn work(dialer: Dialer, pause: Duration, tally: Arc<Mutex<Tally>>) -> anyhow::Result<()> {
    let mut client = dialer.connect().await?;
    let request = wire::JoinRequest { version: VERSION.into(), name: "light".into(), threads: 1 };
    let welcome = client.join(request).await?.into_inner();
    let (worker, mut fetched) = (welcome.worker, String::new());
    loop {
        client.heartbeat(wire::HeartbeatRequest { worker, running: Vec::new() }).await?;
        let assignment = match client.next(wire::WorkerId { worker }).await?.into_inner().next {
            None => continue,
            Some(Next::Assignment(assignment)) => assignment,
            Some(Next::Ending(_)) => {
                client.leave(wire::LeaveRequest { worker, problem: None }).await?;
                return Ok(());
            }
        };
        let task = Task::try_from(assignment.task.context("no task")?)?;
        if task.model != fetched && !task.model.is_empty() {
            fetch(&mut client, &task.model, &tally).await?;
            fetched.clone_from(&task.model);
        }
        if matches!(task.work, Work::Accumulate { .. }) {
            tally.lock().unwrap().em_starts.push(Instant::now());
        }
        let (model, folders) = (tally.lock().unwrap().model.clone(), welcome.clone());
        let invented =
            tokio::task::spawn_blocking(move || invent(&task, model.map(|m| m.1), folders));
        tokio::time::sleep(pause).await;
        let outcome = Outcome { skipped: Default::default(), product: invented.await?? };
        let result = Some(report_request::Result::Outcome(outcome.into()));
        client.report(wire::ReportRequest { worker, id: assignment.id, result }).await?;
        tally.lock().unwrap().reports += 1;
    }
}

async fn fetch(client: &mut Client, hash: &str, tally: &Mutex<Tally>) -> anyhow::Result<()> {
    let mut pieces =
        client.fetch_model(wire::ModelRequest { hash: hash.into() }).await?.into_inner();
    let mut bytes = Vec::new();
    while let Some(piece) = pieces.message().await? {
        bytes.extend_from_slice(&piece.bytes);
    }
    let newest = &mut tally.lock().unwrap().model;
    if newest.as_ref().is_none_or(|(known, _)| known != hash) {
        *newest = Some((hash.into(), Arc::new(Model::from_bytes(&bytes)?)));
    }
    Ok(())
}

/// A product that passes the coordinator's checks, for a recipe with one stream.
fn invent(
    task: &Task,
    model: Option<Arc<Model>>,
    folders: wire::JoinReply,
) -> anyhow::Result<Product> {
    let Some(model) = model else { return Ok(Product::Counts(vec![1; task.pages.len()])) };
    Ok(match &task.work {
        Work::Count => unreachable!("pages are counted before there is a model"),
        Work::Sample { .. } => {
            let dim = model.recipe().streams[0].features.dim();
            let noise = (0..STORED * dim / 32)
                .map(|i| ductus_archive::checksum(format!("{i}{}", task.pages[0].file).as_bytes()));
            let chunk =
                Chunk(vec![vec![Descriptors::new(dim, noise.collect::<String>().into_bytes())]]);
            Product::Chunk {
                name: chunk.write(&Location::from_text(folders.work_folder))?,
                descriptors: CLAIMED,
            }
        }
        Work::Accumulate { chunks } => {
            let (ubm, descriptors) = (&model.ubms()[0], CLAIMED * chunks.len() as u64);
            let mut statistics = ubm.statistics(&[]);
            statistics.descriptors = descriptors;
            statistics.zeroth.fill(descriptors as f64 / ubm.components() as f64);
            // A little narrower each pass, so that every pass has a new model to fetch.
            statistics.second.fill(0.99 * statistics.zeroth[0]);
            let totals = Totals::of_documents(ubm, &[statistics], Clone::clone)?;
            Product::Totals(vec![totals.to_bytes()])
        }
        Work::Encode { .. } => {
            // A shard of one dimension, lengthened by a hole to the size of a real one.
            let folder = Location::from_text(folders.shard_folder);
            let rows: Vec<Row> = task.pages.iter().map(|page| Row::new(page, 1)).collect();
            let shard = Shard::write(&folder, &rows, &vec![1.0; rows.len()])?;
            let bytes = shard.bytes + (4 * rows.len() * (model.dimensions() - 1)) as u64;
            File::options()
                .write(true)
                .open(format!("{folder}/{}.npy", shard.name))?
                .set_len(bytes)?;
            Product::Shard(Shard { bytes, ..shard })
        }
    })
}
