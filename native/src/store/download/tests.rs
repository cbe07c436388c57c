use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::*;

const HELLO_MD5: Checksum = Checksum::Md5("5d41402abc4b2a76b9719d911017c592");

/// Starts a server that answers one request with each response in turn. Its thread returns the requests.
fn server(responses: Vec<Vec<u8>>) -> (&'static str, thread::JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/file", listener.local_addr().unwrap()).leak();
    let serve = move |response: Vec<u8>| {
        let (mut stream, _) = listener.accept().unwrap();
        let request =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(&response).unwrap();
        request
    };
    (url, thread::spawn(|| responses.into_iter().map(serve).collect()))
}

fn twice_at_once(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        scope.spawn(&work);
        work();
    });
}

fn response(head: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").as_bytes(), body]
        .concat()
}

fn hello() -> Vec<u8> {
    response("200 OK", 5, b"hello")
}

fn download(url: &str) -> Download<'_> {
    Download { url, token: None, checksum: HELLO_MD5 }
}

fn published(url: &'static str) -> Published {
    Published { url, file: "file", checksum: HELLO_MD5, unpacks_to: &[], fallback: None }
}

#[test]
fn a_broken_download_resumes_while_it_gets_further_and_else_at_the_next_call() {
    let part = |left: usize, body: &[u8]| response("206 Partial Content", left, body);
    let (url, requests) =
        server(vec![response("200 OK", 5, b"he"), part(3, b"l"), part(2, b""), part(2, b"lo")]);
    let folder = tempfile::tempdir().unwrap();
    let (download, path) = (download(url), folder.path().join("file"));
    assert!(download.to(&path).is_err() && !path.exists());
    download.to(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"hello");
    let requests = requests.join().unwrap();
    assert!(requests[1].contains("bytes=2-") && requests[3].contains("bytes=3-"));
}

#[test]
fn wrong_content_is_refused_and_not_kept() {
    for (answer, expected) in [
        (response("200 OK", 5, b"jello"), "checksum"),
        (response("200 OK\r\nContent-Type: text/html", 5, b"hello"), "web page"),
        (response("200 OK", 17, b"\n<!DOCTYPE html>."), "web page"),
        (response("404 Not Found", 0, b""), "404"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let error = download(server(vec![answer]).0).to(&path).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!path.exists() && fs::read(path.with_extension("partial")).unwrap().is_empty());
    }
}

#[test]
fn two_at_once_fetch_and_unpack_an_archive_once_and_remove_it() {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    let mut header = tar::Header::new_gnu();
    header.set_size(5);
    header.set_mode(0o644);
    builder.append_data(&mut header, "batches/test.bin", &b"hello"[..]).unwrap();
    let archive = builder.into_inner().unwrap().finish().unwrap();

    let (url, _) = server(vec![response("200 OK", archive.len(), &archive)]);
    let folder = tempfile::tempdir().unwrap();
    let (file, checksum) = ("batches.tar.gz", Checksum::Unknown);
    let published = Published { file, checksum, unpacks_to: &["batches"], ..published(url) };
    twice_at_once(|| published.fetch_into(folder.path()).unwrap());
    assert_eq!(fs::read(folder.path().join("batches/test.bin")).unwrap(), b"hello");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_error_page_leaves_the_part_that_had_arrived() {
    let page = response("200 OK", 6, b"<html>");
    let (url, _) =
        server(vec![response("200 OK", 5, b"hel"), page, response("206 Partial Content", 2, b"lo")]);
    let folder = tempfile::tempdir().unwrap();
    let (download, path) = (download(url), folder.path().join("file"));
    assert!(download.to(&path).is_err());
    download.to(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"hello");
}

/// Downloads `hello` through these responses, retrying while it fails, and returns the requests.
fn fetch_through(responses: Vec<Vec<u8>>, token: Option<&str>) -> Vec<String> {
    let (tries, (url, requests), folder) = (responses.len(), server(responses), tempfile::tempdir().unwrap());
    let (download, path) = (Download { url, token, checksum: Checksum::Unknown }, folder.path().join("file"));
    assert!((0..tries).any(|_| download.to(&path).is_ok()));
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"hello".to_vec(), 1));
    requests.join().unwrap().iter().map(|request| request.to_lowercase()).collect()
}

#[test]
fn a_file_that_changed_or_a_range_that_does_not_fit_starts_again() {
    let (broken, whole) = (response("200 OK\r\nETag: \"old\"", 9, b"jelly b"), hello());
    assert!(fetch_through(vec![broken.clone(), whole.clone()], None)[1].contains("if-range: \"old\""));
    for misfit in [
        response("206 Partial Content\r\nContent-Range: bytes 0-1/5", 2, b"he"),
        response("416 Range Not Satisfiable\r\nContent-Range: bytes */5", 0, b""),
    ] {
        assert!(!fetch_through(vec![broken.clone(), misfit, whole.clone()], None)[2].contains("range"));
    }
}

#[test]
fn a_busy_server_is_asked_four_more_times_and_no_more() {
    let busy = |status: &str| response(&format!("{status}\r\nRetry-After: 0"), 0, b"");
    let folder = tempfile::tempdir().unwrap();
    let fetch = |responses| download(server(responses).0).to(&folder.path().join("file"));
    let refusal = |responses| fetch(responses).unwrap_err().to_string();
    assert!(refusal(vec![busy("503 Busy"); 5]).contains("answered 503"));
    assert!(refusal(vec![response("429 Slow\r\nRetry-After: 9999", 0, b"")]).contains("answered 429"));
    fetch(vec![busy("429 Slow"), busy("500 Oops"), busy("502 Oops"), busy("504 Late"), hello()]).unwrap();
}

#[test]
fn a_token_is_not_sent_on_to_another_host() {
    let (other, seen) = server(vec![hello()]);
    let away =
        response(&format!("302 Found\r\nLocation: {}", other.replace("127.0.0.1", "localhost")), 0, b"");
    assert!(fetch_through(vec![away], Some("secret"))[0].contains("bearer secret"));
    assert!(!seen.join().unwrap()[0].contains("secret"));
}

#[test]
fn two_at_once_fetch_a_file_once() {
    let (url, folder) = (server(vec![hello()]).0, tempfile::tempdir().unwrap());
    let published = published(url);
    twice_at_once(|| published.fetch_into(folder.path()).unwrap());
    assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"hello");
}

#[test]
fn a_second_source_stands_in_for_a_publisher_that_fails_and_results_say_so() {
    let of = |responses| published(server(responses).0);
    let fallback = Box::leak(Box::new(of(vec![hello()])));
    let answers = vec![response("404 Not Found", 0, b""), hello()];
    let (published, folder) =
        (Published { fallback: Some((fallback, "a copy")), ..of(answers) }, tempfile::tempdir().unwrap());
    let path = folder.path().join("file");
    for expected in [Some("a copy"), None] {
        published.fetch_into(folder.path()).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"hello");
        assert_eq!(published.note_on(&path).as_deref(), expected);
        fs::remove_file(&path).unwrap();
    }
}
