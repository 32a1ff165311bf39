//! `.terraform.lock.hcl`: the version chosen for each provider, and the checksums that it may have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use terrane_addr::{OPENTOFU_HOST, Provider, TERRAFORM_HOST};
use terrane_config::{Constraints, Version, Versioned};
use terrane_diag::{Diagnostic, Diagnostics, Source, Span};
use terrane_syntax::{Block, BodySchema, Expr, parse_native, quote};

use crate::files;

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

const HEADER: &str = "# This file is maintained automatically by \"terrane init\".\n# Manual edits may be lost in future updates.\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    pub version: Version,
    /// In canonical form, and only a record: the configuration's constraints are the ones that count.
    pub constraints: String,
    pub hashes: BTreeSet<String>,
}

impl Lock {
    /// An entry without checksums accepts any package.
    pub(crate) fn accepts(&self, checksum: &str) -> bool {
        self.hashes.is_empty() || self.hashes.contains(checksum)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LockFile {
    pub providers: BTreeMap<Provider, Lock>,
}

impl LockFile {
    /// A missing file is an empty one.
    pub fn load(path: &Path) -> Result<LockFile, Diagnostics> {
        match files::read_optional(path) {
            Ok(Some(text)) => LockFile::parse(&Source::register(path.to_string_lossy(), text)),
            Ok(None) => Ok(LockFile::default()),
            Err(error) => {
                Err(Diagnostic::error("Cannot read the dependency lock file", format!("{error}.")).into())
            }
        }
    }

    fn parse(source: &Source) -> Result<LockFile, Diagnostics> {
        let (mut file, mut diags) = (LockFile::default(), Diagnostics::new());
        let schema = BodySchema::new().block("provider", &["source"]).block("module", &["path"]);
        for block in parse_native(source, &mut diags).content(&schema, &mut diags).blocks_of("provider") {
            let entry = read_entry(block, &mut diags);
            if let Some((provider, lock)) = diags.absorb(entry)
                && file.providers.insert(provider, lock).is_some()
            {
                diags.push(invalid("This provider already has an entry.", block.span));
            }
        }
        if diags.has_errors() { Err(diags) } else { Ok(file) }
    }

    /// The entry for a provider, with the address as the file spells it.
    pub fn get(&self, provider: &Provider) -> Option<(&Provider, &Lock)> {
        let other_spelling = || self.providers.iter().find(|(key, _)| key.same_as(provider));
        self.providers.get_key_value(provider).or_else(other_spelling)
    }

    /// A provider added to a file of Terraform's is spelled its way, so that Terraform still finds it.
    pub(super) fn spelling_for_new(&self, provider: &Provider) -> Provider {
        let uses = |host: &str| self.providers.keys().any(|locked| &*locked.host == host);
        let is_terraforms = provider.is_in_default_registry() && uses(TERRAFORM_HOST) && !uses(OPENTOFU_HOST);
        if is_terraforms { provider.with_host(TERRAFORM_HOST) } else { provider.clone() }
    }

    /// Whether both choose the same version of the same providers.
    pub fn has_same_versions(&self, other: &LockFile) -> bool {
        let version = |(provider, lock): (&Provider, &Lock)| (provider.clone(), lock.version.clone());
        self.providers.iter().map(version).eq(other.providers.iter().map(version))
    }

    /// Whether both also have the same checksums. As in the reference, constraints alone cause no rewrite.
    pub fn is_equivalent(&self, other: &LockFile) -> bool {
        self.has_same_versions(other)
            && self.providers.values().zip(other.providers.values()).all(|(a, b)| a.hashes == b.hashes)
    }

    /// Keeps the comment that the file starts with, so that taking turns with a peer changes no line of it.
    pub fn save(&self, path: &Path) -> Result<(), Diagnostic> {
        let old = files::read_optional(path).ok().flatten().unwrap_or_default();
        let comment: String = old.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        let text = self.render(if comment.ends_with('\n') { &comment } else { HEADER });
        files::write(path, text.as_bytes())
            .map_err(|error| Diagnostic::error("Cannot write the dependency lock file", format!("{error}.")))
    }

    fn render(&self, header: &str) -> String {
        let mut text = header.to_owned();
        for (provider, Lock { version, constraints, hashes }) in &self.providers {
            text += &format!("\nprovider \"{provider}\" {{\n");
            text += &match constraints.as_str() {
                "" => format!("  version = \"{version}\"\n"),
                _ => format!("  version     = \"{version}\"\n  constraints = \"{constraints}\"\n"),
            };
            if !hashes.is_empty() {
                let lines: String = hashes.iter().map(|hash| format!("    {},\n", quote(hash))).collect();
                text += &format!("  hashes = [\n{lines}  ]\n");
            }
            text += "}\n";
        }
        text
    }
}

fn read_entry(block: &Block, diags: &mut Diagnostics) -> Result<(Provider, Lock), Diagnostics> {
    let label = &block.labels[0];
    let provider: Provider = label.text.parse().map_err(|error: Diagnostic| error.at(label.span))?;
    let schema = BodySchema::new().required("version").attributes_named(&["constraints", "hashes"]);
    let content = block.body.content(&schema, diags);
    let argument = |name| content.attribute(name).map(|attribute| &attribute.expr);
    let version = argument("version").ok_or_else(Diagnostics::new)?;
    let in_normal_form = |text: &str| Version::parse(text).ok().filter(|version| version.to_string() == text);
    let version = read_string(version, "a version such as \"1.2.3\"", in_normal_form)?;
    let read_constraints = |expr| {
        read_string(expr, "version constraints", |text| Constraints::parse(text, Versioned::Provider).ok())
    };
    let constraints =
        argument("constraints").map(read_constraints).transpose()?.unwrap_or_default().to_string();
    let hashes = argument("hashes").map(read_hashes).transpose()?.unwrap_or_default();
    Ok((provider, Lock { version, constraints, hashes }))
}

fn read_hashes(list: &Expr) -> Result<BTreeSet<String>, Diagnostic> {
    let items = list.as_list().ok_or_else(|| invalid("Expected a list of checksums.", list.span))?;
    let checksum = |text: &str| text.contains(':').then(|| text.to_owned());
    items.iter().map(|item| read_string(item, "a checksum such as \"h1:...\"", checksum)).collect()
}

fn read_string<T>(expr: &Expr, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Diagnostic> {
    expr.as_string()
        .and_then(|text| parse(text))
        .ok_or_else(|| invalid(&format!("Expected {expected}."), expr.span))
}

fn invalid(detail: &str, span: Span) -> Diagnostic {
    Diagnostic::error("Invalid dependency lock file", detail).at(span)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRY: &str = r#"
provider "registry.terraform.io/acme/a" {
  version     = "1.2.0"
  constraints = "~> 1.1"
  hashes = [
    "h1:x=",
    "zh:00",
  ]
}
"#;

    #[test]
    fn a_file_reads_and_writes_back_and_answers_to_either_spelling() {
        let file = LockFile::parse(&Source::register(LOCK_FILE, ENTRY)).unwrap();
        assert_eq!(file.render(""), ENTRY);
        assert_eq!(&*file.get(&"acme/a".parse().unwrap()).unwrap().0.host, "registry.terraform.io");
    }

    #[test]
    fn damage_is_refused() {
        for text in
            [ENTRY.repeat(2), ENTRY.replace("1.2.0", "1.2"), ENTRY.replace("zh:", ""), ENTRY.replace('}', "")]
        {
            assert!(LockFile::parse(&Source::register(LOCK_FILE, &*text)).is_err(), "{text}");
        }
    }
}
