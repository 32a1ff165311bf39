//! A function's signature, and the steps that every call shares.

use terrane_value::{MAX_DEPTH, Marks, Number, Type, Value, convert};

use super::{CallContext, CallError, limits};

pub(super) type CallResult<T = Value> = Result<T, CallError>;

type TypeRule = fn(&[Value]) -> CallResult<Type>;

/// What a function accepts in one position.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: &'static str,
    /// The argument is converted to this type.
    pub ty: Type,
    pub allows_null: bool,
    /// Otherwise an unknown argument makes the result unknown.
    allows_unknown: bool,
    /// Otherwise an argument of undecided type makes the result's type undecided too.
    allows_dynamic: bool,
    /// Otherwise the argument's marks, at any depth, move to the result.
    allows_marks: bool,
}

pub(super) fn param(name: &'static str, ty: Type) -> Param {
    Param { name, ty, allows_null: false, allows_unknown: false, allows_dynamic: false, allows_marks: false }
}

pub(super) fn string(name: &'static str) -> Param {
    param(name, Type::String)
}

pub(super) fn number(name: &'static str) -> Param {
    param(name, Type::Number)
}

pub(super) fn any(name: &'static str) -> Param {
    param(name, Type::Dynamic)
}

impl Param {
    pub(super) fn or_null(self) -> Param {
        Param { allows_null: true, ..self }
    }

    pub(super) fn or_unknown(self) -> Param {
        Param { allows_unknown: true, ..self }
    }

    pub(super) fn or_dynamic(self) -> Param {
        Param { allows_dynamic: true, ..self }
    }

    pub(super) fn or_marked(self) -> Param {
        Param { allows_marks: true, ..self }
    }

    /// Takes every argument as it comes.
    pub(super) fn verbatim(self) -> Param {
        self.or_null().or_unknown().or_dynamic().or_marked()
    }
}

/// The arguments of one call, converted and checked against the parameters.
pub(super) struct Call<'a> {
    pub args: &'a [Value],
    context: &'a CallContext<'a>,
    function: &'a Function,
    /// What [`Function::typed_by`] gave, or else the declared type.
    pub result_type: &'a Type,
}

impl Call<'_> {
    pub fn context(&self) -> &CallContext<'_> {
        debug_assert!(self.function.is_contextual, "{} must be declared contextual", self.function.name);
        self.context
    }

    pub fn text(&self, position: usize) -> &str {
        self.args[position].as_str().unwrap_or_default()
    }

    pub fn number(&self, position: usize) -> &Number {
        static ZERO: Number = Number::ZERO;
        self.args[position].as_number().unwrap_or(&ZERO)
    }

    pub fn items(&self, position: usize) -> &[Value] {
        self.args[position].children()
    }

    /// The marks on the arguments themselves, not on what they hold.
    pub fn outer_marks(&self) -> Marks {
        self.args.iter().map(Value::marks).collect()
    }

    pub fn unknown(&self) -> Value {
        Value::unknown(self.result_type.clone())
    }

    /// The type of the elements of the list, set or map that the call gives.
    pub fn element_type(&self) -> Type {
        self.result_type.element().cloned().unwrap_or(Type::Dynamic)
    }

    pub fn whole(&self, position: usize) -> CallResult<i64> {
        whole_number(self.args, position)
    }
}

pub(super) fn whole_number(args: &[Value], position: usize) -> CallResult<i64> {
    args[position]
        .as_i64()
        .ok_or_else(|| CallError::at(position, "a whole number that fits in 64 bits is required"))
}

/// Converts an argument or a part of one. What is marked stays out of the message.
pub(super) fn converted(position: usize, value: &Value, ty: &Type) -> CallResult {
    let failure = || {
        CallError::at(
            position,
            format!("cannot convert {} to {}", value.ty().friendly_name(), ty.constraint_name()),
        )
    };
    limits::check_conversion(value, ty)?;
    convert(value, ty).map_err(|error| failure().showing(error))
}

/// A built-in function.
pub struct Function {
    pub name: &'static str,
    pub params: Vec<Param>,
    /// Takes any further arguments.
    pub variadic: Option<Param>,
    /// `Dynamic` inside it stands for what the arguments decide.
    pub returns: Type,
    /// Two calls with the same arguments may differ.
    pub is_impure: bool,
    /// The result may depend on more than the arguments, such as on a file or on the time of the plan.
    pub is_contextual: bool,
    is_never_null: bool,
    result_type: Option<TypeRule>,
    body: fn(&Call) -> CallResult,
}

