//! The roles, and the one table of what each may do.
//!
//! A role is written into the identity itself, so a call that is queued or logged needs nothing
//! beside its sender to say what it was allowed.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use worldkeep_schema::Identity;

use crate::interest::Subscriber;
use crate::server::Refusal;

/// What kind of caller a token stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Does everything.
    Owner = 0,
    /// Operates the server, but changes neither modules nor tokens.
    Admin = 1,
    /// Reads everything and changes nothing.
    ReadOnly = 2,
    /// A studio's own back end.
    Service = 3,
    /// A guest, or someone whom an OIDC issuer vouches for.
    Player = 4,
}

/// Declares [`Permission`], and for each variant a type in [`to`] that names it in a signature.
macro_rules! permissions {
    ($($name:ident: $($role:ident)|+ => $deed:literal,)*) => {
        /// Something that only some roles may do.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Permission {
            $(#[doc = concat!("To ", $deed, ".")] $name,)*
        }

        impl Permission {
            fn row(self) -> (&'static [Role], &'static str) {
                match self {
                    $(Self::$name => (&[$(Role::$role),+], $deed),)*
                }
            }
        }

        #[allow(dead_code, reason = "not every permission guards a route")]
        pub(in crate::server) mod to {
            $(
                pub enum $name {}

                impl super::Needed for $name {
                    const PERMISSION: super::Permission = super::Permission::$name;
                }
            )*
        }
    };
}

permissions! {
    ReadPublic: Owner | Admin | ReadOnly | Service | Player => "query and watch public tables",
    ReadPrivate: Owner | Admin | ReadOnly | Service => "query and watch private tables",
    ReadEverything: Owner | Admin | ReadOnly => "read status, logs and the past",
    Call: Owner | Admin | Service | Player => "call reducers",
    CallService: Owner | Admin | Service => "call reducers that are for services",
    CallOwner: Owner | Admin => "call reducers that are for the owner",
    OperateSaves: Owner | Admin => "save, back up and fork worlds",
    Ban: Owner | Admin => "manage bans",
    Operate: Owner | Admin => "broadcast, kick and shut down",
    ReadAudit: Owner | Admin => "read the audit log",
    WriteSql: Owner => "change rows with SQL",
    Publish: Owner => "publish, roll back and delete worlds",
    ManageTokens: Owner => "manage tokens",
}

/// A permission as a type.
pub(in crate::server) trait Needed {
    const PERMISSION: Permission;
}

/// An identity that starts with this many zero bytes is not a player's. Its next byte is its role.
const RESERVED_BYTES: usize = 7;

impl Role {
    const ALL: [Self; 5] = [Self::Owner, Self::Admin, Self::ReadOnly, Self::Service, Self::Player];

    /// Whether the table gives this role the permission.
    pub fn may(self, permission: Permission) -> bool {
        permission.row().0.contains(&self)
    }

    /// Like [`may`](Self::may), with a refusal that says who may.
    pub fn require(self, permission: Permission) -> Result<(), Refusal> {
        let (roles, deed) = permission.row();
        if roles.contains(&self) {
            return Ok(());
        }
        let mut holders = roles.iter().map(|role| role.holder()).collect::<Vec<_>>().join(", ");
        if let Some(at) = holders.rfind(", ") {
            holders.replace_range(at..at + 1, " or");
        }
        Err(Refusal::Forbidden(format!("only {holders} may {deed}; this token's role is {self}")))
    }

    fn holder(self) -> &'static str {
        match self {
            Self::Owner => "the owner",
            Self::Admin => "an admin",
            Self::ReadOnly => "a read-only token",
            Self::Service => "a service",
            Self::Player => "a player",
        }
    }

    pub(in crate::server) fn of(Identity(bytes): Identity) -> Self {
        let role = Self::ALL.get(usize::from(bytes[RESERVED_BYTES]));
        *role.filter(|_| bytes[..RESERVED_BYTES] == [0; RESERVED_BYTES]).unwrap_or(&Self::Player)
    }

    /// An identity of this role, from random or hashed bytes. It is never the server's own, nor
    /// that of `admin.token`.
    pub(in crate::server) fn identity_from(self, mut bytes: [u8; 16]) -> Identity {
        if self != Self::Player {
            bytes[..RESERVED_BYTES].fill(0);
            bytes[RESERVED_BYTES] = self as u8;
            bytes[RESERVED_BYTES + 1] |= 0x80;
        } else if bytes[..RESERVED_BYTES] == [0; RESERVED_BYTES] {
            bytes[0] = 1;
        }
        Identity(bytes)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["owner", "admin", "read-only", "service", "player"][*self as usize])
    }
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        let role = Self::ALL.into_iter().find(|role| role.to_string() == name);
        role.ok_or("the roles are owner, admin, read-only, service and player")
    }
}

/// Who is asking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    /// What reducers see as the sender.
    pub identity: Identity,
    /// What the caller may do.
    pub role: Role,
}

impl Caller {
    pub(in crate::server) fn of(identity: Identity) -> Self {
        Self { identity, role: Role::of(identity) }
    }

    /// The caller as subscriptions see it.
    pub fn subscriber(self) -> Subscriber {
        Subscriber { identity: self.identity, is_owner: self.role.may(Permission::ReadPrivate) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::identity::OWNER;

    #[test]
    fn an_identity_keeps_its_role_whatever_bytes_it_is_made_from() {
        for role in Role::ALL {
            for bytes in [Identity::SERVER.0, OWNER.0, [0xff; 16]] {
                let identity = role.identity_from(bytes);
                assert_eq!(Role::of(identity), role);
                assert!(identity != OWNER && identity != Identity::SERVER);
            }
        }
    }
}
