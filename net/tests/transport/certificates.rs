//! Storing, loading and trusting certificates.

use std::{fs, os::unix::fs::PermissionsExt};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use worldkeep_net::transport::*;

use crate::simulation::*;

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn load(cert_pem: &str, key_pem: &str) -> Result<Certificate, Error> {
    let dir = tempfile::tempdir().unwrap();
    let (cert, key) = (dir.path().join("cert.pem"), dir.path().join("key.pem"));
    fs::write(&cert, cert_pem).unwrap();
    fs::write(&key, key_pem).unwrap();
    Certificate::from_pem_files(&cert, &key)
}

#[test]
fn racing_first_starts_agree_on_one_private_file() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("new");
    let start = || Certificate::load_or_create(&dir).unwrap().fingerprint();
    let found = std::thread::scope(|s| [(); 4].map(|()| s.spawn(start)).map(|t| t.join().unwrap()));
    assert_eq!(found, [start(); 4]);
    let files = fs::read_dir(&dir).unwrap();
    let modes = files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600]);
}

#[test]
fn a_damaged_file_is_reported_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("certificate.pem");
    Certificate::load_or_create(dir.path()).unwrap();
    let whole = fs::read(&path).unwrap();
    for damaged in [&whole[..0], &whole[..whole.len() / 2], &whole[100..]] {
        fs::write(&path, damaged).unwrap();
        let error = Certificate::load_or_create(dir.path()).unwrap_err().to_string();
        assert!(error.contains("certificate.pem: damaged"), "{error}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn fingerprints_and_transports_read_back_from_text() {
    let fingerprint = Certificate::generate().fingerprint();
    assert_eq!(fingerprint.to_string().parse::<Fingerprint>().unwrap(), fingerprint);
    assert_eq!(["AB"; 32].join(":").parse::<Fingerprint>().unwrap(), Fingerprint([0xab; 32]));
    for bad in [String::new(), "a".repeat(63), "g".repeat(64), "é".repeat(32)] {
        assert!(bad.parse::<Fingerprint>().is_err());
    }
    for transport in [Transport::Quic, Transport::Laminar] {
        assert_eq!(transport.to_string().parse::<Transport>().unwrap(), transport);
    }
    assert!("tcp".parse::<Transport>().is_err());
}

#[test]
fn a_wrong_fingerprint_is_refused_and_both_are_named() {
    let mut sim = Simulation::new(Transport::Quic);
    let pinned = Certificate::generate().fingerprint();
    sim.target = Target::Quic { addr: sim.server.addr, trust: Trust::Pinned(pinned) };
    let (reason, found) = (sim.refusal(), sim.certificate.fingerprint());
    assert!(reason.contains(&format!("fingerprint {found}, not {pinned}")), "{reason}");
    sim.run_for(ms(1_000));
    assert!(sim.server.seen.connected.is_empty());
}

#[test]
fn an_operator_certificate_is_trusted_by_its_root_and_name_only() {
    let (root, key) = (authority(), KeyPair::generate().unwrap());
    let leaf = CertificateParams::new(["world.test".to_owned()]).unwrap().signed_by(&key, &root);
    let from_windows = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let chain = from_windows(leaf.unwrap().pem() + &root.pem());
    let certificate = load(&chain, &from_windows(key.serialize_pem())).unwrap();
    let mut sim = Simulation::with(Transport::Quic, Limits::server(), certificate);
    let addr = sim.server.addr;
    let target = |pem: String, name: &str| Target::Quic {
        addr,
        trust: Trust::Roots { pem: pem.into_bytes(), server_name: name.into() },
    };
    sim.target = target(root.pem(), "world.test");
    sim.connect();
    sim.target = target(root.pem(), "other.test");
    assert!(sim.refusal().contains("not valid for name"));
    sim.target = target(authority().pem(), "world.test");
    assert!(sim.refusal().contains("invalid peer certificate"));
    assert!(
        sim.client.endpoint.connect(sim.now, SOCKET, &target("junk".into(), "a.test")).is_err()
    );
}

#[test]
fn unusable_operator_files_are_named_with_their_fault() {
    let (root, other_key) = (authority(), KeyPair::generate().unwrap().serialize_pem());
    for (cert, key, expected) in [
        (&root.pem(), &other_key, "key.pem: the key does not match"),
        (&other_key, &other_key, "cert.pem: found no PEM certificate"),
        (&root.pem(), &root.pem(), "key.pem: found no unencrypted PEM private key"),
    ] {
        let error = load(cert, key).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let dir = tempfile::tempdir().unwrap();
    let missing = dir.path().join("missing.pem");
    let error = Certificate::from_pem_files(&missing, &missing).unwrap_err().to_string();
    assert!(error.contains("missing.pem: cannot read it"), "{error}");
}
