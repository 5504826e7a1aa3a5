//! The least of an HTTP server: it answers upgrades, and keeps the sockets for a node to adopt.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, mpsc},
};

use rustls::{ServerConfig, ServerConnection, sign::SingleCertAndKey};
use tungstenite::http::{HeaderMap, HeaderName};
use worldkeep_net::transport::{
    Certificate,
    websocket::{self, Upgraded},
};

pub struct Doorway {
    pub addr: SocketAddr,
    pub entered: mpsc::Receiver<Upgraded>,
}

impl Doorway {
    /// With a certificate it speaks TLS.
    pub fn open(addr: SocketAddr, certificate: Option<&Certificate>) -> Self {
        let listener = TcpListener::bind(addr).unwrap();
        let (addr, (enter, entered)) = (listener.local_addr().unwrap(), mpsc::channel());
        let config = certificate.map(tls_config);
        std::thread::spawn(move || {
            for tcp in listener.incoming() {
                if let Ok(upgraded) = upgrade(tcp.unwrap(), config.clone()) {
                    _ = enter.send(upgraded);
                }
            }
        });
        Self { addr, entered }
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange")]
fn tls_config(certificate: &Certificate) -> Arc<ServerConfig> {
    let provider = rustls::crypto::ring::default_provider().into();
    let builder = ServerConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.certified_key()))).into()
}

fn upgrade(mut tcp: TcpStream, config: Option<Arc<ServerConfig>>) -> io::Result<Upgraded> {
    let mut tls = config.map(|config| ServerConnection::new(config).unwrap());
    let read = match &mut tls {
        Some(tls) => answer(rustls::Stream::new(tls, &mut tcp)),
        None => answer(&tcp),
    }?;
    Ok(Upgraded { peer: tcp.peer_addr()?, tcp, tls, read, place: Box::new(()) })
}

fn answer(stream: impl Read + Write) -> io::Result<Vec<u8>> {
    let (mut stream, mut request) = (BufReader::new(stream), HeaderMap::new());
    for line in stream.by_ref().lines() {
        match line?.split_once(' ') {
            Some(("GET", rest)) => assert_eq!(rest, "/v1/connect HTTP/1.1"),
            Some((name, value)) => {
                let name: HeaderName = name.trim_end_matches(':').parse().unwrap();
                request.append(name, value.parse().unwrap());
            }
            None => break,
        }
    }
    let mut text = "HTTP/1.1 101 Switching Protocols\r\n".to_owned();
    for (name, value) in &websocket::answer(&request).map_err(io::Error::other)? {
        text += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    stream.get_mut().write_all((text + "\r\n").as_bytes())?;
    stream.get_mut().flush()?;
    Ok(stream.buffer().into())
}
