//! Expanding `dynamic` blocks.

use std::sync::{Arc, LazyLock};

use terrane_syntax::{Block, Expr};
use terrane_value::{Str, Type, Value, schema};

use super::layout::Dynamic;
use super::{Blocks, Inherited};
use crate::eval::{Run, entries, is_iterable};

static ITERATOR_NAMES: LazyLock<[Str; 2]> = LazyLock::new(|| [Arc::from("key"), Arc::from("value")]);

impl Run<'_> {
    pub(super) fn expand(
        &mut self,
        block: &Block,
        schema: &schema::Block,
        is_labelled: bool,
        parent: Inherited,
        blocks: &mut Blocks,
    ) {
        let dynamic = self.reporting(|diags| Dynamic::read(block, is_labelled, diags));
        let Some((collection, dynamic)) = dynamic.and_then(|it| Some((self.collection(&it.for_each)?, it)))
        else {
            blocks.is_unknown = true;
            return;
        };
        let inherited =
            Inherited { marks: collection.marks(), is_unknown: parent.is_unknown || !collection.is_known() };
        let stand_in = (!collection.is_known()).then(|| (Value::dynamic(), Value::dynamic()));
        blocks.is_unknown |= inherited.is_unknown;
        self.with_frame((None, Some(&dynamic.iterator)), &collection, |run| {
            for (key, value) in entries(&collection).chain(stand_in) {
                let iterator = Value::object(ITERATOR_NAMES.clone().into_iter().zip([key, value]));
                if !run.bind(Value::null(Type::Dynamic), iterator, block.span) {
                    return;
                }
                match dynamic.label.as_ref().filter(|_| !inherited.is_unknown).map(|label| run.label(label)) {
                    Some(None) => continue,
                    key => blocks.keys.extend(key.flatten()),
                }
                blocks.values.push(run.decode_body(&dynamic.content, schema, inherited));
                blocks.spans.push((block.span, dynamic.content.opening()));
            }
        });
    }

    fn collection(&mut self, for_each: &Expr) -> Option<Value> {
        let collection = self.eval_argument(for_each);
        let problem = match () {
            () if collection.is_null() => "a null value".to_owned(),
            () if is_iterable(&collection) || collection.ty().is_dynamic() => return Some(collection),
            () => format!("a {} value", collection.ty().friendly_name()),
        };
        let detail = || format!("Cannot use {problem} in for_each. A collection is required.");
        self.fail(for_each, "Invalid dynamic for_each value", detail);
        None
    }

    fn label(&mut self, expr: &Expr) -> Option<Str> {
        const SUMMARY: &str = "Invalid dynamic block label";
        let value = self.eval_argument(expr);
        let value = self.convert(value, &Type::String, expr, (SUMMARY, &"Unsuitable label"))?;
        let label = value.as_shared_str().filter(|_| !value.is_marked()).cloned();
        if label.is_none() {
            self.fail(expr, SUMMARY, || {
                "A label must be a known string that is neither null nor sensitive.".into()
            });
        }
        label
    }
}
