//! Who is let in, and the limits.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

const TOKEN: &str = "0123456789abcdef";

#[test]
fn another_host_another_origin_and_a_wrong_token_are_refused() {
    let work = tempfile::tempdir().unwrap();
    let exposed = refusal_of(
        driftwise("serve --host 0.0.0.0 --model starter-resnet")
            .env_remove("DRIFTWISE_TOKEN")
            .current_dir(&work),
    );
    assert!(exposed.contains("DRIFTWISE_TOKEN"));

    let Server { client, .. } =
        &Server::start(work.path(), &format!("--model {TINY_TEXT} --token {TOKEN} --allow-host proxy.test"));
    let (bearer, origin) = (format!("Bearer {TOKEN}"), format!("http://{}", client.address));
    let token = ("Authorization", bearer.as_str());
    for (route, headers, expected) in [
        ("/health", &[][..], 200),
        ("/v1/status", &[], 401),
        ("/metrics", &[("Authorization", "Bearer 0123456789abcdeX")], 401),
        ("/v1/status", &[token, ("Origin", &origin)], 200),
        ("/v1/status", &[token, ("Host", "proxy.test"), ("Origin", "https://proxy.test")], 200),
        ("/v1/status", &[token, ("Host", "other.test")], 403),
        ("/v1/status", &[token, ("Host", "localhost.other.test")], 403),
        ("/v1/status", &[token, ("Origin", "http://127.0.0.1:1")], 403),
        ("/v1/status", &[token, ("Origin", "null")], 403),
    ] {
        assert_eq!(client.send(route, headers, None).unwrap().0, expected, "{route} {headers:?}");
    }
}

fn first_line(client: &Client, request: &str) -> String {
    let mut stream = TcpStream::connect(&client.address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[test]
fn what_is_past_a_limit_or_can_not_be_read_is_refused_with_its_reason() {
    let work = tempfile::tempdir().unwrap();
    let Server { client, .. } = &Server::start(work.path(), &format!("--model {TINY_TEXT} --queue 4"));
    for (route, body, status, expected) in [
        ("/v1/predict", json!({ "text": "a".repeat(20_001) }), 413, "20000 characters"),
        ("/v1/predict", json!({ "texts": vec!["a"; 5] }), 413, "may have 4 inputs"),
        ("/v1/predict", json!({ "txt": "a" }), 400, "unknown field `txt`"),
        ("/v1/predict", json!({ "text": "a", "texts": [] }), 400, "exactly one"),
        ("/v1/predict", json!({ "image": "AAAA" }), 400, "reads text"),
        ("/v1/feedback", json!({ "id": u64::MAX, "answer": "yes" }), 404, "no question"),
        ("/v2/predict", json!({}), 404, "/openapi.json"),
    ] {
        let (found, body) = client.try_post(route, body).unwrap();
        assert!(found == status && body["error"].as_str().unwrap().contains(expected), "{found} {body}");
    }
    // Refused by its header alone.
    assert_eq!(
        first_line(
            client,
            "POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n"
        ),
        "HTTP/1.1 413"
    );
    let held: Vec<_> = (0..530).map(|_| TcpStream::connect(&client.address).unwrap()).collect();
    assert_eq!(first_line(client, "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"), "HTTP/1.1 503");
    drop(held);

    let Server { client, .. } = &Server::start(work.path(), "--model starter-resnet --state images");
    let mut huge = Vec::new();
    image::GrayImage::new(8000, 7000)
        .write_to(&mut std::io::Cursor::new(&mut huge), image::ImageFormat::Png)
        .unwrap();
    for (image, status) in [(&huge[..], 413), (&huge[..20], 400)] {
        assert_eq!(
            client.send("/v1/predict", &[("Content-Type", "image/png")], Some(image)).unwrap().0,
            status
        );
    }
}

#[test]
fn a_full_queue_answers_429_and_then_serves_again() {
    let work = tempfile::tempdir().unwrap();
    let Server { client, .. } =
        &Server::start(work.path(), &format!("--model {TINY_TEXT} --queue 4 --method tent --set steps=100"));
    let status = || client.try_post("/v1/predict", json!({ "texts": vec!["you are a fool"; 4] })).unwrap().0;
    let statuses: std::collections::BTreeSet<u16> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|_| scope.spawn(|| [status(), status(), status()])).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!((statuses, status()), ([200, 429].into(), 200));
}
