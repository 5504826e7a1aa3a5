//! The C# tests compile and run `World.cs`. This holds that file to what the generator writes now.

use std::path::Path;

use worldkeep_codegen::{Language, generate};
use worldkeep_schema::Schema;

#[test]
fn the_bindings_that_the_csharp_tests_use_are_up_to_date() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../csharp/Tests~");
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    let schema: Schema = serde_json::from_str(&read("schema.json")).unwrap();
    schema.check().unwrap();
    let file = generate(&schema, Language::CSharp, "Awkward").remove(0);
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(folder.join(&file.name), &file.text).unwrap();
    }
    assert!(read(&file.name) == file.text, "run this test with REGENERATE=1");
}

#[test]
fn any_text_becomes_a_namespace() {
    for (given, written) in
        [("My.Game", "My.Game"), ("3d-game.class", "_3d_game.@class"), ("", "_")]
    {
        let file = generate(&Schema::default(), Language::CSharp, given).remove(0);
        assert!(file.text.contains(&format!("\nnamespace {written}\n")), "{given}");
    }
}
