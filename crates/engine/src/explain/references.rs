//! From a reference to the variable, local, output or object that it names.

use terrane_addr::{Reference, Referenceable};
use terrane_config::{Repetition, Variable};
use terrane_diag::Span;
use terrane_syntax::Traversal;
use terrane_value::{Kind, PathStep, Str};

use super::parts::{Part, instance_key, is_any, name};
use super::scene::{Scene, Site};
use super::trail::{Evidence, Found, Query, Station, Tracer};
use crate::graph::{Declared, ModuleId, NodeId, NodeKind, ROOT, path_of};
use crate::walk::{FIRST_FRAME, FrameId, Place, Repeat, Shape};
use crate::{Action, Cause, CauseKind, Location, RootId};

impl Tracer<'_, '_> {
    pub(super) fn reference(&mut self, traversal: &Traversal, site: &Site, part: &Part) -> Found {
        let behind = |skipped: usize| part.behind(path_of(&traversal.steps[skipped..]).0);
        if let Some(binding) = site.binding(&traversal.root) {
            let part = match binding.is_key {
                true if is_any(&binding.step) => Part::KEYS,
                true => return Found::default(),
                false => behind(0).behind([binding.step.clone()]),
            };
            let part = if is_any(&binding.step) { part.vague() } else { part };
            return self.expression(&binding.collection, &binding.site, &part);
        }
        let Ok(reference) = Reference::from_traversal(traversal) else { return Found::default() };
        let (graph, Place { module, frame, .. }) = (self.scene(site.root).walk.graph, &site.place);
        match (&reference.subject, graph.referent(*module, &reference).ok().flatten()) {
            (Referenceable::Resource { key, .. }, Some(node)) => self.resource(
                site.root,
                node,
                *frame,
                &behind(reference.consumed - usize::from(!key.is_none())),
            ),
            (Referenceable::ModuleCall { .. }, Some(node)) => {
                self.module_call(graph.nodes[node].module, site, &behind(1))
            }
            (_, Some(node)) => self.named(site.root, node, *frame, &behind(reference.consumed)),
            (Referenceable::Each(name), _) if &**name == "value" => self.each_value(site, &behind(1)),
            _ => Found::default(),
        }
    }

    /// The element of a set is its key, which stays the same for as long as the instance is there.
    fn each_value(&mut self, site: &Site, part: &Part) -> Found {
        let (Some(for_each), Repeat::Each(key, _)) = (&site.for_each, &site.place.repeat) else {
            return Found::default();
        };
        let site = site.outside();
        if self.scene(site.root).eval(for_each, &site).is_some_and(|it| matches!(it.kind(), Kind::Set(_))) {
            return Found::default();
        }
        self.expression(for_each, &site, &part.behind([PathStep::Index(key.clone())]))
    }

    fn resource(&mut self, root: RootId, node: NodeId, frame: FrameId, part: &Part) -> Found {
        let scene = self.scene(root);
        let Some(instances) = scene.walk.instances(node).get(frame) else { return Found::default() };
        let (shape, resource) = (instances.expansion.shape, &instances.address);
        if matches!(shape, Shape::Single | Shape::Enabled) {
            return self.attribute(root, &resource.instance(Default::default()), &part.path);
        }
        let (step, rest) = part.split();
        if let Some(key) = step.and_then(|step| instance_key(step, shape == Shape::Count)) {
            return self.attribute(root, &resource.instance(key), &rest.path);
        }
        self.once(root, Query::Node(node, frame, part.vague()), |tracer| {
            let changes = scene.changes_of(resource).iter().filter(|it| it.deposed.is_none());
            let come_and_go =
                changes.filter(|it| matches!(it.action, Action::Create | Action::Delete | Action::Forget));
            let keys: Found = come_and_go.map(|change| tracer.object(root, &change.address)).collect();
            let positions = 0..if part.is_about_own_keys() { 0 } else { instances.len() };
            keys.or(positions
                .map(|it| tracer.attribute(root, &instances.address_at(it), &rest.path))
                .collect())
        })
    }

