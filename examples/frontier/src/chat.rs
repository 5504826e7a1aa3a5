//! Chat. A row rule sets how far it carries, so no choice of subscription hears further.

use worldkeep_module::prelude::*;

use crate::*;

/// The longest message.
pub const SPEECH_CHARS_MAX: usize = 200;
/// The least time between a player's messages.
pub const SPEECH_EVERY: Duration = Duration::from_millis(500);

/// Something said, heard within 20 tiles in the same space.
#[table(
    public,
    event,
    grid(x, y, space = space, cell = 16.0),
    visible = "near(speech, 20, position, (SELECT entity FROM player WHERE identity = :sender))"
)]
pub struct Speech {
    pub space: u32,
    pub x: f32,
    pub y: f32,
    pub speaker: u32,
    pub text: String,
}

#[reducer]
fn say(ctx: &Context, text: String) -> Result<()> {
    let text = check_text("a message", &text, SPEECH_CHARS_MAX)?;
    let Actor { entity: speaker, place: Place { space, x, y } } = Actor::of(ctx)?;
    let vitals = ctx.db.vitals().entity();
    ensure!(
        ctx.time >= vitals.get_column(speaker, Vitals::QUIET_UNTIL)?,
        "you are talking too fast"
    );
    vitals.set_column(speaker, Vitals::QUIET_UNTIL, ctx.time + SPEECH_EVERY)?;
    ctx.db.speech().insert(Speech { space, x, y, speaker, text })?;
    Ok(())
}

/// Trims text that other players will be shown, and refuses what could disturb their screens.
pub(crate) fn check_text(what: &str, text: &str, chars_max: usize) -> Result<String> {
    let text = text.trim();
    let chars = text.chars().take(chars_max + 1).count();
    ensure!((1..=chars_max).contains(&chars), "{what} has 1 to {chars_max} characters");
    let turns_text = |c| matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    let is_plain = !text.chars().any(|c| c.is_control() || turns_text(c));
    ensure!(is_plain, "{what} cannot have control characters");
    Ok(text.into())
}
