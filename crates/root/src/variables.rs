//! Values for root variables: from the environment, from files, from flags, and at last from the user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use terrane_config::{Disk, Files, Module, Variable, parse_variable_file, read_source};
use terrane_diag::{Diagnostic, Diagnostics, Source, Span, did_you_mean};
use terrane_engine::{InputValue, Inputs, Plan};
use terrane_environment::Environment;
use terrane_value::{Str, Value};

use crate::{Frontend, Host, failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VariableSource {
    /// `-var NAME=VALUE`
    Assignment(String),
    /// `-var-file PATH`
    File(PathBuf),
}

/// The last value given for each name. Text is parsed only when the variable's type is known.
#[derive(Default)]
pub struct Variables {
    given: BTreeMap<Str, Given>,
    answers: Mutex<BTreeMap<Str, Value>>,
    /// What the command line gives may be meant for another root.
    is_shared: bool,
}

struct Given {
    raw: Raw,
    /// Named on the command line, rather than found in the environment or the folder.
    explicit: bool,
}

enum Raw {
    Text(String),
    Parsed(InputValue),
}

impl Variables {
    /// A file that mentions one of the `secret` names is never quoted.
    pub(crate) fn collect(
        sources: &[VariableSource],
        secret: &[Str],
        host: &Host,
    ) -> Result<Variables, Diagnostics> {
        let mut variables = Variables::default();
        let mut diags = Diagnostics::new();
        for (name, value) in host.environment.variables() {
            if let Some(name) = name.to_str().and_then(|name| name.strip_prefix("TF_VAR_")) {
                variables.set(name, Raw::Text(value.to_string_lossy().into_owned()), false);
            }
        }
        let automatic = automatic_files(&host.environment, Path::new(""))
            .into_iter()
            .map(|path| (VariableSource::File(path), false));
        for (source, explicit) in automatic.chain(sources.iter().map(|source| (source.clone(), true))) {
            match source {
                VariableSource::File(path) => {
                    let Some(file) = diags.absorb(read_source(&host.environment, &path)) else { continue };
                    if secret.iter().any(|name| file.text.contains(&**name)) {
                        host.frontend.conceal(file.id);
                    }
                    variables.read_file(&file, explicit, &mut diags);
                }
                VariableSource::Assignment(text) => {
                    let Some((name, value)) = diags.absorb(split_assignment(&text)) else { continue };
                    variables.set(name, Raw::Text(value.to_owned()), true);
                }
            }
        }
        host.check(diags).map(|()| variables)
    }

    pub(crate) fn shared(self) -> Variables {
        Variables { is_shared: true, ..self }
    }

    fn set(&mut self, name: &str, raw: Raw, explicit: bool) {
        self.given.insert(name.into(), Given { raw, explicit });
    }

    fn read_file(&mut self, file: &Source, explicit: bool, diags: &mut Diagnostics) {
        for assignment in parse_variable_file(file, diags) {
            let input = InputValue { value: assignment.value, span: assignment.span };
            self.set(&assignment.name, Raw::Parsed(input), explicit);
        }
    }

    /// The value that was given or answered, not yet converted.
    pub fn given(&self, variable: &Variable) -> Result<Option<InputValue>, Diagnostics> {
        let unplaced = |value| InputValue { value, span: Span::default() };
        match self.given.get(&variable.name).map(|given| &given.raw) {
            Some(Raw::Parsed(input)) => Ok(Some(input.clone())),
            Some(Raw::Text(text)) => variable.parse_text(text).map(unplaced).map(Some),
            None => Ok(self.answers.lock().get(&variable.name).cloned().map(unplaced)),
        }
    }

    /// The same, but a required variable without a value is asked for, once.
    pub fn given_or_asked(
        &self,
        variable: &Variable,
        frontend: &dyn Frontend,
    ) -> Result<Option<InputValue>, Diagnostics> {
        let given = self.given(variable)?;
        if given.is_some() || variable.default.is_some() || !frontend.can_ask() {
            return Ok(given);
        }
        let description = variable.description.as_deref().unwrap_or_default();
        let secret = variable.sensitive || variable.ephemeral;
        if let Some(answer) = frontend.ask(&format!("var.{}", variable.name), description, secret)? {
            self.answers.lock().insert(variable.name.clone(), variable.parse_text(&answer)?);
        }
        self.given(variable)
    }

    /// Everything that a plan of `module` is given. The engine reports what is still missing.
    pub fn inputs(&self, module: &Module, host: &Host) -> Result<Inputs, Diagnostics> {
        host.check(self.undeclared(module))?;
        gather(module.variables.values(), |variable| self.given_or_asked(variable, &*host.frontend))
    }

    /// What was given, with nothing asked or reported.
    pub(crate) fn given_inputs(&self, module: &Module) -> Result<Inputs, Diagnostics> {
        gather(module.variables.values(), |variable| self.given(variable))
    }

    /// Every value that was given, whether `module` declares it or not, as test files see them.
    pub fn everything(&self, module: &Module) -> Result<Inputs, Diagnostics> {
        let undeclared = self.given.iter().map(|(name, given)| match &given.raw {
            Raw::Parsed(input) => (name.clone(), input.clone()),
            Raw::Text(text) => {
                (name.clone(), InputValue { value: Value::string(&**text), span: Span::default() })
            }
        });
        Ok(undeclared.chain(self.given_inputs(module)?).collect())
    }

    /// A name from `-var` must be declared, and one from a file should be. The environment is shared with
    /// other configurations, so it may hold anything.
    pub fn undeclared(&self, module: &Module) -> Diagnostics {
        self.undeclared_in(&[module], "the root module", |given| !(self.is_shared && given.explicit))
    }

    /// The same for what the command line gives to several roots.
    pub(crate) fn undeclared_in_all(&self, modules: &[&Module]) -> Diagnostics {
        self.undeclared_in(modules, "any of the roots", |given| given.explicit)
    }

    fn undeclared_in(
        &self,
        modules: &[&Module],
        place: &str,
        counts: impl Fn(&Given) -> bool,
    ) -> Diagnostics {
        const SUMMARY: &str = "Value for undeclared variable";
        let is_declared = |name: &Str| modules.iter().any(|module| module.variables.contains_key(name));
        let undeclared = self.given.iter().filter(|(name, given)| counts(given) && !is_declared(name));
        let report = |(name, given): (&Str, &Given)| {
            let detail = format!("No variable named {name:?} is declared in {place}.");
            let diagnostic = match &given.raw {
                // No span: the snippet would show the value, which may be a secret under a mistyped name.
                Raw::Parsed(input) => {
                    Diagnostic::warning(SUMMARY, format!("{detail} It is set at {}.", input.span))
                }
                Raw::Text(_) if given.explicit => {
                    Diagnostic::error(SUMMARY, format!("{detail} It is set by -var."))
                }
                Raw::Text(_) => return None,
            };
            Some(diagnostic.maybe_hint(did_you_mean(name, modules.iter().flat_map(|it| it.variables.keys()))))
        };
        undeclared.filter_map(report).collect()
    }

    /// What applying a saved plan needs: the ephemeral variables, which no plan holds. Other values on the
    /// command line must repeat the plan's.
    pub fn inputs_for_saved(&self, module: &Module, plan: &Plan, host: &Host) -> Result<Inputs, Diagnostics> {
        let mut diags: Diagnostics =
            self.undeclared(module).into_iter().filter(Diagnostic::is_error).collect();
        diags.absorb(self.check_repeats(module, plan));
        host.check(diags)?;
        gather(module.variables.values().filter(|it| it.ephemeral), |variable| {
            let given = self.given_or_asked(variable, &*host.frontend)?;
            if given.is_none() && plan.ephemeral_variables.contains(&variable.name) {
                let detail = format!(
                    "The ephemeral variable {:?} was set for the plan, which does not keep it. Set it again.",
                    variable.name
                );
                return Err(failure("No value for required variable", detail));
            }
            Ok(given)
        })
    }

    /// Fails if a value on the command line is not the one that `plan` was made with.
    pub fn check_repeats(&self, module: &Module, plan: &Plan) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        let is_explicit = |variable: &&Variable| self.given.get(&variable.name).is_some_and(|it| it.explicit);
        for variable in module.variables.values().filter(|it| !it.ephemeral).filter(is_explicit) {
            let Some(given) = self.given(variable)? else { continue };
            let planned = variable.settle(plan.variables.get(&variable.name), Span::default())?;
            if variable.settle(Some(&given.value), given.span)? != planned {
                let detail =
                    format!("The variable {:?} had another value when the plan was made.", variable.name);
                let error = Diagnostic::error("Mismatch between input and plan variable value", detail);
                errors.push(error.hint("Leave the value out, or make a new plan with it."));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}

fn gather<'a>(
    variables: impl Iterator<Item = &'a Variable>,
    value_of: impl Fn(&Variable) -> Result<Option<InputValue>, Diagnostics>,
) -> Result<Inputs, Diagnostics> {
    let mut errors = Diagnostics::new();
    let found = |variable: &Variable| Some((variable.name.clone(), errors.absorb(value_of(variable))??));
    let inputs = variables.filter_map(found).collect();
    errors.remove_repeats();
    if errors.has_errors() { Err(errors) } else { Ok(inputs) }
}

/// The variable files of a folder that are read unasked, in rising precedence.
pub fn automatic_files(environment: &Environment, dir: &Path) -> Vec<PathBuf> {
    let mut names = Disk(environment.clone()).list(&Path::new(".").join(dir)).unwrap_or_default();
    let is_default = |name: &str| matches!(name, "terraform.tfvars" | "terraform.tfvars.json");
    names.retain(|name| {
        is_default(name) || name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json")
    });
    names.sort_by(|a, b| (!is_default(a), a).cmp(&(!is_default(b), b)));
    names.into_iter().map(|name| dir.join(name)).collect()
}

fn split_assignment(text: &str) -> Result<(&str, &str), Diagnostic> {
    let detail = match text.split_once('=') {
        Some((name, value)) if !name.ends_with(' ') => return Ok((name, value)),
        Some((name, _)) => {
            format!("The name {name:?} ends in a space. Write no spaces around the equals sign.")
        }
        None if terrane_syntax::is_identifier(text) => {
            format!("{text:?} has no value. Write -var NAME=VALUE.")
        }
        None => "An argument of -var has no equals sign. Write -var NAME=VALUE.".to_owned(),
    };
    Err(Diagnostic::error("Invalid -var option", detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_files_come_before_automatic_ones() {
        let dir = tempfile::tempdir().unwrap();
        let ordered = ["terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "b.auto.tfvars"];
        for name in ordered.iter().chain(&["other.tfvars"]) {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        assert_eq!(
            automatic_files(&Environment::default(), dir.path()),
            ordered.map(|name| dir.path().join(name))
        );
    }

    #[test]
    fn an_assignment_splits_at_its_first_equals_sign() {
        assert_eq!(split_assignment("a=b=c"), Ok(("a", "b=c")));
        assert!(split_assignment("a = b").is_err() && split_assignment("a").is_err());
    }
}
