//! Having a `resource` block written for an object, as a plan and a query both do.

use terrane_addr::LocalProviderConfig;
use terrane_diag::Diagnostic;
use terrane_provider::RemoteObject;
use terrane_value::{Path, Value};

use crate::decide::Question;
use crate::walk::{Report, Subject};
use crate::{ConfigGenerator, GeneratedResource};

impl Subject<'_> {
    pub fn generate(
        &self,
        write: &ConfigGenerator,
        provider: Option<&LocalProviderConfig>,
        object: &RemoteObject,
    ) -> Result<String, Diagnostic> {
        write(&GeneratedResource {
            address: &self.address,
            provider,
            schema: &self.schema.block,
            value: &object.value,
            rejected: &|config| rejected_paths(self, config),
            foresee: &|config, is_update| foresee(self, config, is_update.then_some(object)),
        })
    }
}

/// A trial, whose errors are nobody's concern.
fn foresee(subject: &Subject<'_>, config: &Value, prior: Option<&RemoteObject>) -> Option<Value> {
    let subject = Subject { report: &Report::default(), ..subject.clone() };
    let decision = subject.decide(&Question { config, prior, forced: None, create_before_destroy: false });
    decision.ok().filter(|it| !it.action.is_replace()).map(|it| it.planned.value.unmark_deep().0)
}

fn rejected_paths(subject: &Subject<'_>, config: &Value) -> Vec<Path> {
    let answer = subject.provider().validate_resource_config(subject.type_name(), &config.unmark_deep().0);
    answer
        .diagnostics
        .into_iter()
        .filter(|it| it.diagnostic.is_error())
        .map(|it| it.path.unwrap_or_default())
        .collect()
}
