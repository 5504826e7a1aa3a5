//! What a project hands to its clients: generated code, and the module's client build.
//!
//! Every file is checked before any is written. One that something else made is never replaced, and
//! one that is already right is not touched, so editors and build tools have nothing to notice.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use worldkeep_codegen::{HEADER, Language};
use worldkeep_schema::{Access, Schema};

use super::toolchain::is_client_build;
use crate::cli::settings;

const NAMESPACE_DEFAULT: &str = "Game";

#[derive(Clone, Copy, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Lang {
    Rust,
    Typescript,
    Javascript,
    Csharp,
}

/// The flags of every command that writes for clients.
#[derive(clap::Args)]
pub struct Flags {
    /// The language of the clients' code [default: each `[[generate]]` of the project's worldkeep.toml]
    #[arg(long, requires = "out", ignore_case = true)]
    lang: Option<Lang>,
    /// The folder for that code
    #[arg(long, requires = "lang", value_name = "DIR")]
    out: Option<PathBuf>,
    /// The namespace of C# code [default: Game]
    #[arg(long, requires = "lang", value_name = "NAME")]
    namespace: Option<String>,
    /// Include private tables, and reducers that players may not call
    #[arg(long, requires = "lang")]
    private: bool,
    /// Where to put the module's client build, which browsers predict with
    #[arg(long, value_name = "FILE")]
    client_wasm: Option<PathBuf>,
}

/// One folder of generated code.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Target {
    lang: Lang,
    out: PathBuf,
    namespace: Option<String>,
    #[serde(default)]
    private: bool,
}

/// What to write. The keys are [`settings::PROJECT_KEYS`].
#[derive(Default, PartialEq, Deserialize)]
pub struct Clients {
    #[serde(default)]
    generate: Vec<Target>,
    #[serde(alias = "client-wasm")]
    pub client_wasm: Option<PathBuf>,
}

impl Flags {
    /// What the flags ask for. If that is nothing, what the settings file in `project` does.
    pub fn clients(&self, project: &Path) -> Result<Clients> {
        let target = self.lang.zip(self.out.clone()).map(|(lang, out)| Target {
            lang,
            out,
            namespace: self.namespace.clone(),
            private: self.private,
        });
        let asked =
            Clients { generate: Vec::from_iter(target), client_wasm: self.client_wasm.clone() };
        let path = project.join(settings::DEFAULT_PATH);
        if !asked.is_empty() || !path.exists() {
            return Ok(asked);
        }
        let in_file = || format!("in {}", path.display());
        let table = crate::toml_file::read(&path).with_context(in_file)?;
        let mut listed: Clients = table.try_into().with_context(in_file)?;
        let places = listed.generate.iter_mut().map(|target| &mut target.out);
        places.chain(&mut listed.client_wasm).for_each(|place| *place = project.join(&place));
        Ok(listed)
    }
}

impl Clients {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn shows_private(&self) -> bool {
        self.generate.iter().any(|target| target.private)
    }

    /// The files that are missing or out of date. `client_build` is where that has been built.
    pub fn stale(&self, schema: &Schema, client_build: Option<&Path>) -> Result<Vec<Stale>> {
        let mut wanted = Vec::new();
        for target in &self.generate {
            let files = target.files(schema)?.into_iter();
            wanted.extend(files.map(|file| (target.out.join(file.name), file.text.into_bytes())));
        }
        if let Some((path, built)) = self.client_wasm.clone().zip(client_build) {
            wanted.push((path, fs::read(built)?));
        }
        let mut stale = Vec::new();
        for (at, (path, bytes)) in wanted.iter().enumerate() {
            let shown = path.display();
            ensure!(
                wanted[..at].iter().all(|(earlier, _)| earlier != path),
                "{shown} would be written twice; give each `[[generate]]` a folder of its own"
            );
            match fs::read(path) {
                Ok(found) if is_same(&found, bytes) => continue,
                Ok(found) if is_generated(&found) => {}
                Ok(_) => bail!("{shown} was not generated, so it stays; choose another place"),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error).context(format!("cannot read {shown}")),
            }
            stale.push(Stale { path: path.clone(), bytes: bytes.clone() });
        }
        Ok(stale)
    }
}

impl Target {
    fn files(&self, schema: &Schema) -> Result<Vec<worldkeep_codegen::File>> {
        let namespace = self.namespace.as_deref().unwrap_or(NAMESPACE_DEFAULT);
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && part.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        ensure!(namespace.split('.').all(is_name), "{namespace:?} is not a C# namespace");
        let mut schema = schema.clone();
        schema.tables.retain(|def| def.public || self.private);
        schema.reducers.retain(|def| def.access == Access::Anyone || self.private);
        schema.tables.iter_mut().for_each(|def| def.row_rules.clear());
        let language = match self.lang {
            Lang::Rust => Language::Rust,
            Lang::Typescript => Language::TypeScript,
            Lang::Javascript => Language::JavaScript,
            Lang::Csharp => Language::CSharp,
        };
        Ok(worldkeep_codegen::generate(&schema, language, namespace))
    }
}

/// Git may have given a checked-out file Windows' line ends.
fn is_same(found: &[u8], wanted: &[u8]) -> bool {
    found == wanted
        || str::from_utf8(found).is_ok_and(|text| text.replace("\r\n", "\n").as_bytes() == wanted)
}

fn is_generated(found: &[u8]) -> bool {
    let first_line = found.split(|&byte| byte == b'\n').next().unwrap_or_default();
    String::from_utf8_lossy(first_line).contains(HEADER) || is_client_build(found)
}

/// A file, and what it should hold.
pub struct Stale {
    pub path: PathBuf,
    bytes: Vec<u8>,
}

impl Stale {
    pub fn write(&self) -> Result<()> {
        replace(&self.path, &self.bytes)
    }
}

/// Writes a file so that a reader never sees half of it.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let partial = path.with_file_name(format!(".partial-{}", process::id()));
    let written = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::File::create(&partial)?.write_all(bytes))
        .and_then(|()| fs::rename(&partial, path));
    written
        .inspect_err(|_| _ = fs::remove_file(&partial))
        .with_context(|| format!("cannot write {}", path.display()))
}
