//! The console in a terminal: line editing, history and completion.

use std::path::Path;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Editor};
use terrane_config::Module;
use terrane_diag::{Diagnostics, Source};
use terrane_lang::{Evaluator, functions};
use terrane_root::failure;
use terrane_syntax::{is_unfinished, parse_expression};

use crate::ui::Ui;

pub(super) fn converse(
    evaluator: &Evaluator<'_>,
    module: &Module,
    cache_dir: Option<&Path>,
    ui: &Ui,
) -> Result<(), Diagnostics> {
    let unusable = |error| failure("Cannot use the terminal", error);
    let settings = rustyline::Config::builder().completion_type(CompletionType::List).auto_add_history(true);
    let mut editor = Editor::<_, FileHistory>::with_config(settings.build()).map_err(unusable)?;
    editor.set_helper(Some(Assistant { evaluator: *evaluator, names: names_in(module) }));
    // The console works without a history, so failing to keep one is no error.
    let history =
        cache_dir.filter(|dir| std::fs::create_dir_all(dir).is_ok()).map(|dir| dir.join("console-history"));
    history.iter().for_each(|file| _ = editor.load_history(file));
    loop {
        let entry = match editor.readline("> ") {
            Ok(entry) => entry,
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(()),
            Err(error) => return Err(unusable(error)),
        };
        history.iter().for_each(|file| _ = editor.append_history(file));
        match super::answer(&entry, evaluator) {
            Ok(Some(answer)) => ui.say(answer),
            Ok(None) => return Ok(()),
            Err(errors) => ui.report(errors),
        }
    }
}

fn names_in(module: &Module) -> Vec<String> {
    let variables = module.variables.keys().map(|name| format!("var.{name}"));
    let locals = module.locals.keys().map(|name| format!("local.{name}"));
    let calls = module.module_calls.keys().map(|name| format!("module.{name}"));
    let resources = module.resources.keys().map(ToString::to_string);
    let functions = functions::all().map(|function| format!("{}(", function.name));
    let fixed = ["path.module", "path.root", "path.cwd", "terraform.workspace"].map(str::to_owned);
    variables.chain(locals).chain(calls).chain(resources).chain(functions).chain(fixed).collect()
}

struct Assistant<'a> {
    evaluator: Evaluator<'a>,
    names: Vec<String>,
}

impl Assistant<'_> {
    fn candidates(&self, word: &str) -> Vec<String> {
        let mut found: Vec<String> = self.names.iter().cloned().chain(self.attributes(word)).collect();
        found.retain(|candidate| candidate.starts_with(word));
        found.sort();
        found.dedup();
        found
    }

    /// What can follow the last dot.
    fn attributes(&self, word: &str) -> Vec<String> {
        let Some((owner, _)) = word.rsplit_once('.') else { return Vec::new() };
        let expr = parse_expression(&Source::register("<console-input>", owner), &mut Diagnostics::new());
        let Some(value) = self.evaluator.eval(&expr).ok().filter(|value| !value.is_marked()) else {
            return Vec::new();
        };
        let names = match value.as_fields() {
            Some(fields) => fields.keys().as_slice(),
            None => value.ty().as_object().map_or(&[][..], |object| object.names()),
        };
        names.iter().map(|name| format!("{owner}.{name}")).collect()
    }
}

impl Completer for Assistant<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..end].trim_end_matches(|it: char| it.is_alphanumeric() || "_-.".contains(it)).len();
        Ok((start, self.candidates(&line[start..end])))
    }
}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let is_open = is_unfinished(&format!("{}\n", context.input()));
        Ok(if is_open { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl rustyline::hint::Hinter for Assistant<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Assistant<'_> {}

impl rustyline::Helper for Assistant<'_> {}

#[cfg(test)]
mod tests {
    use terrane_config::{Disk, EarlyInputs, EarlyScope, Loader};
    use terrane_lang::FunctionContext;

    use super::*;

    #[test]
    fn completes_names_functions_and_the_attributes_of_plain_values() {
        let dir = tempfile::tempdir().unwrap();
        let text = "locals {\n net = { zone = 1, size = 2 }\n key = sensitive({ hidden = 1 })\n}";
        std::fs::write(dir.path().join("main.tf"), text).unwrap();
        let (module, _) = Loader::new(Disk(Default::default())).module(dir.path());
        let functions = FunctionContext::default();
        let inputs = EarlyInputs { variable: &|_| Ok(None), workspace: "default", functions: &functions };
        let scope = EarlyScope::root(&module, &inputs);
        let assistant = Assistant { evaluator: Evaluator::new(&scope, &functions), names: names_in(&module) };
        assert_eq!(assistant.candidates("local.n"), ["local.net"]);
        assert_eq!(assistant.candidates("local.net.z"), ["local.net.zone"]);
        assert_eq!(assistant.candidates("upp"), ["upper("]);
        assert!(assistant.candidates("local.key.").is_empty());
    }
}
