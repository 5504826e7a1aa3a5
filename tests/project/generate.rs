//! `worldkeep generate`, from each source, and the files that it must leave alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use worldkeep::server::{Config, PublishOptions, Server, Source};

use crate::build::with_toolchain;
use crate::{CHECKOUT, assert_fails, json, success, worldkeep};

fn plaza_wasm() -> String {
    let script = Path::new(CHECKOUT).join("scripts/build-modules");
    success(Command::new(script).arg("plaza")).trim_end().into()
}

fn generate(dir: &Path, flags: &str) -> Command {
    let mut command = worldkeep(dir, &["generate"]);
    command.args(flags.split(' '));
    command
}

fn files(dir: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().into();
    paths.map(|path| (name(&path), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn a_file_and_a_live_world_give_the_same_code_and_private_tables_only_if_asked() {
    let (root, wasm) = (tempfile::tempdir().unwrap(), plaza_wasm());
    let dir = root.path();
    let mut config = Config::new(dir.join("data"));
    config.listen.set_port(0);
    let server = Server::start(config).unwrap();
    let module = fs::read(&wasm).unwrap();
    server.publish_with("square", Source::Wasm(&module), PublishOptions::default()).unwrap();
    let live = format!("--world square --server {}", server.addresses().http);

    for (lang, is_private) in
        [("rust", false), ("typescript", false), ("javascript", true), ("csharp", true)]
    {
        let flags = format!("--lang {lang}{}", if is_private { " --private" } else { "" });
        success(generate(dir, &format!("{flags} --out {lang}/file")).arg(&wasm));
        let mut from_world = generate(dir, &format!("{flags} {live} --out {lang}/live"));
        if is_private {
            assert_fails(&mut from_world, "cannot read private tables");
            from_world.args(["--token", &server.owner_token()]);
        }
        success(&mut from_world);
        let written = files(&dir.join(lang).join("file"));
        assert_eq!(written, files(&dir.join(lang).join("live")));
        let text: String = written.into_values().collect();
        assert!(text.contains("position") && text.contains("walk"), "{text}");
        assert_eq!(text.contains("odometer"), is_private, "{text}");
    }
}

#[test]
fn only_its_own_files_are_replaced_and_only_when_they_differ() {
    let (root, wasm) = (tempfile::tempdir().unwrap(), plaza_wasm());
    let (dir, out) = (root.path(), root.path().join("out"));
    fs::copy(wasm, dir.join("m.wasm")).unwrap();
    let run = |more: &str| generate(dir, &format!("m.wasm --lang javascript --out out{more}"));
    assert_fails(&mut run(" --check"), "without --check");
    assert!(!out.exists());

    success(&mut run(""));
    let right = files(&out);
    let [(first, first_text), (second, second_text)] = Vec::from_iter(&right)[..] else {
        panic!("{right:?}")
    };
    let with_crlf = first_text.replace('\n', "\r\n");
    fs::write(out.join(first), &with_crlf).unwrap();
    assert_eq!(json(&mut run(" --check")), json!({ "stale": [] }));
    fs::write(out.join(second), format!("{second_text}// an edit\n")).unwrap();
    assert_fails(&mut run(" --check"), "without --check");
    assert_eq!(json(&mut run("")), json!({ "written": [format!("out/{second}")] }));
    assert_eq!(Vec::from_iter(files(&out).values()), [&with_crlf, second_text]);

    for (mine, missing) in [(first, second), (second, first)] {
        fs::write(out.join(mine), "// mine").unwrap();
        fs::remove_file(out.join(missing)).unwrap();
        assert_fails(&mut run(""), &format!("{mine} was not generated"));
        assert_eq!(files(&out), [(mine.clone(), "// mine".into())].into());
    }
}

#[test]
fn a_project_lists_its_clients() {
    let root = tempfile::tempdir().unwrap();
    success(&mut worldkeep(root.path(), &["new", "listed"]));
    let dir = root.path().join("listed");
    let list = "client-wasm = 'out/rules.wasm'
        generate = [{ lang = 'csharp', out = 'unity', namespace = 'My.Game' }]";
    fs::write(dir.join("worldkeep.toml"), list).unwrap();
    let written = json(&mut with_toolchain(root.path(), &["generate", "listed"]));
    assert_eq!(written["written"].as_array().unwrap().len(), 2, "{written}");
    assert!(files(&dir.join("unity")).values().all(|text| text.contains("namespace My.Game")));
    let from_client_build = "out/rules.wasm --lang rust --out rust";
    assert_fails(&mut generate(&dir, from_client_build), "this is a client build");

    fs::copy(plaza_wasm(), dir.join("out/rules.wasm")).unwrap();
    assert_fails(&mut with_toolchain(&dir, &["generate"]), "rules.wasm was not generated");
}

#[test]
fn mistakes_are_named() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path();
    fs::copy(plaza_wasm(), dir.join("m.wasm")).unwrap();
    fs::write(dir.join("notes"), "text").unwrap();
    for (flags, why) in [
        ("m.wasm", "say what to write"),
        ("absent.wasm --lang rust --out out", "cannot read absent.wasm"),
        ("notes --lang rust --out out", "not a WebAssembly module"),
        ("m.wasm --lang rust --out notes", "cannot read notes/"),
        ("m.wasm --lang csharp --out out --namespace My-Game", "not a C# namespace"),
        ("m.wasm --client-wasm out.wasm", "give the project's folder"),
    ] {
        assert_fails(&mut generate(dir, flags), why);
    }
    for (list, why) in [
        ("generate = [{ lang = 'cobol', out = 'a' }]", "unknown variant `cobol`"),
        ("generate = [{ lang = 'rust', folder = 'a' }]", "unknown field `folder`"),
        (
            "generate = [{ lang = 'rust', out = 'a' }, { lang = 'rust', out = 'a' }]",
            "written twice",
        ),
    ] {
        fs::write(dir.join("worldkeep.toml"), list).unwrap();
        assert_fails(&mut generate(dir, "m.wasm"), why);
    }
}
