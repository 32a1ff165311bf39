//! Whether two entries of a state stand for one real object.
//!
//! No provider can be asked, and ids do not settle it: an import by ARN may keep the ARN as its id, and two regions
//! may each have an object of one id. A wrong "no" loses the object and a wrong "yes" only costs a second run, so
//! equal ids count unless something tells the objects apart.

use terrane_value::schema::{Attribute, Schema};
use terrane_value::{Kind, Marks, Value, json};

use crate::ResourceChange;

/// Attributes in which a service gives an object a name that holds its account, region and type.
const GLOBAL_NAMES: [&str; 4] = ["arn", "self_link", "urn", "crn"];

/// How the ids start that are such names themselves.
const GLOBAL_IDS: [&str; 4] = ["arn:", "/subscriptions/", "projects/", "ocid1."];

/// What providers put into the `id` of every object of a type that has none.
const PLACEHOLDER_IDS: [&str; 5] = ["-", "consul", "none", "static", "placeholder"];

/// Attributes that say within what an id is unique.
const SCOPES: [&str; 11] = [
    "account_id",
    "datacenter",
    "location",
    "namespace",
    "org_id",
    "partition",
    "project",
    "project_id",
    "region",
    "subscription_id",
    "zone",
];

/// Words in the names of the provider settings that say which service is spoken to.
const SERVICE_WORDS: [&str; 12] = [
    "account",
    "address",
    "context",
    "endpoint",
    "endpoints",
    "host",
    "organization",
    "owner",
    "profile",
    "server",
    "tenant",
    "url",
];

/// What is known of one entry.
pub(super) struct Description<'a> {
    type_name: &'a str,
    schema: &'a Schema,
    value: Value,
    identity: Option<&'a Value>,
    /// What its provider was configured with.
    settings: Option<Value>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Sameness {
    Same,
    /// Nothing tells them apart but this setting of their providers.
    SameUnless(String),
    Different,
}

impl<'a> Description<'a> {
    pub fn new(type_name: &'a str, schema: &'a Schema, value: &Value, identity: Option<&'a Value>) -> Self {
        let value = value.without_marks_deep(Marks::ALL);
        Description { type_name, schema, value, identity, settings: None }
    }

    /// Of the object that a change starts from.
    pub fn before(change: &'a ResourceChange, schema: &'a Schema) -> Self {
        Description::new(
            &change.address.resource.type_name,
            schema,
            &change.before,
            change.before_identity.as_ref(),
        )
    }

    pub fn served_with(self, settings: Option<Value>) -> Self {
        Description { settings, ..self }
    }

    /// Two entries of one object have a key in common, if one of them gives [`Self::wide_keys`].
    pub fn keys(&self) -> Vec<String> {
        let names =
            self.id().into_iter().chain(GLOBAL_NAMES.iter().filter_map(|name| self.global_name(name)));
        names.map(str::to_lowercase).chain(self.composite_keys()).collect()
    }

    pub fn wide_keys(&self) -> Vec<String> {
        let texts = self.value.children().iter().filter_map(Value::as_str);
        texts.map(str::to_lowercase).chain(self.composite_keys()).collect()
    }

    fn composite_keys(&self) -> impl Iterator<Item = String> {
        let identity = self.identity.and_then(|identity| json::encode_plain(identity).ok());
        let is_fixed = |it: &Attribute| it.required || (it.computed && !it.optional);
        let texts = self.attributes(is_fixed).filter(|name| *name != "id").filter_map(|name| self.text(name));
        let content: Vec<&str> = std::iter::once(self.type_name).chain(texts).collect();
        identity.into_iter().chain(self.has_required().then(|| content.join("\n")))
    }

    /// `is_fresh` says that both were just read, so that one object cannot show two values for an attribute.
    pub fn compare(&self, stored: &Description<'_>, is_fresh: bool) -> Sameness {
        let verdict = |is_same| if is_same { Sameness::Same } else { Sameness::Different };
        if without_version(self.type_name) != without_version(stored.type_name) {
            return verdict(self.is_same_under_another_type(stored));
        }
        if self.shares_global_id(stored) {
            return Sameness::Same;
        }
        if let Some(is_same) = self.shares_global_name(stored) {
            return verdict(is_same);
        }
        let is_named_alike = self.shares_identity(stored).unwrap_or_else(|| {
            let has_same_id = self.id().is_some() && self.id() == stored.id();
            if has_same_id { !(is_fresh && self.differs_in_a_name(stored)) } else { self.is_part_of(stored) }
        });
        if !is_named_alike || SCOPES.iter().any(|name| self.agrees_on(name, stored) == Some(false)) {
            return Sameness::Different;
        }
        self.other_service(stored).map_or(Sameness::Same, Sameness::SameUnless)
    }

