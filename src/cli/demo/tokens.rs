//! The file that keeps the bots' tokens, so that they return as themselves.

use std::path::Path;

use anyhow::{Context, Result, ensure};

const HEADER: &str = "worldkeep-demo-bots-1";

pub fn read(path: &Path) -> Result<Vec<String>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut words = text.split_whitespace();
    ensure!(
        words.next() == Some(HEADER),
        "{} is damaged; delete it to get new bots",
        path.display()
    );
    Ok(words.map(String::from).collect())
}

pub fn write(path: &Path, tokens: &[String]) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    std::fs::write(&draft, format!("{HEADER}\n{}\n", tokens.join("\n")))?;
    std::fs::rename(draft, path)
}
