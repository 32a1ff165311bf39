//! What an object is called in the real world, and whether a configuration calls it the same.
//!
//! Shared settings say nothing of identity: two unrelated databases have the same engine, size and zone. The
//! provider is heard first, through the values that it builds an id from. Conventions for naming attributes
//! come second, and no rule knows any resource type.

use std::net::IpAddr;

use rustc_hash::FxHashMap;
use terrane_value::schema::Schema;
use terrane_value::{Kind, Path, PathStep, Value};

use crate::IgnoreRule;
use crate::ignore::comparable;
use crate::leaves::{dotted, for_each_leaf};

/// The ways in which a value can say what an object is, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Role {
    /// The provider makes the object's id, identity or ARN from it.
    Id,
    /// Its only purpose is to say when this is another object.
    Trigger,
    Name,
    /// A `Name` tag or a display name.
    Label,
    /// A network address or a domain. It names the object only if it cannot be edited.
    Address,
    /// Another description suggests another object, but an equal one proves nothing.
    Description,
    /// The id of another object. It is no name, but names need to be unique only below it.
    Parent,
}

/// What a configuration calls an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Naming {
    Same(Role),
    Other {
        role: Role,
        path: Path,
        /// Otherwise the new name is not known yet.
        is_certain: bool,
    },
    /// It has no name of its own.
    Silent,
}

impl Naming {
    pub fn is_same(&self) -> bool {
        matches!(self, Naming::Same(_))
    }

    pub fn changed(&self) -> Option<Role> {
        match self {
            Naming::Other { role, .. } => Some(*role),
            Naming::Same(_) | Naming::Silent => None,
        }
    }
}

/// The path and the text of each leaf of a value, in order. An unknown has no text.
type Texts = Vec<(String, Option<String>)>;

struct Name {
    role: Role,
    path: Path,
    texts: Texts,
}

enum Fate {
    Kept,
    Changed {
        is_certain: bool,
    },
    /// The provider chose it, and is left to choose again.
    Unspoken,
}

/// The names of one stored object.
pub(crate) struct Names<'n> {
    type_name: &'n str,
    schema: &'n Schema,
    rules: &'n [IgnoreRule],
    object: &'n Value,
    all: Vec<Name>,
}

/// The names of one role, with or without the parents.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Signature(Role, Texts);

/// How many objects of one type have each name.
#[derive(Default)]
pub(crate) struct Census(FxHashMap<Signature, usize>);

impl Census {
    pub fn add(&mut self, names: &Names<'_>) {
        for role in [Role::Trigger, Role::Name, Role::Label, Role::Address] {
            if names.with(role).next().is_some() {
                let (alone, below) = (names.signature(role, false), names.signature(role, true));
                let below = (below != alone).then_some(below);
                below.into_iter().chain([alone]).for_each(|it| *self.0.entry(it).or_default() += 1);
            }
        }
    }

    pub fn is_unique(&self, signature: &Signature) -> bool {
        self.0.get(signature) == Some(&1)
    }
}

impl<'n> Names<'n> {
    pub fn of(
        type_name: &'n str,
        schema: &'n Schema,
        rules: &'n [IgnoreRule],
        object: &'n Value,
        identity: Option<&Value>,
    ) -> Self {
        let mut names = Names { type_name, schema, rules, object, all: Vec::new() };
        let settings = names.settings();
        for path in names.id_parts(&settings, identity) {
            names.add(Role::Id, path);
        }
        for (path, text) in settings {
            names.role_of(last_name(&path), text).into_iter().for_each(|role| names.add(role, path.clone()));
        }
        names.add_nested();
        names
    }

