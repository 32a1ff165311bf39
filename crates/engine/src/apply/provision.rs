//! Running provisioners.

use terrane_config::{OnFailure, Provisioner, When};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_value::Value;

use super::Applier;
use crate::provisioner_arguments::{connection_value, provisioner_schema};
use crate::schedule::Reported;
use crate::walk::{Place, Subject};
use crate::{Context, Event, ProvisionerRun};

impl Applier<'_> {
    pub(super) fn provision(
        &self,
        subject: &Subject<'_>,
        place: Place,
        all: &[Provisioner],
        when: When,
    ) -> Reported {
        let context = self.walk.context;
        for provisioner in all.iter().filter(|provisioner| provisioner.when == when) {
            let shared = subject.block.and_then(|block| block.connection.as_ref());
            let (arguments, connection) = self.walk.report.ok(self.walk.at(place.clone(), |evaluator| {
                let arguments =
                    evaluator.decode(&provisioner.body, provisioner_schema(context, provisioner)?)?;
                Ok::<_, Diagnostics>((arguments, connection_value(context, evaluator, shared, provisioner)?))
            }))?;
            super::make::require_known(subject, &arguments)?;
            super::make::require_known(subject, &connection)?;
            self.sunk(self.sink.barrier())?;
            match (run(context, subject, &provisioner.kind, &arguments, &connection), provisioner.on_failure)
            {
                (Ok(()), _) | (Err(_), OnFailure::Continue) => {}
                (Err(cause), OnFailure::Fail) => {
                    let error = Diagnostic::error(format!("{} provisioner error", provisioner.kind), cause);
                    return Err(subject.fail(error.at(provisioner.span)));
                }
            }
        }
        Ok(())
    }
}

fn run(
    context: &Context<'_>,
    subject: &Subject<'_>,
    kind: &str,
    arguments: &Value,
    connection: &Value,
) -> Result<(), String> {
    let (address, observer) = (&subject.address, context.observer);
    let (arguments, marks) = arguments.unmark_deep();
    let notice = match (marks.is_sensitive(), marks.is_ephemeral()) {
        (true, _) => Some("(output suppressed due to sensitive value in config)"),
        (false, true) => Some("(output suppressed due to ephemeral value in config)"),
        (false, false) => None,
    };
    observer.observe(Event::ProvisionerStarted { address, kind });
    let result = context.provisioners.run(&ProvisionerRun {
        kind,
        arguments: &arguments,
        connection: &connection.unmark_deep().0,
        output: &|line| {
            observer.observe(Event::ProvisionerOutput { address, kind, line: notice.unwrap_or(line) })
        },
        secret: notice.is_some(),
        interrupt: context.interrupt,
    });
    observer.observe(Event::ProvisionerFinished { address, kind, failed: result.is_err() });
    result
}
