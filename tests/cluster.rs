//! The libraries as a cluster in one process: workers over real sockets, honest and not.

use std::{path::Path, sync::Arc};

use ductus_archive::Location;
use ductus_coordinator::{Coordinator, Job, Learning, ModelSource, Options, RecipeSource, Summary};
use ductus_model::{Model, Overrides, Preset, Recipe, TrainSample};
use ductus_proto::{
    Chunk, Client, Dialer, Outcome, Product, Task, VERSION, Work,
    wire::{self, next_reply::Next, report_request},
};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Code;

use crate::support::{fingerprint, vectors, with_scans};

fn recipe(preset: Preset, components: usize, sample: Option<u64>) -> Recipe {
    let overrides = Overrides {
        components: Some(components),
        train_sample: Some(sample.map_or(TrainSample::All, TrainSample::Descriptors)),
        ..Overrides::default()
    };
    let mut recipe = overrides.apply(Recipe::preset(preset)).unwrap();
    recipe.training.passes = 3;
    recipe
}

fn threads() -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(2).build().unwrap()
}

/// Starts a job on `dir/scans` that has no worker yet.
async fn coordinate(dir: &Path, out: &str, recipe: &Recipe) -> (Dialer, JoinHandle<Summary>) {
    let recipe = Some(RecipeSource::Exact(Box::new(recipe.clone())));
    let job = Job {
        model: ModelSource::Learn(Learning { recipe, ..Learning::default() }),
        ..Job::new(vec![Location::new(dir.join("scans"))], Location::new(dir.join(out)))
    };
    let options = Options { listen: Some("127.0.0.1:0".into()), ..Options::default() };
    let coordinator = Coordinator::start(job, &options, threads()).await.unwrap();
    let dialer = Dialer::Loopback(coordinator.address().unwrap().to_string());
    (dialer, tokio::spawn(async { coordinator.run(CancellationToken::new()).await.unwrap() }))
}

fn spawn_worker(dialer: &Dialer, memory: u64, stop: CancellationToken) -> JoinHandle<()> {
    let options = ductus_worker::Options {
        memory,
        ..ductus_worker::Options::new(dialer.clone(), Arc::new(threads()))
    };
    tokio::spawn(async { ductus_worker::work(options, stop).await.unwrap() })
}

