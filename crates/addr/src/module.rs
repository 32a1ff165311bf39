//! Where in the module tree something is.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use terrane_diag::Diagnostic;
use terrane_syntax::Traversal;

use crate::steps::Steps;
use crate::{InstanceKey, Name};

/// A shared sequence that knows its hash. The empty one, the root, allocates nothing.
#[derive(Clone)]
struct Chain<T>(Option<Arc<Link<T>>>);

struct Link<T> {
    items: Box<[T]>,
    hash: u64,
}

impl<T: Hash> Chain<T> {
    fn new(items: Box<[T]>) -> Self {
        Chain((!items.is_empty()).then(|| Arc::new(Link { hash: FxBuildHasher.hash_one(&items), items })))
    }
}

impl<T> Chain<T> {
    fn items(&self) -> &[T] {
        self.0.as_ref().map_or(&[], |link| &link.items)
    }

    fn cached_hash(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.hash)
    }

    fn is_shared_with(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl<T> Default for Chain<T> {
    fn default() -> Self {
        Chain(None)
    }
}

impl<T: Eq> PartialEq for Chain<T> {
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other)
            || (self.cached_hash() == other.cached_hash() && self.items() == other.items())
    }
}

impl<T: Eq> Eq for Chain<T> {}

impl<T> Hash for Chain<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.cached_hash());
    }
}

/// Shallower modules sort first.
impl<T: Ord> Ord for Chain<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.is_shared_with(other) {
            return Ordering::Equal;
        }
        let (ours, theirs) = (self.items(), other.items());
        ours.len().cmp(&theirs.len()).then_with(|| ours.cmp(theirs))
    }
}

impl<T: Ord> PartialOrd for Chain<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A module in the configuration: the names of the calls that lead to it, as in `module.a.module.b`.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModulePath(Chain<Name>);

impl ModulePath {
    pub const fn root() -> Self {
        ModulePath(Chain(None))
    }

    pub fn is_root(&self) -> bool {
        self.names().is_empty()
    }

    pub fn names(&self) -> &[Name] {
        self.0.items()
    }

    #[must_use]
    pub fn child(&self, name: impl Into<Name>) -> Self {
        self.names().iter().cloned().chain([name.into()]).collect()
    }

    /// The calling module. The root has none.
    pub fn parent(&self) -> Option<Self> {
        self.names().split_last().map(|(_, outer)| outer.iter().cloned().collect())
    }

    /// `relative`, which is seen from this module, as seen from the root.
    #[must_use]
    pub fn join(&self, relative: &ModulePath) -> Self {
        self.names().iter().chain(relative.names()).cloned().collect()
    }

    /// Whether this is `ancestor` or lies below it.
    pub fn starts_with(&self, ancestor: &ModulePath) -> bool {
        self.names().starts_with(ancestor.names())
    }

    /// The only instance that this module has if no call on the way uses `count` or `for_each`.
    pub fn unkeyed_instance(&self) -> ModuleInstance {
        self.names().iter().map(|name| ModuleStep { name: name.clone(), key: InstanceKey::None }).collect()
    }
}

impl FromIterator<Name> for ModulePath {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        ModulePath(Chain::new(names.into_iter().collect()))
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_calls(f, self.names())
    }
}

impl FromStr for ModulePath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(Steps::module_path)
    }
}

/// One call on the way to a module instance.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleStep {
    pub name: Name,
    pub key: InstanceKey,
}

impl fmt::Display for ModuleStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name).and_then(|()| self.key.fmt(f))
    }
}

/// One instance of a module, as in `module.a[0].module.b["x"]`.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleInstance(Chain<ModuleStep>);

impl ModuleInstance {
    pub const fn root() -> Self {
        ModuleInstance(Chain(None))
    }

    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        Steps::from_traversal(traversal).whole(Steps::module_instance)
    }

    pub fn is_root(&self) -> bool {
        self.steps().is_empty()
    }

    pub fn steps(&self) -> &[ModuleStep] {
        self.0.items()
    }

    #[must_use]
    pub fn child(&self, name: impl Into<Name>, key: InstanceKey) -> Self {
        self.steps().iter().cloned().chain([ModuleStep { name: name.into(), key }]).collect()
    }

    /// The calling module instance. The root has none.
    pub fn parent(&self) -> Option<Self> {
        self.steps().len().checked_sub(1).map(|depth| self.ancestor(depth))
    }

    /// The instance that the first `depth` steps lead to.
    #[must_use]
    pub fn ancestor(&self, depth: usize) -> Self {
        if depth >= self.steps().len() {
            return self.clone();
        }
        self.steps().iter().take(depth).cloned().collect()
    }

    /// `relative`, which is seen from this instance, as seen from the root.
    #[must_use]
    pub fn join(&self, relative: &[ModuleStep]) -> Self {
        if relative.is_empty() {
            return self.clone();
        }
        self.steps().iter().chain(relative).cloned().collect()
    }

    /// The module of which this is an instance.
    pub fn path(&self) -> ModulePath {
        self.steps().iter().map(|step| step.name.clone()).collect()
    }

    /// Whether this is an instance of `path`, without building the path.
    pub fn is_instance_of(&self, path: &ModulePath) -> bool {
        self.steps().iter().map(|step| &step.name).eq(path.names())
    }

    /// Whether this is `ancestor` or lies below it.
    pub fn starts_with(&self, ancestor: &ModuleInstance) -> bool {
        self.steps().starts_with(ancestor.steps())
    }
}

impl FromIterator<ModuleStep> for ModuleInstance {
    fn from_iter<I: IntoIterator<Item = ModuleStep>>(steps: I) -> Self {
        ModuleInstance(Chain::new(steps.into_iter().collect()))
    }
}

impl fmt::Display for ModuleInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_calls(f, self.steps())
    }
}

impl FromStr for ModuleInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(Steps::module_instance)
    }
}

fn write_calls(f: &mut fmt::Formatter<'_>, calls: &[impl fmt::Display]) -> fmt::Result {
    calls.iter().enumerate().try_for_each(|(depth, call)| {
        f.write_str(if depth == 0 { "module." } else { ".module." })?;
        call.fmt(f)
    })
}

/// Shows a module as the start of a longer address: with a final dot, unless it is the root.
pub(crate) struct Prefix<'a, T>(pub &'a T);

impl<T: fmt::Display + Default + Eq> fmt::Display for Prefix<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self.0 == T::default() { Ok(()) } else { self.0.fmt(f).and_then(|()| f.write_str(".")) }
    }
}
