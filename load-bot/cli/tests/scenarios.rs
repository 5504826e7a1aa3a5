//! Scenario files as the program reads them.

use std::path::Path;
use std::process::Command;

fn check_file(path: &Path) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_load-bot"));
    let output = command.args(["run", "--check", "--json"]).arg(path).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(out) } else { Err(err) }
}

fn check(text: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    check_file(file.path())
}

#[test]
fn the_examples_read_the_same_with_a_bom_crlf_or_utf_16() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/frontier/bots/scenarios");
    for name in ["town", "market", "evening-peak"] {
        let text = std::fs::read_to_string(format!("{folder}/{name}.toml")).unwrap();
        let (plain, windows) =
            (check(&text).unwrap(), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(check(&windows).unwrap(), plain);
        assert_eq!(
            check(Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))).unwrap(),
            plain
        );
    }
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    let cases: [(&[u8], &str); 12] = [
        (b"version = 1\nfleet = 5", "line 2: unknown field `fleet`"),
        (b"fleet = 5\nversion = 2", "line 2: it has version 2, and this load-bot reads 1"),
        (b"seed = 1\r\nplayer = 5", "line 2: unknown field `player`"),
        (b"\nplayers = 0", "line 2: `players` is 0, and must be from 1"),
        (b"players = \"many\"", "line 1: invalid type: string \"many\", expected a whole number"),
        (b"[link]\n\nloss = 5", "line 3: `link.loss` is 5"),
        (b"seconds = nan", "line 1: `seconds` is NaN"),
        (b"[link]\ntransport = \"fax\"", "unknown transport \"fax\""),
        (b"[mix]\nwalk = 1\n\"fly\\u001b\" = 2", "line 3: unknown behaviour `fly\\u{1b}`"),
        (b"\n[mix]\nwalk = 0", "line 2: every weight is 0"),
        (b"\n\ntitle = \"caf\xe9\"", "line 3: this is not UTF-8"),
        (b"", "it has no settings"),
    ];
    for (text, expected) in cases {
        let error = check(text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(check("#".repeat(2 << 20)).unwrap_err().contains("at most 1 MiB"));
    assert!(check(format!("a = {}", "[".repeat(100_000))).unwrap_err().contains("line 1"));
}