    fn module_call(&mut self, module: ModuleId, site: &Site, part: &Part) -> Found {
        let Scene { walk, .. } = self.scene(site.root);
        let (Some((_, call)), Ok(frames)) = (walk.graph.modules[module].caller, walk.frames(module)) else {
            return Found::default();
        };
        let (key, inside) = match &call.repetition {
            Repetition::Count(expr) if part.is_about_own_keys() => {
                return self.expression(expr, &site.outside(), &Part::default());
            }
            Repetition::ForEach(expr) if part.is_about_own_keys() => {
                return self.expression(expr, &site.outside(), part);
            }
            Repetition::Count(_) | Repetition::ForEach(_) => {
                let (step, inside) = part.split();
                (
                    step.and_then(|it| instance_key(it, matches!(call.repetition, Repetition::Count(_)))),
                    inside,
                )
            }
            Repetition::Single | Repetition::Enabled(_) => (None, part.clone()),
        };
        let (output, inside) = inside.split();
        let output = output.and_then(name);
        let is_wanted = |node: &&NodeId| {
            walk.graph.output(**node).is_some_and(|it| output.as_ref().is_none_or(|name| **name == *it.name))
        };
        let outputs: Vec<NodeId> =
            walk.graph.modules[module].outputs.iter().filter(is_wanted).copied().collect();
        let chosen = frames.all.iter_enumerated().filter(|(_, frame)| {
            frame.parent == site.place.frame
                && key
                    .as_ref()
                    .is_none_or(|key| frame.address.steps().last().is_some_and(|it| it.key == *key))
        });
        let all = chosen.flat_map(|(frame, _)| outputs.iter().map(move |&node| (node, frame)));
        all.map(|(node, frame)| self.named(site.root, node, frame, &inside)).collect()
    }

    /// An output that the plan changes, so that it has a cause even if nothing that it reads changes.
    pub(super) fn root_output(&mut self, root: RootId, name: &Str, part: &Part) -> Found {
        let graph = self.scene(root).walk.graph;
        let node = graph.find(ROOT, Declared::Output(name));
        let found = node.map(|node| self.named(root, node, FIRST_FRAME, part)).unwrap_or_default();
        let found = found.or_else(|| {
            let expr = node.and_then(|node| graph.output(node)).map(|output| &output.expr);
            let span = expr.map(|expr| expr.span).unwrap_or_default();
            let cause = match expr {
                Some(expr) => Found::without_source(std::slice::from_ref(expr), span),
                None => Found::cause(CauseKind::BlockRemoved, span, true),
            };
            let station = Station { root, address: format!("output.{name}"), object: None, span };
            self.hop(station, None, cause)
        });
        found.for_certain()
    }

    /// A variable, a local or an output.
    fn named(&mut self, root: RootId, node: NodeId, frame: FrameId, part: &Part) -> Found {
        let scene = self.scene(root);
        // After a partial apply a witness can be ahead of the rest, so it does not outweigh a value that differs.
        let part = &match scene.witnesses(root).vouch_for(node, frame, &part.path) {
            true if part.old.is_none() => return Found::default(),
            true => part.vague(),
            false => part.clone(),
        };
        self.once(root, Query::Node(node, frame, part.clone()), |tracer| {
            let module = scene.walk.graph.nodes[node].module;
            let site = Site::new(root, Place::new(module, frame), None);
            let (kind, name, (span, found)) = match scene.walk.graph.nodes[node].kind {
                NodeKind::Local(it) => {
                    ("local", &it.name, (it.span, tracer.expression(&it.expr, &site, part)))
                }
                NodeKind::Output(it) => {
                    ("output", &it.name, (it.expr.span, tracer.expression(&it.expr, &site, part)))
                }
                NodeKind::Variable(it) => ("var", &it.name, tracer.variable(it, &site, part)),
                _ => return Found::default(),
            };
            let within =
                scene.walk.frames(module).ok().map(|it| &it.all[frame].address).filter(|it| !it.is_root());
            let address = format!("{}{kind}.{name}", within.map(|it| format!("{it}.")).unwrap_or_default());
            tracer.hop(Station { root, address, object: None, span }, None, found)
        })
    }

    fn variable(&mut self, variable: &Variable, site: &Site, part: &Part) -> (Span, Found) {
        let scene = self.scene(site.root);
        let Some((_, call)) = scene.walk.graph.modules[site.place.module].caller else {
            let is_given = scene.root.plan.variables.contains_key(&variable.name);
            let location = match is_given {
                true => scene.root.annotations.variable_locations.get(&variable.name).cloned(),
                false => Location::of(variable.span),
            };
            let mut found = Found::cause(CauseKind::Variable { is_given }, variable.span, part.old.is_some());
            found.causes.iter_mut().for_each(|cause: &mut Cause| cause.location.clone_from(&location));
            // Nothing that is stored can come from an ephemeral variable.
            return (variable.span, if variable.ephemeral { Found::default() } else { found });
        };
        match call
            .arguments
            .get(&variable.name)
            .zip(scene.walk.caller_place(site.place.module, site.place.frame).ok())
        {
            Some((argument, place)) => {
                let site = Site::new(site.root, place, call.repetition.expr());
                (argument.span, self.expression(&argument.expr, &site, part))
            }
            None if part.old.is_some() => (
                variable.span,
                Found::edit(call.span, &part.vague()).and(Found::edit(variable.span, &part.vague())),
            ),
            None => (variable.span, Found { evidence: Evidence::Faint, ..Found::edit(variable.span, part) }),
        }
    }
}
