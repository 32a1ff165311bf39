//! A configuration as a model in which each object has an identity that no refactor changes.

use std::collections::BTreeMap;

/// An object refers only to objects in earlier blocks.
pub type Identity = usize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Text(String),
    IdOf(Identity),
}

#[derive(Clone, Debug)]
pub struct Object {
    pub identity: Identity,
    /// Used where the block has `for_each`.
    pub key: String,
    /// A change of these replaces the object.
    pub forcing: Vec<Argument>,
    pub editable: Vec<Argument>,
    /// Its name in the real world, which can be edited in place.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repetition {
    Single,
    Count,
    ForEach,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub module: Vec<String>,
    pub name: String,
    pub repetition: Repetition,
    /// The name and the repetition are those of a module call, with one resource inside.
    pub is_wrapped: bool,
    pub objects: Vec<Object>,
    pub past: Past,
    /// Whether its arguments wait for a data source in its module.
    pub reads_data: bool,
}

/// The `moved` blocks that the module of a block keeps about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Past {
    None,
    /// They start from a name that no state has any more.
    Applied,
    /// The module around a wrapped block has just renamed its resource from `this` to `main`.
    Pending,
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub blocks: Vec<Block>,
}

impl Object {
    pub fn references(&self) -> impl Iterator<Item = Identity> {
        self.forcing.iter().chain(&self.editable).filter_map(|argument| match argument {
            Argument::IdOf(identity) => Some(*identity),
            Argument::Text(_) => None,
        })
    }
}

impl Block {
    pub fn key(&self, position: usize) -> String {
        match self.repetition {
            Repetition::Single => String::new(),
            Repetition::Count => format!("[{position}]"),
            Repetition::ForEach => format!("[{:?}]", self.objects[position].key),
        }
    }

    /// That of the resource inside a wrapped block.
    pub fn inner_name(&self) -> &'static str {
        if self.past == Past::Pending { "main" } else { "this" }
    }

    pub fn address(&self, position: usize) -> String {
        let modules: String = self.module.iter().map(|name| format!("module.{name}.")).collect();
        let (name, key) = (&self.name, self.key(position));
        match self.is_wrapped {
            true => format!("{modules}module.{name}{key}.terraform_data.{}", self.inner_name()),
            false => format!("{modules}terraform_data.{name}{key}"),
        }
    }
}

impl World {
    /// In dependency order.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.blocks.iter().flat_map(|block| &block.objects)
    }

    pub fn object(&self, identity: Identity) -> Option<&Object> {
        self.objects().find(|object| object.identity == identity)
    }

    pub fn addresses(&self) -> BTreeMap<Identity, String> {
        let of_block = |block: &Block| -> Vec<_> {
            block.objects.iter().enumerate().map(|(at, it)| (it.identity, block.address(at))).collect()
        };
        self.blocks.iter().flat_map(of_block).collect()
    }
}
