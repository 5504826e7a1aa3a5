//! Profiles as people write them, and text that must stay text.

use crate::host::Host;

const AWKWARD: &str = r#"@a "hi" \ {text} $(touch pwned); é"#;

#[test]
fn a_broadcast_arrives_as_it_was_typed() {
    for dialect in ["palworld", "minecraft"] {
        let host = Host::new(dialect);
        let _supervisor = host.supervise(&[]);
        host.in_phase("running");
        host.order(&["broadcast", AWKWARD]).unwrap();
        assert_eq!(host.events().pop().unwrap(), format!("broadcast {AWKWARD}"));
        assert!(
            host.order(&["broadcast", &"x".repeat(1001)])
                .unwrap_err()
                .contains("at most 1000 bytes")
        );
    }
}

#[test]
fn a_profile_saved_on_windows_changes_a_built_in_one_and_runs_programs() {
    let host = Host::new("palworld");
    let profile = r#"Base = "Palworld"

        [Actions]
        Broadcast = { run = ["sh", "-c", 'printf "%s {text}" "$TEXT" > told'] }
        players = false
        [save]
        shrink-percent = 10
    "#;
    host.write("mine.toml", &format!("\u{feff}{}", profile.replace('\n', "\r\n")));
    host.write("password", "\u{feff}hunter2\r\n");
    let _supervisor = host.supervise(&["--profile", "mine.toml", "--password-file", "password"]);
    let status = host.in_phase("running");
    assert_eq!(
        (&status["profile"], &status["players"]),
        (&"mine".into(), &serde_json::Value::Null)
    );
    host.order(&["broadcast", AWKWARD]).unwrap();
    assert_eq!(host.read("told"), format!("{AWKWARD} {{text}}"));
    assert!(!host.path("pwned").exists());
    host.order(&["restart"]).unwrap();
    host.assert_nothing_lost();
}

#[test]
fn mistakes_are_named_before_anything_starts() {
    let host = Host::new("signals");
    let refusal = |flags: &[&str]| {
        let error = host.run(
            &[&["supervise", "--save-dir", "save"], flags, &["--", "touch", "started"]].concat(),
        );
        assert!(!host.path("started").exists());
        error.unwrap_err()
    };
    let profiles = [
        ("[actions]\nsvae = { rcon = 'Save' }", "unknown field `svae`"),
        ("[actions]\nsave = 'Save'", "an action such as"),
        ("[actions]\nsave = { rcon = 'Save', signal = 'USR1' }", "just one of"),
        ("[actions]\nsave = { rcon = 'Save' }", "no `address`"),
        ("[actions]\nexit = { signal = 'KILL' }", "the signals are"),
        ("[save]\nquiet = 'soon'", "give a time such as"),
        ("base = 'valheim'", "one of worldkeep, palworld"),
        ("version = 2", "format is version 2"),
        ("[actions", "line 1"),
    ];
    for (text, cause) in profiles {
        host.write("bad.toml", text);
        let error = refusal(&["--profile", "bad.toml"]);
        assert!(error.contains(cause), "{error}");
    }
    assert!(refusal(&["--memory-limit", "lots"]).contains("the memory limit"));
    assert!(refusal(&["--restart-at", "25:00"]).contains("time of day"));
    assert!(refusal(&["--webhook", "discord"]).contains("must be a URL"));
    assert!(refusal(&["--password-file", "none"]).contains("cannot read none"));
}

#[test]
fn a_wrong_password_is_named() {
    let host = Host::new("minecraft");
    host.write("password", "wrong");
    let flags = [
        "--password-file",
        "password",
        "--start-timeout",
        "3s",
        "--exit-timeout",
        "0",
        "--crash-limit",
        "1",
    ];
    assert_eq!(host.supervise(&flags).wait(), 75);
    assert!(host.read("log").lines().last().unwrap().contains("password"));
}
