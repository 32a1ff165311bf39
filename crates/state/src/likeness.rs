//! When two objects count as one, although different runs or engines wrote them.

use crate::{Attributes, Object};

/// Ids that some providers give to every object.
const PLACEHOLDER_IDS: [&str; 4] = ["", "-", "none", "consul"];

impl Object {
    /// Whether both are equal but for an identity that one lacks: OpenTofu 1.11 drops it with every write.
    pub fn same_but_for_lost_identity(&self, other: &Object) -> bool {
        self.same_in_every_engine(other)
            && self.skip_destroy == other.skip_destroy
            && self.unknown_fields == other.unknown_fields
    }

    /// The same, and whatever the fields that we or an older engine do not know.
    pub fn same_in_every_engine(&self, other: &Object) -> bool {
        let Object {
            status,
            schema_version,
            attributes,
            sensitive_paths,
            identity: _,
            private,
            dependencies,
            create_before_destroy,
            skip_destroy: _,
            unknown_fields: _,
        } = self;
        *status == other.status
            && *schema_version == other.schema_version
            && *attributes == other.attributes
            && *sensitive_paths == other.sensitive_paths
            && !self.has_other_identity_than(other)
            && *private == other.private
            && *dependencies == other.dependencies
            && *create_before_destroy == other.create_before_destroy
    }

    pub(crate) fn has_other_identity_than(&self, other: &Object) -> bool {
        self.identity.as_ref().zip(other.identity.as_ref()).is_some_and(|(own, other)| own != other)
    }

    /// Whether both describe one real object, perhaps at different times, as far as a state can tell.
    pub fn is_view_of(&self, other: &Object) -> bool {
        self.attributes == other.attributes || self.telling_id().is_some_and(|id| Some(id) == other.id())
    }

    pub(crate) fn telling_id(&self) -> Option<String> {
        self.id().filter(|id| !PLACEHOLDER_IDS.contains(&id.as_str()))
    }

    /// About how many bytes it takes when it is stored.
    pub fn size(&self) -> u64 {
        /// A dependency, or a sensitive path.
        const ENTRY: usize = 80;
        let attributes = match &self.attributes {
            Attributes::Json(json) => json.as_str().len(),
            Attributes::Flat(flat) => flat.iter().map(|(key, text)| key.len() + text.len()).sum(),
        };
        (attributes + self.private.len() + ENTRY * (self.dependencies.len() + self.sensitive_paths.len()))
            as u64
    }
}
