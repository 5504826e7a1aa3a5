//! TLS settings: for the TCP listeners, and for requests to issuers and servers.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::sign::SingleCertAndKey;
use tokio_rustls::TlsAcceptor;
use ureq::config::{Config, ConfigBuilder};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;
use worldkeep_net::transport::Certificate;

use crate::server::ServerError;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, a documented limit")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// It names no application protocol, so that any TCP listener can use it.
pub(in crate::server) fn acceptor(certificate: &Certificate) -> TlsAcceptor {
    let config = rustls::ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.certified_key())));
    Arc::new(config).into()
}

/// What every HTTP client here starts from: no proxy, any status taken as an answer, and trust in
/// the PEM certificates in `ca`, or else the public roots. Public only for the `worldkeep` program.
#[doc(hidden)]
pub fn http_client(ca: Option<&Path>) -> Result<ConfigBuilder<AgentScope>, ServerError> {
    Ok(Config::builder().proxy(None).http_status_as_error(false).tls_config(trust(ca)?))
}

fn trust(ca: Option<&Path>) -> Result<TlsConfig, ServerError> {
    let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
    let Some(path) = ca else { return Ok(config.build()) };
    let roots = read_roots(path).map_err(ServerError::file("read", path))?;
    Ok(config.root_certs(roots).build())
}

fn read_roots(path: &Path) -> io::Result<RootCerts> {
    let (pem, mut roots) = (std::fs::read(path)?, Vec::new());
    for item in parse_pem(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem)) {
        if let PemItem::Certificate(certificate) = item.map_err(io::Error::other)? {
            roots.push(certificate);
        }
    }
    if roots.is_empty() {
        return Err(io::Error::other("it holds no PEM certificate"));
    }
    Ok(RootCerts::new_with_certs(&roots))
}
