//! `worldkeep subscribe`, against `worldkeep serve`.

use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::players::assert_mentions;
use crate::process::{Process, worldkeep};

struct Follower(Child, Option<Lines<BufReader<ChildStdout>>>);

impl Follower {
    fn start(dir: &Path, server: &Process, args: &[&str]) -> Self {
        let mut command =
            worldkeep(dir, &["subscribe", "bank", "--server", &server.addresses.http]);
        let mut child =
            command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, Some(lines))
    }

    /// The next line's inserts, updates and deletes.
    fn next(&mut self) -> Value {
        let line: Value =
            serde_json::from_str(&self.1.as_mut().unwrap().next().unwrap().unwrap()).unwrap();
        assert!(line["txn"].is_u64());
        json!([line["inserts"], line["updates"], line["deletes"]])
    }

    fn end(self) -> (Option<i32>, String) {
        let output = self.0.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn it_prints_first_rows_and_then_each_update_until_it_is_stopped() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, server) = (dir.path(), Process::serve(dir.path()));
    server.open_bank(dir, 3);
    let transfer = |from, to| {
        assert_eq!(
            server.run(dir, None, &["call", "bank", "transfer", from, to, "30"]).code,
            Some(0)
        )
    };
    let text = "SELECT id, balance - 999900 AS balance FROM account WHERE balance < $1 AND id > 0";
    let mut poor = Follower::start(dir, &server, &[text, "--param", "1000001"]);
    let mut top = Follower::start(
        dir,
        &server,
        &["SELECT id, id FROM account ORDER BY balance DESC, id DESC LIMIT 2"],
    );
    let mut piped =
        Follower::start(dir, &server, &["SELECT * FROM account WHERE id = 9 OR balance < 1000000"]);
    let row = |id, balance| json!({"id": id, "balance": balance});
    assert_eq!(poor.next(), json!([[row(1, 100), row(2, 100)], [], []]));
    assert_eq!(top.next(), json!([[{"id": 2, "id_2": 2}, {"id": 1, "id_2": 1}], [], []]));
    assert_eq!(piped.next(), json!([[], [], []]));
    piped.1 = None;

    transfer("1", "2");
    assert_eq!(poor.next(), json!([[], [{"old": row(1, 100), "new": row(1, 70)}], [row(2, 100)]]));
    assert_eq!(top.next(), json!([[{"id": 0, "id_2": 0}], [], [{"id": 1, "id_2": 1}]]));
    assert_eq!(piped.end(), (Some(0), String::new()));
    let interrupt = format!("kill -INT {}", top.0.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(top.end(), (Some(0), String::new()));

    for (args, cause) in [
        (["subscribe", "bank", "SELECT blance FROM account"], "`balance`"),
        (["subscribe", "bank", "SELECT now()"], "now() is not supported"),
        (["subscribe", "bnk", "SELECT 1"], "bnk"),
    ] {
        let ended = server.run(dir, None, &args);
        assert_eq!((ended.code, &*ended.stdout), (Some(1), ""));
        assert_mentions(ended.stderr, cause);
    }
    assert!(server.terminate().success());
    let (code, stderr) = poor.end();
    assert!(code == Some(1) && stderr.contains("disconnected"), "{stderr}");
}
