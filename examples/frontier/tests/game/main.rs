//! Frontier's rules, under the test kit.

mod building;
mod conservation;
mod fighting;
mod items;
mod land;
mod presence;
mod scene;
mod trading;
mod walking;
