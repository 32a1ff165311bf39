//! What a run reads, found without evaluating anything.

use std::collections::BTreeSet;

use terrane_config::{Module, Name, TestRun};
use terrane_syntax::{Body, Expr};

use crate::providers::Passed;
use crate::variables::FileValues;

#[derive(Default)]
pub struct Needs<'a> {
    pub providers: Vec<Passed<'a>>,
    /// The variables that it takes from the file or from outside.
    pub variables: BTreeSet<Name>,
    pub runs: BTreeSet<Name>,
    /// It reads `run` without a name after it.
    pub every_run: bool,
}

impl<'a> Needs<'a> {
    pub fn of_run(file: &FileValues<'_>, run: &TestRun, module: &Module, providers: Vec<Passed<'a>>) -> Self {
        let mut needs = Needs::default();
        let own: BTreeSet<&Name> = run.variables.iter().map(|it| &it.name).collect();
        module
            .variables
            .keys()
            .filter(|name| !own.contains(name))
            .for_each(|name| needs.add_variable(file, name));
        // These see the file's value even of a name that the run sets.
        run.variables.iter().for_each(|it| needs.add(file, &it.expr, &BTreeSet::new()));
        for assert in &run.asserts {
            needs.add(file, &assert.condition, &own);
            needs.add(file, &assert.error_message, &own);
        }
        for provider in providers.iter().map(|passed| passed.written) {
            provider.config.for_each.iter().for_each(|expr| needs.add(file, expr, &own));
            if provider.mock.is_none() {
                needs.add_body(file, &provider.config.body, &own);
            }
        }
        Needs { providers, ..needs }
    }

    pub fn of_variable(file: &FileValues<'_>, name: &Name) -> Self {
        let mut needs = Needs::default();
        needs.add_variable(file, name);
        needs
    }

    fn add_body(&mut self, file: &FileValues<'_>, body: &Body, own: &BTreeSet<&Name>) {
        let items = body.items();
        items.attributes.iter().for_each(|attribute| self.add(file, &attribute.expr, own));
        items.blocks.iter().for_each(|block| self.add_body(file, &block.body, own));
    }

    /// `own` are the names for which the file is not asked.
    fn add(&mut self, file: &FileValues<'_>, expr: &Expr, own: &BTreeSet<&Name>) {
        for reference in expr.free_traversals() {
            match (&*reference.root, reference.attr(0)) {
                ("run", Some(name)) => _ = self.runs.insert(name.clone()),
                ("run", None) => self.every_run = true,
                ("var", Some(name)) if !own.contains(name) => self.add_variable(file, name),
                ("var", None) => file.file.variables.iter().for_each(|it| self.add_variable(file, &it.name)),
                _ => {}
            }
        }
    }

    fn add_variable(&mut self, file: &FileValues<'_>, name: &Name) {
        if self.variables.insert(name.clone())
            && let Some(expr) = file.assignment(name)
        {
            self.add(file, expr, &BTreeSet::new());
        }
    }
}
