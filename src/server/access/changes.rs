//! Making and revoking tokens, and banning. A change is on the disk before it takes effect.

use serde::Deserialize;
use serde_json::{Value, json};

use super::gate::{MADE_PREFIX, now, sha256};
use super::rate::{clip, parse_duration};
use super::register::{Ban, FILE_NAME, Register, Subject, Term, Token};
use super::{Caller, Gate, Permission, Role};
use crate::limits::{ACCESS_ENTRIES_MAX, BAN_REASON_BYTES_MAX, TOKEN_NAME_BYTES_MAX};
use crate::server::health::lock;
use crate::server::identity::{OWNER, random};
use crate::server::{Refusal, ServerError};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct NewToken {
    role: Role,
    name: Option<String>,
    expires: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct NewBan {
    target: Subject,
    reason: Option<String>,
    expires: Option<String>,
}

fn term(length: Option<String>) -> Result<Term, Refusal> {
    let created = jiff::Timestamp::now();
    let end = |text: String| {
        let end = created.checked_add(parse_duration(&text)?);
        end.map(|end| end.as_microsecond()).map_err(|_| format!("{:?} is too long", clip(&text)))
    };
    let expires = length.map(end).transpose().map_err(Refusal::Invalid)?;
    Ok(Term { created: created.as_microsecond(), expires })
}

pub(in crate::server) fn check_line(
    what: &str,
    text: Option<&str>,
    bytes_max: usize,
) -> Result<(), Refusal> {
    let is_bad = |text: &str| {
        text.trim().is_empty() || text.len() > bytes_max || text.contains(char::is_control)
    };
    if text.is_some_and(is_bad) {
        return Err(Refusal::Invalid(format!("{what} must be one line of 1 to {bytes_max} bytes")));
    }
    Ok(())
}

fn show_token(identity: &Subject, Token { role, name, term, .. }: &Token) -> Value {
    let Term { created, expires } = term;
    json!({ "identity": identity, "role": role, "name": name, "created": created, "expires": expires })
}

fn show_ban(target: &Subject, Ban { reason, by, term: Term { created, expires } }: &Ban) -> Value {
    json!({ "target": target, "reason": reason, "by": by, "created": created, "expires": expires })
}

impl Gate {
    fn change<T>(
        &self,
        edit: impl FnOnce(&mut Register) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let _alone = lock(&self.changing);
        let mut register = Register::clone(&self.register());
        register.drop_expired(now());
        let result = edit(&mut register)?;
        if register.len() > ACCESS_ENTRIES_MAX {
            return Err(Refusal::Conflict(format!(
                "there are already {ACCESS_ENTRIES_MAX} tokens, revocations and bans"
            )));
        }
        register.index_bans();
        let path = self.data.join(FILE_NAME);
        register.write(&path).map_err(ServerError::file("write", &path))?;
        self.replace_register(register);
        Ok(result)
    }

    /// The answer is the only place where the token ever appears.
    pub(in crate::server) fn create_token(&self, new: NewToken) -> Result<Value, Refusal> {
        let NewToken { role, name, expires } = new;
        check_line("a token's name", name.as_deref(), TOKEN_NAME_BYTES_MAX)?;
        if let Some(Ok(Subject::Identity(_))) = name.as_deref().map(str::parse) {
            return Err(Refusal::Invalid("a token's name cannot be an identity".into()));
        }
        let (identity, secret) = (Subject::Identity(role.identity_from(random())), random::<32>());
        let token = Token { role, name, sha256: sha256(&secret), term: term(expires)? };
        self.change(|register| {
            if let Some(name) = &token.name
                && register.tokens.values().any(|other| other.name == token.name)
            {
                return Err(Refusal::Conflict(format!("there is already a token named {name:?}")));
            }
            let mut shown = show_token(&identity, &token);
            shown["token"] = format!("{MADE_PREFIX}.{identity}.{}", hex::encode(secret)).into();
            register.tokens.insert(identity, token);
            Ok(shown)
        })
    }

    pub(in crate::server) fn list_tokens(&self) -> Value {
        let (register, now) = (self.register(), now());
        let mut tokens: Vec<_> =
            register.tokens.iter().filter(|t| t.1.term.holds_at(now)).collect();
        tokens.sort_by_key(|(_, token)| token.term.created);
        tokens.into_iter().map(|(identity, token)| show_token(identity, token)).collect()
    }

    /// Takes a made token's name or identity, or a player's identity.
    pub(in crate::server) fn revoke_token(&self, which: &str) -> Result<Value, Refusal> {
        self.change(|register| {
            let named = register.tokens.iter().find(|t| t.1.name.as_deref() == Some(which));
            let missing = || Refusal::NotFound(format!("there is no token {:?}", clip(which)));
            let subject = named.map(|t| *t.0).or_else(|| which.parse().ok()).ok_or_else(missing)?;
            match (register.tokens.remove(&subject), subject) {
                (Some(token), _) => Ok(show_token(&subject, &token)),
                (None, Subject::Identity(OWNER)) => Err(Refusal::Conflict(
                    "the owner's token is replaced, not revoked: use `worldkeep token rotate`"
                        .into(),
                )),
                (None, Subject::Identity(identity)) if Role::of(identity) == Role::Player => {
                    register.revoked.insert(subject, now());
                    Ok(json!({ "identity": subject, "role": Role::Player }))
                }
                _ => Err(missing()),
            }
        })
    }

    pub(in crate::server) fn rotate_owner_token(&self) -> Result<Value, Refusal> {
        self.change(|register| {
            register.owner_salt = u64::from_le_bytes(random());
            Ok(())
        })?;
        let _alone = lock(&self.changing);
        // The old token is gone by now, so the owner must get the new one whatever else fails.
        let warning = self.write_owner_token().err().map(|why| why.to_string());
        Ok(json!({ "token": self.owner_token(), "warning": warning }))
    }

    /// A second ban of the same target replaces the first.
    pub(in crate::server) fn ban(&self, by: Caller, new: NewBan) -> Result<Value, Refusal> {
        let NewBan { target, reason, expires } = new;
        if let Subject::Identity(identity) = target
            && Role::of(identity) == Role::Owner
        {
            return Err(Refusal::Conflict("the owner cannot be banned".into()));
        }
        check_rank(by, target)?;
        check_line("a ban's reason", reason.as_deref(), BAN_REASON_BYTES_MAX)?;
        let ban = Ban { reason, by: Subject::Identity(by.identity), term: term(expires)? };
        let shown = show_ban(&target, &ban);
        self.change(|register| Ok(register.bans.insert(target, ban))).map(|_| shown)
    }

    pub(in crate::server) fn unban(&self, by: Caller, target: &str) -> Result<Value, Refusal> {
        let target = target.parse().map_err(Refusal::Invalid)?;
        check_rank(by, target)?;
        self.change(|register| {
            let ban = register.bans.remove(&target).map(|ban| show_ban(&target, &ban));
            ban.ok_or_else(|| Refusal::NotFound(format!("there is no ban of exactly {target}")))
        })
    }

    pub(in crate::server) fn list_bans(&self) -> Value {
        let (register, now) = (self.register(), now());
        let mut bans: Vec<_> = register.bans.iter().filter(|b| b.1.term.holds_at(now)).collect();
        bans.sort_by_key(|(_, ban)| ban.term.created);
        bans.into_iter().map(|(target, ban)| show_ban(target, ban)).collect()
    }
}

/// To ban an identity that has a role is as good as to revoke its token.
pub(in crate::server) fn check_rank(by: Caller, target: Subject) -> Result<(), Refusal> {
    match target {
        Subject::Identity(identity) if Role::of(identity) != Role::Player => {
            by.role.require(Permission::ManageTokens)
        }
        _ => Ok(()),
    }
}
