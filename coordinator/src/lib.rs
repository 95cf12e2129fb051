//! Drives a job and leases its tasks to workers.