async fn run(dir: &Path, out: &str, recipe: &Recipe, workers: usize, memory: u64) -> Summary {
    let (dialer, job) = coordinate(dir, out, recipe).await;
    let stop = CancellationToken::new();
    let _workers: Vec<_> =
        (0..workers).map(|_| spawn_worker(&dialer, memory, stop.clone())).collect();
    let _stop_when_done = stop.drop_guard();
    job.await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_worker_and_five_without_a_cache_give_the_same_bytes() {
    let dir = with_scans(10);
    for (preset, sample) in [(Preset::Wacv14, None), (Preset::Default, Some(30_000))] {
        let recipe = recipe(preset, 8, sample);
        let [one, five] = ["one", "five"].map(|name| format!("{preset:?}-{name}"));
        assert_eq!(run(dir.path(), &one, &recipe, 1, 1 << 30).await.encoded, 40);
        run(dir.path(), &five, &recipe, 5, 1).await;
        assert_eq!(fingerprint(&dir.path().join(one)), fingerprint(&dir.path().join(five)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shards_vector_is_the_one_that_a_query_gets() {
    let dir = with_scans(3);
    run(dir.path(), "out", &recipe(Preset::Default, 8, Some(9000)), 1, 1 << 30).await;
    let model =
        Model::from_bytes(&std::fs::read(dir.path().join("out/model.safetensors")).unwrap())
            .unwrap();
    let fresh = model.vector(&ductus_synth::page(1, 2, 3)).unwrap();
    assert_eq!(vectors(&dir.path().join("out"))["w002_3.png"], fresh);
}

#[tokio::test(flavor = "multi_thread")]
async fn statistics_past_the_default_message_size_get_through() {
    let dir = with_scans(2);
    let summary = run(dir.path(), "out", &recipe(Preset::Wacv14, 2048, None), 1, 1 << 30).await;
    assert_eq!(summary.manifest.unwrap().dimensions, 2048 * 257);
}

/// A worker that speaks the protocol by hand.
struct ScriptedWorker {
    client: Client,
    welcome: wire::JoinReply,
}

impl ScriptedWorker {
    async fn join(dialer: &Dialer, version: &str) -> Result<Self, tonic::Status> {
        let mut client = dialer.connect().await.unwrap();
        let request =
            wire::JoinRequest { version: version.into(), name: "scripted".into(), threads: 1 };
        Ok(Self { welcome: client.join(request).await?.into_inner(), client })
    }

    /// Waits for an EM task, and hands back any other.
    async fn em_task(dialer: &Dialer) -> (Self, u64, Task) {
        loop {
            let mut scripted = Self::join(dialer, VERSION).await.unwrap();
            let worker = scripted.welcome.worker;
            if let Some(Next::Assignment(given)) =
                scripted.client.next(wire::WorkerId { worker }).await.unwrap().into_inner().next
            {
                let task = Task::try_from(given.task.unwrap()).unwrap();
                if matches!(task.work, Work::Accumulate { .. }) {
                    return (scripted, given.id, task);
                }
            }
            scripted.client.leave(wire::LeaveRequest { worker, problem: None }).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    /// The totals of these chunks, for a model of one stream.
    async fn totals(&mut self, task: &Task, chunks: &[String]) -> Vec<u8> {
        let mut pieces = self
            .client
            .fetch_model(wire::ModelRequest { hash: task.model.clone() })
            .await
            .unwrap()
            .into_inner();
        let model = Model::from_bytes(&pieces.message().await.unwrap().unwrap().bytes).unwrap();
        let work = Location::from_text(self.welcome.work_folder.clone());
        let pages: Vec<_> =
            chunks.iter().flat_map(|name| Chunk::read(&work, name).unwrap().0).collect();
        ductus_gmm::Totals::of_documents(&model.ubms()[0], &pages, |page| {
            model.statistics(0, &page[0])
        })
        .unwrap()
        .to_bytes()
    }

    async fn report(&mut self, id: u64, product: Product) -> Code {
        let result = Some(report_request::Result::Outcome(
            Outcome { skipped: Default::default(), product }.into(),
        ));
        let reply = self
            .client
            .report(wire::ReportRequest { worker: self.welcome.worker, id, result })
            .await;
        reply.map_or_else(|status| status.code(), |_| Code::Ok)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn repeated_and_malformed_reports_do_not_reach_the_model() {
    let dir = with_scans(10);
    let mut recipe = recipe(Preset::Wacv14, 8, None);
    recipe.training.passes = 30;
    run(dir.path(), "calm", &recipe, 1, 1 << 30).await;

    let (dialer, job) = coordinate(dir.path(), "out", &recipe).await;
    assert_eq!(
        ScriptedWorker::join(&dialer, "0.0.0").await.err().unwrap().code(),
        Code::FailedPrecondition
    );
    // The honest worker is sent away, so that it cannot finish the scripted worker's task first.
    let stop = CancellationToken::new();
    let honest = spawn_worker(&dialer, 1 << 30, stop.clone());
    let (mut scripted, id, task) = ScriptedWorker::em_task(&dialer).await;
    stop.cancel();
    honest.await.unwrap();

    let Work::Accumulate { chunks } = &task.work else { unreachable!() };
    let right = scripted.totals(&task, chunks).await;
    let mut impossible = right.clone();
    impossible[40] ^= 1;
    let wrong = [
        Product::Counts(vec![1]),
        Product::Totals(Vec::new()),
        Product::Totals(vec![right[16..].to_vec()]),
        Product::Totals(vec![impossible]),
        Product::Totals(vec![scripted.totals(&task, &chunks[1..]).await]),
    ];
    for product in wrong {
        assert_eq!(scripted.report(id, product).await, Code::InvalidArgument);
    }
    for _ in 0..2 {
        assert_eq!(scripted.report(id, Product::Totals(vec![right.clone()])).await, Code::Ok);
    }
    scripted
        .client
        .leave(wire::LeaveRequest { worker: scripted.welcome.worker, problem: None })
        .await
        .unwrap();

    let _honest = spawn_worker(&dialer, 1 << 30, CancellationToken::new());
    job.await.unwrap();
    assert_eq!(fingerprint(&dir.path().join("out")), fingerprint(&dir.path().join("calm")));
}