    /// `is_unique` says whether no other object has a name, and `is_fixed` whether a change replaces the object.
    pub fn in_config(
        &self,
        config: &Value,
        is_unique: impl Fn(&Signature) -> bool,
        is_fixed: impl Fn(&Path) -> bool,
    ) -> Naming {
        let is_kept = |role| {
            self.with(role).next().is_some()
                && self.with(role).all(|it| matches!(self.fate(it, config), Fate::Kept))
        };
        let parents = || self.with(Role::Parent).map(|it| self.fate(it, config));
        let keeps_parents = || {
            parents().any(|it| matches!(it, Fate::Kept))
                && !parents().any(|it| matches!(it, Fate::Changed { .. }))
        };
        let is_own = |role| is_kept(role) && is_unique(&self.signature(role, keeps_parents()));
        let is_located = |name: &Name| {
            let needs_parent =
                name.path.get(self.object).and_then(Value::as_str).is_some_and(is_network_address);
            (!needs_parent || keeps_parents()) && is_fixed(&name.path)
        };
        for role in [Role::Id, Role::Trigger, Role::Name, Role::Label, Role::Address, Role::Description] {
            let changed = self.with(role).filter_map(|name| match self.fate(name, config) {
                Fate::Changed { is_certain } => Some((is_certain, name)),
                Fate::Kept | Fate::Unspoken => None,
            });
            let changed = changed.max_by_key(|(is_certain, _)| *is_certain);
            let is_same = match (role, changed) {
                // An address can be a mere setting, and an unknown trigger may wait for another move.
                (Role::Address, Some(_)) | (Role::Trigger, Some((false, _))) => false,
                (_, Some((is_certain, name))) => {
                    return Naming::Other { role, path: name.path.clone(), is_certain };
                }
                (Role::Id, None) => is_kept(role),
                (Role::Address, None) => is_own(role) && self.with(role).any(is_located),
                (Role::Description, None) => false,
                (_, None) => is_own(role),
            };
            if is_same {
                return Naming::Same(role);
            }
        }
        Naming::Silent
    }

    /// Whether its author gave it a name in one of these attributes.
    pub fn has_chosen_name(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let names =
            self.all.iter().filter(|it| it.path.first().and_then(PathStep::name).is_some_and(&is_wanted));
        names.into_iter().any(|it| self.was_chosen_by_author(it))
    }

    fn with(&self, role: Role) -> impl Iterator<Item = &Name> {
        self.all.iter().filter(move |it| it.role == role)
    }

    fn signature(&self, role: Role, with_parents: bool) -> Signature {
        let parents = self.with(Role::Parent).filter(|_| with_parents && role != Role::Trigger);
        Signature(role, self.with(role).chain(parents).flat_map(|it| it.texts.clone()).collect())
    }

    fn fate(&self, name: &Name, config: &Value) -> Fate {
        let Some(value) = name.path.get(config).filter(|it| !it.is_null()) else {
            let attribute: Path = name.path.iter().take(1).cloned().collect();
            let is_hidden = attribute.get(config).is_some_and(|it| !it.is_known());
            return match is_hidden || self.was_chosen_by_author(name) {
                true => Fate::Changed { is_certain: !is_hidden },
                false => Fate::Unspoken,
            };
        };
        let wanted = self.texts(&name.path, value);
        if wanted == name.texts {
            return Fate::Kept;
        }
        let is_contradicted = wanted.iter().any(|it| it.1.is_some() && name.texts.binary_search(it).is_err());
        Fate::Changed { is_certain: is_contradicted || value.is_wholly_known() }
    }

    /// A provider keeps the old value of an optional name that the configuration leaves out. So a plan without
    /// changes can hand a named object to a block that means another.
    fn was_chosen_by_author(&self, name: &Name) -> bool {
        let top = name.path.first().and_then(PathStep::name).unwrap_or_default();
        let is_computed =
            |attribute: Option<&terrane_value::schema::Attribute>| attribute.is_some_and(|it| it.computed);
        if !is_computed(self.schema.block.attributes.get(top))
            && !is_computed(self.schema.block.attribute_at(&name.path))
        {
            return true;
        }
        let (attribute, text) = (last_name(&name.path), name.path.get(self.object).and_then(Value::as_str));
        match name.role {
            Role::Description => true,
            Role::Id | Role::Name if self.is_own_name(attribute) || self.is_noun(attribute) => {
                text.is_some_and(|text| !self.is_generated(attribute, text))
            }
            _ => false,
        }
    }

