//! QUIC and TLS settings for many small, steady connections.
//!
//! The first byte of every connection id, modulo the number of shards, is the shard that issued
//! it. The kernel steers by that byte, so a client whose address changes stays on its shard.

use std::{sync::Arc, time::Duration};

use quinn_proto::{
    AckFrequencyConfig, ClientConfig, ConnectionId, ConnectionIdGenerator, EndpointConfig,
    MtuDiscoveryConfig, ServerConfig, Side, TransportConfig,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use ring::hmac;
use rustls::{
    crypto::{
        CryptoProvider,
        ring::{cipher_suite, kx_group},
    },
    sign::SingleCertAndKey,
    version::TLS13,
};

use super::congestion::FlooredCubicFactory;
use crate::transport::{Certificate, Error, Limits, Trust, limits::*, protocol::random};

/// Names the version of the framing.
const ALPN: &[u8] = b"worldkeep/1";
const CONNECTION_ID_BYTES: usize = 8;

pub(super) fn transport(limits: &Limits, side: Side) -> Arc<TransportConfig> {
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(QUIC_UNACKED_PACKETS_MAX.into())
        .max_ack_delay(Some(QUIC_ACK_DELAY))
        .reordering_threshold(1u32.into());
    let mut mtu = MtuDiscoveryConfig::default();
    mtu.black_hole_cooldown(QUIC_MTU_COOLDOWN);
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(0u32.into())
        .max_concurrent_uni_streams(1u32.into())
        .stream_receive_window((limits.window_bytes as u32).into())
        .send_window(QUIC_SEND_WINDOW_BYTES)
        .max_idle_timeout(Some(limits.idle_timeout.try_into().expect("the limits are checked")))
        .keep_alive_interval(Some(limits.quic_keep_alive(side.is_server())))
        .initial_rtt(QUIC_INITIAL_RTT)
        .ack_frequency_config(Some(acks))
        .mtu_discovery_config(Some(mtu))
        .datagram_send_buffer_size(UNRELIABLE_QUEUE_BYTES_MAX)
        .datagram_receive_buffer_size(Some(UNRELIABLE_QUEUE_BYTES_MAX))
        .congestion_controller_factory(Arc::new(FlooredCubicFactory));
    Arc::new(config)
}

pub(super) fn listening_endpoint(
    certificate: &Certificate,
    port: u16,
    (shard, shards): (usize, usize),
) -> EndpointConfig {
    assert!(shard < shards && shards <= SHARDS_MAX);
    let secret = hmac::Key::new(hmac::HMAC_SHA256, certificate.secret.as_ref());
    let reset_key = hmac::sign(&secret, format!("reset {port} {shard}/{shards}").as_bytes());
    let mut config =
        EndpointConfig::new(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, reset_key.as_ref())));
    config
        .cid_generator(move || Box::new(ShardIds { shard: shard as u8 }))
        .min_reset_interval(QUIC_RESET_INTERVAL);
    config
}

pub(super) fn server(certificate: &Certificate, transport: Arc<TransportConfig>) -> ServerConfig {
    let mut tls = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .expect("ring has TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.certified.clone())));
    tls.alpn_protocols = vec![ALPN.to_vec()];
    tls.send_tls13_tickets = 0;
    let crypto = QuicServerConfig::try_from(tls).expect("AES-128-GCM is on offer");
    let mut config = ServerConfig::with_crypto(Arc::new(crypto));
    config.transport_config(transport);
    config
}

pub(super) fn client(
    trust: &Trust,
    transport: Arc<TransportConfig>,
) -> Result<ClientConfig, Error> {
    let builder = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .expect("ring has TLS 1.3");
    let mut tls = trust.apply(builder)?;
    tls.alpn_protocols = vec![ALPN.to_vec()];
    tls.resumption = rustls::client::Resumption::disabled();
    tls.enable_sni = matches!(trust, Trust::Roots { .. });
    let crypto = QuicClientConfig::try_from(tls).expect("AES-128-GCM is on offer");
    let mut config = ClientConfig::new(Arc::new(crypto));
    config.transport_config(transport);
    Ok(config)
}

/// Prefers the cheapest choices, AES-128 and X25519. P-384 would take milliseconds a handshake.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, a documented limit")]
pub(in crate::transport) fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![
            cipher_suite::TLS13_AES_128_GCM_SHA256,
            cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
            cipher_suite::TLS13_AES_256_GCM_SHA384,
        ],
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1],
        ..rustls::crypto::ring::default_provider()
    })
}

struct ShardIds {
    shard: u8,
}

impl ConnectionIdGenerator for ShardIds {
    fn generate_cid(&mut self) -> ConnectionId {
        let mut id = random::<CONNECTION_ID_BYTES>();
        id[0] = self.shard;
        ConnectionId::new(&id)
    }

    fn cid_len(&self) -> usize {
        CONNECTION_ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
