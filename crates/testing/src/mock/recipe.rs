//! What a test says about the objects of one instance.

use terrane_config::{MockValues, OverrideDuring};
use terrane_diag::{Diagnostics, Span};
use terrane_value::Value;

use crate::report::Remarks;
use crate::variables::FileValues;

#[derive(Default)]
pub struct Recipe {
    pub given: Option<Given>,
    /// `given` is for this very resource, and not for all of its type.
    pub is_override: bool,
    pub foresight: Foresight,
    /// The same seed gives the same made-up values, so that an apply agrees with its plan.
    pub seed: String,
    pub remarks: Remarks,
}

/// The values of a mock or an override, evaluated.
#[derive(Clone)]
pub struct Given {
    /// An object.
    pub values: Value,
    pub during: Option<OverrideDuring>,
    pub span: Span,
}

/// Which computed attributes of a new object a plan knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Foresight {
    #[default]
    All,
    /// Not those that are made up.
    Given,
    Nothing,
}

impl Given {
    /// `inherited` is the `override_during` of the mock provider that holds the block.
    pub fn new(
        written: &MockValues,
        inherited: Option<OverrideDuring>,
        file: &FileValues<'_>,
    ) -> Result<Given, Diagnostics> {
        let values = written.expr.as_ref().map(|expr| file.mocked(expr)).transpose()?;
        Ok(Given {
            values: values.unwrap_or_else(Value::empty_object),
            during: written.during.or(inherited),
            span: written.span,
        })
    }
}
