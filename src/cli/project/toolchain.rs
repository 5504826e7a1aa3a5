//! Finding a Rust that builds for WebAssembly, and running its cargo.

use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::Build;

const TARGET: &str = "wasm32-unknown-unknown";
const VARIABLE: &str = "WORLDKEEP_WASM_TOOLCHAIN";
const CLIENT_VARIABLE: &str = "WORLDKEEP_PREDICTABLE_ONLY";

/// Whether the file holds the words with which a client build describes itself.
pub fn is_client_build(wasm: &[u8]) -> bool {
    let mark = br#"{"client_build":true,"#;
    wasm.starts_with(b"\0asm") && wasm.windows(mark.len()).any(|bytes| bytes == mark)
}

/// A cargo and a rustc that have the target: those in a directory, or else those on `PATH`.
pub struct Toolchain(Option<PathBuf>);

impl Toolchain {
    /// The one for `project`, where a `rust-toolchain.toml` may choose it.
    pub fn find(project: &Path) -> Result<Self> {
        let dir = env::var_os(VARIABLE).filter(|dir| !dir.is_empty());
        let toolchain = Self(dir.map(std::path::absolute).transpose()?);
        toolchain.run("cargo", project, |cargo| cargo.arg("--version"))?;
        let asked = ["--print", "target-libdir", "--target", TARGET];
        let answer = toolchain.run("rustc", project, |rustc| rustc.args(asked))?;
        ensure!(answer.status.success(), "rustc does not run; its own message is above");
        let libraries = String::from_utf8_lossy(&answer.stdout);
        let mut libraries =
            Path::new(libraries.trim_end()).read_dir().into_iter().flatten().flatten();
        let place =
            toolchain.0.as_ref().map_or("on PATH".into(), |dir| format!("in {}", dir.display()));
        ensure!(
            libraries.any(|library| library.file_name().to_string_lossy().starts_with("libstd-")),
            "the Rust {place} cannot build for {TARGET}. Install the target with\n\n    \
             rustup target add {TARGET}\n\n\
             or set {VARIABLE} to a directory with a cargo and a rustc that have it"
        );
        Ok(toolchain)
    }

    /// Builds the library in `project`, with the flags of `scripts/build-modules`.
    pub(super) fn build(&self, project: &Path, build: Build) -> Result<PathBuf> {
        let built = self.run("cargo", project, |cargo| {
            match build {
                Build::Server => cargo.env_remove(CLIENT_VARIABLE),
                Build::Client => cargo.env(CLIENT_VARIABLE, "1"),
            };
            cargo
                .args(["rustc", "--lib", "--crate-type", "cdylib", "--release", "--target", TARGET])
                .args(["--manifest-path", "Cargo.toml"])
                .arg("--message-format=json-render-diagnostics")
                // This outranks every other source of flags, so those meant for the host stay out.
                .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
                // Stripping no more than this keeps function names, which backtraces need.
                .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
                .env("CARGO_PROFILE_RELEASE_STRIP", "debuginfo")
        })?;
        ensure!(built.status.success(), "the module does not build; cargo's messages are above");
        let lines = built.stdout.split(|&byte| byte == b'\n');
        let messages: Vec<Value> =
            lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        ensure!(
            messages.iter().any(|message| message["target"]["name"] == "worldkeep_module"),
            "{} is not a module, since it does not depend on `worldkeep-module`",
            project.display()
        );
        // The package itself is built last.
        let files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
        let wasm = files.filter_map(Value::as_str).rfind(|file| file.ends_with(".wasm"));
        Ok(wasm.context("cargo made no .wasm file")?.into())
    }

    /// Runs a program to its end. Its standard error is ours.
    fn run(
        &self,
        program: &str,
        project: &Path,
        prepare: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Output> {
        let mut command = Command::new(self.0.clone().unwrap_or_default().join(program));
        if let Some(dir) = &self.0 {
            let path = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths([dir.clone()].into_iter().chain(env::split_paths(&path)))?;
            command.env("PATH", path).env("RUSTC", dir.join("rustc"));
        }
        let command = prepare(command.current_dir(project).stderr(Stdio::inherit()));
        command.output().map_err(|error| match (error.kind(), &self.0) {
            (ErrorKind::NotFound, Some(dir)) => anyhow!(
                "{VARIABLE} is {}, which holds no {program}; name a toolchain's `bin` directory",
                dir.display()
            ),
            (ErrorKind::NotFound, None) => anyhow!(
                "building a module needs {program}, which is not on PATH. Install Rust from \
                 https://rustup.rs, and then run\n\n    rustup target add {TARGET}"
            ),
            _ => anyhow!(error).context(format!("cannot run {program}")),
        })
    }
}
