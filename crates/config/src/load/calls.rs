//! What ties a module call to the module that it calls.

use std::sync::Arc;

use terrane_addr::ModulePath;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_syntax::Expr;
use terrane_value::{Type, Value, convert};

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
    let text = convert(&plain_value(&call.source, "source", scope)?, &Type::String).ok();
    let text =
        text.as_ref().and_then(Value::as_str).ok_or_else(|| invalid("A string is required.".into()))?;
    let source =
        ModuleSource::parse(text).map_err(|why| invalid(format!("{}.", why.trim_end_matches('.'))))?;
    let constraints = match &call.version {
        Some(version) => Constraints::from_value(
            &plain_value(version, "version", scope)?,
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
fn plain_value(expr: &Expr, name: &str, scope: &EarlyScope) -> Result<Value, Diagnostics> {
    let value = scope.eval(expr)?;
    let (summary, problem) = match value.deep_marks() {
        marks if marks.is_sensitive() => ("Sensitive value not allowed", "be sensitive"),
        marks if marks.is_ephemeral() => ("Ephemeral value not allowed", "be ephemeral"),
        _ if !value.is_wholly_known() => ("Unknown value not allowed", "depend on an impure function"),
        _ => return Ok(value),
    };
    Err(Diagnostic::error(summary, format!("A module's {name} cannot {problem}.")).at(expr.span).into())
}

pub(super) fn check_root(module: &Module, diags: &mut Diagnostics) {
    for output in module.outputs.values().filter(|output| output.ephemeral) {
        let detail = "The outputs of the root module are stored, so they cannot be ephemeral.";
        diags.push(Diagnostic::error("Invalid output configuration", detail).at(output.span));
    }
}

pub(super) fn check_child(call: &ModuleCall, child: &Config, diags: &mut Diagnostics) {
    let module = &child.module;
    for (name, argument) in call.arguments.iter().filter(|(name, _)| !module.variables.contains_key(*name)) {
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
    if let Some(import) = module.imports.first() {
        let detail = format!("An import block is in {}, but only the root module can import.", child.path);
        diags.push(Diagnostic::error("Invalid import configuration", detail).at(import.span));
    }
}

/// An import into a resource that is declared uses that resource's provider.
pub(super) fn resolve_imports(root: &mut Config, diags: &mut Diagnostics) {
    let mut corrections = Vec::new();
    for (position, import) in root.module.imports.iter().enumerate() {
        let Some(target) = root.resource(&import.resource) else { continue };
        diags.extend(provider_mismatch(import, target));
        if target.provider != import.provider {
            corrections.push((position, target.provider.clone()));
        }
    }
    for (position, provider) in corrections {
        Arc::make_mut(&mut root.module).imports[position].provider = provider;
    }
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
