//! Where the peer is: a program to start, or a server on this host and the process behind it.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use crate::process::Running;

/// A socket's state in `/proc/net/tcp` while it listens.
const LISTENING: &str = "0A";

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    Program(PathBuf),
    /// Always on loopback.
    Server(SocketAddr),
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once("://") else {
            let path =
                fs::canonicalize(text).map_err(|cause| format!("cannot find it: {cause}"))?;
            return match path.is_file() {
                true => Ok(Self::Program(path)),
                false => Err("it is not a file; give the path of the server program".into()),
            };
        };
        // No name is looked up, so that none can lead off this host.
        let rest = rest.trim_end_matches('/').replacen("localhost:", "127.0.0.1:", 1);
        match rest.parse::<SocketAddr>() {
            Ok(address) if scheme == "http" && address.ip().is_loopback() => {
                Ok(Self::Server(address))
            }
            _ => Err("a URL must be on loopback, in the form http://127.0.0.1:3000".into()),
        }
    }
}

/// The process that accepts connections to `address`, if this user may see its open files.
pub fn listener(address: SocketAddr) -> Option<Running> {
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let mut lines = tables.iter().flatten().flat_map(|table| table.lines());
    let socket = PathBuf::from(format!("socket:[{}]", lines.find_map(|it| inode(it, address))?));
    fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
        let id = process.file_name().to_str()?.parse().ok()?;
        let mut files = fs::read_dir(process.path().join("fd")).ok()?.flatten();
        files
            .any(|file| fs::read_link(file.path()).is_ok_and(|to| to == socket))
            .then_some(Running(id))
    })
}

/// The inode of the socket on a line of `/proc/net/tcp` or `tcp6`, if it listens for `address`.
fn inode(line: &str, address: SocketAddr) -> Option<&str> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let (ip, port) = fields.get(1)?.split_once(':')?;
    // The address is printed as 32-bit words in the host's byte order.
    let word = |at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 16]>::try_from(&bytes[..]) {
        Ok(bytes) => IpAddr::from(bytes).to_canonical(),
        Err(_) => Ipv4Addr::from(<[u8; 4]>::try_from(bytes).ok()?).into(),
    };
    let is_wildcard = ip.is_unspecified() && (ip.is_ipv6() || address.is_ipv4());
    let is_match = *fields.get(3)? == LISTENING
        && u16::from_str_radix(port, 16) == Ok(address.port())
        && (ip == address.ip() || is_wildcard);
    fields.get(9).copied().filter(|_| is_match)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_a_file_or_a_loopback_url_is_a_peer() {
        let server = |address: &str| Ok(Location::Server(address.parse().unwrap()));
        assert_eq!("http://localhost:3000/".parse(), server("127.0.0.1:3000"));
        assert_eq!("http://[::1]:80".parse(), server("[::1]:80"));
        let own = std::env::current_exe().unwrap();
        assert!(matches!(own.to_str().unwrap().parse(), Ok(Location::Program(_))));
        for text in [
            "http://192.0.2.1:3000",
            "http://0.0.0.0:3000",
            "http://localhost.invalid:3000",
            "http://127.0.0.1:1@host.invalid:3000",
            "https://127.0.0.1:3000",
            "/no/such/program",
            "/",
        ] {
            assert!(text.parse::<Location>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_listener_is_found_by_its_own_address() {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = socket.local_addr().unwrap();
        assert_eq!(listener(address), Some(Running(std::process::id())));
        assert_eq!(listener(SocketAddr::from(([127, 0, 0, 2], address.port()))), None);
    }
}
