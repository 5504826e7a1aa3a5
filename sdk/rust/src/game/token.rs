//! Where a player's token is kept between runs.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// Keeps one token, such as in a file or the platform's key ring.
pub trait TokenStore {
    /// The saved token; `None` if there is none yet.
    fn load(&mut self) -> io::Result<Option<String>>;

    /// Saves the token of a new guest.
    fn save(&mut self, token: &str) -> io::Result<()>;
}

/// A token in a file that only its owner can read. Missing folders are made.
#[derive(Debug, Clone)]
pub struct TokenFile(pub PathBuf);

impl TokenFile {
    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.0.display()))
    }

    /// A crash leaves the whole token or none.
    fn write(&self, token: &str) -> io::Result<()> {
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        let draft = self.0.with_added_extension(format!("{}.new", std::process::id()));
        _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(token.as_bytes())
            .and_then(|()| file.sync_all())
            .and_then(|()| fs::rename(&draft, &self.0))
            .inspect_err(|_| _ = fs::remove_file(&draft))
    }
}

impl TokenStore for TokenFile {
    fn load(&mut self) -> io::Result<Option<String>> {
        match fs::read_to_string(&self.0) {
            Ok(text) => Ok(Some(text.trim().to_string()).filter(|token| !token.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.named(error)),
        }
    }

    fn save(&mut self, token: &str) -> io::Result<()> {
        self.write(token).map_err(|error| self.named(error))
    }
}