    fn is_generated(&self, attribute: &str, text: &str) -> bool {
        /// A time stamp with a counter, or a random number. An account's number is shorter.
        const SHORTEST_RANDOM_PART: usize = 16;
        let prefix = self.object.get(&format!("{attribute}_prefix")).and_then(Value::as_str);
        let digits = text.replace('-', "");
        prefix.is_some_and(|prefix| !prefix.is_empty() && text.starts_with(prefix))
            || digits.split(|it: char| !it.is_ascii_hexdigit()).any(|run| run.len() >= SHORTEST_RANDOM_PART)
    }

    fn add(&mut self, role: Role, path: Path) {
        let texts = path.get(self.object).map(|value| self.texts(&path, value)).unwrap_or_default();
        if texts.iter().any(|(_, text)| !matches!(text.as_deref(), Some("true" | "false"))) {
            self.all.push(Name { role, path, texts });
        }
    }

    fn texts(&self, path: &Path, value: &Value) -> Texts {
        let (base, mut texts) = (dotted(path), Texts::new());
        for_each_leaf(value, &mut |leaf| {
            let path = if leaf.path.is_empty() { base.clone() } else { format!("{base}.{}", leaf.path) };
            if let Some(text) = comparable(self.rules, self.type_name, &path, leaf.text.unwrap_or_default()) {
                texts.push((path, leaf.text.map(|_| text.into_owned())));
            }
        });
        texts.sort();
        texts
    }

