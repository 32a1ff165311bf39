//! Writing a `resource` block for each result that the state does not have, under a name that is free.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance, Resource, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_provider::{ImportTarget, RemoteObject};
use terrane_state::State;

use super::Answer;
use crate::schedule::Reported;
use crate::walk::{Report, Subject, Walk};
use crate::{ConfigGenerator, Found, GeneratedImport, Silent};

/// One result to adopt: the positions of its answer and within it, and its address to be.
struct Adoption {
    answer: usize,
    result: usize,
    address: AbsResourceInstance,
}

pub(super) fn add_imports(
    walk: &Walk<'_>,
    state: &State,
    write: &ConfigGenerator,
    answers: &mut [Answer<'_, '_>],
) {
    let adoptions = adoptions(walk, state, answers);
    let written: Vec<_> = adoptions.iter().map(|_| OnceLock::new()).collect();
    walk.run_parts(adoptions.len(), |part| {
        let Adoption { answer, result, address } = &adoptions[part];
        let answer = &answers[*answer];
        generate(walk, write, answer, &answer.listing.found[*result], address)
            .map(|it| _ = written[part].set(it))
    });
    for (adoption, import) in adoptions.iter().zip(written) {
        let answer = &mut answers[adoption.answer];
        answer.listing.found[adoption.result].generated = import.into_inner();
    }
    let adopting = answers.iter().filter(|it| it.listing.found.iter().any(|found| found.generated.is_some()));
    adopting
        .filter_map(|answer| stranded_provider(walk, answer))
        .for_each(|warning| walk.report.add(warning));
}

/// An object that two lists find is adopted once. Names are Terraform's, unless an earlier query has used them.
fn adoptions(walk: &Walk<'_>, state: &State, answers: &[Answer<'_, '_>]) -> Vec<Adoption> {
    let module = &walk.context.config.module;
    let stored = state.resources.keys().filter(|it| it.module.is_root()).map(|it| &it.resource);
    let imported = module.imports.iter().map(|import| &import.resource.resource);
    let mut taken: FxHashSet<Resource> =
        module.resources.keys().chain(stored).chain(imported).cloned().collect();
    let (mut seen, mut adoptions) = (FxHashSet::default(), Vec::new());
    for (answer, Answer { list, position, listing, connection, .. }) in answers.iter().enumerate() {
        let stem = format!("{}{}", list.block.name, position.map(|it| format!("_{it}")).unwrap_or_default());
        let mut least = 0;
        for (result, found) in listing.found.iter().enumerate() {
            let object = (&connection.address.config.provider, &listing.resource_type, &found.identity);
            if found.managed_as.is_some() || !seen.insert(object) {
                continue;
            }
            let numbered = |number| {
                Resource::new(
                    ResourceMode::Managed,
                    listing.resource_type.clone(),
                    format!("{stem}_{number}"),
                )
            };
            least = least.max(result);
            while !taken.insert(numbered(least)) {
                least += 1;
            }
            let address = numbered(least).absolute(&ModuleInstance::root()).instance(InstanceKey::None);
            adoptions.push(Adoption { answer, result, address });
        }
    }
    adoptions
}

fn generate(
    walk: &Walk<'_>,
    write: &ConfigGenerator,
    answer: &Answer<'_, '_>,
    found: &Found,
    address: &AbsResourceInstance,
) -> Reported<GeneratedImport> {
    let subject = Subject { observer: &Silent, ..walk.subject(address.clone(), None, answer.connection)? };
    let object = as_imported(&subject, found).or_else(|| found.object.clone().map(RemoteObject::new));
    let object = object.ok_or_else(|| {
        let detail =
            format!("The provider listed {:?}, but gives none of its attributes.", found.display_name);
        walk.report
            .fail(Diagnostic::error("Cannot generate configuration", detail).at(answer.list.block.span))
    })?;
    let (provider, key) = (&answer.list.block.provider_ref.config, &answer.connection.address.key);
    let mut block = walk.report.ok(subject.generate(write, Some(provider), &object))?;
    if !key.is_none() {
        block = block.replacen(&format!("= {provider}\n"), &format!("= {provider}{key}\n"), 1);
    }
    let provider = key.is_none().then(|| provider.to_string());
    Ok(GeneratedImport { address: address.clone(), provider, block, value: object.value })
}

/// The object as a plan will import it. A list may give less, and a block made from that would plan a change.
fn as_imported(subject: &Subject<'_>, found: &Found) -> Option<RemoteObject> {
    let subject = Subject { report: &Report::default(), ..subject.clone() };
    let imported = subject.provider().import(subject.type_name(), ImportTarget::Identity(&found.identity));
    let [only] = &imported.value?[..] else { return None };
    let is_usable = only.type_name == subject.type_name() && !only.object.value.is_null();
    subject.refresh(Some(&only.object).filter(|_| is_usable)?).ok()?
}

/// A plan does not read query files, so it would import with another configuration of the provider, or with none.
fn stranded_provider(walk: &Walk<'_>, answer: &Answer<'_, '_>) -> Option<Diagnostic> {
    let block = walk.graph.provider(answer.list.binding?.node)?.block?;
    let file = block.span.source.source()?;
    (terrane_config::is_query_file(&file.name) && !(block.is_empty && block.address.alias.is_none())).then(
        || {
            let detail = format!(
                "The generated blocks use the provider {}, and only a query reads this file.",
                block.address
            );
            Diagnostic::warning("A provider is configured only for queries", detail)
                .at(block.span)
                .hint("Move the provider block into a .tf file before you plan.")
        },
    )
}
