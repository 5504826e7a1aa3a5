//! An issuer's public keys, and checking a signature against one.
//!
//! The key's type decides which algorithms are possible. There is no symmetric kind of key, so
//! `none` and the HMAC algorithms can match nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{self as sig, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;

pub(super) const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];

pub(super) fn unbase64(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

#[derive(PartialEq)]
enum Material {
    Rsa { n: Vec<u8>, e: Vec<u8> },
    P256(Vec<u8>),
    P384(Vec<u8>),
    Ed25519(Vec<u8>),
}

pub(in crate::server::access) struct Key {
    pub(super) id: Option<String>,
    /// The only algorithm that it is for, if the issuer says.
    algorithm: Option<String>,
    material: Material,
    withdrawn: AtomicBool,
}

impl Key {
    /// `None` for a key that is not for signatures, or of a kind that is not supported.
    pub(super) fn from_jwk(jwk: &Value) -> Option<Self> {
        let text = |name: &str| jwk[name].as_str();
        let bytes = |name| unbase64(text(name)?);
        let number = |name| Some(bytes(name)?.into_iter().skip_while(|&byte| byte == 0).collect());
        let point = || Some([vec![4], bytes("x")?, bytes("y")?].concat());
        let verifies = jwk["key_ops"].as_array().is_none_or(|ops| ops.contains(&"verify".into()));
        if !verifies || text("use").is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let material = match (text("kty")?, text("crv")) {
            ("RSA", _) => Material::Rsa { n: number("n")?, e: number("e")? },
            ("EC", Some("P-256")) => Material::P256(point()?),
            ("EC", Some("P-384")) => Material::P384(point()?),
            ("OKP", Some("Ed25519")) => Material::Ed25519(bytes("x")?),
            _ => return None,
        };
        let [id, algorithm] = ["kid", "alg"].map(|name| text(name).map(String::from));
        Some(Self { id, algorithm, material, withdrawn: AtomicBool::new(false) })
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.id == other.id && self.algorithm == other.algorithm && self.material == other.material
    }

    pub(super) fn withdraw(&self) {
        self.withdrawn.store(true, Ordering::Release);
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Acquire)
    }

    pub(super) fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        if self.algorithm.as_ref().is_some_and(|only| only != algorithm) {
            return false;
        }
        let (scheme, key): (&'static dyn sig::VerificationAlgorithm, _) =
            match (&self.material, algorithm) {
                (Material::P256(point), "ES256") => (&sig::ECDSA_P256_SHA256_FIXED, point),
                (Material::P384(point), "ES384") => (&sig::ECDSA_P384_SHA384_FIXED, point),
                (Material::Ed25519(key), "EdDSA") => (&sig::ED25519, key),
                (Material::Rsa { n, e }, _) => {
                    let key = RsaPublicKeyComponents { n, e };
                    let scheme = rsa_scheme(algorithm);
                    return scheme
                        .is_some_and(|scheme| key.verify(scheme, message, signature).is_ok());
                }
                _ => return false,
            };
        UnparsedPublicKey::new(scheme, key).verify(message, signature).is_ok()
    }
}

fn rsa_scheme(algorithm: &str) -> Option<&'static sig::RsaParameters> {
    Some(match algorithm {
        "RS256" => &sig::RSA_PKCS1_2048_8192_SHA256,
        "RS384" => &sig::RSA_PKCS1_2048_8192_SHA384,
        "RS512" => &sig::RSA_PKCS1_2048_8192_SHA512,
        "PS256" => &sig::RSA_PSS_2048_8192_SHA256,
        "PS384" => &sig::RSA_PSS_2048_8192_SHA384,
        "PS512" => &sig::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}
