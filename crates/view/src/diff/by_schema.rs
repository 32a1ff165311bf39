//! Diffs of blocks and of nested attributes.

use terrane_value::Str;
use terrane_value::schema::{Attribute, Block, NestedBlock, NestedType, Nesting};

use super::{Blocks, Diff, Edit, Layout, Member, Pair, Shape};

impl<'a> Pair<'a> {
    pub fn by_block(self, schema: &'a Block) -> Diff<'a> {
        if let Some(diff) = self.concealed(true, |plain| plain.by_block(schema)) {
            return diff;
        }
        if self.is_unknown() { self.unknown(|| self.known_block(schema)) } else { self.known_block(schema) }
    }

    fn known_block(&self, schema: &'a Block) -> Diff<'a> {
        let mut attributes = self.attributes(schema, Pair::without_empty_strings);
        let parent = if self.is_unknown() { self.only_before() } else { self.clone() };
        let blocks: Vec<_> = schema
            .block_types
            .iter()
            .filter_map(|(name, nested)| parent.member(name).without_nulls().blocks(name, nested, schema))
            .collect();
        let block_edits = blocks.iter().flat_map(|blocks| &blocks.items).map(|(_, block)| block.edit);
        let edit = self.collection_edit(attributes.iter().map(|(_, it)| it.edit).chain(block_edits));
        self.add_write_only(&mut attributes, schema, edit);
        self.diff(edit, Shape::Block { attributes, blocks })
    }

    /// Providers on the legacy SDK cannot tell an empty string from null.
    fn without_empty_strings(mut self) -> Self {
        for side in [&mut self.before, &mut self.after] {
            side.value = side.value.filter(|value| value.as_str() != Some(""));
        }
        self
    }

    fn attributes(&self, schema: &'a Block, prepare: fn(Self) -> Self) -> Vec<Member<'a>> {
        let stored = schema.attributes.iter().filter(|(_, attribute)| !attribute.write_only);
        let members = stored.filter_map(|(name, attribute)| {
            let member = prepare(self.member(name).without_nulls());
            (!member.is_absent()).then(|| (name, member.by_attribute(attribute)))
        });
        members.collect()
    }

    /// A write-only attribute is always null here, so it is listed, set or not, with its container's edit.
    fn add_write_only(&self, attributes: &mut Vec<Member<'a>>, schema: &'a Block, edit: Edit) {
        if !schema.has_write_only() {
            return;
        }

        let write_only = schema.attributes.iter().filter(|(_, attribute)| attribute.write_only);
        attributes.extend(write_only.map(|(name, _)| (name, self.member(name).diff(edit, Shape::WriteOnly))));
        attributes.sort_by_key(|(name, _)| *name);
    }

    fn by_attribute(self, attribute: &'a Attribute) -> Diff<'a> {
        match &attribute.nested {
            None => self.by_type(&attribute.ty),
            Some(nested) if nested.nesting.is_single() => self.nested_object(&nested.block),
            Some(nested) => self.guarded(&|pair| pair.nested_collection(nested)),
        }
    }

    fn nested_collection(self, nested: &'a NestedType) -> Diff<'a> {
        let object = |pair: Pair<'a>| pair.nested_object(&nested.block);
        match nested.nesting {
            Nesting::Single | Nesting::Group => object(self),
            Nesting::List => self.ordered(self.positional_elements(object), Layout::Nested, Shape::List),
            Nesting::Set => self.ordered(self.set_elements(object), Layout::Nested, Shape::Set),
            Nesting::Map => self.keyed(self.map_elements(object), Layout::Nested, Shape::Map),
        }
    }

    fn nested_object(self, schema: &'a Block) -> Diff<'a> {
        if let Some(diff) = self.concealed(false, |plain| plain.nested_object(schema)) {
            return diff;
        }
        let object = || {
            let mut members = self.attributes(schema, |member| member);
            let edit = self.collection_edit(members.iter().map(|(_, member)| member.edit));
            if edit != Edit::Keep {
                self.add_write_only(&mut members, schema, edit);
            }
            self.diff(edit, Shape::Object(members, Layout::Nested))
        };
        if self.is_unknown() { self.unknown(object) } else { object() }
    }

    fn blocks(self, name: &'a Str, nested: &'a NestedBlock, parent: &'a Block) -> Option<Blocks<'a>> {
        if self.is_absent() {
            return None;
        }
        let forces_replacement = self.forces_replacement();
        let block = |pair: Pair<'a>| self.concealing(pair.by_block(&nested.block));
        let unlabelled = |blocks: Vec<Diff<'a>>| blocks.into_iter().map(|block| (None, block)).collect();
        let items = match nested.nesting {
            // The reference lists the attributes of the enclosing block here.
            _ if self.is_unknown() => vec![(None, self.clone().by_block(parent))],
            Nesting::Single | Nesting::Group => vec![(None, self.clone().by_block(&nested.block))],
            Nesting::List => unlabelled(self.positional_elements(block)),
            Nesting::Set => unlabelled(self.set_elements(block)),
            Nesting::Map => self.map_elements(block).into_iter().map(|(key, it)| (Some(key), it)).collect(),
        };
        Some(Blocks { name, items, forces_replacement })
    }

    /// Hides a block if this collection of blocks is sensitive on a side that the block is on.
    fn concealing(&self, block: Diff<'a>) -> Diff<'a> {
        let (before, after) = (self.before.sensitive, self.after.sensitive);
        let (hidden, edit) = match block.edit {
            Edit::Add => (after, Edit::Add),
            Edit::Remove => (before, Edit::Remove),
            Edit::Keep if before == after => (before, Edit::Keep),
            Edit::Keep | Edit::Change => (before || after, Edit::Change),
        };
        if !hidden {
            return block;
        }
        let forces_replacement = block.forces_replacement;
        Diff {
            edit,
            forces_replacement,
            shape: Shape::Sensitive { before, after, is_block: true, plain: Box::new(block) },
        }
    }
}
