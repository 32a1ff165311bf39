//! Variables and locals that cannot have changed, because an attribute that holds them whole has not.

use rustc_hash::FxHashSet;
use terrane_addr::{Reference, Referenceable};
use terrane_config::IgnoreChanges;
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{Path, PathStep, Value};

use super::parts::{is_any, name};
use super::scene::{Scene, Site};
use crate::RootId;
use crate::graph::{NodeId, NodeKind, path_of};
use crate::walk::{FrameId, Place};

/// Named values, each with the names and keys that lead to the part that is unchanged.
#[derive(Default)]
pub(super) struct Witnesses(FxHashSet<(NodeId, FrameId, Vec<Option<String>>)>);

struct Hearing<'s, 'a> {
    scene: &'s Scene<'a>,
    found: Witnesses,
    /// The named values whose own expressions have yet to be heard.
    pending: Vec<(NodeId, FrameId)>,
}

impl Witnesses {
    /// Hears the first instance of each block in each module instance.
    pub fn gather(scene: &Scene<'_>, root: RootId) -> Witnesses {
        let mut hearing = Hearing { scene, found: Witnesses::default(), pending: Vec::new() };
        for (node, resource) in scene.walk.graph.resources() {
            let IgnoreChanges::Paths(ignored) = &resource.block.lifecycle.ignore_changes else { continue };
            let mut attributes = resource.block.body.items().attributes;
            attributes.retain(|it| {
                !ignored.iter().any(|(path, _)| path.first().and_then(PathStep::name) == Some(&it.name))
            });
            for instances in scene.walk.instances(node).iter().filter(|it| it.len() > 0) {
                let address = instances.address_at(0);
                // What a run leaves out keeps its values, whatever it would be given now.
                let is_planned = scene.root.plan.change(&address).is_some_and(|it| it.importing.is_none());
                let Some([old, new]) = scene.values(&address).filter(|_| is_planned) else { continue };
                let site = Site::new(root, instances.place_at(0), None);
                for attribute in &attributes {
                    let Some((old, new)) = old.get(&attribute.name).zip(new.get(&attribute.name)) else {
                        continue;
                    };
                    // A computed attribute keeps its value when its argument becomes null.
                    let is_set = || scene.eval(&attribute.expr, &site).is_some_and(|it| !it.is_null());
                    if !new.is_null() && is_set() {
                        hearing.compare(&attribute.expr, &site, old, new);
                    }
                }
            }
        }
        while let Some((node, frame)) = hearing.pending.pop() {
            hearing.definition(root, node, frame);
        }
        hearing.found
    }

    pub fn vouch_for(&self, node: NodeId, frame: FrameId, path: &[PathStep]) -> bool {
        let names: Vec<_> = path.iter().take_while(|step| !is_any(step)).map(name).collect();
        (0..=names.len()).any(|length| self.0.contains(&(node, frame, names[..length].to_vec())))
    }
}

impl Hearing<'_, '_> {
    fn compare(&mut self, expr: &Expr, site: &Site, old: &Value, new: &Value) {
        if old.unmark_deep().0.known_equals(&new.unmark_deep().0) == Some(true) {
            return self.unchanged(expr, site);
        }
        let ExprKind::Object(items) = &expr.kind else { return };
        for item in items.iter().filter(|_| !old.is_marked() && !new.is_marked()) {
            let ExprKind::String(key) = &item.key.kind else { continue };
            if let Some((old, new)) = old.get(key).zip(new.get(key)) {
                self.compare(&item.value, site, old, new);
            }
        }
    }

    fn unchanged(&mut self, expr: &Expr, site: &Site) {
        let mut each = |items: &[Expr]| items.iter().for_each(|item| self.unchanged(item, site));
        match &expr.kind {
            ExprKind::Template(items) | ExprKind::Tuple(items) => each(items),
            ExprKind::Call(call)
                if matches!(&*call.name, "jsonencode" | "tostring" | "tolist" | "tomap" | "sensitive") =>
            {
                each(&call.arguments)
            }
            ExprKind::Parentheses(inner) | ExprKind::TemplateWrap(inner) => self.unchanged(inner, site),
            ExprKind::JsonString(text) => text.template().into_iter().for_each(|it| self.unchanged(it, site)),
            ExprKind::Object(items) => items.iter().for_each(|item| self.unchanged(&item.value, site)),
            ExprKind::Conditional { condition, then, otherwise } => {
                if let Some(holds) = self.scene.eval(condition, site).and_then(|it| it.as_bool()) {
                    self.unchanged(if holds { then } else { otherwise }, site);
                }
            }
            ExprKind::Traversal(traversal) => {
                let Ok(reference) = Reference::from_traversal(traversal) else { return };
                let is_named =
                    matches!(reference.subject, Referenceable::Variable(_) | Referenceable::Local(_));
                let node = self.scene.walk.graph.referent(site.place.module, &reference).ok().flatten();
                if let Some(node) = node.filter(|_| is_named) {
                    self.vouch(node, site.place.frame, &path_of(&traversal.steps[reference.consumed..]));
                }
            }
            _ => {}
        }
    }

    fn vouch(&mut self, node: NodeId, frame: FrameId, path: &Path) {
        if self.found.0.insert((node, frame, path.iter().map(name).collect())) && path.is_empty() {
            self.pending.push((node, frame));
        }
    }

    fn definition(&mut self, root: RootId, node: NodeId, frame: FrameId) {
        let walk = &self.scene.walk;
        let module = walk.graph.nodes[node].module;
        match (&walk.graph.nodes[node].kind, walk.graph.modules[module].caller) {
            (NodeKind::Local(local), _) => {
                self.unchanged(&local.expr, &Site::new(root, Place::new(module, frame), None))
            }
            (NodeKind::Variable(variable), Some((_, call))) => {
                if let Some((argument, place)) =
                    call.arguments.get(&variable.name).zip(walk.caller_place(module, frame).ok())
                {
                    self.unchanged(&argument.expr, &Site::new(root, place, None));
                }
            }
            _ => {}
        }
    }
}
