//! An OIDC issuer on loopback, and keys to sign its tokens with.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{self as sig, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use serde_json::{Value, json};

pub const DISCOVERY: &str = "/.well-known/openid-configuration";
pub const KEYS: &str = "/keys";

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn now_s() -> f64 {
    jiff::Timestamp::now().as_microsecond() as f64 / 1e6
}

/// `base` with the fields of `changes`, and without those that are null there.
pub fn changed(mut base: Value, changes: &Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    base
}

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

pub struct Signer {
    algorithm: &'static str,
    pub jwk: Value,
    pub sign: Sign,
}

impl Signer {
    /// Every RSA signer has the same key, since ring cannot make one.
    pub fn new(algorithm: &'static str, id: &str) -> Self {
        let random = SystemRandom::new();
        let (jwk, sign): (_, Sign) = match algorithm {
            "EdDSA" => {
                let pkcs8 = Ed25519KeyPair::generate_pkcs8(&random).unwrap();
                let key = Ed25519KeyPair::from_pkcs8(pkcs8.as_ref()).unwrap();
                let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "x": base64(key.public_key()) });
                (jwk, Box::new(move |message| key.sign(message).as_ref().into()))
            }
            "ES256" | "ES384" => {
                let (curve, scheme) = match algorithm {
                    "ES256" => ("P-256", &sig::ECDSA_P256_SHA256_FIXED_SIGNING),
                    _ => ("P-384", &sig::ECDSA_P384_SHA384_FIXED_SIGNING),
                };
                let pkcs8 = EcdsaKeyPair::generate_pkcs8(scheme, &random).unwrap();
                let key = EcdsaKeyPair::from_pkcs8(scheme, pkcs8.as_ref(), &random).unwrap();
                let point = &key.public_key().as_ref()[1..];
                let (x, y) = point.split_at(point.len() / 2);
                let jwk = json!({ "kty": "EC", "crv": curve, "x": base64(x), "y": base64(y) });
                (jwk, Box::new(move |message| key.sign(&random, message).unwrap().as_ref().into()))
            }
            _ => {
                let padding: &'static dyn sig::RsaEncoding = match algorithm {
                    "RS256" => &sig::RSA_PKCS1_SHA256,
                    "RS384" => &sig::RSA_PKCS1_SHA384,
                    "RS512" => &sig::RSA_PKCS1_SHA512,
                    "PS256" => &sig::RSA_PSS_SHA256,
                    "PS384" => &sig::RSA_PSS_SHA384,
                    _ => &sig::RSA_PSS_SHA512,
                };
                let key = RsaKeyPair::from_pkcs8(include_bytes!("test-issuer-rsa.pk8")).unwrap();
                let sig::RsaPublicKeyComponents::<Vec<u8>> { n, e } = key.public().into();
                let sign = move |message: &[u8]| {
                    let mut signature = vec![0; key.public().modulus_len()];
                    key.sign(padding, &random, message, &mut signature).unwrap();
                    signature
                };
                (json!({ "kty": "RSA", "n": base64(n), "e": base64(e) }), Box::new(sign))
            }
        };
        Self { algorithm, jwk: changed(jwk, &json!({ "kid": id })), sign }
    }

    pub fn token(&self, claims: &Value) -> String {
        self.token_with(&json!({}), claims)
    }

    pub fn token_with(&self, header: &Value, claims: &Value) -> String {
        let header = changed(json!({ "alg": self.algorithm, "kid": self.jwk["kid"] }), header);
        let signed = format!("{}.{}", base64(header.to_string()), base64(claims.to_string()));
        format!("{signed}.{}", base64((self.sign)(signed.as_bytes())))
    }
}

#[derive(Default)]
struct State {
    /// For each path, the status with any further headers, and the body.
    pages: HashMap<String, (String, String)>,
    requests: Vec<String>,
}

pub struct LocalIssuer {
    pub url: String,
    state: Arc<Mutex<State>>,
    /// While a test holds this, requests get no answer.
    pub stall: Arc<Mutex<()>>,
}

impl LocalIssuer {
    pub fn new(signers: &[&Signer]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Self { url, state: Arc::default(), stall: Arc::default() };
        let document = json!({ "issuer": issuer.url, "jwks_uri": issuer.url.clone() + KEYS });
        issuer.serve(DISCOVERY, "200 OK", &document.to_string());
        issuer.offer(signers);
        let (state, stall) = (issuer.state.clone(), issuer.stall.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                state.lock().unwrap().requests.push(path.into());
                drop(stall.lock());
                let (status, body) = state.lock().unwrap().pages[path].clone();
                let head = format!(
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}",
                    body.len()
                );
                _ = write!(stream, "{head}\r\n\r\n{body}");
            }
        });
        issuer
    }

    pub fn serve(&self, path: &str, status: &str, body: &str) {
        self.state.lock().unwrap().pages.insert(path.into(), (status.into(), body.into()));
    }

    pub fn offer(&self, signers: &[&Signer]) {
        let keys: Vec<_> = signers.iter().map(|signer| &signer.jwk).collect();
        self.serve(KEYS, "200 OK", &json!({ "keys": keys }).to_string());
    }

    pub fn requests(&self, path: &str) -> usize {
        self.state.lock().unwrap().requests.iter().filter(|asked| *asked == path).count()
    }

    /// Good claims for the audience `game`.
    pub fn claims(&self, subject: &str) -> Value {
        json!({ "iss": self.url, "sub": subject, "aud": "game", "iat": now_s(), "exp": now_s() as u64 + 3600 })
    }
}
