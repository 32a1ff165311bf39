//! One object at one address: what the provider would do with it there, and what it would be called.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use terrane_addr::{Name, ProviderInstance};
use terrane_engine::{Difference, differences, overlap};
use terrane_provider::RemoteObject;
use terrane_value::schema::Block;
use terrane_value::{Path, PathStep, Value};

use crate::ids::ObjectId;
use crate::ignore::comparable;
use crate::inventory::{DeclaredInstance, Inventory, declared_at};
use crate::leaves::{dotted, for_each_leaf};
use crate::names::{Census, Names, Naming, Signature, altered};
use crate::secrets::conceal;
use crate::{IgnoreRule, Location, RootId};

/// The objects among which a name has to be unique.
type Namespace = (RootId, ProviderInstance, Name);

pub(crate) struct Comparer<'c, 'b, 'a> {
    pub inventory: &'c Inventory<'b, 'a>,
    pub rules: &'c [IgnoreRule],
    /// Taken only when a pair needs it, which an exact fit does not.
    census: OnceLock<FxHashMap<Namespace, Census>>,
}

pub(crate) struct Comparison {
    pub would_be_replaced: bool,
    /// Whether the plan is empty.
    pub is_unchanged: bool,
    /// What forces the replacement, or else the edits of what configuration decides. They may be shown.
    pub differences: Vec<Difference>,
}

impl<'c, 'b, 'a> Comparer<'c, 'b, 'a> {
    pub fn new(inventory: &'c Inventory<'b, 'a>, rules: &'c [IgnoreRule]) -> Self {
        Comparer { inventory, rules, census: OnceLock::new() }
    }

    /// `None` if the provider refuses the question.
    pub fn compare(&self, object: ObjectId, instance: DeclaredInstance<'_>) -> Option<Comparison> {
        let (remote, config) = (self.inventory.remote(object), instance.surveyed.config.as_ref()?);
        let verdict = self.inventory.judge(instance, &remote)?;
        let mut differences = differences(&remote.value, &verdict.planned);
        let (would_be_replaced, is_unchanged) = (verdict.action.is_replace(), differences.is_empty());
        if would_be_replaced {
            differences.retain(|it| verdict.replace_paths.iter().any(|path| overlap(path, &it.path)));
        } else if !is_unchanged {
            let schema = self.inventory.surveyors[instance.root].schema(&instance.surveyed.change)?;
            differences.retain(|it| is_configured(&schema.block, config, it));
        }
        conceal(&mut differences, self.inventory, object, instance);
        Some(Comparison { would_be_replaced, is_unchanged: is_unchanged && !would_be_replaced, differences })
    }

    /// The comparison, if the object is of the instance's kind and would survive there.
    pub fn fit(&self, object: ObjectId, instance: DeclaredInstance<'_>) -> Option<Comparison> {
        let is_alike = self.inventory.kind(object) == instance.kind(self.inventory);
        is_alike.then(|| self.compare(object, instance)).flatten().filter(|it| !it.would_be_replaced)
    }

    /// Whether a difference changes or drops a value that the object has, beyond what `-ignore` overlooks.
    pub fn loses_value(&self, type_name: &str, difference: &Difference) -> bool {
        let (base, mut is_ignored) = (dotted(&difference.path), false);
        let [before, after] = [&difference.before, &difference.after].map(|value| {
            let mut texts = Vec::new();
            for_each_leaf(value, &mut |leaf| {
                let path = if leaf.path.is_empty() { base.clone() } else { format!("{base}.{}", leaf.path) };
                let text = comparable(self.rules, type_name, &path, leaf.text.unwrap_or_default());
                is_ignored |= text.as_deref() != Some(leaf.text.unwrap_or_default());
                texts.extend(text.map(|text| (path, text.into_owned())));
            });
            texts.sort();
            texts
        });
        // The old SDK stores what is unset as zero or false.
        let is_unset =
            |all: &[(String, String)]| all.iter().all(|(_, text)| matches!(&**text, "0" | "false"));
        !(before.is_empty() || (is_unset(&before) && is_unset(&after)) || (is_ignored && before == after))
    }

    pub fn naming(&self, object: ObjectId, instance: DeclaredInstance<'_>) -> Naming {
        let is_unique = |signature: &Signature| {
            let census = self.census.get_or_init(|| self.take_census());
            census.get(&self.namespace(object)).is_some_and(|it| it.is_unique(signature))
        };
        let is_fixed = |path: &Path| {
            let remote = self.inventory.remote(object);
            let value =
                remote.value.update_at(path, |it| altered(it.as_str().unwrap_or_default()).as_str().into());
            self.inventory
                .judge(instance, &RemoteObject { value, ..remote })
                .is_some_and(|it| it.action.is_replace())
        };
        let config = instance.surveyed.config.as_ref();
        let naming = self.with_names(object, |names| Some(names.in_config(config?, is_unique, is_fixed)));
        naming.flatten().unwrap_or(Naming::Silent)
    }

    /// The naming before any move. A name that is made from another object's id is only as good as that move.
    pub fn independent_naming(&self, object: ObjectId, to: &Location) -> Naming {
        declared_at(self.inventory.first, to).map_or(Naming::Silent, |instance| self.naming(object, instance))
    }

    pub fn with_names<T>(&self, object: ObjectId, work: impl FnOnce(&Names<'_>) -> T) -> Option<T> {
        let object = &self.inventory.objects[object];
        let change = &object.surveyed.change;
        let schema = self.inventory.surveyors[object.home.root].schema(change)?;
        let type_name = &change.address.resource.type_name;
        Some(work(&Names::of(
            type_name,
            &schema,
            self.rules,
            &change.before,
            change.before_identity.as_ref(),
        )))
    }

    fn namespace(&self, object: ObjectId) -> Namespace {
        let object = &self.inventory.objects[object];
        let change = &object.surveyed.change;
        (object.home.root, change.provider.clone(), change.address.resource.type_name.clone())
    }

    fn take_census(&self) -> FxHashMap<Namespace, Census> {
        let mut all = FxHashMap::<_, Census>::default();
        for object in self.inventory.ids() {
            self.with_names(object, |names| all.entry(self.namespace(object)).or_default().add(names));
        }
        all
    }
}

/// Whether a difference is the configuration's doing. The others only follow from it, or from the provider.
fn is_configured(schema: &Block, config: &Value, difference: &Difference) -> bool {
    let top = difference.path.first().and_then(PathStep::name).unwrap_or_default();
    let is_set = |value: Option<&Value>| value.is_some_and(|it| !it.is_null());
    let is_computed =
        |attribute: Option<&terrane_value::schema::Attribute>| attribute.is_some_and(|it| it.computed);
    let is_left_open = !difference.after.is_known() && !is_set(difference.path.get(config));
    // A default is computed too, and takes the place of what the old configuration had set.
    let is_default = schema.attributes.get(top).is_some_and(|it| it.optional && it.ty.is_primitive());
    !is_left_open && (is_set(config.get(top)) || is_default || !is_computed(schema.attributes.get(top)))
}
