//! What ties a module call to the module that it calls.

use terrane_addr::ModulePath;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_syntax::{Content, Expr};
use terrane_value::{Type, Value, convert};

use crate::decode::Arguments;
use crate::{
    Config, Constraints, EarlyScope, Import, Module, ModuleCall, ModuleRequest, ModuleSource, Resource,
    Versioned,
};

/// Evaluates the source and the version. Also gives the source as text.
pub(super) fn request<'m>(
    call: &ModuleCall,
    parent: &ModulePath,
    module: &'m Module,
    scope: &EarlyScope,
) -> Result<(ModuleRequest<'m>, String), Diagnostics> {
    let source_span = call.source.span;
    let invalid = |detail: String| Diagnostic::error("Invalid module source address", detail).at(source_span);
    let text = convert(&plain_value(&call.source, "A module's source", scope)?, &Type::String).ok();
    let text =
        text.as_ref().and_then(Value::as_str).ok_or_else(|| invalid("A string is required.".into()))?;
    let source =
        ModuleSource::parse(text).map_err(|why| invalid(format!("{}.", why.trim_end_matches('.'))))?;
    let constraints = match &call.version {
        Some(version) => Constraints::from_value(
            &plain_value(version, "A module's version", scope)?,
            Versioned::Module,
            version.span,
        )?,
        None => Constraints::default(),
    };
    if !constraints.is_empty() && !matches!(source, ModuleSource::Registry(_)) {
        let detail = "The version argument applies only to modules from a registry.";
        let error = Diagnostic::error("Invalid registry module source address", detail).at(source_span);
        return Err(error.hint("Remove the version argument. A git source can end in ?ref=TAG.").into());
    }
    let path = parent.child(call.name.clone());
    let request =
        ModuleRequest { path, source, constraints, parent_dir: &module.dir, source_span, span: call.span };
    Ok((request, text.to_owned()))
}

/// A value that ends up in messages and on disk.
pub(super) fn plain_value(expr: &Expr, subject: &str, scope: &EarlyScope) -> Result<Value, Diagnostics> {
    let value = scope.eval(expr)?;
    let (summary, problem) = match value.deep_marks() {
        marks if marks.is_sensitive() => ("Sensitive value not allowed", "be sensitive"),
        marks if marks.is_ephemeral() => ("Ephemeral value not allowed", "be ephemeral"),
        _ if !value.is_wholly_known() => ("Unknown value not allowed", "depend on an impure function"),
        _ => return Ok(value),
    };
    Err(Diagnostic::error(summary, format!("{subject} cannot {problem}.")).at(expr.span).into())
}

pub(super) fn check_root(module: &Module, diags: &mut Diagnostics) {
    for output in module.outputs.values().filter(|output| output.ephemeral) {
        let detail = "The outputs of the root module are stored, so they cannot be ephemeral.";
        diags.push(Diagnostic::error("Invalid output configuration", detail).at(output.span));
    }
}

/// Terraform reserves this name and OpenTofu does not, so a variable that has it still gets the argument.
const IGNORE_DEPRECATIONS: &str = "ignore_nested_deprecations";

pub(super) fn ignores_deprecations(call: &ModuleCall, module: &Module, diags: &mut Diagnostics) -> bool {
    let argument =
        call.arguments.get(IGNORE_DEPRECATIONS).filter(|it| !module.variables.contains_key(&it.name));
    let content = Content { attributes: argument.into_iter().cloned().collect(), ..Content::default() };
    content.flag(IGNORE_DEPRECATIONS, diags).unwrap_or(false)
}

pub(super) fn check_child(call: &ModuleCall, child: &Config, diags: &mut Diagnostics) {
    let module = &child.module;
    let is_known = |name: &str| module.variables.contains_key(name) || name == IGNORE_DEPRECATIONS;
    for (name, argument) in call.arguments.iter().filter(|(name, _)| !is_known(name)) {
        let error = Diagnostic::error(
            "Unsupported argument",
            format!("An argument named {name:?} is not expected here."),
        );
        diags.push(error.at(argument.name_span).maybe_hint(did_you_mean(name, module.variables.keys())));
    }
    for (name, variable) in &module.variables {
        if let Some(argument) = call.arguments.get(name) {
            crate::lint::ignored_attributes(&argument.expr, &variable.constraint.ty, name, diags);
        }
        if variable.default.is_none() && !call.arguments.contains_key(name) {
            let detail = format!("The argument {name:?} is required, and this call does not set it.");
            diags.push(Diagnostic::error("Missing required argument", detail).at(call.opening));
        }
    }
    if let Some(backend) = &module.backend {
        let detail = "Only the root module's backend is used, so this one has no effect.";
        diags.push(Diagnostic::warning("Backend configuration ignored", detail).at(backend.span));
    }
}

/// An import into a resource that is declared uses that resource's provider.
pub(super) fn check_imports(root: &Config, diags: &mut Diagnostics) {
    for config in root.walk() {
        for import in &config.module.imports {
            diags.extend(match config.resource(&import.resource) {
                Some(target) => provider_mismatch(import, target),
                // Only in the root module can a plan generate the block.
                None => (!config.path.is_root()).then(|| missing_target(import, config)),
            });
        }
    }
}

fn missing_target(import: &Import, config: &Config) -> Diagnostic {
    let detail =
        format!("{} does not declare {}, so nothing can be imported there.", config.path, import.resource);
    Diagnostic::error("Configuration for import target does not exist", detail)
        .at(import.to_span)
        .hint("The address is relative to the module that holds the import block.")
}

fn provider_mismatch(import: &Import, target: &Resource) -> Option<Diagnostic> {
    let named = import.provider_ref.as_ref()?;
    let is_same = !target.provider_ref.span.is_nowhere() && named.config == target.provider_ref.config;
    (!is_same && import.resource.module.is_root()).then(|| {
        let detail = "The provider argument of an import block is for generating configuration, and this \
                      resource is declared with another provider argument, or none.";
        let error = Diagnostic::error("Invalid import provider argument", detail).at(named.span);
        error.hint("Set the provider in the resource block.")
    })
}