    /// A policy or an association often has the id of what it belongs to, but has no name of its own.
    fn is_same_under_another_type(&self, other: &Description<'_>) -> bool {
        self.shares_global_name(other)
            .unwrap_or_else(|| self.shares_global_id(other) && self.agrees_on("name", other) == Some(true))
    }

    fn shares_global_id(&self, other: &Description<'_>) -> bool {
        self.id().zip(other.id()).is_some_and(|(own, theirs)| {
            // Azure gives one id in several spellings.
            let is_equal = own == theirs || (own.starts_with('/') && own.eq_ignore_ascii_case(theirs));
            is_equal && GLOBAL_IDS.iter().any(|start| own.starts_with(start))
        })
    }

    fn shares_global_name(&self, other: &Description<'_>) -> Option<bool> {
        GLOBAL_NAMES.iter().find_map(|name| Some(self.global_name(name)? == other.global_name(name)?))
    }

    fn shares_identity(&self, other: &Description<'_>) -> Option<bool> {
        let (own, theirs) = (self.identity?.as_fields()?, other.identity?);
        let pairs = own.iter().filter_map(|(name, own)| Some((own, theirs.get(name)?)));
        let pairs = pairs.filter(|(own, theirs)| !own.is_null() && !theirs.is_null());
        pairs.map(|(own, theirs)| own == theirs).reduce(|all, one| all && one)
    }

    /// An id may be unique only within what a required argument names. Documents are left out, since an import
    /// gives them in the service's layout.
    fn differs_in_a_name(&self, other: &Description<'_>) -> bool {
        let is_word = |text: &str| !text.contains(|c: char| c.is_whitespace() || c == '{');
        let mut names = self.attributes(|it| it.required && !it.sensitive);
        names.any(|name| self.text(name).is_some_and(is_word) && self.agrees_on(name, other) == Some(false))
    }

    /// For ids that are made up at each create or import: `other` holds all that was read of this one.
    fn is_part_of(&self, other: &Description<'_>) -> bool {
        let read = || {
            self.value.as_fields().into_iter().flatten().filter(|(name, it)| &***name != "id" && is_set(it))
        };
        let is_an_id = |text: &str| Some(text) == self.id() || Some(text) == other.id();
        (self.has_required() || read().any(|(_, value)| value.as_str().is_some_and(is_an_id)))
            && read().all(|(name, value)| other.value.get(name) == Some(value))
    }

    fn other_service(&self, other: &Description<'_>) -> Option<String> {
        let (own, theirs) = (self.settings.as_ref()?.as_fields()?, other.settings.as_ref()?);
        let names_a_service = |name: &str| {
            (SCOPES.contains(&name) || name.split('_').any(|word| SERVICE_WORDS.contains(&word)))
                && self.agrees_on(name, other).is_none()
        };
        let differs = |name: &str, own: &Value| {
            is_set(own) && theirs.get(name).is_some_and(|it| is_set(it) && it != own)
        };
        own.iter()
            .find(|(name, own)| names_a_service(name) && differs(name, own))
            .map(|(name, _)| name.to_string())
    }

    /// `None` unless both have the attribute. One may give a link where the other gives only its last part.
    fn agrees_on(&self, name: &str, other: &Description<'_>) -> Option<bool> {
        let [own, theirs] =
            [self.text(name)?, other.text(name)?].map(|it| it.to_lowercase().replace(' ', ""));
        let ends_in =
            |long: &str, short: &str| long.strip_suffix(short).is_some_and(|it| it.ends_with(['/', ':']));
        Some(own == theirs || ends_in(&own, &theirs) || ends_in(&theirs, &own))
    }

    /// Not one that the user wrote, nor one that the id extends: those are the names of a parent.
    fn global_name(&self, name: &str) -> Option<&str> {
        let text = self
            .text(name)
            .filter(|_| self.schema.block.attributes.get(name).is_some_and(|it| it.computed))?;
        (!self.id().is_some_and(|id| id != text && id.contains(text))).then_some(text)
    }

    fn id(&self) -> Option<&str> {
        self.text("id").filter(|id| !PLACEHOLDER_IDS.contains(id))
    }

    fn has_required(&self) -> bool {
        self.attributes(|it| it.required).any(|name| self.value.get(name).is_some_and(is_set))
    }

    fn attributes(&self, is_wanted: fn(&Attribute) -> bool) -> impl Iterator<Item = &str> {
        self.schema.block.attributes.iter().filter(move |(_, it)| is_wanted(it)).map(|(name, _)| &**name)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.value.get(name)?.as_str().filter(|text| !text.is_empty())
    }
}

