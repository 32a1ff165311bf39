//! Type constraints, such as `map(object({ size = optional(number, 1) }))`.

use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_syntax::{Call, Expr, ObjectItem};
use terrane_value::{Defaults, PathError, Type, Value, convert};

use crate::constant;

const KEYWORDS: [&str; 4] = ["any", "bool", "number", "string"];
const CONSTRUCTORS: [&str; 5] = ["list", "map", "object", "set", "tuple"];

/// A type, with the defaults of its optional attributes.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub ty: Type,
    pub defaults: Defaults,
}

impl Default for Constraint {
    fn default() -> Self {
        Type::Dynamic.into()
    }
}

impl From<Type> for Constraint {
    fn from(ty: Type) -> Self {
        Constraint { ty, defaults: Defaults::default() }
    }
}

impl Constraint {
    /// Fills in the defaults, and converts.
    pub fn convert(&self, value: &Value) -> Result<Value, PathError> {
        convert(&self.defaults.apply(value), &self.ty)
    }

    /// The type of a converted value, in which no attribute is optional.
    pub fn value_type(&self) -> Type {
        self.ty.without_optional()
    }
}

pub fn type_constraint(expr: &Expr) -> Result<Constraint, Diagnostics> {
    let mut diags = Diagnostics::new();
    let constraint = read(&expr.as_native(), &mut diags);
    if diags.is_empty() { Ok(constraint) } else { Err(diags) }
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid type specification", detail)
}

/// Gives `any` after an error, so that the other errors are found too.
fn read(expr: &Expr, diags: &mut Diagnostics) -> Constraint {
    let result = match (expr.as_keyword(), expr.as_call()) {
        (Some(keyword), _) => primitive(&keyword).map(Constraint::from).map_err(|error| error.at(expr.span)),
        (None, Some(call)) => construct(&call, diags).map_err(|error| error.or_at(parentheses(&call, expr))),
        (None, None) => {
            let detail = "A type is a keyword, such as string, or a constructor, such as list(string).";
            Err(invalid(detail).at(expr.span))
        }
    };
    diags.absorb(result).unwrap_or_default()
}

fn parentheses(call: &Call, expr: &Expr) -> Span {
    Span { start: call.name_span.end, ..expr.span }
}

fn primitive(keyword: &str) -> Result<Type, Diagnostic> {
    match keyword {
        "any" => Ok(Type::Dynamic),
        "bool" => Ok(Type::Bool),
        "number" => Ok(Type::Number),
        "string" => Ok(Type::String),
        _ if CONSTRUCTORS.contains(&keyword) => Err(needs_argument(keyword)),
        _ => Err(invalid(format!("There is no type named {keyword:?}."))
            .maybe_hint(did_you_mean(keyword, KEYWORDS))),
    }
}

fn needs_argument(constructor: &str) -> Diagnostic {
    let example = match constructor {
        "object" => "{ name = string }",
        "tuple" => "[string, number]",
        _ => "string",
    };
    invalid(format!("The {constructor} type constructor takes one argument, as in {constructor}({example})."))
}

fn construct(call: &Call, diags: &mut Diagnostics) -> Result<Constraint, Diagnostic> {
    let name = &*call.name;
    let mut collection = |wrap: fn(Type) -> Type, element: &Expr| {
        let Constraint { ty, defaults } = read(element, diags);
        Ok(Constraint { ty: wrap(ty), defaults: Defaults::collection(defaults) })
    };
    match (name, call.arguments.as_slice()) {
        ("list", [element]) => collection(Type::list, element),
        ("set", [element]) => collection(Type::set, element),
        ("map", [element]) => collection(Type::map, element),
        ("tuple", [elements]) => {
            let elements = elements.as_list().ok_or_else(|| needs_argument(name).at(elements.span))?;
            let (types, defaults): (Vec<_>, _) =
                elements.iter().map(|element| read(element, diags)).map(|it| (it.ty, it.defaults)).unzip();
            Ok(Constraint { ty: Type::tuple(types), defaults: Defaults::tuple(defaults) })
        }
        ("object", [attributes]) => {
            Ok(object(&attributes.as_map().ok_or_else(|| needs_argument(name).at(attributes.span))?, diags))
        }
        (_, [_, extra, ..]) if CONSTRUCTORS.contains(&name) => Err(needs_argument(name).at(extra.span)),
        _ if CONSTRUCTORS.contains(&name) => Err(needs_argument(name)),
        _ if KEYWORDS.contains(&name) => Err(invalid(format!("The type {name} takes no arguments."))),
        ("optional", _) => {
            Err(invalid("optional() is valid only for the attributes of an object type.").at(call.name_span))
        }
        _ => Err(invalid(format!("The keyword {name:?} is not a valid type constructor."))
            .at(call.name_span)
            .maybe_hint(did_you_mean(name, CONSTRUCTORS))),
    }
}

fn object(items: &[ObjectItem], diags: &mut Diagnostics) -> Constraint {
    let (mut types, mut defaults) = (Vec::new(), Vec::new());
    let mut seen = rustc_hash::FxHashSet::default();
    for ObjectItem { key, value } in items {
        let Some(name) = key.as_keyword() else {
            diags.push(
                invalid("The keys of an object type must be attribute names, without quotes.").at(key.span),
            );
            continue;
        };
        if !seen.insert(name.clone()) {
            diags.push(invalid("The keys of an object type must be unique.").at(key.span));
        }
        let optional = value.as_call().filter(|call| &*call.name == "optional");
        let (constraint, default) = match optional.as_ref().map(|call| call.arguments.as_slice()) {
            None => (read(value, diags), None),
            Some([ty]) => (read(ty, diags), None),
            Some([ty, default]) => {
                let constraint = read(ty, diags);
                let default = diags.absorb(default_value(default, &constraint.ty));
                (constraint, default)
            }
            Some(_) => {
                diags.push(invalid("optional() takes a type, and perhaps a default value.").at(value.span));
                continue;
            }
        };
        types.push((name.clone(), constraint.ty, optional.is_some()));
        defaults.push((name, default, constraint.defaults));
    }
    Constraint { ty: Type::object_with_optional(types), defaults: Defaults::object(defaults) }
}

fn default_value(expr: &Expr, ty: &Type) -> Result<Value, Diagnostics> {
    convert(&constant(expr)?, ty).map_err(|error| {
        let detail = format!("The default does not fit the attribute's type: {error}.");
        Diagnostic::error("Invalid default value for optional attribute", detail).at(expr.span).into()
    })
}
