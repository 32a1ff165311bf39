//! The variable files of the test folder.

use std::collections::BTreeMap;
use std::path::Path;

use terrane_config::{Name, read_source};
use terrane_diag::Diagnostics;
use terrane_engine::{InputValue, Inputs};
use terrane_lang::constant;
use terrane_root::{Root, automatic_files};
use terrane_syntax::parse_file;

/// As in Terraform, a faulty value stops only the runs that use it.
pub struct FolderValues(BTreeMap<Name, Result<InputValue, Diagnostics>>);

impl FolderValues {
    /// A file that mentions a `secret` name is never quoted.
    pub fn read(root: &Root, dir: &Path, secret: &[&str]) -> Result<FolderValues, Diagnostics> {
        let (mut values, mut diags) = (BTreeMap::new(), Diagnostics::new());
        for path in automatic_files(root.environment(), dir) {
            let source = read_source(root.environment(), &path)?;
            if secret.iter().any(|name| source.text.contains(name)) {
                root.host().frontend.conceal(source.id);
            }
            for assignment in parse_file(&source, &mut diags).just_attributes(&mut diags) {
                let input =
                    constant(&assignment.expr).map(|value| InputValue { value, span: assignment.expr.span });
                values.insert(assignment.name, input);
            }
        }
        if diags.has_errors() { Err(diags) } else { Ok(FolderValues(values)) }
    }

    pub fn get(&self, name: &str) -> Result<Option<InputValue>, Diagnostics> {
        self.0.get(name).cloned().transpose()
    }

    /// Those without a fault.
    pub fn sound(&self) -> Inputs {
        self.0.iter().filter_map(|(name, input)| Some((name.clone(), input.clone().ok()?))).collect()
    }
}