/// Providers give null, `false` or nothing for what they cannot read.
fn is_set(value: &Value) -> bool {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) => false,
        Kind::Bool(truth) => *truth,
        Kind::Number(_) => true,
        Kind::String(text) => !text.is_empty(),
        _ => !value.children().is_empty(),
    }
}

/// `kubernetes_secret_v1` manages the same objects as `kubernetes_secret`.
fn without_version(type_name: &str) -> &str {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    type_name.rsplit_once("_v").filter(|(_, version)| is_number(version)).map_or(type_name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use terrane_value::Type;
    use terrane_value::schema::Block;

    use super::*;

    /// `type name=value ...`. A name with `!` is required, one with `@` is a provider's setting, and others are computed.
    fn parse(text: &str) -> (&str, Schema, Value, Value) {
        let mut words = text.split(' ');
        let type_name = words.next().unwrap();
        let (settings, pairs): (Vec<_>, Vec<_>) =
            words.map(|word| word.split_once('=').unwrap()).partition(|(name, _)| name.starts_with('@'));
        let attribute = |name: &str| match name.starts_with('!') {
            true => Attribute::required(Type::String),
            false => Attribute::computed(Type::String),
        };
        let block = Block::new(pairs.iter().map(|(name, _)| (name.trim_start_matches('!'), attribute(name))));
        let object = |pairs: &[(&str, &str)]| {
            Value::object(
                pairs.iter().map(|(name, text)| (name.trim_start_matches(['!', '@']), Value::string(*text))),
            )
        };
        (type_name, Schema::new(0, block), object(&pairs), object(&settings))
    }

    fn compare(imported: &str, stored: &str) -> Sameness {
        let entries = [parse(imported), parse(stored)];
        let [imported, stored] = entries.each_ref().map(|(type_name, schema, value, settings)| {
            Description::new(type_name, schema, value, None).served_with(Some(settings.clone()))
        });
        let sameness = imported.compare(&stored, true);
        let is_found = imported.keys().iter().any(|key| stored.wide_keys().contains(key));
        assert!(is_found || sameness == Sameness::Different);
        sameness
    }

    #[test]
    fn one_object_is_recognised_under_other_ids_and_types() {
        for (imported, stored) in [
            ("queue id=a @token=1", "queue id=a @token=2"),
            ("parameter id=arn:p/a arn=arn:p/a", "parameter id=a arn=arn:p/a"),
            ("attachment id=r-p !role=r !policy=p", "attachment id=r-2024 !role=r !policy=p"),
            ("repository id=R_1 node_id=R_1", "repository id=shop node_id=R_1"),
            ("policy id=a !text={}", "policy id=a !text={\n}"),
            ("subnet id=a !network=main", "subnet id=a !network=global/networks/main"),
            ("group id=/subscriptions/1/resourcegroups/a", "group id=/subscriptions/1/resourceGroups/a"),
            ("web_app id=/subscriptions/1/a !name=a", "app_service id=/subscriptions/1/a !name=a"),
            ("secret_v1 id=ns/a", "secret id=ns/a"),
            ("lb id=x arn=arn:x", "alb id=x arn=arn:x"),
            ("disk id=a region=west @region=east", "disk id=a region=west @region=west"),
        ] {
            assert_eq!(compare(imported, stored), Sameness::Same, "{imported}");
        }
    }

    #[test]
    fn equal_ids_are_not_enough() {
        for (imported, stored) in [
            ("log id=a arn=arn:west:a", "log id=a arn=arn:east:a"),
            ("disk id=a region=west", "disk id=a region=east"),
            ("folder id=1 !realm=a", "folder id=1 !realm=b"),
            ("group id=ops", "user id=ops"),
            ("subnet id=/subscriptions/1/a !name=a", "association id=/subscriptions/1/a"),
            ("topic id=arn:a arn=arn:a", "topic_policy id=arn:a !arn=arn:a"),
            ("version id=arn:s|2 arn=arn:s", "version id=arn:s|1 arn=arn:s"),
            ("password id=none !length=8 result=a", "password id=none !length=8 result=b"),
            ("unit id=child parent_id=root", "unit id=root parent_id=top"),
        ] {
            assert_eq!(compare(imported, stored), Sameness::Different, "{imported}");
        }
    }

    #[test]
    fn providers_of_two_services_leave_it_open() {
        assert_eq!(
            compare("key id=a @address=one", "key id=a @address=two"),
            Sameness::SameUnless("address".into())
        );
    }
}
