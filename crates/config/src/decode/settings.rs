//! `terraform` blocks.

use std::collections::BTreeMap;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, BodySchema, Content};

use super::compatibility::{check_edition, no_experiments, unmet};
use super::declarations::Declarations;
use super::providers::{ComputedRequirements, check_local_name, required_provider};
use super::{Arguments, duplicate, insert_new};
use crate::{Backend, Encryption, Module, ProviderMeta};

/// Fails if the module asks for another version of the language.
pub(super) fn decode(
    found: &Declarations,
    computed: &ComputedRequirements,
    module: &mut Module,
    diags: &mut Diagnostics,
) -> Result<(), Diagnostics> {
    if found.settings.is_empty() && found.language.is_empty() {
        return Ok(());
    }
    let schema = BodySchema::new()
        .attributes_named(&["required_version", "experiments", "language"])
        .block("backend", &["type"])
        .block("cloud", &[])
        .block("encryption", &[])
        .block("provider_meta", &["provider"])
        .block("required_providers", &[]);
    let contents: Vec<_> = found
        .settings
        .iter()
        .map(|(block, is_override)| (block.body.content(&schema, diags), *is_override))
        .collect();
    let unmet = unmet(&contents, &found.language, diags);
    if !unmet.is_empty() {
        return Err(unmet);
    }
    let mut primary = Content::default();
    for (content, is_override) in &contents {
        check_edition(content, "language", "TF2021", diags);
        diags.extend(content.attribute("experiments").map(|it| no_experiments(it.name_span)));
        if !is_override {
            primary.blocks.extend(content.blocks.iter().cloned());
        }
    }
    let overrides = contents.iter().filter(|(_, is_override)| *is_override).map(|(content, _)| content);
    for content in std::iter::once(&primary).chain(overrides) {
        apply(content, computed, module, diags);
    }
    for block in primary.blocks_of("provider_meta") {
        add_provider_meta(block, module, diags);
    }
    warn_of_second_names(module, diags);
    Ok(())
}

/// Each setting replaces what was there.
fn apply(content: &Content, computed: &ComputedRequirements, module: &mut Module, diags: &mut Diagnostics) {
    if let Some(block) = content.only_block("required_providers", diags) {
        for entry in block.body.just_attributes(diags) {
            module.required_providers.insert(entry.name.clone(), required_provider(&entry, computed, diags));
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
    for required in module.required_providers.values().filter(|it| it.pending.is_empty()) {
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
