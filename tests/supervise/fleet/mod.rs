//! The fleet: a real hub with real supervisors, and each of them against a scripted other side.

mod hub;
mod scripted_hosts;
mod scripted_hub;
mod supervisors;
