//! Who can join a job, and what can be seen of it.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
};

use crate::{
    process::Process,
    support::{SMALL, assert_says, ductus, fail, json, succeed, with_scans},
};

#[test]
fn other_machines_need_tls_and_a_token() {
    let dir = with_scans(1);
    assert_says(&fail(dir.path(), "run scans --out out --listen 0.0.0.0:0"), "--join-file");
    assert!(!dir.path().join("out").exists());
}

#[test]
fn only_the_jobs_own_join_file_lets_a_worker_in() {
    let dir = with_scans(2);
    let path = dir.path();
    let serve = "--listen 127.0.0.1:0 --join-file join.json --local-workers 0";
    let mut coordinator = Process::start(path, &format!("run scans --out out {SMALL} {serve}"));
    let address = coordinator.wait_for("Listening for workers on");
    for secret in ["join.json", "join.json.key"] {
        assert_eq!(fs::metadata(path.join(secret)).unwrap().permissions().mode() & 0o777, 0o600);
    }

    let mut forged: serde_json::Value =
        serde_json::from_slice(&fs::read(path.join("join.json")).unwrap()).unwrap();
    let token = std::mem::replace(&mut forged["token"], "0".repeat(64).into());
    fs::write(path.join("forged.json"), forged.to_string()).unwrap();
    assert_says(&fail(path, "worker --join-file forged.json"), "the token is wrong");
    assert_says(&fail(path, "status --join-file forged.json"), "the token is wrong");
    succeed(path, "join-file other.json");
    assert_says(
        &fail(path, &format!("worker --join-file other.json --coordinator {address} --wait 0")),
        "certificate",
    );
    assert_says(&fail(path, &format!("worker --coordinator {address} --wait 0")), "gave up");
    assert_eq!(json(path, "status --join-file join.json")["workers"], serde_json::json!([]));

    let (_, worker_log) = succeed(path, "worker --join-file join.json");
    assert!(!(coordinator.exits(0) + &worker_log).contains(token.as_str().unwrap()));
}

#[test]
fn a_worker_waits_for_its_coordinator_whose_port_serves_metrics_and_health() {
    let dir = with_scans(2);
    let mut coordinator =
        Process::start(dir.path(), "run scans --out out --listen 127.0.0.1:0 --local-workers 0");
    let address = coordinator.wait_for("Listening for workers on");
    coordinator.wait_for("Counting pages");

    let mut socket = std::net::TcpStream::connect(&address).unwrap();
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    assert_says(&reply, "\nductus_workers 0\n");
    assert_says(&reply, "\nductus_stage_size{stage=\"Counting pages\",unit=\"files\"} 8\n");

    let health = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let endpoint =
            tonic::transport::Endpoint::from_shared(format!("http://{address}")).unwrap();
        let mut client =
            tonic_health::pb::health_client::HealthClient::new(endpoint.connect().await.unwrap());
        client
            .check(tonic_health::pb::HealthCheckRequest::default())
            .await
            .unwrap()
            .into_inner()
            .status()
    });
    assert_eq!(health, tonic_health::pb::health_check_response::ServingStatus::Serving);

    coordinator.kill();
    // The second time there is nothing to do, which the worker must still hear.
    for _ in 0..2 {
        let mut early = Process::start(dir.path(), &format!("worker --coordinator {address}"));
        early.wait_for("Waiting for the coordinator");
        succeed(
            dir.path(),
            &format!("run scans --out out {SMALL} --listen {address} --local-workers 0"),
        );
        early.exits(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_without_listen_has_no_socket_to_join() {
    let dir = with_scans(10);
    let mut run = Process::start(dir.path(), "run scans --out out");
    run.wait_for("Sampling descriptors");
    run.signal("STOP");
    let open = fs::read_dir(format!("/proc/{}/fd", run.id())).unwrap();
    let open: Vec<_> = open.filter_map(|fd| fs::read_link(fd.unwrap().path()).ok()).collect();
    assert!(open.iter().any(|target| target.ends_with(".ductus")));
    let tables = ["tcp", "tcp6"]
        .map(|name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    for inode in tables.concat().lines().filter_map(|line| line.split_whitespace().nth(9)) {
        assert!(!open.contains(&format!("socket:[{inode}]").into()));
    }
}

#[test]
fn s3_without_credentials_is_refused_before_any_request() {
    let dir = with_scans(1);
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ours = format!("http://{}", server.local_addr().unwrap());
    let mut command = ductus(dir.path(), "run scans --out s3://bucket/out");
    command.env_clear().env("AWS_ENDPOINT", &ours).env("AWS_METADATA_ENDPOINT", &ours);
    assert_says(&String::from_utf8(command.output().unwrap().stderr).unwrap(), "AWS_ACCESS_KEY_ID");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}
