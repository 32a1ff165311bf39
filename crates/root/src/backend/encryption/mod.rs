//! The ciphers that the `encryption` block and `TF_ENCRYPTION` ask for.

mod blocks;
mod resolve;

use std::collections::HashMap;
use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_config::Module;
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_environment::Environment;
use terrane_store::Cipher;

use self::blocks::Blocks;
use self::resolve::Resolver;
use crate::Root;

const VARIABLE: &str = "TF_ENCRYPTION";

#[derive(Default)]
pub struct Ciphers {
    pub state: Option<Arc<dyn Cipher>>,
    pub plan: Option<Arc<dyn Cipher>>,
}

/// For `terraform_remote_state`.
#[derive(Default)]
pub struct RemoteCiphers {
    default: Option<Arc<dyn Cipher>>,
    by_name: HashMap<String, Option<Arc<dyn Cipher>>>,
}

impl RemoteCiphers {
    /// A data source goes by `name`, `module_name.name` or `module_name.name[0]`.
    pub fn of(&self, source: &AbsResourceInstance) -> Option<Arc<dyn Cipher>> {
        let name = source.to_string().replacen("data.terraform_remote_state.", "", 1).replace("module.", "");
        self.by_name.get(&name).unwrap_or(&self.default).clone()
    }
}

impl Root {
    pub(crate) fn ciphers(&self, module: &Module) -> Result<Ciphers, Diagnostics> {
        let is_wanted = |blocks: &Blocks| !blocks.state.is_empty() || !blocks.plan.is_empty();
        self.resolve_encryption(module, is_wanted, |resolver, blocks| {
            Ok(Ciphers {
                state: resolver.cipher("state", &blocks.state)?,
                plan: resolver.cipher("plan", &blocks.plan)?,
            })
        })
    }

    pub(crate) fn remote_ciphers(&self, module: &Module) -> Result<RemoteCiphers, Diagnostics> {
        let is_wanted = |blocks: &Blocks| !blocks.remote_default.is_empty() || !blocks.remote.is_empty();
        self.resolve_encryption(module, is_wanted, |resolver, blocks| {
            let mut ciphers = RemoteCiphers {
                default: resolver.cipher("state", &blocks.remote_default)?,
                by_name: HashMap::new(),
            };
            for (name, target) in &blocks.remote {
                ciphers.by_name.insert(name.clone(), resolver.cipher("state", target)?);
            }
            Ok(ciphers)
        })
    }

    fn resolve_encryption<R: Default>(
        &self,
        module: &Module,
        is_wanted: impl FnOnce(&Blocks) -> bool,
        work: impl FnOnce(&mut Resolver<'_>, &Blocks) -> Result<R, Diagnostics>,
    ) -> Result<R, Diagnostics> {
        let resolve = || {
            let mut diagnostics = Diagnostics::new();
            let mut bodies = module.encryption.as_ref().map_or(Vec::new(), |block| block.bodies.clone());
            bodies.extend(from_environment(self.environment(), &mut diagnostics));
            let blocks = Blocks::merge(&bodies, &mut diagnostics);
            match diagnostics.has_errors() {
                true => Err(diagnostics),
                false if !is_wanted(&blocks) => Ok(R::default()),
                false => self.evaluate_early(module, |evaluator| {
                    work(&mut Resolver::new(self.environment(), evaluator, &blocks), &blocks)
                }),
            }
        };
        resolve().map_err(|errors| errors.into_iter().map(without_quoting_the_environment).collect())
    }
}

fn from_environment(
    environment: &Environment,
    diagnostics: &mut Diagnostics,
) -> Option<terrane_syntax::Body> {
    let text = environment.variable(VARIABLE).filter(|text| !text.trim().is_empty())?;
    let parse = if text.trim_start().starts_with('{') {
        terrane_syntax::parse_json
    } else {
        terrane_syntax::parse_native
    };
    Some(parse(&Source::register(VARIABLE, text), diagnostics))
}

/// A diagnostic shows the lines that it points at, and those of the variable hold passphrases.
fn without_quoting_the_environment(mut diagnostic: Diagnostic) -> Diagnostic {
    let is_secret =
        |span: &terrane_diag::Span| span.source.source().is_some_and(|source| source.name == VARIABLE);
    diagnostic.labels.retain(|label| !is_secret(&label.span));
    if let Some(span) = diagnostic.span.take_if(|span| is_secret(span)) {
        diagnostic.detail = format!("At {span}: {}", diagnostic.detail);
    }
    diagnostic
}
