//! The program's flags for issuers, limits and TLS.

use std::net::TcpStream;

use serde_json::json;
use worldkeep_client::transport::Certificate;

use crate::connections::last_words;
use crate::issuer::{LocalIssuer, Signer, changed};
use crate::players::*;
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};
use crate::realm::send;

#[test]
fn lists_come_from_the_file_and_the_environment() {
    let (dir, key) = (tempfile::tempdir().unwrap(), Signer::new("RS256", "k"));
    let [first, second] = [(); 2].map(|()| LocalIssuer::new(&[&key]));
    let settings = format!(
        "oidc_issuer = \"{}, {}\"\nreducer_rate = \"chat=2/s,transfer=1/h\"\nhttp_rate = \"off\"\n\
         connections_per_identity = 3\ntls = false\n",
        first.url, second.url
    );
    std::fs::write(dir.path().join("worldkeep.toml"), settings).unwrap();
    let mut serve = worldkeep(dir.path(), &SERVE);
    let server = Process::start(serve.env("WORLDKEEP_OIDC_AUDIENCE", "game,shop")).unwrap();
    server.open_bank(dir.path(), 2);
    let transfer = |issuer: &LocalIssuer, audience: &str| {
        let token = key.token(&changed(issuer.claims("ada"), &json!({ "aud": audience })));
        send(&server.addresses.http, "POST /v1/worlds/bank/call/transfer", &token, "", "[0, 1, 1]")
    };
    transfer(&first, "game").ok();
    transfer(&second, "shop").ok();
    transfer(&second, "game").refused(401, "another audience");
    transfer(&first, "game").refused(429, "1/h");
}

#[test]
fn a_bad_setting_stops_the_start_with_its_cause() {
    let dir = tempfile::tempdir().unwrap();
    for (flags, cause) in [
        ("--oidc-issuer http://127.0.0.1:1", "go together"),
        ("--oidc-issuer ftp://127.0.0.1:1 --oidc-audience a", "must be https"),
        ("--oidc-issuer a,b --oidc-audience a,b,c", "one for each"),
        ("--call-rate 5", "such as 2/s"),
        ("--reducer-rate chat", "like chat=2/s"),
        ("--reducer-rate chat=1/s --reducer-rate chat=2/s", "twice"),
        ("--tcp-per-address 0", "zero"),
        ("--trusted-proxy nginx", "not an address"),
        ("--tls", "needs --cert and --key"),
    ] {
        let ended = Process::start(worldkeep(dir.path(), &SERVE).args(flags.split(' ')));
        assert_mentions(ended.map(drop).unwrap_err().stderr, cause);
    }
}

#[test]
fn with_tls_only_clients_that_trust_the_certificate_are_served() {
    let temp = tempfile::tempdir().unwrap();
    let (dir, ours, other) = (temp.path(), "ours/certificate.pem", "other/certificate.pem");
    for folder in ["ours", "other"] {
        Certificate::load_or_create(&dir.join(folder)).unwrap();
    }
    let flags = ["--tls", "--cert", ours, "--key", ours, "--http-timeout-ms", "3000"];
    let server = Process::start(worldkeep(dir, &SERVE).args(flags)).unwrap();
    assert!(server.addresses.http.starts_with("https://"));
    let silent = TcpStream::connect(server.addresses.quic).unwrap();
    let url = server.addresses.http.replace("127.0.0.1", "localhost");
    let publish = |url: &str, ca: Option<&str>| {
        let mut command =
            worldkeep(dir, &["publish", "bank", "--example", "bank", "--server", url]);
        command.env("WORLDKEEP_TOKEN", owner_token(dir));
        Ended::of(command.args(ca.into_iter().flat_map(|ca| ["--ca", ca])))
    };
    for (url, ca, cause) in [
        (&url, None, "--ca FILE"),
        (&url, Some(other), "invalid peer certificate"),
        (&url, Some("data/admin.token"), "no PEM certificate"),
        (&server.addresses.http, Some(ours), "not valid for name"),
        (&url.replace("https", "http"), None, "needs https://"),
    ] {
        assert_mentions(publish(url, ca).stderr, cause);
    }
    assert_eq!(publish(&url, Some(ours)).code, Some(0));
    let found = load_bot::ServerInfo::fetch(&url, Some(&dir.join(ours))).unwrap();
    assert_eq!(found.fingerprint, server.addresses.fingerprint);
    server.connect("bank", None);
    assert_eq!(last_words(silent), "");
}
