//! This test has a process to itself, because it looks at rayon's global pool.

use std::num::NonZeroUsize;

use ductus::{
    Architecture, CancellationToken, Configuration, Error, Job, JobError, Location, NetworkJob,
    NetworkSettings, RunOptions, Status,
};

#[test]
fn calls_stop_resume_and_repeat_on_threads_of_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let top = Location::new(folder.path());
    ductus::synthetic::write_archive(folder.path().join("scans"), 1, 2, 4).unwrap();
    let job = Job::new(vec![top.join("scans")], top.join("out"));

    // With no worker the job cannot end, so it is the callback that stops it.
    let idle = RunOptions { local_workers: 0, ..RunOptions::default() };
    let stop = CancellationToken::new();
    let stopped = ductus::run(job.clone(), &idle, &stop, |progress| {
        if progress.stage == "Counting pages" {
            assert_eq!((progress.done, progress.total), (0, 8));
            stop.cancel();
        }
    });
    assert!(matches!(stopped, Err(Error::Job(JobError::Stopped))), "{stopped:?}");
    assert_eq!(ductus::status(&job.out).unwrap(), Status::Unfinished);

    for (threads, encoded) in [(1, 8), (3, 0)] {
        let mut options = RunOptions::default();
        options.resources.threads = NonZeroUsize::new(threads);
        let summary = ductus::run(job.clone(), &options, &CancellationToken::new(), |_| ());
        assert_eq!(summary.unwrap().encoded, encoded);
    }
    assert_eq!(ductus::status(&job.out).unwrap(), Status::Finished { pages: 8, skipped: 0 });

    let architecture = Architecture::new(Configuration::A, 64).unwrap();
    let network = NetworkJob {
        inputs: job.inputs,
        out: top.join("network"),
        labels: None,
        preset: ductus::model::Preset::Best,
        settings: NetworkSettings { architecture, patches: 2000, seed: 0 },
        threads: NonZeroUsize::new(2),
    };
    let stop = CancellationToken::new();
    let stopped = ductus::train_network(&network, &stop, |_| stop.cancel());
    assert!(matches!(stopped, Err(Error::Stopped)), "{stopped:?}");
    let summary = ductus::train_network(&network, &CancellationToken::new(), |_| ());
    assert_eq!(summary.unwrap().classes, 8);

    let is_unused = rayon::ThreadPoolBuilder::new().build_global().is_ok();
    assert!(is_unused, "something computed outside the call's own threads");
}
