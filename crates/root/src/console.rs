//! Evaluating a user's own expressions.

use terrane_addr::ModuleInstance;
use terrane_config::Module;
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_engine::{Context, InputValue, Inputs, Plan, PlanOptions, Values};
use terrane_lang::{Evaluator, render_type, render_value};
use terrane_state::State;
use terrane_syntax::parse_expression;
use terrane_value::Value;

use crate::Root;

const HELP: &str = "Type an expression to see its value. It may use the module's variables, local values,
resources and modules. type(EXPRESSION) shows a type.

To leave, type \"exit\", or press Control-D.";

impl Root {
    /// Runs `session` with the names of one module instance. Resources have their stored values, or with
    /// `plans` those of a new plan. Nothing is locked or written.
    pub fn console(
        &self,
        scope: &ModuleInstance,
        plans: bool,
        session: impl FnOnce(&Evaluator<'_>, &Module) -> Result<(), Diagnostics>,
    ) -> Result<(), Diagnostics> {
        let storage = self.storage()?;
        if plans {
            crate::backend::check_runs_here(&storage.store)?;
        }
        let config = self.config()?;
        let providers = self.start_providers(&config)?;
        let state = self.read(&storage.store)?.unwrap_or_default();
        let (context, inputs) = (self.context(&config, &providers)?, self.inputs(&config)?);
        let plan = plans.then(|| self.plan_for_console(&context, &state, inputs.clone())).transpose()?;
        let values = plan.as_ref().map_or(Values::State(&state), Values::Plan);
        let inner = scope.steps().iter().try_fold(&config, |outer, step| outer.children.get(&*step.name));
        let session = |evaluator: &Evaluator<'_>| session(evaluator, &inner.unwrap_or(&config).module);
        self.host().accept(terrane_engine::evaluate_in(&context, values, &inputs, scope, session))?
    }

    /// People come here to find out why a plan fails, so the part that was planned will do.
    fn plan_for_console(
        &self,
        context: &Context<'_>,
        state: &State,
        mut inputs: Inputs,
    ) -> Result<Plan, Diagnostics> {
        for variable in context.config.module.variables.values().filter(|it| it.default.is_none()) {
            let unknown = InputValue { value: Value::dynamic(), span: variable.span };
            inputs.entry(variable.name.clone()).or_insert(unknown);
        }
        match terrane_engine::plan(context, state, &PlanOptions { inputs, ..PlanOptions::default() }) {
            (Some(plan), diags) => {
                if let Err(errors) = self.host().check(diags) {
                    errors.into_iter().for_each(|error| self.frontend().alert(error));
                    let detail = "What it did not come to is unknown here.";
                    self.frontend().alert(Diagnostic::warning("The plan is incomplete", detail));
                }
                Ok(plan)
            }
            failed => self.host().accept(failed),
        }
    }
}

/// What to show for one entry. `None` ends the session.
pub fn answer(entry: &str, evaluator: &Evaluator<'_>) -> Result<Option<String>, Diagnostics> {
    Ok(Some(match entry.trim() {
        "" => String::new(),
        "exit" => return Ok(None),
        "help" => HELP.to_owned(),
        text => {
            let mut errors = Diagnostics::new();
            let expr =
                parse_expression(&Source::register("<console-input>", format!("{text}\n")), &mut errors);
            // As in a module, a bad reference counts even where it is never evaluated.
            errors.extend(
                expr.free_traversals()
                    .into_iter()
                    .filter_map(|it| evaluator.scope().resolve(it).err().map(|error| error.or_at(it.span()))),
            );
            if errors.has_errors() {
                return Err(errors);
            }
            match expr.as_call().filter(|call| &*call.name == "type" && call.arguments.len() == 1) {
                Some(call) => render_type(evaluator.eval(&call.arguments[0])?.ty()),
                None => render_value(&evaluator.eval(&expr)?),
            }
        }
    }))
}