impl Function {
    pub(super) fn new(
        name: &'static str,
        params: impl Into<Vec<Param>>,
        returns: Type,
        body: fn(&Call) -> CallResult,
    ) -> Function {
        let params = params.into();
        Function {
            name,
            params,
            variadic: None,
            returns,
            is_impure: false,
            is_contextual: false,
            is_never_null: true,
            result_type: None,
            body,
        }
    }

    /// A function from strings to a string.
    pub(super) fn of_strings(
        name: &'static str,
        params: &[&'static str],
        body: fn(&Call) -> CallResult,
    ) -> Function {
        Function::new(name, params.iter().copied().map(string).collect::<Vec<_>>(), Type::String, body)
    }

    pub(super) fn variadic(self, param: Param) -> Function {
        Function { variadic: Some(param), ..self }
    }

    /// Works out the result's type from arguments that may be unknown.
    pub(super) fn typed_by(self, result_type: TypeRule) -> Function {
        Function { result_type: Some(result_type), ..self }
    }

    /// An unknown result does not promise to be other than null.
    pub(super) fn unrefined(self) -> Function {
        Function { is_never_null: false, ..self }
    }

    pub(super) fn impure(self) -> Function {
        Function { is_impure: true, ..self.contextual() }
    }

    /// Lets the body use [`Call::context`].
    pub(super) fn contextual(self) -> Function {
        Function { is_contextual: true, ..self }
    }

    /// The parameter that takes the argument at `position`.
    pub fn param(&self, position: usize) -> Option<&Param> {
        self.params.get(position).or(self.variadic.as_ref())
    }

    /// Checks the number of arguments, converts them, and runs the function. Unknowns and marks are dealt
    /// with here, and no error reveals a marked argument.
    pub fn call(&self, args: &[Value], context: &CallContext) -> Result<Value, CallError> {
        let is_secret = || args.iter().any(|argument| !argument.deep_marks().is_empty());
        let result = self.run(args, context).map_err(|error| error.settle(is_secret()))?;
        if result.depth() > MAX_DEPTH {
            return Err(CallError::limit(format!(
                "the result exceeds the limit of {MAX_DEPTH} levels of nesting"
            )));
        }
        limits::check_bytes(result.as_str().map_or(0, str::len))?;
        Ok(if self.is_never_null { result.refine_not_null() } else { result })
    }

    fn run(&self, given: &[Value], context: &CallContext) -> CallResult {
        if let Some(missing) = self.params.get(given.len()) {
            return Err(CallError::new(format!("the argument {:?} is missing", missing.name)));
        }
        let mut args = Vec::with_capacity(given.len());
        let (mut marks, mut is_untyped) = (Marks::NONE, false);
        let mut is_unknown = self.is_impure && context.settings.pure_only;
        for (position, argument) in given.iter().enumerate() {
            let param = self.param(position).ok_or_else(|| CallError::at(position, "too many arguments"))?;
            let mut argument =
                if param.ty.is_dynamic() || (param.ty.is_primitive() && *argument.ty() == param.ty) {
                    argument.clone()
                } else {
                    converted(position, argument, &param.ty)?
                };
            if argument.is_null() && !param.allows_null && !is_untyped {
                return Err(CallError::at(position, "argument must not be null"));
            }
            is_untyped |= !param.allows_dynamic && argument.depth() == 0 && argument.ty().is_dynamic();
            is_unknown |= !param.allows_unknown && !argument.is_known();
            if !param.allows_marks && !argument.deep_marks().is_empty() {
                marks |= argument.deep_marks();
                argument = argument.without_marks_deep(Marks::ALL);
            }
            args.push(argument);
        }
        if is_untyped {
            return Ok(Value::dynamic().with_marks(marks));
        }
        let decided = self.result_type.map(|decide| decide(&args)).transpose()?;
        let result_type = decided.as_ref().unwrap_or(&self.returns);
        let result = match is_unknown {
            true => Value::unknown(result_type.clone()),
            false => (self.body)(&Call { args: &args, context, function: self, result_type })?,
        };
        Ok(result.with_marks(marks))
    }
}
