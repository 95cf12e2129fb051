//! A job's status in Prometheus's text format. It holds numbers and stage names, and no user's text.

use ductus_proto::wire::JobStatus;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4";

pub fn render(status: &JobStatus) -> String {
    let stage = format!("{{stage=\"{}\",unit=\"{}\"}}", status.stage, status.unit);
    let threads: u64 = status.workers.iter().map(|worker| u64::from(worker.threads)).sum();
    let seconds_left = status.seconds_left.unwrap_or(f64::NAN);
    let metrics = [
        ("stage_done", &*stage, "Units of the stage that are done", status.done as f64),
        ("stage_size", &stage, "Units in the stage", status.total as f64),
        ("stage_per_second", &stage, "Units done a second", status.per_second),
        ("stage_seconds_left", &stage, "Estimated time to the stage's end", seconds_left),
        ("stage_skipped_pages", &stage, "Pages that gave nothing", status.skipped as f64),
        ("workers", "", "Workers that are members", status.workers.len() as f64),
        ("worker_threads", "", "Their threads", threads as f64),
        ("tasks_done_total", "", "Tasks that counted", status.tasks_done as f64),
        ("tasks_lost_total", "", "Leases that ran out", status.tasks_lost as f64),
        ("tasks_failed_total", "", "Failures and refused reports", status.tasks_failed as f64),
    ];
    let lines = metrics.map(|(name, labels, help, value)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        format!("# HELP ductus_{name} {help}.\n# TYPE ductus_{name} {kind}\nductus_{name}{labels} {value}\n")
    });
    lines.concat()
}
