//! `moved`, `removed` and `import` blocks.

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, ConfigResource, MoveEndpoint, Provider, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, BodySchema, Content, Expr, ExprKind, Step, StepKind, Traversal};

use super::arguments::static_reference;
use super::declarations::Declarations;
use super::providers::{constant_key, provider_ref};
use super::provisioners::{connection, provisioners};
use super::{Arguments, duplicate};
use crate::{Import, ImportKey, Module, Moved, Removed, RemovedTarget, When};

pub(super) fn moves(found: &Declarations) -> (Vec<Moved>, Diagnostics) {
    let (schema, mut diags) = (BodySchema::new().required("from").required("to"), Diagnostics::new());
    (found.of_type("moved").filter_map(|it| moved(&it.block, &schema, &mut diags)).collect(), diags)
}

pub(super) fn removals_and_imports(found: &Declarations, module: &mut Module, diags: &mut Diagnostics) {
    module.removed = found.of_type("removed").filter_map(|it| removed(&it.block, diags)).collect();
    let schema =
        BodySchema::new().required("to").attributes_named(&["id", "identity", "provider", "for_each"]);
    module.imports =
        found.of_type("import").filter_map(|it| import(&it.block, &schema, module, diags)).collect();
    check_repeated_imports(&module.imports, diags);
}

fn endpoint(content: &Content, name: &str, diags: &mut Diagnostics) -> Option<MoveEndpoint> {
    let expr = content.expr(name)?;
    diags.absorb(match &expr.kind {
        ExprKind::Traversal(traversal) => MoveEndpoint::from_traversal(traversal),
        _ => static_reference(expr).and_then(|it| MoveEndpoint::from_traversal(&it)),
    })
}

fn moved(block: &Block, schema: &BodySchema, diags: &mut Diagnostics) -> Option<Moved> {
    let content = block.body.content(schema, diags);
    let (from, to) = endpoint(&content, "from", diags).zip(endpoint(&content, "to", diags))?;
    let modes = [&from, &to].map(|end| end.resource().map(|resource| resource.mode));
    let (summary, detail) = match modes {
        [Some(ResourceMode::Ephemeral), _] | [_, Some(ResourceMode::Ephemeral)] => {
            ("Invalid \"moved\" address", "An ephemeral resource is not stored, so it cannot be moved.")
        }
        [None, Some(_)] | [Some(_), None] => (
            "Invalid \"moved\" addresses",
            "A resource can move only to a resource, and a module only to a module, but \"from\" and \"to\" differ in kind.",
        ),
        _ => return Some(Moved { from, to, span: block.span }),
    };
    diags.push(Diagnostic::error(summary, detail).at(block.span));
    None
}

fn removed(block: &Block, diags: &mut Diagnostics) -> Option<Removed> {
    let schema = BodySchema::new().required("from").block("lifecycle", &[]).block("connection", &[]);
    let content = block.body.content(&schema.block("provisioner", &["type"]), diags);
    let settings = content.only_block("lifecycle", diags);
    let settings =
        settings.map(|it| it.body.content(&BodySchema::new().optional("destroy"), diags)).unwrap_or_default();
    let (shared, mut provisioners) = (connection(&content, diags), provisioners(&content, diags));
    for provisioner in &mut provisioners {
        provisioner.connection = provisioner.connection.take().or_else(|| shared.clone());
        if provisioner.when != When::Destroy {
            let detail = "A removed block can hold only destroy-time provisioners.";
            let error = Diagnostic::error("Invalid \"removed.provisioner\" block", detail);
            diags.push(error.at(provisioner.span).hint("Add when = destroy."));
        }
    }
    let from = endpoint(&content, "from", diags)?;
    let from = diags.absorb(removed_target(&from))?;
    if matches!(from, RemovedTarget::Module(_)) && !provisioners.is_empty() {
        let detail = "A removed block with provisioners must name a resource, not a module.";
        diags.push(Diagnostic::error("Invalid \"removed\" block", detail).at(block.span));
    }
    if settings.expr("destroy").is_none() {
        let detail = "Without one, the objects are forgotten: they are not destroyed, and no provisioner runs. \
                      Terraform would destroy them.";
        let warning = Diagnostic::warning("Missing lifecycle from the removed block", detail).at(block.span);
        diags.push(warning.hint("Write lifecycle { destroy = false } to keep them, or lifecycle { destroy = true } to destroy them."));
    }
    Some(Removed {
        from,
        destroy: settings.flag("destroy", diags).unwrap_or(false),
        provisioners,
        span: block.span,
    })
}

