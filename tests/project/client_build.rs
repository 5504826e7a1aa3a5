//! The build that players are given holds nothing of the rest of the module.

use std::fs;

use worldkeep::server::{Config, PublishOptions, Server, Source};

use crate::build::with_toolchain;
use crate::{json, success, worldkeep};

const MODULE: &str = r#"
use worldkeep_module::prelude::*;
worldkeep_module::module!();

#[table(public, visible = "shown_column_name > 0 /* hidden rule of rows */")]
pub struct Chest { shown_column_name: u32 }

#[table(name = "hidden_table_of_loot")]
pub struct Loot { hidden_column_of_odds: u32 }

#[reducer(predictable)]
pub fn shown_reducer_name(ctx: &Context) -> Result<()> {
    ensure!(ctx.db.chest().count() > 0, "shown words of a refusal");
    ctx.after(Duration::from_secs(1), fuse, (1,)).map(drop)
}

#[reducer(scheduled)]
pub fn fuse(ctx: &Context, odds: u32) -> Result<()> {
    ensure!(ctx.rng.below(9) > odds as _, "hidden words of a timer");
    Ok(())
}

#[reducer]
pub fn hidden_reducer_name(ctx: &Context) -> Result<()> {
    ensure!(ctx.db.hidden_table_of_loot().count() > 0, "hidden words of a refusal");
    Ok(())
}
"#;

#[test]
fn it_has_only_predictable_reducers_and_a_server_refuses_it() {
    let root = tempfile::tempdir().unwrap();
    success(&mut worldkeep(root.path(), &["new", "vault"]));
    let dir = root.path().join("vault");
    fs::write(dir.join("src/lib.rs"), MODULE).unwrap();
    // A variable left over in the shell must not decide which kind is built.
    let whole = json(with_toolchain(&dir, &["build"]).env("WORLDKEEP_PREDICTABLE_ONLY", "1"));
    let client = json(&mut with_toolchain(&dir, &["build", "--client"]));
    assert!(client["wasm"].as_str().unwrap().ends_with("vault.client.wasm"));
    let [whole, client] = [whole, client].map(|it| fs::read(it["wasm"].as_str().unwrap()).unwrap());

    let (whole_text, client_text) =
        (String::from_utf8_lossy(&whole), String::from_utf8_lossy(&client));
    for shown in ["shown_column_name", "shown_reducer_name", "shown words of a refusal"] {
        assert!(client_text.contains(shown), "{shown}");
    }
    for hidden in [
        "hidden rule of rows",
        "hidden_table_of_loot",
        "hidden_column_of_odds",
        "hidden_reducer_name",
        "hidden words of a timer",
        "hidden words of a refusal",
    ] {
        assert!(whole_text.contains(hidden) && !client_text.contains(hidden), "{hidden}");
    }

    let mut config = Config::new(root.path().join("data"));
    config.listen.set_port(0);
    let server = Server::start(config).unwrap();
    let publish =
        |wasm| server.publish_with("vault", Source::Wasm(wasm), PublishOptions::default());
    let why = publish(&client).unwrap_err().to_string();
    assert!(why.contains("this is a client build"), "{why}");
    assert!(publish(&whole).unwrap().created);
}
