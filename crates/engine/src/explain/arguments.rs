//! Where the value of an attribute is written: in its block, in its provider's, or in another root.

use terrane_addr::AbsResourceInstance;
use terrane_diag::Span;
use terrane_lang::body_arguments;
use terrane_syntax::{Body, Expr};
use terrane_value::schema::{Block, Nesting};
use terrane_value::{Path, PathStep};

use super::parts::{Leaf, Part, is_alike, name, position};
use super::scene::Site;
use super::trail::{Found, Tracer};
use crate::graph::ResourceNode;
use crate::walk::{FIRST_FRAME, Place};
use crate::{CauseKind, RootId};

/// What gives the value at a path.
pub(super) struct Argument {
    /// One expression, or all those of blocks whose results cannot be told apart.
    pub exprs: Vec<Expr>,
    /// How many steps of the path lead to it.
    pub steps: usize,
    pub is_exact: bool,
    pub span: Span,
}

pub(super) fn argument(body: &Body, schema: &Block, path: &[PathStep]) -> Option<Argument> {
    let (name, content) = (path.first()?.name()?, body.items());
    let nested = schema.block_types.get(name);
    if let Some(attribute) = content.attribute(name) {
        // JSON writes blocks as attributes, in more than one shape.
        let (exprs, span) = (vec![attribute.expr.clone()], attribute.span);
        return Some(Argument { exprs, steps: 1, is_exact: nested.is_none(), span });
    }
    let is_dynamic = |block: &terrane_syntax::Block| &*block.type_name == "dynamic";
    let mut blocks = content.blocks;
    blocks.retain(|it| {
        name == if is_dynamic(it) { it.labels.first().map_or("", |label| &label.text) } else { &it.type_name }
    });
    let span = blocks.first()?.span;
    let chosen = nested.filter(|_| !blocks.iter().any(is_dynamic)).and_then(|nested| match nested.nesting {
        Nesting::Single | Nesting::Group => Some((&blocks[0], 1, nested)),
        Nesting::List => Some((blocks.get(position(path.get(1)?)?)?, 2, nested)),
        Nesting::Set | Nesting::Map => None,
    });
    if let Some((block, steps, nested)) = chosen.filter(|(_, steps, _)| path.len() > *steps) {
        let inner = argument(&block.body, &nested.block, &path[steps..])?;
        return Some(Argument { steps: steps + inner.steps, ..inner });
    }
    let all = body_arguments(&Body::new(Vec::new(), blocks, span), schema);
    Some(Argument { exprs: all.into_iter().map(|it| it.expr).collect(), steps: 1, is_exact: false, span })
}

impl Tracer<'_, '_> {
    /// If nothing that an argument reads changes, the argument itself has, or what it reads did in an earlier run.
    pub(super) fn written(&mut self, argument: &Argument, site: &Site, part: &Part) -> Found {
        let found = match &argument.exprs[..] {
            [expr] if argument.is_exact => self.expression(expr, site, part),
            all => self.mixture(all.iter(), argument.span, site),
        };
        found.or_else(|| Found::without_source(&argument.exprs, argument.span))
    }

    /// The setting of the provider that has the name and the value of a leaf, as a default tag does.
    pub(super) fn provider_setting(
        &mut self,
        root: RootId,
        resource: &ResourceNode<'_>,
        leaf: &Leaf,
        attribute: &str,
    ) -> Found {
        let scene = self.scene(root);
        let setting = || {
            let node = resource.binding?.node;
            let block = scene.walk.graph.provider(node)?.block?;
            let schemas = scene.root.context.providers.schema(&block.provider).ok()?;
            let place = Place::new(scene.walk.graph.nodes[node].module, FIRST_FRAME);
            let config =
                scene.walk.at(place.clone(), |it| it.decode(&block.body, &schemas.provider.block)).ok()?;
            let mut found = None::<Path>;
            config.walk(&mut |path, value| {
                let is_named = path.last().and_then(name) == leaf.path.last().and_then(name);
                let is_same = is_named && !value.is_null() && is_alike(&leaf.new, value);
                found = found.take().or(is_same.then(|| path.clone()));
                found.is_none()
            });
            let path = found?;
            Some((argument(&block.body, &schemas.provider.block, &path)?, Site::new(root, place, None), path))
        };
        let Some((argument, site, path)) = setting() else { return Found::default() };
        let mut found =
            self.written(&argument, &site, &Part { path: path[argument.steps..].to_vec(), ..leaf.part(0) });
        found.causes.clear();
        found.and(Found::cause(CauseKind::ProviderDefault(attribute.to_owned()), argument.span, true))
    }

    /// The planned outputs of other roots that a `terraform_remote_state` gives at a leaf, if there are any.
    pub(super) fn remote_output(
        &mut self,
        root: RootId,
        address: &AbsResourceInstance,
        leaf: &Leaf,
    ) -> Option<Found> {
        let [first, rest @ ..] = leaf.path.steps() else { return None };
        if &*address.resource.type_name != "terraform_remote_state" || first.name() != Some("outputs") {
            return None;
        }
        let (scene, mut found) = (self.scene(root), Found::default());
        let [_, read] = scene.values(address)?;
        let read = read.get("outputs")?;
        for (position, upstream) in self.scenes.iter().enumerate() {
            let is_read = upstream
                .root
                .directory
                .is_some_and(|it| scene.root.depends_on.iter().any(|other| other == it));
            let outputs =
                upstream.root.plan.outputs.iter().filter(|(_, it)| is_read && it.action.is_change());
            for (name, output) in
                outputs.filter(|(name, _)| rest.first().is_none_or(|step| step.name() == Some(name)))
            {
                // Two roots may have outputs of one name.
                if read.get(name).is_some_and(|it| it.is_wholly_known() && !is_alike(it, &output.after)) {
                    continue;
                }
                let part = if rest.is_empty() { Part::default() } else { leaf.part(2) };
                found = found.and(self.root_output(RootId::new(position), name, &part));
            }
        }
        Some(found).filter(|found| !found.is_empty())
    }
}
