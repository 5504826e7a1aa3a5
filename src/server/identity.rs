//! The server's key, and the tokens of guests and of the owner.
//!
//! A token is an identity and its HMAC under the server's key, so guests take no storage.

use std::fs;
use std::io;
use std::path::Path;

use ring::hmac;
use worldkeep_schema::Identity;

use super::ServerError;
use crate::ops::private::write_private;

/// The identity of whoever holds `admin.token`.
pub(super) const OWNER: Identity = Identity([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]);

pub(super) const KEY_FILE: &str = "identity.key";
const KEY_HEADER: &str = "worldkeep-identity-key-1";
const TOKEN_PREFIX: &str = "wk1";

pub(super) struct Keys(hmac::Key);

pub(super) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

/// A batch's seed, which no player can foresee.
pub(super) fn random_seed() -> u64 {
    u64::from_le_bytes(random())
}

impl Keys {
    /// Reads the key in `data`, or makes it. Says whether it is new.
    pub fn load_or_create(data: &Path) -> Result<(Self, bool), ServerError> {
        let path = data.join(KEY_FILE);
        let found = read_key(&path).map_err(ServerError::file("read", &path))?;
        let secret = found.unwrap_or_else(random);
        if found.is_none() {
            let text = format!("{KEY_HEADER}\n{}\n{}\n", hex::encode(secret), checksum(&secret));
            write_private(&path, text.as_bytes()).map_err(ServerError::file("write", &path))?;
        }
        Ok((Self(hmac::Key::new(hmac::HMAC_SHA256, &secret)), found.is_none()))
    }

    /// `salt` is 0 for a guest.
    pub fn token(&self, identity: Identity, salt: u64) -> String {
        let mac = hmac::sign(&self.0, &signed(identity, salt));
        format!("{TOKEN_PREFIX}.{identity}.{}", hex::encode(mac))
    }

    pub fn is_genuine(&self, prefix: &str, identity: Identity, salt: u64, mac: &[u8]) -> bool {
        prefix == TOKEN_PREFIX && hmac::verify(&self.0, &signed(identity, salt), mac).is_ok()
    }
}

fn signed(identity: Identity, salt: u64) -> Vec<u8> {
    [&identity.0[..], &salt.to_le_bytes()].concat()
}

/// The prefix, the identity and the secret of a token in the server's own form.
pub(super) fn split_token(token: &str) -> Option<(&str, Identity, [u8; 32])> {
    let (prefix, rest) = token.trim().split_once('.')?;
    let ((identity, digits), mut secret) = (rest.split_once('.')?, [0; 32]);
    hex::decode_to_slice(digits, &mut secret).ok()?;
    Some((prefix, identity.parse().ok()?, secret))
}

fn checksum(secret: &[u8; 32]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(secret))
}

/// `None` if there is no file.
pub(super) fn read_key(path: &Path) -> io::Result<Option<[u8; 32]>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    let mut secret = [0; 32];
    match words[..] {
        [KEY_HEADER, digits, sum]
            if hex::decode_to_slice(digits, &mut secret).is_ok() && sum == checksum(&secret) =>
        {
            Ok(Some(secret))
        }
        _ => Err(io::Error::other(
            "it is damaged or from a newer Worldkeep; restore it, since a new key would sign every player out",
        )),
    }
}
