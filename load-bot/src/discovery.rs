//! Finds a server's addresses and certificate from its HTTP address.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use ureq::tls::{Certificate, TlsConfig};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Target, Trust};

use crate::Error;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// What `GET /v1/server` gives, and `worldkeep serve --json` prints.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct ServerInfo {
    /// The base URL of the HTTP routes.
    pub http: String,
    /// The QUIC address.
    pub quic: SocketAddr,
    /// The laminar address, if there is one.
    pub laminar: Option<SocketAddr>,
    /// The certificate's fingerprint in hex.
    pub fingerprint: String,
}

impl ServerInfo {
    /// Asks the server at `url`, through no proxy. For https, `ca` is a PEM certificate to trust in
    /// place of the public authorities.
    pub fn fetch(url: &str, ca: Option<&Path>) -> Result<Self, Error> {
        let url = format!("{}/v1/server", url.trim_end_matches('/'));
        Self::get(&url, ca).map_err(|cause| Error::Discovery { url, cause: cause.to_string() })
    }

    fn get(url: &str, ca: Option<&Path>) -> Result<Self, Box<dyn std::error::Error>> {
        let uri: ureq::http::Uri = url.parse()?;
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, a documented limit")]
        let provider = rustls::crypto::ring::default_provider();
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
        if let Some(path) = ca {
            let pem = std::fs::read(path).map_err(|why| format!("{}: {why}", path.display()))?;
            tls = tls.root_certs([Certificate::from_pem(&pem)?].into());
        }
        let agent = config
            .tls_config(tls.build())
            .timeout_global(Some(REQUEST_TIMEOUT))
            .build()
            .new_agent();
        let text = agent.get(&uri).call()?.body_mut().read_to_string()?;
        let mut info: Self = serde_json::from_str(&text)?;
        // A server that listens on every interface is reached at the host that answered.
        for addr in std::iter::once(&mut info.quic).chain(&mut info.laminar) {
            if addr.ip().is_unspecified() {
                addr.set_ip(resolve(uri.host().unwrap_or_default(), addr.is_ipv4())?);
            }
        }
        // WebSockets go the way that this request went, through any proxy.
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        info.http = format!("{}://{authority}", uri.scheme_str().unwrap_or("http"));
        Ok(info)
    }

    /// Where to connect by `transport`.
    pub fn target(&self, transport: Transport) -> Result<Target, Error> {
        match (transport, self.laminar) {
            (Transport::Quic, _) => {
                let trust = Trust::Pinned(self.fingerprint.parse()?);
                Ok(Target::Quic { addr: self.quic, trust })
            }
            (Transport::WebSocket, _) => self.websocket().map_err(|cause| Error::Discovery {
                url: self.http.clone(),
                cause: cause.to_string(),
            }),
            (Transport::Laminar, Some(addr)) => Ok(Target::Laminar { addr }),
            (Transport::Laminar, None) => Err(Error::Config(
                "the server has no laminar listener; start it with --laminar ADDR".into(),
            )),
        }
    }

    fn websocket(&self) -> Result<Target, Box<dyn std::error::Error>> {
        let uri: ureq::http::Uri = self.http.parse()?;
        let host = uri.authority().ok_or("the URL has no host")?;
        let is_secure = uri.scheme_str() == Some("https");
        let port = host.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        let ip =
            resolve(host.host(), self.quic.is_ipv4()).or_else(|_| resolve(host.host(), false))?;
        let trust = is_secure.then(|| self.fingerprint.parse()).transpose()?.map(Trust::Pinned);
        Ok(Target::WebSocket { addr: (ip, port).into(), host: host.to_string(), trust })
    }
}

fn resolve(host: &str, needs_ipv4: bool) -> std::io::Result<IpAddr> {
    let mut addrs = (host.trim_matches(['[', ']']), 0).to_socket_addrs()?;
    let found = addrs.find(|addr| addr.is_ipv4() || !needs_ipv4);
    found.map(|addr| addr.ip()).ok_or_else(|| std::io::Error::other("the host has no IPv4 address"))
}
