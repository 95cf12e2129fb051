//! Whom the server answers, and with what. `.ci/browser/run` drives the page itself.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use ductus::Archive;
use ductus_web::Server;

use super::{new_scan, with_archive};
use crate::support::{SMALL, succeed};

/// Sends a request with a body of that many bytes, and returns the response's status.
fn status(host: &str, request: &str, headers: &str, body: usize) -> u16 {
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {body}\r\n\r\n").unwrap();
    stream.write_all(&vec![0; body]).unwrap();
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start[9..]).parse().unwrap()
}

fn image_request(token: &str, source: &str) -> String {
    format!("GET /{token}api/image?size=thumbnail&source={source}")
}

#[test]
fn only_the_user_gets_answers_and_only_about_the_archive() {
    let dir = with_archive(2);
    new_scan(dir.path(), "private.png", 9, 1);
    let archive = Archive::open(dir.path().join("out")).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(Server::bind(archive, 0, ToString::to_string)).unwrap();
    let link = server.link();
    runtime.spawn(server.run());

    let (host, token) = link.strip_prefix("http://").unwrap().split_once('/').unwrap();
    assert!(host.starts_with("127.0.0.1:") && token.len() > 30, "{link}");
    let ours = format!("Host: {host}");
    let page = image_request(token, "page:w001_1.png");

    assert_eq!(status(host, &page, &ours, 0), 200);
    assert_eq!(
        status(host, &page, "Host: localhost:9000\r\nOrigin: http://localhost:9000", 0),
        200
    );
    assert_eq!(status(host, &page.replace(token, ""), &ours, 0), 403);
    assert_eq!(status(host, &page.replace(&token[..8], "00000000"), &ours, 0), 403);
    assert_eq!(status(host, &page, "Host: 127.0.0.1.example", 0), 403);
    assert_eq!(status(host, &page, &format!("{ours}\r\nOrigin: http://127.0.0.1:1"), 0), 403);

    let private = dir.path().join("private.png").display().to_string();
    for source in ["page:../private.png", &format!("page:{private}"), &private, "upload:0:0"] {
        assert_eq!(status(host, &image_request(token, source), &ours, 0), 404, "{source}");
    }
    // A job may replace the archive under a server.
    succeed(dir.path(), &format!("run scans --out out {SMALL} --seed 5 --retrain"));
    for request in ["search?source=page:w001_1.png&top=3&region=0,0,100%25,70%25", "hands"] {
        assert_eq!(status(host, &format!("GET /{token}api/{request}"), &ours, 0), 200, "{request}");
    }

    let upload = format!("POST /{token}api/uploads?name=a.png");
    assert_eq!(status(host, &upload, &ours, 100), 422);
    assert_eq!(status(host, &upload, &ours, (256 << 20) + 1), 413);
}