    fn settable(&self) -> impl Iterator<Item = (&'n str, &'n Value)> + use<'n> {
        let (object, attributes) = (self.object, self.schema.block.attributes.iter());
        let settable = attributes.filter(|(name, it)| (it.required || it.optional) && &***name != "id");
        settable.filter_map(move |(name, _)| Some((&**name, object.get(name)?)))
    }

    /// The texts that configuration can set, at the top or in `metadata`, where Kubernetes has its names.
    fn settings(&self) -> Vec<(Path, &'n str)> {
        let top = self.settable().map(|(name, value)| (Path::attr(name), value));
        let metadata = Path::attr("metadata").child(PathStep::position(0));
        let object = self.object;
        let inner = ["name", "namespace"].into_iter().filter_map(|name| {
            let path = metadata.child(PathStep::attr(name));
            Some((path.clone(), path.get(object)?))
        });
        top.chain(inner)
            .filter_map(|(path, it)| Some((path, it.as_str().filter(|it| !it.is_empty())?)))
            .collect()
    }

    /// Triggers, and the entry `name` of a map of tags or of a free-form value.
    fn add_nested(&mut self) {
        for (attribute, value) in self.settable() {
            let schema = &self.schema.block.attributes[attribute];
            let role = match value.kind() {
                _ if matches!(attribute, "triggers" | "triggers_replace" | "keepers") => {
                    self.add(Role::Trigger, Path::attr(attribute));
                    continue;
                }
                Kind::Map(_) | Kind::Object(_) if schema.ty.is_dynamic() => Role::Name,
                Kind::Map(_)
                    if !schema.computed && (attribute.ends_with("tags") || attribute.ends_with("labels")) =>
                {
                    Role::Label
                }
                _ => continue,
            };
            for (step, _) in value.steps() {
                let role = match step.name().map(str::to_ascii_lowercase).as_deref() {
                    Some("name") => role,
                    Some("description") => Role::Description,
                    _ => continue,
                };
                self.add(role, Path::attr(attribute).child(step));
            }
        }
    }

    fn role_of(&self, attribute: &str, text: &str) -> Option<Role> {
        Some(match attribute {
            _ if self.is_own_name(attribute) => Role::Name,
            "display_name" | "friendly_name" | "title" => Role::Label,
            "description" | "comment" => Role::Description,
            "domain_name" | "hostname" | "email" | "endpoint" | "url" | "creation_token" => Role::Address,
            _ if is_network_address(text) => Role::Address,
            _ if is_reference(attribute) => Role::Parent,
            _ => return None,
        })
    }

    /// `name`, or `function_name` in a type that ends in `_function`.
    fn is_own_name(&self, attribute: &str) -> bool {
        let stem =
            ["_name", "name", "_identifier", "_id"].into_iter().find_map(|it| attribute.strip_suffix(it));
        matches!(attribute, "name" | "identifier") || stem.is_some_and(|stem| self.is_noun(stem))
    }

    fn is_noun(&self, word: &str) -> bool {
        self.type_name.strip_suffix(word).is_some_and(|rest| rest.ends_with('_'))
    }

    /// The settings that decide the id. Being a part of it is not enough, if the provider made up the rest.
    fn id_parts(&self, settings: &[(Path, &str)], identity: Option<&Value>) -> Vec<Path> {
        let required =
            self.schema.identity.iter().flat_map(|it| &it.block.attributes).filter(|it| it.1.required);
        let identity: Vec<&str> = required.filter_map(|(name, _)| identity?.get(name)?.as_str()).collect();
        let stored =
            ["id", "arn", "self_link"].into_iter().filter_map(|name| self.object.get(name)?.as_str());
        let mut ids = [identity].into_iter().chain(stored.map(|id| vec![id]));
        let parts = ids.find_map(|texts| {
            let parts =
                texts.iter().map(|id| composed_of(id, settings).or_else(|| self.ending(id, settings)));
            Some(parts.collect::<Option<Vec<_>>>()?.concat()).filter(|it| !it.is_empty())
        });
        // A description or a user may merely repeat the name.
        let holders = |part: &str| {
            let all = settings.iter().filter(|(_, text)| *text == part).map(|(path, _)| path.clone());
            let is_own = |path: &Path| self.is_own_name(last_name(path)) || self.is_noun(last_name(path));
            let (own, others): (Vec<_>, Vec<_>) = all.partition(is_own);
            if own.is_empty() { others } else { own }
        };
        parts.into_iter().flatten().flat_map(holders).collect()
    }

    /// The last step of an id that is a path, such as an ARN.
    fn ending<'t>(&self, id: &str, settings: &[(Path, &'t str)]) -> Option<Vec<&'t str>> {
        let is_path = id.starts_with("arn:") || id.starts_with('/') || id.matches('/').count() >= 3;
        let endings = settings.iter().filter(|(path, text)| {
            let is_last =
                id.strip_suffix(text).is_some_and(|rest| rest.ends_with(['/', ':']) || text.starts_with('/'));
            is_last && (self.is_own_name(last_name(path)) || !is_reference(last_name(path)))
        });
        endings.map(|(_, text)| *text).max_by_key(|text| text.len()).filter(|_| is_path).map(|it| vec![it])
    }
}

/// The settings that make up the whole of `id`, but for the signs between them.
fn composed_of<'t>(id: &str, settings: &[(Path, &'t str)]) -> Option<Vec<&'t str>> {
    let (mut parts, mut rest) = (Vec::new(), id);
    while let Some(first) = rest.chars().next() {
        let is_next =
            |text: &&str| rest.strip_prefix(text).is_some_and(|it| !it.starts_with(char::is_alphanumeric));
        let part = settings.iter().map(|(_, text)| *text).filter(is_next).max_by_key(|text| text.len());
        let length = part.map(str::len).or((!first.is_alphanumeric()).then(|| first.len_utf8()))?;
        parts.extend(part);
        rest = &rest[length..];
    }
    Some(parts).filter(|it| !it.is_empty())
}

fn last_name(path: &Path) -> &str {
    path.last().and_then(PathStep::name).unwrap_or_default()
}

fn is_reference(attribute: &str) -> bool {
    attribute.ends_with("_id") || attribute.ends_with("_arn")
}

