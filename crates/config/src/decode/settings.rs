//! `terraform` blocks.

use std::collections::BTreeMap;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, BodySchema, Content};

use super::providers::{check_local_name, required_provider};
use super::{Arguments, duplicate, insert_new};
use crate::{Backend, Encryption, LANGUAGE_VERSION, Module, ProviderMeta, Versioned};

/// Fails if the module asks for another version of the language.
pub(super) fn decode(
    blocks: &[(Block, bool)],
    module: &mut Module,
    diags: &mut Diagnostics,
) -> Result<(), Diagnostics> {
    if blocks.is_empty() {
        return Ok(());
    }
    let schema = BodySchema::new()
        .attributes_named(&["required_version", "experiments", "language"])
        .block("backend", &["type"])
        .block("cloud", &[])
        .block("encryption", &[])
        .block("provider_meta", &["provider"])
        .block("required_providers", &[]);
    let contents: Vec<_> = blocks
        .iter()
        .map(|(block, is_override)| (block.body.content(&schema, diags), *is_override))
        .collect();
    check_versions(&contents, diags)?;
    let mut primary = Content::default();
    for (content, is_override) in &contents {
        check_edition(content, diags);
        if !is_override {
            primary.blocks.extend(content.blocks.iter().cloned());
        }
    }
    let overrides = contents.iter().filter(|(_, is_override)| *is_override).map(|(content, _)| content);
    for content in std::iter::once(&primary).chain(overrides) {
        apply(content, module, diags);
    }
    for block in primary.blocks_of("provider_meta") {
        add_provider_meta(block, module, diags);
    }
    warn_of_second_names(module, diags);
    Ok(())
}

fn check_versions(contents: &[(Content, bool)], diags: &mut Diagnostics) -> Result<(), Diagnostics> {
    let mut written: Vec<_> =
        contents.iter().filter(|(content, _)| content.expr("required_version").is_some()).collect();
    if written.last().is_some_and(|(_, is_override)| *is_override) {
        written.drain(..written.len() - 1);
    }
    let mut unsupported = Diagnostics::new();
    for (content, _) in written {
        let constraints = content.constraints("required_version", Versioned::Module, diags);
        let written = constraints.as_written();
        let error = if written.contains('-') {
            Diagnostic::error("Invalid required_version constraint", "It cannot name a pre-release.")
        } else if !constraints.allows(&LANGUAGE_VERSION) {
            let detail = format!(
                "This module's required_version is {written:?}, and terrane implements {LANGUAGE_VERSION}."
            );
            Diagnostic::error("Unsupported language version", detail)
                .hint("Widen the constraint if the module works with this version.")
        } else {
            continue;
        };
        unsupported.extend(content.attribute("required_version").map(|argument| error.at(argument.span)));
    }
    if unsupported.is_empty() { Ok(()) } else { Err(unsupported) }
}

fn check_edition(content: &Content, diags: &mut Diagnostics) {
    if let Some(edition) = content.expr("language").filter(|it| it.as_keyword().as_deref() != Some("TF2021"))
    {
        diags.push(
            Diagnostic::error("Unsupported language edition", "The only edition is TF2021.").at(edition.span),
        );
    }
    if let Some(experiments) = content.attribute("experiments") {
        let error = Diagnostic::error("Module uses experimental features", "No experiments are available.");
        diags.push(error.at(experiments.name_span).hint("Remove the experiments argument."));
    }
}

/// Each setting replaces what was there.
fn apply(content: &Content, module: &mut Module, diags: &mut Diagnostics) {
    if let Some(block) = content.only_block("required_providers", diags) {
        for entry in block.body.just_attributes(diags) {
            module.required_providers.insert(entry.name.clone(), required_provider(&entry, diags));
        }
    }
    let (backend, cloud) = (content.only_block("backend", diags), content.only_block("cloud", diags));
    if let Some((backend, cloud)) = backend.zip(cloud) {
        let error =
            Diagnostic::error("Both a backend and cloud configuration are present", "Only one may be used.");
        diags.push(error.at(backend.span).label(cloud.span, "also set here"));
    }
    if let Some(block) = backend.or(cloud) {
        let kind = block.labels.first().map_or(&block.type_name, |label| &label.text).clone();
        module.backend = Some(Backend { kind, body: block.body.clone(), span: block.span });
    }
    if let Some(block) = content.only_block("encryption", diags) {
        let encryption = module.encryption.get_or_insert(Encryption { bodies: Vec::new(), span: block.span });
        encryption.bodies.push(block.body.clone());
    }
}

fn add_provider_meta(block: &Block, module: &mut Module, diags: &mut Diagnostics) {
    let local_name = block.labels[0].text.clone();
    diags.absorb(check_local_name(&local_name, block.span));
    for argument in block.body.just_attributes(diags) {
        diags.absorb(terrane_lang::constant(&argument.expr));
    }
    let (provider, subject) =
        (module.provider_for(&local_name), format!("The provider_meta of {local_name:?}"));
    let meta = ProviderMeta { local_name, body: block.body.clone(), span: block.span };
    if let Some(first) = insert_new(&mut module.provider_metas, provider, meta, |it| it.span) {
        diags.push(duplicate("Duplicate provider_meta block", &subject, first, block.span));
    }
}

fn warn_of_second_names(module: &Module, diags: &mut Diagnostics) {
    let mut names = BTreeMap::new();
    for required in module.required_providers.values() {
        let first = *names.entry(&required.provider).or_insert(&required.local_name);
        if *first != required.local_name {
            let detail = format!(
                "{} is required both as {first:?} and as {:?}.",
                required.provider.for_display(),
                required.local_name
            );
            let warning = Diagnostic::warning("Duplicate required provider", detail).at(required.span);
            diags.push(warning.hint("For several configurations of one provider, use aliases."));
        }
    }
}
