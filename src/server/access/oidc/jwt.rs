//! Reading a signed JSON Web Token and checking its claims.
//!
//! The headers that carry or point at a key (`jwk`, `jku`, `x5u`, `x5c`) are never read.

use std::sync::Arc;

use ring::digest;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Vouched;
use super::keys::{ALGORITHMS, Key, unbase64};
use crate::limits::OIDC_CLOCK_SKEW_S;
use crate::server::access::gate::{EXPIRED, now};
use crate::server::{Refusal, Role};

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Several(Vec<String>),
}

/// Times are seconds since the Unix epoch.
#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: Audience,
    exp: f64,
    nbf: Option<f64>,
    iat: Option<f64>,
}

/// A token that is well formed. Nothing in it is believed until [`vouched`](Self::vouched).
pub(super) struct Jwt {
    header: Header,
    claims: Claims,
    signed: String,
    signature: Vec<u8>,
}

fn part<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_slice(&unbase64(text)?).ok()
}

fn micros(seconds: f64) -> i64 {
    (seconds * 1e6) as i64
}

fn refuse<T>(why: &'static str) -> Result<T, Refusal> {
    Err(Refusal::Unauthenticated(why))
}

impl Jwt {
    pub fn parse(token: &str) -> Result<Self, Refusal> {
        let parts = token.rsplit_once('.').and_then(|(signed, signature)| {
            let (header, claims) = signed.split_once('.')?;
            Some((signed, part::<Header>(header)?, claims, unbase64(signature)?))
        });
        let Some((signed, header, claims, signature)) = parts else {
            return refuse("the token is not one that this server issued, nor a signed JWT");
        };
        if !ALGORITHMS.contains(&header.alg.as_str()) {
            return refuse("the token's algorithm is not RSA, ES256, ES384 or EdDSA");
        }
        if header.crit.is_some() {
            return refuse("the token has a critical header, and none is supported");
        }
        match part::<Claims>(claims).filter(|claims| !claims.sub.is_empty()) {
            Some(claims) => Ok(Self { header, claims, signed: signed.into(), signature }),
            None => refuse("the token's claims are malformed, or lack iss, sub, aud or exp"),
        }
    }

    pub fn issuer(&self) -> &str {
        &self.claims.iss
    }

    pub fn check_claims(&self, accepted: &[String]) -> Result<(), Refusal> {
        let audiences = match &self.claims.aud {
            Audience::One(one) => std::slice::from_ref(one),
            Audience::Several(several) => several,
        };
        if !audiences.iter().any(|audience| accepted.contains(audience)) {
            return refuse("the token is for another audience");
        }
        if micros(self.claims.exp) <= now() {
            return Err(EXPIRED);
        }
        if self.claims.nbf.is_some_and(|start| micros(start - OIDC_CLOCK_SKEW_S) > now()) {
            return refuse("the token is not valid yet");
        }
        Ok(())
    }

    /// What the token says, if one of these keys signed it.
    pub fn vouched(&self, keys: &[Arc<Key>]) -> Option<Vouched> {
        let Self { header: Header { alg, kid, .. }, claims, signed, signature } = self;
        let mut named = keys.iter().filter(|key| kid.is_none() || key.id == *kid);
        let key = named.find(|key| key.verifies(alg, signed.as_bytes(), signature))?.clone();
        // A configured issuer holds no zero byte, so no two pairs give the same text.
        let pair = format!("worldkeep-oidc-1\0{}\0{}", claims.iss, claims.sub);
        let hash = digest::digest(&digest::SHA256, pair.as_bytes());
        let bytes = *hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        let identity = Role::Player.identity_from(bytes);
        Some(Vouched { identity, issued: claims.iat.map(micros), expires: micros(claims.exp), key })
    }
}
