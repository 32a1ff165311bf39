//! The arguments of a provisioner, for validation and for an apply.

use terrane_config::{Connection, Provisioner};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_value::Value;

use crate::Context;

pub(crate) fn provisioner_schema<'c>(
    context: &Context<'c>,
    provisioner: &Provisioner,
) -> Result<&'c terrane_value::schema::Block, Diagnostic> {
    context.provisioners.schema(&provisioner.kind).ok_or_else(|| {
        let detail = format!("There is no provisioner named {:?}.", provisioner.kind);
        let hint = terrane_diag::did_you_mean(&provisioner.kind, ["file", "local-exec", "remote-exec"]);
        Diagnostic::error("Unknown provisioner", detail).at(provisioner.span).maybe_hint(hint)
    })
}

/// The resource's `connection` block, with the arguments of the provisioner's own in their place.
pub(crate) fn connection_value(
    context: &Context<'_>,
    evaluator: &Evaluator<'_>,
    shared: Option<&Connection>,
    provisioner: &Provisioner,
) -> Result<Value, Diagnostics> {
    let schema = context.provisioners.connection_schema();
    match (shared, &provisioner.connection) {
        (None, None) => Ok(schema.null_value()),
        (Some(only), None) | (None, Some(only)) => evaluator.decode(&only.body, schema),
        (Some(shared), Some(own)) => evaluator.decode(&shared.body.overridden_by(&own.body), schema),
    }
}
