//! Comparing the attributes of two objects, leaf by leaf.

use std::fmt::Write;

use rustc_hash::FxHashSet;
use terrane_value::json::{Node, push_string, type_from_node};
use terrane_value::{Path, PathStep};

use super::{AttributeDiff, Shown};
use crate::pairing::pair_up;
use crate::{Attributes, Object};

/// A name or a position within attributes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step<'a> {
    Position(usize),
    Name(&'a str),
}

pub(super) fn compare(old: &Object, new: &Object) -> Vec<AttributeDiff> {
    if old.attributes == new.attributes {
        return Vec::new();
    }
    let trees = [old, new].map(tree);
    let sensitive = old.sensitive_paths.iter().chain(new.sensitive_paths.iter()).map(path_text).collect();
    let mut comparison = Comparison { sensitive, secrets: FxHashSet::default(), found: Vec::new() };
    trees.iter().for_each(|tree| comparison.collect_secrets("", tree, false));
    comparison.walk("", Some(&trees[0]), Some(&trees[1]));
    comparison.found
}

impl Object {
    /// The `id`, unless showing it would give away a sensitive value, which providers often build ids from.
    pub fn public_id(&self) -> Option<String> {
        /// A shorter text is in many others by chance.
        const TELLING: usize = 4;
        let (id, tree) = (self.id()?, tree(self));
        let sensitive = self.sensitive_paths.iter().map(path_text).collect();
        let mut comparison = Comparison { sensitive, secrets: FxHashSet::default(), found: Vec::new() };
        comparison.collect_secrets("", &tree, false);
        let is_in =
            |part: &str, whole: &str| part == whole || (part.len() >= TELLING && whole.contains(part));
        let is_secret = comparison.secrets.iter().any(|secret| is_in(secret, &id) || is_in(&id, secret));
        (!is_secret).then_some(id)
    }
}

fn tree(object: &Object) -> Node<'_> {
    match &object.attributes {
        Attributes::Json(json) => json.node(),
        Attributes::Flat(flat) => {
            Node::Object(flat.iter().map(|(key, text)| (key.into(), Node::String(text.into()))).collect())
        }
    }
}

struct Comparison<'a> {
    sensitive: FxHashSet<String>,
    /// The texts at sensitive places. Providers copy them to places that state does not mark.
    secrets: FxHashSet<&'a str>,
    found: Vec<AttributeDiff>,
}

impl<'a> Comparison<'a> {
    fn collect_secrets(&mut self, path: &str, node: &'a Node, inside: bool) {
        if self.sensitive.is_empty() {
            return;
        }
        let inside = inside || self.sensitive.contains(path);
        match untagged(node) {
            Node::String(text) if inside => drop(self.secrets.insert(text)),
            Node::Number(text) if inside => drop(self.secrets.insert(text)),
            node => {
                for (step, child) in children(Some(node)) {
                    self.collect_secrets(&extended(path, step), child, inside);
                }
            }
        }
    }

    fn walk(&mut self, path: &str, old: Option<&Node>, new: Option<&Node>) {
        if old == new {
            return;
        }
        let hidden = self.sensitive.contains(path);
        let (old, new) = (old.map(untagged), new.map(untagged));
        let (old_children, new_children) = (children(old), children(new));
        let same_kind = old.map(std::mem::discriminant) == new.map(std::mem::discriminant);
        // A side with children is described by them, and so is one that merely lost or gained them all.
        let leaf = |node, own: &[_], other: &[_]| {
            Option::filter(node, |_| hidden || (own.is_empty() && (other.is_empty() || !same_kind)))
        };
        let leaves = [leaf(old, &old_children, &new_children), leaf(new, &new_children, &old_children)];
        if leaves != [None, None] {
            let hidden = hidden || leaves.into_iter().flatten().any(|leaf| self.is_secret(leaf));
            let [before, after] = leaves.map(|leaf| show(leaf, hidden));
            self.found.push(AttributeDiff { path: path.to_owned(), before, after });
        }
        if !hidden {
            for (step, old, new) in pair_up(old_children, new_children).filter(|(_, old, new)| old != new) {
                self.walk(&extended(path, step), old, new);
            }
        }
    }

    fn is_secret(&self, leaf: &Node) -> bool {
        match leaf {
            Node::String(text) => self.secrets.contains(&**text),
            Node::Number(text) => self.secrets.contains(text),
            _ => false,
        }
    }
}

fn show(leaf: Option<&Node>, hidden: bool) -> Shown {
    let mut text = String::new();
    match leaf {
        None => return Shown::Absent,
        Some(_) if hidden => return Shown::Sensitive,
        Some(Node::Null) => text.push_str("null"),
        Some(Node::Bool(flag)) => text = flag.to_string(),
        Some(Node::Number(number)) => text.push_str(number),
        Some(Node::String(string)) => push_string(string, &mut text),
        Some(Node::Array(_)) => text.push_str("[]"),
        Some(Node::Object(_)) => text.push_str("{}"),
    }
    Shown::Json(text)
}

/// The value within `{"value": ..., "type": ...}`, which paths do not count as a level.
fn untagged<'n, 'a>(node: &'n Node<'a>) -> &'n Node<'a> {
    match node {
        Node::Object(members) => match &members[..] {
            [(first, value), (second, ty)]
                if first == "value" && second == "type" && type_from_node(ty).is_ok() =>
            {
                value
            }
            _ => node,
        },
        _ => node,
    }
}

fn children<'n, 'a>(node: Option<&'n Node<'a>>) -> Vec<(Step<'n>, &'n Node<'a>)> {
    let mut children: Vec<_> = match node {
        Some(Node::Array(items)) => {
            items.iter().enumerate().map(|(at, item)| (Step::Position(at), item)).collect()
        }
        Some(Node::Object(members)) => {
            members.iter().map(|(name, member)| (Step::Name(name), member)).collect()
        }
        _ => Vec::new(),
    };
    children.sort_by_key(|(step, _)| *step);
    children
}

fn path_text(path: &Path) -> String {
    path.iter().fold(String::new(), |text, step| match (step.name(), step) {
        (Some(name), _) => extended(&text, Step::Name(name)),
        (None, PathStep::Index(key)) => extended(
            &text,
            Step::Position(key.as_number().and_then(|number| number.as_usize()).unwrap_or_default()),
        ),
        (None, PathStep::Attr(_)) => text,
    })
}

fn extended(path: &str, step: Step) -> String {
    let mut path = path.to_owned();
    let is_word = |name: &str| {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    };
    let written = match step {
        Step::Position(position) => write!(path, "[{position}]"),
        Step::Name(name) if !is_word(name) => write!(path, "[{}]", terrane_value::go_quote(name)),
        Step::Name(name) if path.is_empty() => write!(path, "{name}"),
        Step::Name(name) => write!(path, ".{name}"),
    };
    written.unwrap_or_default();
    path
}
