//! Intake of a manifest that profiles may complete.

use sparkgate_core::{
    intake::{self, Document, Manifest, Schema},
    name::Name,
    profile::Change,
};
use sparkgate_proto::Problem;
use sparkgate_text::brief;

use super::problems::{invalid_manifest, refused};

/// A manifest as its caller has sent it, which may leave required fields to profiles.
pub(super) struct Sent<'a> {
    pub document: &'a Document,
    pub schema: &'a Schema,
    pub name: &'a Name,
    pub strict: bool,
}

impl Sent<'_> {
    pub fn conform(&self, has_profiles: bool) -> Result<Manifest, Problem> {
        let part = intake::conform_part(self.document, self.schema, self.name, self.strict).map_err(refused);
        part.or_else(|fault| if has_profiles { Err(fault) } else { self.conform_whole() })
    }

    /// Its refusal has lines, and points out typos.
    fn conform_whole(&self) -> Result<Manifest, Problem> {
        intake::conform(self.document, self.schema, self.name, self.strict).map_err(refused)
    }

    /// Refuses a manifest that still lacks a required field, after these changes.
    pub fn check_complete(&self, manifest: &Manifest, changes: &[Change]) -> Result<(), Problem> {
        match self.schema.missing(&manifest.object).join(", ") {
            missing if missing.is_empty() => Ok(()),
            _ if changes.is_empty() => self.conform_whole().map(drop),
            missing => Err(invalid_manifest(brief(&format!(
                "{missing}: required, and neither the manifest nor a profile has it"
            )))),
        }
    }
}
