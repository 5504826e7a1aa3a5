//! The listener as an operator sets it up: its flag, TLS, and stopping.

use pgwire::messages::startup::Startup;
use worldkeep_client::transport::Certificate;

use crate::keep::psql_at;
use crate::players::assert_mentions;
use crate::process::{Ended, Process, SERVE, owner_token, worldkeep};
use crate::raw::Raw;
use crate::realm::Realm;

#[test]
fn it_listens_only_if_asked_and_stops_with_the_server() {
    let temp = tempfile::tempdir().unwrap();
    let dir = temp.path();
    assert_eq!(Process::serve(dir).addresses.postgres, None);
    std::fs::write(dir.join("worldkeep.toml"), "postgres = '127.0.0.1:0'").unwrap();
    let server = Process::serve(dir);
    server.open_bank(dir, 1);
    let at = server.addresses.postgres.unwrap();
    let other = tempfile::tempdir().unwrap();
    let taken =
        Process::start(worldkeep(other.path(), &SERVE).env("WORLDKEEP_POSTGRES", at.to_string()));
    assert_mentions(taken.map(drop).unwrap_err().stderr, "cannot listen for Postgres");
    let mut idle = Raw::sign_in(at, "bank", &owner_token(dir));
    assert!(server.terminate().success());
    assert_mentions(idle.answers(), "C57P01 Mthe server is stopping");
}

#[test]
fn a_newer_protocol_is_answered_with_the_one_that_is_spoken() {
    let (realm, mut startup) = (Realm::keep(|_| ()), Startup::new());
    startup.protocol_number_minor = 2;
    startup.parameters.insert("user".into(), "bank".into());
    let password = pgwire::messages::startup::Password::new(realm.guest());
    let answers = Raw::open(realm.postgres()).send(startup).send(password).answers();
    assert!(answers.starts_with("vRR") && answers.ends_with('Z'), "{answers}");
}

#[test]
fn with_tls_no_password_is_asked_for_in_the_clear() {
    let temp = tempfile::tempdir().unwrap();
    let (dir, pem) = (temp.path(), "ours/certificate.pem");
    Certificate::load_or_create(&dir.join("ours")).unwrap();
    let with_key = std::fs::read_to_string(dir.join(pem)).unwrap();
    let public = &with_key[with_key.find("-----BEGIN CERTIFICATE").unwrap()..];
    std::fs::write(dir.join("root.pem"), public).unwrap();
    Process::serve(dir).open_bank(dir, 2);
    let flags = ["--tls", "--cert", pem, "--key", pem, "--postgres", "127.0.0.1:0"];
    let server = Process::start(worldkeep(dir, &SERVE).args(flags)).unwrap();
    let at = server.addresses.postgres.unwrap();
    let psql = |mode| {
        let mut psql = psql_at(at, "bank", &owner_token(dir), &["SELECT count(*) FROM account"]);
        psql.env("PGHOST", "localhost").env("PGHOSTADDR", "127.0.0.1");
        Ended::of(psql.env("PGSSLMODE", mode).env("PGSSLROOTCERT", dir.join("root.pem")))
    };
    let verified = psql("verify-full");
    assert_eq!(verified.stdout, "count\n2\n(1 row)\n", "{verified:?}");
    assert_mentions(psql("disable").stderr, "requires TLS");
    assert!(Raw::open(at).start_up("bank").answers().starts_with("E["));
    let tls_request_and_more = b"\0\0\0\x08\x04\xd2\x16\x2fmore";
    assert_mentions(Raw::open(at).write(tls_request_and_more).answers(), "unencrypted data");
}
