//! How a client decides that it has reached the right server.
//!
//! There is no way to skip the check. A pinned server must also prove that it holds the key.

use std::sync::Arc;

use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    WantsVerifier,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use super::{Error, Fingerprint, certificate::parse_certificates};

/// Which certificates a client accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Only this one, whatever its names and dates.
    Pinned(Fingerprint),
    /// Any current one for the name that chains to one of the roots.
    Roots {
        /// The root certificates.
        pem: Vec<u8>,
        /// A DNS name or an IP address.
        server_name: String,
    },
}

impl Trust {
    pub(super) fn server_name(&self) -> &str {
        match self {
            Self::Pinned(_) => "localhost",
            Self::Roots { server_name, .. } => server_name,
        }
    }

    pub(super) fn apply(
        &self,
        builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    ) -> Result<ClientConfig, Error> {
        let builder = match self {
            Self::Pinned(fingerprint) => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                let pin = Pin { fingerprint: *fingerprint, algorithms };
                builder.dangerous().with_custom_certificate_verifier(Arc::new(pin))
            }
            Self::Roots { pem, .. } => {
                let unusable = |problem| Error::Config(format!("trusted roots: {problem}"));
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(parse_certificates(pem).map_err(unusable)?);
                if roots.is_empty() {
                    return Err(unusable("none is a valid certificate".into()));
                }
                builder.with_root_certificates(roots)
            }
        };
        Ok(builder.with_no_client_auth())
    }
}

#[derive(Debug)]
struct Pin {
    fingerprint: Fingerprint,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (found, pinned) = (Fingerprint::of(leaf), self.fingerprint);
        if found == pinned {
            Ok(ServerCertVerified::assertion())
        } else {
            let problem = format!("the server's certificate has fingerprint {found}, not {pinned}");
            Err(rustls::Error::General(problem))
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use rustls::sign::CertifiedKey;

    use super::*;
    use crate::transport::{Certificate, Event, Limits, Listen, Node, Target, Transport};

    #[test]
    fn a_copy_of_the_pinned_certificate_is_useless_without_its_key() {
        let (genuine, mut impostor) = (Certificate::generate(), Certificate::generate());
        let (chain, key) = (genuine.certified.cert.clone(), impostor.certified.key.clone());
        impostor.certified = Arc::new(CertifiedKey::new(chain, key));
        let quic = Some((([127, 0, 0, 1], 0).into(), impostor));
        let config = Listen { quic, laminar: None, limits: Limits::server() };
        let mut node = Node::listen(&config, 1).unwrap().remove(0);
        let addr = node.local_addr(Transport::Quic).unwrap();
        node.connect(&Target::Quic { addr, trust: Trust::Pinned(genuine.fingerprint()) }).unwrap();
        let (mut closed, end) = (None, Instant::now() + 2 * config.limits.handshake_timeout);
        while closed.is_none() && Instant::now() < end {
            let polled = node.poll(Some(end), |event| match event {
                Event::Closed { reason, .. } => closed = Some(reason),
                other => panic!("{other:?}"),
            });
            polled.unwrap();
        }
        assert!(closed.as_ref().unwrap().contains("BadSignature"), "{closed:?}");
    }
}
