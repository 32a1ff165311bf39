//! Actions, from a block within its module to one instance within one module instance.

use std::fmt;
use std::str::FromStr;

use terrane_diag::Diagnostic;
use terrane_syntax::Traversal;

use crate::module::Prefix;
use crate::steps::Steps;
use crate::{InstanceKey, ModuleInstance, Name};

/// An `action` block, seen from its own module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Action {
    pub type_name: Name,
    pub name: Name,
}

impl Action {
    /// Reads `action.TYPE.NAME`, and the constant key that may follow.
    pub fn from_traversal(traversal: &Traversal) -> Result<(Self, InstanceKey), Diagnostic> {
        let steps = Steps::from_traversal(traversal).with_summary("Invalid action reference");
        steps.whole(|steps| Ok((Action::read(steps)?, steps.key()?)))
    }

    fn read(steps: &mut Steps<'_>) -> Result<Self, Diagnostic> {
        steps.keyword("action")?;
        Ok(Action { type_name: steps.name("an action type and name")?, name: steps.name("an action name")? })
    }

    /// The local name of the provider that an action without a `provider` argument uses.
    pub fn implied_provider(&self) -> &str {
        self.type_name.split('_').next().unwrap_or_default()
    }

    pub fn instance(&self, module: &ModuleInstance, key: InstanceKey) -> AbsActionInstance {
        AbsActionInstance { module: module.clone(), action: self.clone(), key }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "action.{}.{}", self.type_name, self.name)
    }
}

/// One instance of an action within one module instance. On the command line, one without a key stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsActionInstance {
    pub module: ModuleInstance,
    pub action: Action,
    pub key: InstanceKey,
}

impl fmt::Display for AbsActionInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", Prefix(&self.module), self.action, self.key)
    }
}

impl FromStr for AbsActionInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(|steps| {
            Ok(AbsActionInstance {
                module: steps.module_instance()?,
                action: Action::read(steps)?,
                key: steps.key()?,
            })
        })
    }
}
