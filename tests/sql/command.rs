//! `worldkeep sql`, with the real program.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::players::assert_mentions;
use crate::process::{Ended, worldkeep};
use crate::realm::Realm;

fn sql(realm: &Realm, args: &[&str]) -> Command {
    let mut command = worldkeep(realm.dir.path(), &["sql"]);
    command.args(args).env("WORLDKEEP_SERVER", &realm.server.addresses().http);
    command.env("WORLDKEEP_TOKEN", realm.server.owner_token());
    command
}

#[track_caller]
fn printed(realm: &Realm, args: &[&str]) -> String {
    let ended = Ended::of(&mut sql(realm, args));
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
    ended.stdout
}

#[test]
fn rows_print_as_a_table_as_json_or_as_csv_and_text_stays_text() {
    let realm = Realm::market(|_| ());
    let insert = "INSERT INTO stall (name, rent) VALUES ($1, -5), ($2, 1200)";
    let changed = printed(&realm, &["market", insert, "-p", "=1+1;@x", "-p", "a,\u{1b}[2J"]);
    assert_eq!(changed, "2 rows changed, at transaction 2\n");
    let query = "SELECT name, rent, to_timestamp(id) AS since, NULL AS none FROM stall ORDER BY id";
    assert_eq!(
        printed(&realm, &["market", query]),
        "name        | rent | since                | none\n\
         ------------+------+----------------------+-----\n\
         =1+1;@x     |   -5 | 1970-01-01T00:00:01Z | NULL\n\
         a,\\u{1b}[2J | 1200 | 1970-01-01T00:00:02Z | NULL\n\
         (2 rows)\n"
    );
    assert_eq!(
        printed(&realm, &["market", query, "--format", "csv"]),
        "name,rent,since,none\n'=1+1;'@x,-5,1970-01-01T00:00:01Z,\n\"a,\u{1b}[2J\",1200,1970-01-01T00:00:02Z,\n"
    );
    let at_first =
        printed(&realm, &["market", "SELECT count(*) AS n FROM stall", "--at", "1", "--json"]);
    assert_eq!(at_first.trim(), json!({ "columns": ["n"], "rows": [[0]] }).to_string());
}

#[test]
fn a_script_from_notepad_runs_until_its_first_error() {
    let realm = Realm::market(|_| ());
    let script = "\u{feff}-- rents\r\nUPDATE account SET balance = 1;\r\n\r\nSELECT nope FROM account;\r\nDELETE FROM account;";
    let utf16: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [script.as_bytes(), &utf16] {
        let path = realm.dir.path().join("script.sql");
        std::fs::write(&path, bytes).unwrap();
        let ended = Ended::of(sql(&realm, &["bank"]).stdin(std::fs::File::open(path).unwrap()));
        assert_eq!(ended.code, Some(1));
        assert_mentions(&ended.stdout, "3 rows changed");
        assert_mentions(&ended.stderr, "statement 2 of 3 failed");
    }
    assert_eq!(realm.rows("bank", "SELECT sum(balance) FROM account"), json!([[3]]));
}

/// Types each line at a prompt, in a terminal that `script` provides, and gives all that was shown.
fn typed(realm: &Realm, lines: &[(&str, &str)]) -> String {
    let inner = sql(realm, &[]);
    let mut command = Command::new("script");
    command.args(["-qec", &format!("'{}' sql bank", inner.get_program().display()), "/dev/null"]);
    command
        .envs(inner.get_envs().filter_map(|(key, value)| Some((key, value?))))
        .env("TERM", "xterm");
    command.current_dir(realm.dir.path()).env("WORLDKEEP_SQL_HISTORY", "history");
    let mut shell = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (shell.stdin.take().unwrap(), shell.stdout.take().unwrap());
    let (mut shown, mut seen) = (Vec::new(), 0);
    for (awaited, line) in lines {
        // A prompt is drawn again as a line is edited, so each wait starts after a line's end.
        let has_come =
            |new: &str| new.split_once('\n').is_some_and(|(_, later)| later.contains(awaited));
        while !has_come(&String::from_utf8_lossy(&shown[seen..])) {
            let mut byte = [0];
            output
                .read_exact(&mut byte)
                .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&shown)));
            shown.push(byte[0]);
        }
        seen = shown.len();
        write!(input, "{line}\r").unwrap();
    }
    output.read_to_end(&mut shown).unwrap();
    assert!(shell.wait().unwrap().success());
    String::from_utf8_lossy(&shown).into()
}

#[test]
fn the_shell_joins_lines_survives_errors_and_remembers() {
    let realm = Realm::market(|_| ());
    let shown = typed(
        &realm,
        &[
            ("bank> ", "SELECT nope;"),
            ("bank> ", "\\d"),
            ("bank> ", "\\at 1"),
            ("bank@1> ", "\\format json"),
            ("bank@1> ", "SELECT count(*) AS n"),
            ("bank@1| ", "FROM account;"),
            ("bank@1> ", "\\q"),
        ],
    );
    ["error: ", "table account", r#""rows":[[0]]"#]
        .iter()
        .for_each(|part| assert_mentions(&shown, part));
    let up_arrow = typed(&realm, &[("bank> ", "\u{1b}[A"), ("bank> ", "exit")]);
    assert_mentions(up_arrow, "(1 row)");
}
