use std::net::TcpListener;
use std::thread;

use super::*;

const HELLO_MD5: Checksum = Checksum::Md5("5d41402abc4b2a76b9719d911017c592");

/// Answers one request with each response in turn. The thread gives back the requests.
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

fn response(head: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n").as_bytes(), body]
        .concat()
}

#[test]
fn a_broken_download_is_not_used_and_resumes() {
    let (url, requests) =
        server(vec![response("200 OK", 5, b"hel"), response("206 Partial Content", 2, b"lo")]);
    let folder = tempfile::tempdir().unwrap();
    let (download, path) = (Download { url, token: None, checksum: HELLO_MD5 }, folder.path().join("file"));
    assert!(download.to(&path).is_err() && !path.exists());
    download.to(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"hello");
    assert!(requests.join().unwrap()[1].contains("bytes=3-"));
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
        let error =
            Download { url: server(vec![answer]).0, token: None, checksum: HELLO_MD5 }.to(&path).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!path.exists() && fs::read(path.with_extension("partial")).unwrap().is_empty());
    }
}

#[test]
fn an_archive_is_unpacked_and_removed() {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    let mut header = tar::Header::new_gnu();
    header.set_size(5);
    header.set_mode(0o644);
    builder.append_data(&mut header, "batches/test.bin", &b"hello"[..]).unwrap();
    let archive = builder.into_inner().unwrap().finish().unwrap();

    let (url, _) = server(vec![response("200 OK", archive.len(), &archive)]);
    let folder = tempfile::tempdir().unwrap();
    Published { url, file: "batches.tar.gz", checksum: Checksum::Unknown, unpacks_to: &["batches"] }
        .fetch_into(folder.path())
        .unwrap();
    assert_eq!(fs::read(folder.path().join("batches/test.bin")).unwrap(), b"hello");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn an_error_page_leaves_the_part_that_had_arrived() {
    let page = response("200 OK", 6, b"<html>");
    let (url, _) =
        server(vec![response("200 OK", 5, b"hel"), page, response("206 Partial Content", 2, b"lo")]);
    let folder = tempfile::tempdir().unwrap();
    let (download, path) = (Download { url, token: None, checksum: HELLO_MD5 }, folder.path().join("file"));
    assert!(download.to(&path).is_err() && download.to(&path).is_err());
    download.to(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"hello");
}
