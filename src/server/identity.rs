//! Identities and the tokens that prove them.
//!
//! A token is an identity and its HMAC under the server's key, so guests take no storage.

use std::fs;
use std::io;
use std::path::Path;

use ring::hmac;
use worldkeep_schema::Identity;

use super::files::write_private;
use super::{Caller, Refusal, Role, ServerError};

/// The identity of whoever holds `admin.token`.
pub(super) const OWNER: Identity = Identity([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]);

const KEY_HEADER: &str = "worldkeep-identity-key-1";
const TOKEN_PREFIX: &str = "wk1";

pub(super) struct Keys(hmac::Key);

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

/// A batch's seed, which no player can foresee.
pub(super) fn random_seed() -> u64 {
    u64::from_le_bytes(random())
}

impl Keys {
    /// Reads the key in `data`, or makes it, and sees that `admin.token` holds the owner's token.
    pub fn load_or_create(data: &Path) -> Result<Self, ServerError> {
        let path = data.join("identity.key");
        let secret = match fs::read(&path) {
            Ok(bytes) => parse_key(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let secret = random();
                let text = format!("{KEY_HEADER}\n{}\n", hex::encode(secret));
                write_private(&path, text.as_bytes()).map_err(ServerError::file("write", &path))?;
                Ok(secret)
            }
            Err(error) => Err(error),
        };
        let secret = secret.map_err(ServerError::file("read", &path))?;
        let keys = Self(hmac::Key::new(hmac::HMAC_SHA256, &secret));
        let (path, token) = (data.join("admin.token"), keys.token(OWNER) + "\n");
        if fs::read_to_string(&path).ok().as_ref() != Some(&token) {
            write_private(&path, token.as_bytes()).map_err(ServerError::file("write", &path))?;
        }
        Ok(keys)
    }

    pub fn token(&self, identity: Identity) -> String {
        format!("{TOKEN_PREFIX}.{identity}.{}", hex::encode(hmac::sign(&self.0, &identity.0)))
    }

    pub fn new_guest(&self) -> Caller {
        Caller::of(Role::Player.identity_from(random()))
    }

    pub fn check(&self, token: &str) -> Result<Caller, Refusal> {
        let verified = || {
            let (identity, mac) =
                token.trim().strip_prefix(TOKEN_PREFIX)?.strip_prefix('.')?.split_once('.')?;
            let identity: Identity = identity.parse().ok()?;
            hmac::verify(&self.0, &identity.0, &hex::decode(mac).ok()?).ok()?;
            Some(Caller::of(identity))
        };
        verified().ok_or(Refusal::Unauthenticated("the token is not one that this server issued"))
    }
}

fn parse_key(bytes: &[u8]) -> io::Result<[u8; 32]> {
    let text = String::from_utf8_lossy(bytes);
    let words: Vec<_> = text.trim_start_matches('\u{feff}').split_whitespace().collect();
    let mut secret = [0; 32];
    match words[..] {
        [KEY_HEADER, digits] if hex::decode_to_slice(digits, &mut secret).is_ok() => Ok(secret),
        _ => Err(io::Error::other(
            "it is damaged or from a newer Worldkeep; restore it, since a new key would sign every player out",
        )),
    }
}
