//! Reading a data source, in a plan or in an apply.

use std::sync::Arc;

use terrane_addr::Checkable;
use terrane_provider::RemoteObject;
use terrane_state::Update;
use terrane_value::Value;

use crate::Operation;
use crate::object::planned_data_read;
use crate::schedule::{Failed, Reported};
use crate::walk::{Report, Subject, Walk};

impl Subject<'_> {
    /// What can be said of the result before the read.
    pub fn unread(&self, config: &Value) -> Value {
        let (plain, marks) = config.unmark_deep_with_paths();
        self.marked(&planned_data_read(&self.schema.block, &plain), &marks)
    }

    /// The result with all its marks, and the update that stores it.
    pub fn read_data(&self, config: &Value) -> Reported<(Value, Update)> {
        const SUMMARY: &str = "Provider produced invalid object";
        let (plain, marks) = config.unmark_deep_with_paths();
        let read = || {
            let value = self.answer(self.provider().read_data(&self.address, &plain, self.meta), config)?;
            self.require_conformance(&value, SUMMARY)?;
            // The built-in provider may answer with the outputs that another root's plan has.
            let may_be_unknown = self.connection.address.config.provider.is_builtin();
            if value.is_null() || !(value.is_wholly_known() || may_be_unknown) {
                return Err(self.broken_contract(
                    SUMMARY,
                    "read a null, or an object that holds unknown values",
                    &[],
                ));
            }
            Ok(value.mark_paths(&marks))
        };
        let value = self.observed(Operation::Read, config, read, Value::clone)?;
        // As in the reference, a data source's state lists only what its configuration made sensitive.
        let object = self.encode(&RemoteObject::new(value.clone()))?;
        Ok((self.schema.block.mark_sensitive(&value), self.update(Some(Arc::new(object)))))
    }
}

impl Walk<'_> {
    /// [`Subject::read_data`], but inside a `check` block a failure only warns, and leaves the result unknown.
    pub fn read_leniently(&self, subject: &Subject<'_>, config: &Value) -> Reported<(Value, Update)> {
        let Some(check) = &subject.block.ok_or(Failed)?.check else {
            return subject.read_data(config);
        };
        let report = Report::default();
        let found = Subject { report: &report, ..subject.clone() }.read_data(config);
        let check = Checkable::Check { module: subject.address.module.clone(), name: check.clone() };
        self.fail_check_softly(check, report.take());
        found.or_else(|Failed| {
            // The reference stores what was configured, with nulls for the rest.
            let object = subject.encode(&RemoteObject::new(subject.unread(config)))?;
            Ok((subject.unread(config), subject.update(Some(Arc::new(object)))))
        })
    }
}
