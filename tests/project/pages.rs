//! A game's page, served from a folder or from the program, and what is kept out of it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::Path;

use worldkeep::server::{Config, Server, Web};

use crate::{assert_fails, worldkeep};

fn serve(root: &Path, web: impl Into<Option<Web>>) -> Server {
    let mut config = Config::new(root.join("data"));
    config.listen.set_port(0);
    config.web = web.into();
    Server::start(config).unwrap()
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn header(&self, name: &str) -> &str {
        let mut lines = self.head.lines().filter_map(|line| line.split_once(": "));
        lines.find(|(found, _)| *found == name).map_or("", |(_, value)| value)
    }
}

/// Over a bare socket, since a client library would tidy the path.
fn ask(server: &Server, line: &str, headers: &str) -> Answer {
    let mut socket = TcpStream::connect(server.addresses().quic).unwrap();
    let request =
        format!("{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

#[test]
fn a_folders_files_are_served_with_their_types_and_as_they_are_now() {
    let root = tempfile::tempdir().unwrap();
    let web = root.path().join("web");
    write(&web, "health", "a route comes first");
    let server = serve(root.path(), Web::Folder(web.clone()));
    let large = "0123456789".repeat(30_000);
    for (file, url, kind) in [
        ("index.html", "/?name=ada", "text/html; charset=utf-8"),
        ("maps/index.html", "/maps/", "text/html; charset=utf-8"),
        ("game.js", "/game.js", "text/javascript; charset=utf-8"),
        ("rules.wasm", "/rules.wasm", "application/wasm"),
        ("art/é tree.PNG", "/art/%C3%A9%20tree.PNG", "image/png"),
        ("level", "/level", "application/octet-stream"),
    ] {
        write(&web, file, &format!("{file}{large}"));
        let answer = ask(&server, &format!("GET {url}"), "");
        assert_eq!((answer.status, answer.header("content-type")), (200, kind), "{url}");
        assert!(answer.body == format!("{file}{large}"), "{url}");
    }
    assert_eq!(ask(&server, "GET /maps?at=1", "").header("location"), "./maps/?at=1");
    assert!(ask(&server, "GET /health", "").body.contains("ok"));
    assert_eq!(ask(&server, "POST /game.js", "").status, 404);

    let head = ask(&server, "HEAD /game.js", "");
    assert_eq!((head.header("content-length"), head.body.as_str()), ("300007", ""));
    let held = format!("if-none-match: {}\r\n", head.header("etag"));
    assert_eq!(ask(&server, "GET /game.js", &held).status, 304);
    write(&web, "game.js", "edited");
    assert_eq!(ask(&server, "GET /game.js", &held).body, "edited");
}

#[test]
fn nothing_hidden_or_outside_the_folder_is_served() {
    let root = tempfile::tempdir().unwrap();
    let web = root.path().join("web");
    for file in ["web/.env", "web/.git/config", "web/art/map", "web-notes", "web/v1/notes"] {
        write(root.path(), file, file);
    }
    for (link, to) in
        [("out", "../web-notes"), ("saves", "../data"), ("env", ".env"), ("in", "art")]
    {
        symlink(to, web.join(link)).unwrap();
    }
    let server = serve(root.path(), Web::Folder(web.clone()));
    assert_eq!(ask(&server, "GET /in/map", "").body, "web/art/map");
    let absolute = format!("/{}/web-notes", root.path().display());
    for url in [
        "/.env",
        "/%2eenv",
        "/.git/config",
        "/../web-notes",
        "/art/%2e%2e/%2e%2e/web-notes",
        "/art%2f..%2f..%2fdata%2fadmin.token",
        &absolute,
        "/out",
        "/saves/admin.token",
        "/env",
        "/art/",
        "/art",
        "/art/map%00",
        "/%ff",
        "/v1/notes",
    ] {
        assert_eq!(ask(&server, &format!("GET {url}"), "").status, 404, "{url}");
    }

    fs::remove_dir_all(&web).unwrap();
    symlink("data", &web).unwrap();
    assert!(web.join("admin.token").is_file());
    assert_eq!(ask(&server, "GET /admin.token", "").status, 404);
}

#[test]
fn a_folder_that_is_missing_or_overlaps_the_saves_is_refused() {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), "web/index.html", "");
    for (flags, why) in [
        ("--web absent", "cannot serve the folder absent"),
        ("--web web/index.html", "cannot serve the folder web/index.html"),
        ("--web .", "worldkeep-data, which must stay private"),
        ("--web web --data .", "must stay private"),
        ("--web web --backup-dir web/backups", "backups, which must stay private"),
    ] {
        let mut serve = worldkeep(root.path(), &["serve", "--listen", "127.0.0.1:0"]);
        assert_fails(serve.args(flags.split(' ')), why);
    }
}

#[test]
fn a_program_can_carry_its_page() {
    let root = tempfile::tempdir().unwrap();
    let web = Web::Embedded(&[("index.html", b"<p>"), ("art/game.css", b"p {}")]);
    let server = serve(root.path(), web);
    assert_eq!(ask(&server, "GET /", "").body, "<p>");
    assert_eq!(
        ask(&server, "GET /art/game.css", "").header("content-type"),
        "text/css; charset=utf-8"
    );
    assert_eq!(ask(&server, "GET /game.css", "").status, 404);
}

#[test]
fn the_sdk_is_served_with_or_without_a_page() {
    let root = tempfile::tempdir().unwrap();
    let server = serve(root.path(), None);
    let sdk = ask(&server, "GET /sdk/worldkeep.js", "");
    assert_eq!(sdk.header("content-type"), "text/javascript; charset=utf-8");
    assert!(sdk.body == include_str!("../../sdk/typescript/bundle/worldkeep.js"));
    assert_eq!(ask(&server, "GET /", "").status, 404);
}
