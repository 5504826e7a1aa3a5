//! A server's certificate and key: made on first start, or given by the operator.
//!
//! Clients pin the fingerprint, so a stored certificate is never replaced, not even a damaged one.

use std::{
    fmt,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    str::FromStr,
    sync::Arc,
};

use ring::{digest, hmac};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::Error;

/// Holds both the key and the certificate, so that one link call publishes the pair.
const FILE_NAME: &str = "certificate.pem";

/// The SHA-256 of a leaf certificate's DER bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    pub(super) fn of(der: &[u8]) -> Self {
        let digest = digest::digest(&digest::SHA256, der);
        Self(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    /// Reads hex in either case, with or without the colons that OpenSSL prints.
    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.trim().chars().filter(|c| *c != ':').map(|c| c.to_digit(16));
        match digits.collect::<Option<Vec<u32>>>() {
            Some(digits) if digits.len() == 64 => {
                Ok(Self(std::array::from_fn(|i| (digits[2 * i] << 4 | digits[2 * i + 1]) as u8)))
            }
            _ => Err(Error::Config(format!("{text:?} is not a fingerprint of 64 hex digits"))),
        }
    }
}

/// A certificate chain with its private key.
#[derive(Clone)]
pub struct Certificate {
    pub(super) certified: Arc<CertifiedKey>,
    /// Derived from the private key, for other secrets that must outlive a restart.
    pub(super) secret: hmac::Tag,
}

impl Certificate {
    /// A new self-signed certificate that lives only in memory.
    pub fn generate() -> Self {
        let (pem, path) = (self_signed_pem(), Path::new(FILE_NAME));
        Self::parse((path, pem.as_bytes()), (path, pem.as_bytes()))
            .expect("rcgen's output is valid")
    }

    /// Loads `certificate.pem` from `dir`, first creating a self-signed one if there is none.
    pub fn load_or_create(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(FILE_NAME);
        if fs::symlink_metadata(&path).is_err() {
            create(dir, &path)
                .map_err(|cause| fault(&path, format!("cannot create it: {cause}")))?;
        }
        let pem = read(&path)?;
        Self::parse((&path, &pem), (&path, &pem)).map_err(|error| match error {
            Error::Certificate { path, problem } => {
                let advice = "restore it from a backup, or delete it to get a new fingerprint";
                fault(&path, format!("damaged ({problem}); {advice}"))
            }
            other => other,
        })
    }

    /// Loads a chain, leaf first, and its unencrypted key. The two may be one file.
    pub fn from_pem_files(cert: &Path, key: &Path) -> Result<Self, Error> {
        Self::parse((cert, &read(cert)?), (key, &read(key)?))
    }

    /// What a client pins.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certified.cert[0])
    }

    /// The chain and the key, for TLS over TCP.
    pub fn certified_key(&self) -> Arc<CertifiedKey> {
        self.certified.clone()
    }

    fn parse(
        (cert_path, cert_pem): (&Path, &[u8]),
        (key_path, key_pem): (&Path, &[u8]),
    ) -> Result<Self, Error> {
        let chain = parse_certificates(cert_pem).map_err(|problem| fault(cert_path, problem))?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(key_pem))
            .map_err(|_| fault(key_path, "found no unencrypted PEM private key".into()))?;
        let secret = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.secret_der()), b"worldkeep");
        let signer = rustls::crypto::ring::sign::any_supported_type(&key).map_err(|_| {
            fault(key_path, "the key is not a valid RSA, P-256, P-384 or Ed25519 key".into())
        })?;
        let certified = CertifiedKey::new(chain, signer);
        match certified.keys_match() {
            Ok(()) => Ok(Self { certified: Arc::new(certified), secret }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(fault(
                key_path,
                format!("the key does not match the first certificate in {}", cert_path.display()),
            )),
            Err(cause) => Err(fault(cert_path, format!("not an X.509 v3 certificate: {cause}"))),
        }
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({})", self.fingerprint())
    }
}

/// Reads at least one certificate, or says why not.
pub(super) fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(without_bom(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if chain.is_empty() => Err("found no PEM certificate".into()),
        Ok(chain) => Ok(chain),
        Err(_) => Err("a PEM block is cut short or is not base64".into()),
    }
}

fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

/// Ed25519 signs and verifies faster than ring's P-256, which counts when a crowd reconnects.
fn self_signed_pem() -> String {
    let key =
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).expect("the system has randomness");
    let params = rcgen::CertificateParams::new(["localhost".to_owned()]);
    let certificate = params.and_then(|params| params.self_signed(&key));
    key.serialize_pem() + &certificate.expect("the name and the key are valid").pem()
}

fn create(dir: &Path, path: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let unique = u64::from_le_bytes(super::protocol::random());
    let draft = dir.join(format!("{FILE_NAME}.{unique:016x}.tmp"));
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    // Unlike a rename, a link fails if another process got there first, and then its file is used.
    let published = file
        .write_all(self_signed_pem().as_bytes())
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(&draft)?;
    match published {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => File::open(dir.join("."))?.sync_all(),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|cause| fault(path, format!("cannot read it: {cause}")))
}

fn fault(path: &Path, problem: String) -> Error {
    Error::Certificate { path: path.to_owned(), problem }
}