fn is_network_address(text: &str) -> bool {
    let (address, length) = text.split_once('/').unwrap_or((text, "0"));
    address.parse::<IpAddr>().is_ok() && length.parse::<u8>().is_ok()
}

/// Another value of the same form, to find out whether a change replaces the object.
pub(crate) fn altered(text: &str) -> String {
    let Some(position) = text.find(|it: char| it.is_ascii_alphanumeric()) else { return format!("{text}a") };
    let other = match text.as_bytes()[position] {
        b'1' => "2",
        b'0'..=b'9' => "1",
        b'a' | b'A' => "b",
        _ => "a",
    };
    [&text[..position], other, &text[position + 1..]].concat()
}

#[cfg(test)]
mod tests {
    use terrane_value::Type;
    use terrane_value::schema::{Attribute, Block};

    use super::*;

    /// Attributes are optional, and those that end in `?` are computed too.
    fn naming(type_name: &str, id: &str, old: &[(&str, &str)], new: &[(&str, &str)]) -> (bool, Option<Role>) {
        let attribute =
            |name: &str| Attribute { computed: name.ends_with('?'), ..Attribute::optional(Type::String) };
        let attributes = old.iter().map(|(name, _)| (name.trim_end_matches('?'), attribute(name)));
        let schema = Schema::new(0, Block::new(attributes));
        let value = |all: &[(&str, &str)]| {
            Value::object(
                all.iter().chain(&[("id", id)]).map(|&(name, it)| (name.trim_end_matches('?'), it.into())),
            )
        };
        let object = value(old);
        let naming =
            Names::of(type_name, &schema, &[], &object, None).in_config(&value(new), |_| true, |_| true);
        (naming.is_same(), naming.changed())
    }

    const SAME: (bool, Option<Role>) = (true, None);
    const SILENT: (bool, Option<Role>) = (false, None);

    #[test]
    fn settings_name_an_object_only_if_they_decide_its_whole_id() {
        let both = [("project", "shop"), ("slug", "web-1")];
        assert_eq!(naming("x_app", "shop:web-1", &both, &both), SAME);
        assert_eq!(naming("x_app", "shop:81f3", &both, &both), SILENT);
        assert_eq!(naming("x_app", "81f3:shop", &both, &both), SILENT);
        assert_eq!(naming("x_app", "/projects/shop/apps/web-1", &both, &both), SAME);
        assert_eq!(naming("x_app", "shop:web-1", &both, &[both[0], ("slug", "db")]), (false, Some(Role::Id)));
    }

    #[test]
    fn a_setting_that_repeats_the_name_does_not_stand_in_for_it() {
        let old = [("identifier", "payroll"), ("owner", "payroll")];
        assert_eq!(naming("x_db", "payroll", &old, &[old[0], ("owner", "admin")]), SAME);
        assert_eq!(
            naming("x_db", "payroll", &old, &[("identifier", "forum"), old[1]]),
            (false, Some(Role::Id))
        );
    }

    #[test]
    fn leaving_a_name_out_gives_it_up_unless_the_provider_chose_it() {
        assert_eq!(naming("x_role", "1", &[("name?", "invoicer")], &[]), (false, Some(Role::Name)));
        assert_eq!(naming("x_role", "1", &[("name?", "terraform-20260101120000000000000001")], &[]), SILENT);
        let prefixed = [("name?", "app-x7"), ("name_prefix?", "app-")];
        assert_eq!(naming("x_role", "1", &prefixed, &prefixed[1..]), SILENT);
    }

    #[test]
    fn a_network_address_names_an_object_only_within_a_parent() {
        let placed = [("cidr", "10.0.1.0/24"), ("network_id", "n-1")];
        assert_eq!(naming("x_subnet", "1", &placed, &placed), SAME);
        assert_eq!(naming("x_subnet", "1", &placed[..1], &placed[..1]), SILENT);
    }
}
