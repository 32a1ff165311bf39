//! Diffs of values whose type is declared.

use terrane_value::Type;

use super::align::{as_sets, by_position};
use super::{Diff, Edit, Layout, Member, Pair, Shape};

impl<'a> Pair<'a> {
    pub fn by_type(self, ty: &'a Type) -> Diff<'a> {
        self.guarded(&|pair| pair.known_by_type(ty))
    }

    fn known_by_type(self, ty: &'a Type) -> Diff<'a> {
        match ty {
            Type::Dynamic => self.known_by_shape(),
            Type::Bool | Type::Number | Type::String => self.primitive(),
            Type::List(element) => {
                self.sequence(|_| element.as_object().is_some(), |pair| pair.by_type(element))
            }
            Type::Set(element) => {
                self.ordered(self.set_elements(|it| it.by_type(element)), Layout::Plain, Shape::Set)
            }
            Type::Map(element) => {
                self.keyed(self.map_elements(|it| it.by_type(element)), Layout::Plain, Shape::Map)
            }
            Type::Tuple(types) => {
                let element = |(position, ty)| self.element(Some(position), Some(position)).by_type(ty);
                self.ordered(types.iter().enumerate().map(element).collect(), Layout::Plain, Shape::List)
            }
            Type::Object(object) => {
                let members = object.iter().filter_map(|(name, ty)| {
                    let member = self.member(name).without_nulls();
                    (!member.is_absent()).then(|| (name, member.by_type(ty)))
                });
                self.keyed(members.collect(), Layout::Plain, Shape::Object)
            }
        }
    }

    pub(super) fn set_elements(&self, element: impl Fn(Pair<'a>) -> Diff<'a>) -> Vec<Diff<'a>> {
        let pair = self.clone().wholly_relevant();
        let matches = as_sets(pair.before.items(), pair.after.items());
        matches.into_iter().map(|(old, new)| element(pair.element(old, new))).collect()
    }

    pub(super) fn positional_elements(&self, element: impl Fn(Pair<'a>) -> Diff<'a>) -> Vec<Diff<'a>> {
        let matches = by_position(self.before.items().len(), self.after.items().len());
        matches.map(|(old, new)| element(self.element(old, new))).collect()
    }

    pub(super) fn map_elements(&self, element: impl Fn(Pair<'a>) -> Diff<'a>) -> Vec<Member<'a>> {
        self.keys().into_iter().map(|key| (key, element(self.member(key)))).collect()
    }

    pub(super) fn ordered(
        &self,
        elements: Vec<Diff<'a>>,
        layout: Layout,
        shape: fn(Vec<Diff<'a>>, Layout) -> Shape<'a>,
    ) -> Diff<'a> {
        let edit: Edit = self.collection_edit(elements.iter().map(|element| element.edit));
        self.diff(edit, shape(elements, layout))
    }

    pub(super) fn keyed(
        &self,
        members: Vec<Member<'a>>,
        layout: Layout,
        shape: fn(Vec<Member<'a>>, Layout) -> Shape<'a>,
    ) -> Diff<'a> {
        let edit = self.collection_edit(members.iter().map(|(_, member)| member.edit));
        self.diff(edit, shape(members, layout))
    }
}
