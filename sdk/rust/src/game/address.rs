//! Reading an address such as `quic://play.example:7700#FINGERPRINT`.

use std::net::ToSocketAddrs;

use crate::{Error, Target, Trust};

/// Where Linux distributions keep the public authorities' certificates.
const ROOT_FILES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// A target for each IP address that the host has. Never empty.
pub(super) fn resolve(address: &str) -> Result<Vec<Target>, Error> {
    targets(address).map_err(|cause| Error::Address { address: address.into(), cause })
}

fn targets(address: &str) -> Result<Vec<Target>, String> {
    const SCHEMES: &str = "start it with quic://, ws://, wss:// or laminar://";
    let (scheme, rest) = address.split_once("://").ok_or(SCHEMES)?;
    let (host, pin) = rest.split_once('#').map_or((rest, None), |(host, pin)| (host, Some(pin)));
    let pin = pin.map(str::parse).transpose().map_err(|why| format!("{why}"))?.map(Trust::Pinned);
    let host = host.trim_end_matches('/');
    if host.contains(['/', '?', '@']) {
        return Err("give only a host and a port".into());
    }
    let (name, port) = match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
        Some((name, port)) => {
            (name, Some(port.parse().map_err(|_| format!("`{port}` is no port"))?))
        }
        None => (host, None),
    };
    let name = name.trim_matches(['[', ']']);
    let (trust, usual_port) = match (scheme, pin) {
        ("quic", None) => {
            return Err("add `#` and the fingerprint that the server prints when it starts".into());
        }
        ("quic", pin) => (pin, None),
        ("wss" | "https", None) => (Some(public_roots(name)?), Some(443)),
        ("wss" | "https", pin) => (pin, Some(443)),
        ("ws" | "http", None) => (None, Some(80)),
        ("laminar", None) => (None, None),
        ("ws" | "http" | "laminar", Some(_)) => {
            return Err(format!("{scheme}:// is not encrypted, so it cannot check a fingerprint"));
        }
        _ => return Err(SCHEMES.into()),
    };
    let port: u16 = port.or(usual_port).ok_or("it has no port")?;
    let mut addrs: Vec<_> =
        (name, port).to_socket_addrs().map_err(|why| why.to_string())?.collect();
    // A server listens on IPv4 unless told otherwise, and a wrong guess over UDP takes 8 s.
    addrs.sort_by_key(|addr| addr.is_ipv6());
    let target = |addr| match (scheme, trust.clone()) {
        ("quic", Some(trust)) => Target::Quic { addr, trust },
        ("laminar", _) => Target::Laminar { addr },
        (_, trust) => Target::WebSocket { addr, host: host.into(), trust },
    };
    match addrs.is_empty() {
        true => Err("the host has no address".into()),
        false => Ok(addrs.into_iter().map(target).collect()),
    }
}

fn public_roots(name: &str) -> Result<Trust, String> {
    let pem = match std::env::var_os("SSL_CERT_FILE") {
        Some(path) => std::fs::read(path).map_err(|why| format!("SSL_CERT_FILE: {why}"))?,
        None => ROOT_FILES.iter().find_map(|path| std::fs::read(path).ok()).ok_or(
            "the system has no root certificates; set SSL_CERT_FILE, or add `#` and a fingerprint",
        )?,
    };
    Ok(Trust::Roots { pem, server_name: name.into() })
}
