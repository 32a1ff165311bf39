//! What validation and a query both do with a `list` block: evaluating its arguments.

use std::fmt::Display;

use index_vec::index_vec;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_provider::{ListRequest, Provider, Response};
use terrane_syntax::Expr;
use terrane_value::{Type, Value};

use super::subject::place_answer;
use super::{Cell, Place, Walk};
use crate::graph::{ListNode, NodeId};
use crate::schedule::{Failed, Reported};

/// As in Terraform.
const DEFAULT_LIMIT: usize = 100;

pub(crate) struct ListArguments {
    /// With marks, those of the schema too.
    pub config: Value,
    pub limit: usize,
    pub includes_objects: bool,
}

impl Walk<'_> {
    /// Has the provider validate them. Only in validation may they be unknown.
    pub fn list_arguments(
        &self,
        list: &ListNode<'_>,
        place: Place,
        provider: &dyn Provider,
        about: &dyn Display,
    ) -> Reported<ListArguments> {
        let (block, schema) = (list.block, &list.schema.block);
        let config = self.at(place.clone(), |evaluator| evaluator.decode(&block.config, schema));
        let config = self.report.ok(config.map_err(|errors| {
            errors.into_iter().map(|it| it.or_at(block.span).about(about)).collect::<Diagnostics>()
        }))?;
        if !(config.is_wholly_known() || self.policy.is_generic) {
            return Err(self.report.fail(unknown_in_query("Its config block").at(block.span).about(about)));
        }
        let whole = |value: &Value| usize::try_from(value.as_i64()?).ok().filter(|limit| *limit > 0);
        let limit =
            self.setting(&block.limit, &place, Type::Number, whole, "a whole number of at least 1")?;
        let includes = self.setting(&block.include_resource, &place, Type::Bool, Value::as_bool, "a bool")?;
        let arguments = ListArguments {
            config: schema.mark_sensitive(&config),
            limit: limit.unwrap_or(DEFAULT_LIMIT),
            includes_objects: includes.unwrap_or(false),
        };
        let plain = config.unmark_deep().0;
        let answer = provider.validate_list_config(arguments.request(&block.type_name, &plain));
        self.hear_list(list, answer, &arguments, about).map(|()| arguments)
    }

    /// `None` if it is not set, or in validation unknown.
    fn setting<T>(
        &self,
        expr: &Option<Expr>,
        place: &Place,
        ty: Type,
        read: impl Fn(&Value) -> Option<T>,
        wanted: &str,
    ) -> Reported<Option<T>> {
        let Some(expr) = expr else { return Ok(None) };
        let value = self.report.ok(self.at(place.clone(), |evaluator| evaluator.eval_as(expr, &ty)))?;
        let error = match read(&value) {
            Some(found) => return Ok(Some(found)),
            None if value.is_null() || (!value.is_known() && self.policy.is_generic) => return Ok(None),
            None if !value.is_known() => unknown_in_query("This argument"),
            None => Diagnostic::error("Invalid list argument", format!("The value must be {wanted}.")),
        };
        Err(self.report.fail(error.at(expr.span)))
    }

    pub fn hear_list<T>(
        &self,
        list: &ListNode<'_>,
        response: Response<T>,
        arguments: &ListArguments,
        about: &dyn Display,
    ) -> Reported<T> {
        let block = Some((&list.block.config, list.block.span));
        let (value, diagnostics) = place_answer(response, block, about, &arguments.config);
        self.report.add_all(diagnostics).and(value.ok_or(Failed))
    }

    /// Lists stand only in the root module, so each has one value.
    pub fn set_list(&self, node: NodeId, value: Value) {
        self.fill(node, Cell::Values(index_vec![value]));
    }
}

impl ListArguments {
    /// `plain` is the configuration without its marks.
    pub fn request<'r>(&self, type_name: &'r str, plain: &'r Value) -> ListRequest<'r> {
        ListRequest { type_name, config: plain, includes_objects: self.includes_objects, limit: self.limit }
    }
}

pub(crate) fn unknown_in_query(subject: &str) -> Diagnostic {
    let detail = format!("{subject} depends on an object that is not in the state, and a query makes none.");
    Diagnostic::error("A query needs known values", detail).hint("Apply that first, or use a variable.")
}
