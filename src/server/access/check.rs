//! Checking the files of a data directory that are the server's own, and no world's.

use std::path::Path;

use worldkeep_net::transport::Certificate;

use super::register::{FILE_NAME, Register};
use crate::server::identity::{KEY_FILE, read_key};

/// What is wrong with the key, the tokens and bans, or the certificate. It changes nothing, and a
/// file that a start would make is not missed.
pub fn check_own_files(data: &Path) -> Vec<String> {
    let [key, register, pem] = [KEY_FILE, FILE_NAME, "certificate.pem"].map(|name| data.join(name));
    let faults = [(read_key(&key).err(), &key), (Register::read(&register).err(), &register)];
    let shown = |(why, path): (Option<_>, &std::path::PathBuf)| {
        Some(format!("{}: {}", path.display(), why?))
    };
    let certificate = pem.exists().then(|| Certificate::from_pem_files(&pem, &pem).err()).flatten();
    faults.into_iter().filter_map(shown).chain(certificate.map(|why| why.to_string())).collect()
}
