//! A real supervisor against a hub that answers whatever it likes.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::host::{Host, until};
use crate::stand_in::{read_http, write_http};

struct ScriptedHub(TcpListener);

impl ScriptedHub {
    /// The next report, and where its answer goes.
    fn hear(&self) -> (Value, TcpStream) {
        until("a report", || {
            let stream = self.0.accept().ok()?.0;
            let request = read_http(&stream)?;
            assert_eq!(
                [request.line, request.authorization],
                ["POST /v1/fleet/report", "Bearer t"]
            );
            Some((request.body, stream))
        })
    }

    /// Sends the order in answer to every report, until it has ended.
    fn order(&self, key: &str, order: &Value) -> Value {
        until("the order's end", || {
            let (mut report, stream) = self.hear();
            let answer = json!({ "version": 1, "order": { "key": key, "order": order } });
            write_http(&stream, 200, &answer.to_string());
            let ending = report["order"]["ending"].take();
            (report["order"]["key"] == key && !ending.is_null()).then_some(ending)
        })
    }
}

fn scene() -> (ScriptedHub, String, Host) {
    let (listener, host) = (TcpListener::bind("127.0.0.1:0").unwrap(), Host::new("minecraft"));
    let url = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    host.write("token", "t\n");
    (ScriptedHub(listener), url, host)
}

#[test]
fn orders_that_name_commands_or_paths_get_nothing_run() {
    let (hub, url, host) = scene();
    let _supervisor = host.supervise(&["--fleet", &url, "--fleet-token-file", "token"]);
    host.in_phase("running");
    let backup = hub.order("sound", &json!({ "do": "backup" }));
    assert!(backup["done"].is_string(), "{backup}");
    let (name, before) = (host.backup_names("good").remove(0), host.events());
    let (command, path) = ("touch ran", host.path("save-backups").join(&name));
    let orders = [
        json!({ "do": "run", "command": command }),
        json!({ "do": "restart", "command": command }),
        json!({ "do": "backup", "into": "elsewhere" }),
        json!({ "do": "restore", "backup": path }),
        json!({ "do": "restore", "backup": format!("../save-backups/{name}") }),
        json!({ "do": "restore", "backup": name, "into": "elsewhere" }),
        json!({ "do": "set_thresholds", "thresholds": { "countdown": "1s", "check": command } }),
        json!({ "do": "set_thresholds", "thresholds": { "memory_limit": format!("$({command})") } }),
        json!({ "do": "broadcast", "text": "hello\nstop" }),
        json!(["restore", name, command]),
        json!(command),
    ];
    for (at, order) in orders.iter().enumerate() {
        let ending = hub.order(&format!("../{at}"), order);
        assert!(ending["failed"].is_string(), "{order}: {ending}");
    }
    assert_eq!(host.events(), before);

    let text = format!("\"}} $({command}); {command}");
    for key in ["first", "second", "first"] {
        hub.order(key, &json!({ "do": "broadcast", "text": text }));
    }
    assert_eq!(host.events()[before.len()..], [0; 2].map(|_| format!("broadcast {text}")));
    assert!(!host.path("ran").exists() && !host.path("elsewhere").exists());
}

#[test]
fn no_answer_holds_the_supervisor_up() {
    let (hub, url, host) = scene();
    let supervisor = host.supervise(&["--fleet", &url, "--fleet-token-file", "token"]);
    let unanswered = hub.hear();
    host.in_phase("running");
    host.order(&["restart"]).unwrap();
    drop(unanswered);
    let restart = json!({ "key": "k", "order": { "do": "restart" } });
    let answers = [
        json!({ "version": 2, "order": restart }).to_string(),
        json!({ "version": 1, "order": restart, "more": "x".repeat(1 << 20) }).to_string(),
        "[".repeat(10_000),
    ];
    for (at, answer) in answers.iter().enumerate() {
        // A sound exchange between them keeps the back-off short.
        hub.order(&at.to_string(), &Value::Null);
        write_http(&hub.hear().1, 200, answer);
        assert_eq!(hub.hear().0["order"]["key"], at.to_string());
    }
    hub.order("last", &Value::Null);
    let redirect = format!("HTTP/1.1 302 -\r\nLocation: {url}/other\r\nContent-Length: 0\r\n\r\n");
    hub.hear().1.write_all(redirect.as_bytes()).unwrap();
    let _unanswered = hub.hear();
    supervisor.stop();
    assert_eq!(host.starts().len(), 2);
}

#[test]
fn a_mistake_in_the_flags_is_told_before_the_game_starts() {
    let (_hub, url, host) = scene();
    let mistakes: [(&[&str], &str); 3] = [
        (&["--fleet", &url], "needs the token"),
        (&["--fleet", &url, "--fleet-token-file", "absent"], "cannot read the host's token"),
        // With no token, nothing could be sent even if the address were let through.
        (&["--fleet", "http://hub.invalid"], "--fleet-plain-http"),
    ];
    for (flags, cause) in mistakes {
        assert_eq!(host.supervise(flags).wait(), 1);
        host.logged(cause);
    }
    assert_eq!(host.starts(), []);
}