fn removed_target(from: &MoveEndpoint) -> Result<RemovedTarget, Diagnostic> {
    const KEYS: &str = "A removed block speaks for all instances, so its address has no keys.";
    let (summary, detail) = match from.resource() {
        Some(resource) if resource.mode == ResourceMode::Data => (
            "Data source address is not allowed",
            "A data source is forgotten as soon as its block is deleted.",
        ),
        Some(resource) if resource.mode == ResourceMode::Ephemeral => {
            ("Ephemeral resource address is not allowed", "An ephemeral resource is not stored.")
        }
        Some(_) if !from.key().is_none() => ("Resource instance address with keys is not allowed", KEYS),
        _ if from.has_keys() => ("Module instance address with keys is not allowed", KEYS),
        Some(resource) => return Ok(RemovedTarget::Resource(resource.in_module(&from.module().path()))),
        None => return Ok(RemovedTarget::Module(from.module().path())),
    };
    Err(Diagnostic::error(summary, detail).at(from.span))
}

fn import(block: &Block, schema: &BodySchema, module: &Module, diags: &mut Diagnostics) -> Option<Import> {
    let content = block.body.content(schema, diags);
    let key = diags.absorb(import_key(&content, block));
    let to = content.expr("to")?;
    let (resource, keys) = diags.absorb(import_target(&to.as_native()))?;
    let provider_ref = content.expr("provider").and_then(|expr| provider_ref(expr, diags));
    let local_name =
        provider_ref.as_ref().map_or(resource.resource.implied_provider(), |it| &it.config.local_name);
    let declared = module.resources.get(&resource.resource).filter(|_| resource.module.is_root());
    let provider: Provider =
        declared.map_or_else(|| module.provider_for(local_name), |it| it.provider.clone());
    let for_each = content.expr("for_each").cloned();
    Some(Import {
        resource,
        keys,
        to_span: to.span,
        key: key?,
        for_each,
        provider_ref,
        provider,
        span: block.span,
    })
}

fn import_key(content: &Content, block: &Block) -> Result<ImportKey, Diagnostic> {
    match (content.expr("id"), content.expr("identity")) {
        (Some(id), None) => Ok(ImportKey::Id(id.clone())),
        (None, Some(identity)) => Ok(ImportKey::Identity(identity.clone())),
        (Some(_), Some(identity)) => {
            Err(Diagnostic::error("Invalid import block", "Only one of id and identity may be set.")
                .at(identity.span))
        }
        (None, None) => {
            let detail = "The argument \"id\" is required, and is not set here.";
            Err(Diagnostic::error("Missing required argument", detail)
                .of_kind(terrane_diag::Kind::Missing)
                .at(block.body.opening()))
        }
    }
}

/// The address in `to`, and apart from it the key of each module call and of the resource.
fn import_target(to: &Expr) -> Result<(ConfigResource, Vec<Option<Expr>>), Diagnostic> {
    let invalid = |detail: &str| Diagnostic::error("Invalid import address", detail).at(to.span);
    let mut keys = FxHashMap::default();
    let names =
        without_keys(to, &mut keys).ok_or_else(|| invalid("A resource instance's address is required."))?;
    let resource = AbsResourceInstance::from_traversal(&names)?.config();
    if !resource.resource.is_managed() {
        return Err(invalid("Only a managed resource can be imported."));
    }
    // `module.name` takes two names, and the first name is not among the steps.
    let ends = (0..resource.module.names().len()).map(|depth| 2 * depth + 1).chain([names.steps.len()]);
    let in_order = ends.map(|end| keys.remove(&end)).collect();
    if keys.is_empty() { Ok((resource, in_order)) } else { Err(invalid("A key can only follow a name.")) }
}

/// The names in a reference. Its keys go into `keys`, by the number of steps before each.
fn without_keys(expr: &Expr, keys: &mut FxHashMap<usize, Expr>) -> Option<Traversal> {
    let (mut names, steps): (Traversal, &[Step]) = match &expr.kind {
        ExprKind::Traversal(traversal) => {
            (Traversal { steps: Vec::new(), ..traversal.clone() }, &traversal.steps)
        }
        ExprKind::RelativeTraversal { source, steps } => (without_keys(source, keys)?, steps),
        ExprKind::Index { collection, key } => {
            let names = without_keys(collection, keys)?;
            return keys.insert(names.steps.len(), key.clone()).is_none().then_some(names);
        }
        _ => return None,
    };
    for step in steps {
        match step.kind {
            StepKind::Attr(_) => names.steps.push(step.clone()),
            StepKind::Index(_) if keys.insert(names.steps.len(), constant_key(step)?).is_some() => {
                return None;
            }
            StepKind::Index(_) => {}
        }
    }
    Some(names)
}

/// Only addresses with constant keys can be compared before planning.
fn check_repeated_imports(imports: &[Import], diags: &mut Diagnostics) {
    let mut seen = FxHashMap::default();
    for import in imports.iter().filter(|import| import.for_each.is_none()) {
        let keys = import.keys.iter().map(|key| key.as_ref().map(terrane_lang::constant).transpose());
        let Ok(keys) = keys.collect::<Result<Vec<_>, _>>() else { continue };
        let first = *seen.entry((&import.resource, keys)).or_insert(import.span);
        if first != import.span {
            let address = import.to_span.text();
            let summary = format!("Duplicate import configuration for {address:?}");
            let error = duplicate(summary, &format!("An import into {address}"), first, import.span);
            diags.push(error.hint("Remove one of the two."));
        }
    }
}
