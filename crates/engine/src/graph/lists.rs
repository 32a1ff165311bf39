//! `list` blocks in the graph. Only a configuration that is loaded for a query has any.

use std::sync::Arc;

use terrane_config::ListBlock;
use terrane_diag::{Diagnostic, did_you_mean};
use terrane_value::schema::Schema;

use super::references::{Links, Timing};
use super::{Binding, Declared, Edge, Graph, ModuleId, NodeId, NodeKind};
use crate::Context;

/// Its schemas are empty if the type is unknown, which is one of the node's faults.
pub(crate) struct ListNode<'a> {
    pub block: &'a ListBlock,
    /// Of the `config` block.
    pub schema: Arc<Schema>,
    /// Of the objects that it finds.
    pub resource: Arc<Schema>,
    /// Absent only together with a fault.
    pub binding: Option<Binding<'a>>,
}

impl<'a> Graph<'a> {
    pub(super) fn declare_lists(&mut self, context: &Context<'a>, module: ModuleId) {
        for block in &self.modules[module].config.module.lists {
            let ((schema, resource), fault) = match list_schemas(context, block) {
                Ok(schemas) => (schemas, None),
                Err(error) => (Default::default(), Some(error)),
            };
            let list = NodeKind::List(Box::new(ListNode { block, schema, resource, binding: None }));
            let node = self.add_named(module, Declared::List(&block.type_name, &block.name), list);
            self.nodes[node].faults.extend(fault);
        }
    }

    pub fn list(&self, node: NodeId) -> Option<&ListNode<'a>> {
        match &self.nodes[node].kind {
            NodeKind::List(list) => Some(list),
            _ => None,
        }
    }
}

fn list_schemas(context: &Context<'_>, block: &ListBlock) -> Result<(Arc<Schema>, Arc<Schema>), Diagnostic> {
    let (all, name) = (context.providers.schema(&block.provider)?, &block.type_name);
    let resource = all.resources.get(name).filter(|schema| schema.identity.is_some());
    all.lists.get(name).cloned().zip(resource.cloned()).ok_or_else(|| {
        let detail =
            format!("The provider {} cannot list objects of type {name:?}.", block.provider.for_display());
        let error = Diagnostic::error("Invalid list resource", detail).at(block.type_span);
        error.maybe_hint(did_you_mean(name, all.lists.names()))
    })
}

impl<'a> Links<'_, 'a> {
    pub(super) fn list(&mut self, list: &ListNode<'a>) {
        let block = list.block;
        list.binding.iter().for_each(|binding| self.push(Edge::structural(binding.node, block.span)));
        self.body(&block.config, &list.schema.block, Timing::Always);
        let settings = [&block.provider_ref.key, &block.limit, &block.include_resource].into_iter().flatten();
        settings.chain(block.repetition.expr()).for_each(|expr| self.expression(expr));
    }
}
