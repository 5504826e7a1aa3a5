//! The flags that `import` and `diff` share: how to read files, and how much to list.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::Result;
use encoding_rs::Encoding;
use worldkeep::limits::DIFF_LINES_PER_TABLE;
use worldkeep::ops::exports::{Contents, DecimalMark, Diff, Folder, ReadOptions, diff};
use worldkeep::store::Version;

use crate::cli::Output;

#[derive(clap::Args)]
pub struct Reading {
    /// The encoding of CSV files that have no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// What comes before a fraction in CSV files, where 1,234 or 1.234 is in doubt
    #[arg(long, value_name = "point|comma")]
    decimal: Option<DecimalMark>,
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("expected a name such as windows-1252, windows-1251, shift_jis or utf-16le")
}

impl Reading {
    /// Reads a folder over `base`, and tells the user of anything that was passed over.
    pub fn read(&self, folder: &Folder, base: &Version) -> Result<Contents> {
        let encoding = self.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
        let contents = folder.read(base, &ReadOptions { encoding, decimal: self.decimal })?;
        contents.notes.iter().for_each(|note| eprintln!("note: {note}"));
        Ok(contents)
    }
}

#[derive(clap::Args)]
pub struct Listing {
    /// The changes to list for each table
    #[arg(long, value_name = "N", default_value_t = DIFF_LINES_PER_TABLE)]
    limit: usize,
    /// List every change, and show long values whole
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Listing {
    pub fn compare(&self, before: &Contents, after: &Contents) -> Diff {
        diff(before, after, if self.all { usize::MAX } else { self.limit })
    }

    /// Prints `json`, or else `changes` and then `closing`. A reader such as `head` may stop early.
    pub fn print(
        &self,
        output: Output,
        json: &impl serde::Serialize,
        (changes, closing): (&Diff, &str),
    ) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        let written = match output.json {
            true => (serde_json::to_writer(&mut out, json).map_err(io::Error::from))
                .and_then(|()| writeln!(out)),
            false => write!(out, "{}{closing}", changes.text(self.all)),
        };
        match written.and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => Ok(result?),
        }
    }
}
