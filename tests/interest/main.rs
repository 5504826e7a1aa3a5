//! The interest layer and real client sessions, joined by a simulated link in virtual time.

mod areas;
mod junk;
mod link;
mod oracle;
mod random_worlds;
mod rates;
mod realm;
mod refusals;
mod simulation;
mod slow_clients;
