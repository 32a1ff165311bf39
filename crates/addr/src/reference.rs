//! What a traversal in an expression refers to, seen from the module that it is written in.

use std::fmt;

use terrane_diag::{Diagnostic, Span};
use terrane_syntax::Traversal;

use crate::steps::Steps;
use crate::{InstanceKey, Name, Resource};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Referenceable {
    /// `type.name`, with the constant key that follows it, if any.
    Resource {
        resource: Resource,
        key: InstanceKey,
    },
    /// `module.name`, with the constant key and the output's name that follow it, if any.
    ModuleCall {
        name: Name,
        key: InstanceKey,
        output: Option<Name>,
    },
    /// `list.type.name`
    List {
        type_name: Name,
        name: Name,
    },
    Variable(Name),
    Local(Name),
    /// `count.index`. The attribute's name is not checked here, nor is it in the next three.
    Count(Name),
    Each(Name),
    Path(Name),
    /// `terraform.workspace` or `tofu.workspace`.
    Terraform(Name),
    SelfObject,
    /// The instance that triggers an action.
    Caller,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub subject: Referenceable,
    /// Covers the part of the traversal that names the subject.
    pub span: Span,
    /// How many steps after the root name the subject, keys and output included.
    pub consumed: usize,
}

impl Reference {
    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let mut steps = Steps::from_traversal(traversal).with_summary("Invalid reference");
        let subject = match &*traversal.root {
            "var" => Referenceable::Variable(attribute(&mut steps, "the name of a variable")?),
            "local" => Referenceable::Local(attribute(&mut steps, "the name of a local value")?),
            "count" => Referenceable::Count(attribute(&mut steps, "\".index\"")?),
            "each" => Referenceable::Each(attribute(&mut steps, "\".key\" or \".value\"")?),
            "path" => Referenceable::Path(attribute(&mut steps, "\".module\", \".root\" or \".cwd\"")?),
            "terraform" | "tofu" => Referenceable::Terraform(attribute(&mut steps, "\".workspace\"")?),
            "list" => Referenceable::List {
                type_name: attribute(&mut steps, "a resource type and the name of a list")?,
                name: steps.name("the name of a list")?,
            },
            "self" => Referenceable::SelfObject,
            "caller" => Referenceable::Caller,
            "action" => return Err(not_a_value(traversal)),
            "module" => Referenceable::ModuleCall {
                name: attribute(&mut steps, "the name of a module call")?,
                key: instance_key(&mut steps)?,
                output: steps.optional_name(),
            },
            "template" | "lazy" | "arg" => return Err(reserved(traversal)),
            _ => Referenceable::Resource {
                resource: steps.resource().map_err(|error| error.hint(QUOTE_HINT))?,
                key: instance_key(&mut steps)?,
            },
        };
        let consumed = steps.consumed();
        Ok(Reference { subject, span: traversal.span_of(consumed), consumed })
    }
}

const QUOTE_HINT: &str =
    "A reference to a resource has at least one attribute access. For a literal string, use double quotes.";

fn attribute(steps: &mut Steps, what: &str) -> Result<Name, Diagnostic> {
    steps.optional_name();
    steps.name(what)
}

fn instance_key(steps: &mut Steps) -> Result<InstanceKey, Diagnostic> {
    steps.key().map_err(|mut error| {
        error.summary = "Invalid index key".into();
        error
    })
}

fn not_a_value(traversal: &Traversal) -> Diagnostic {
    let detail = "An action has no value. Only the actions of an action_trigger block can name one.";
    Diagnostic::error("Invalid reference", detail).at(traversal.span())
}

fn reserved(traversal: &Traversal) -> Diagnostic {
    Diagnostic::error("Reserved symbol name", format!("{:?} is reserved for future use.", traversal.root))
        .at(traversal.root_span)
        .hint("To refer to a resource of this type, put \"resource.\" before the reference.")
}

impl fmt::Display for Referenceable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Referenceable::Resource { resource, key } => write!(f, "{resource}{key}"),
            Referenceable::ModuleCall { name, key, output: None } => write!(f, "module.{name}{key}"),
            Referenceable::ModuleCall { name, key, output: Some(output) } => {
                write!(f, "module.{name}{key}.{output}")
            }
            Referenceable::List { type_name, name } => write!(f, "list.{type_name}.{name}"),
            Referenceable::Variable(name) => write!(f, "var.{name}"),
            Referenceable::Local(name) => write!(f, "local.{name}"),
            Referenceable::Count(name) => write!(f, "count.{name}"),
            Referenceable::Each(name) => write!(f, "each.{name}"),
            Referenceable::Path(name) => write!(f, "path.{name}"),
            Referenceable::Terraform(name) => write!(f, "terraform.{name}"),
            Referenceable::SelfObject => f.write_str("self"),
            Referenceable::Caller => f.write_str("caller"),
        }
    }
}
