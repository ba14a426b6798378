//! What a platform team's profiles make of a manifest: defaults under it, overrides over it, and limits on the result.

mod apply;
mod demand;
mod limits;
mod merge;
mod quantity;
mod settings;
mod shape;
mod spellings;
#[cfg(test)]
mod tests;

pub use self::{
    apply::{Applied, apply, check_entry},
    shape::{Change, Entry, Limits, Profile, RunDefaults},
};
