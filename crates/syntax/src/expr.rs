//! The expression tree.

use std::fmt;
use std::sync::Arc;

use terrane_diag::Span;

use crate::{JsonString, quote};

/// A shared, immutable expression. It derefs to its [`Node`], so `expr.kind` and `expr.span` work.
#[derive(Clone, Debug)]
pub struct Expr(Arc<Node>);

#[derive(Debug)]
pub struct Node {
    pub kind: ExprKind,
    pub span: Span,
    depth: u32,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    /// Decimal text such as `1.5e3`. Only JSON gives it a sign.
    Number(Arc<str>),
    /// A string without interpolations, unescaped and in Unicode form NFC.
    String(Arc<str>),
    /// Parts that are converted to strings and concatenated. `%{if}` is a `Conditional` among them.
    Template(Vec<Expr>),
    /// `"${x}"`: the value of `x`, not converted.
    TemplateWrap(Expr),
    /// `%{for}`: concatenates the elements of the tuple that the inner `For` gives.
    TemplateJoin(Expr),
    /// A string in the JSON syntax. It evaluates as its [`JsonString::template`].
    JsonString(JsonString),
    /// A name and the constant steps after it.
    Traversal(Traversal),
    /// Constant steps after something other than a name.
    RelativeTraversal {
        source: Expr,
        steps: Vec<Step>,
    },
    /// An index that is not constant.
    Index {
        collection: Expr,
        key: Expr,
    },
    /// `each` is evaluated for every element of `source`, which it names by `SplatItem`.
    Splat {
        source: Expr,
        each: Expr,
    },
    /// The current element of the nearest `Splat` whose `each` holds this node.
    SplatItem,
    Call(Call),
    Unary {
        op: UnaryOp,
        operand: Expr,
    },
    Binary {
        op: BinaryOp,
        left: Expr,
        right: Expr,
    },
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    Tuple(Vec<Expr>),
    Object(Vec<ObjectItem>),
    For(Box<ForExpr>),
    Parentheses(Expr),
    /// Stands where a syntax error was reported.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With its namespace, if any: `provider::aws::arn_parse`.
    pub name: Arc<str>,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expand_final: bool,
}

/// A key that is a bare name is already a `String`. One that is a longer `Traversal` is ambiguous, and
/// an error to evaluate. Keys that are `JsonString`s must be unique; among others, the last wins.
#[derive(Clone, Debug)]
pub struct ObjectItem {
    pub key: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct ForExpr {
    pub key_variable: Option<Arc<str>>,
    pub value_variable: Arc<str>,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// The value is followed by `...`.
    pub group: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

/// A reference such as `aws_instance.web[0].id`. `steps` are those after the root.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Arc<str>,
    pub root_span: Span,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    /// Includes the dot or the brackets.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StepKind {
    Attr(Arc<str>),
    Index(IndexKey),
}

/// A literal between square brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum IndexKey {
    Number(Arc<str>),
    String(Arc<str>),
    Bool(bool),
    Null,
}

/// The same for all clones of an expression, and unique among the expressions that are alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExprId(usize);

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Expr {
        let mut deepest = 0;
        kind.for_each_child(|child| deepest = deepest.max(child.depth));
        Expr(Arc::new(Node { kind, span, depth: deepest.saturating_add(1) }))
    }

    pub fn id(&self) -> ExprId {
        ExprId(Arc::as_ptr(&self.0) as usize)
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth as usize
    }
}

impl Node {
    fn take_kind(&mut self) -> ExprKind {
        std::mem::replace(&mut self.kind, ExprKind::Invalid)
    }
}

/// A deep tree is taken apart in a loop, because it may be dropped on a thread with a small stack.
impl Drop for Node {
    fn drop(&mut self) {
        if self.depth < 32 {
            return;
        }
        let mut orphans = Vec::new();
        self.take_kind().for_each_child(|child| orphans.push(child.clone()));
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan.0) {
                node.take_kind().for_each_child(|child| orphans.push(child.clone()));
            }
        }
    }
}

impl std::ops::Deref for Expr {
    type Target = Node;
    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Traversal {
    pub fn span(&self) -> Span {
        self.span_of(self.steps.len())
    }

    /// The span of the root and the first `steps` steps.
    pub fn span_of(&self, steps: usize) -> Span {
        self.steps.iter().take(steps).next_back().map_or(self.root_span, |last| self.root_span.to(last.span))
    }

    /// The name of step `index`, if that step is an attribute.
    pub fn attr(&self, index: usize) -> Option<&Arc<str>> {
        match &self.steps.get(index)?.kind {
            StepKind::Attr(name) => Some(name),
            StepKind::Index(_) => None,
        }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.steps.iter().try_for_each(|step| step.kind.fmt(f))
    }
}

impl fmt::Display for StepKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StepKind::Attr(name) => write!(f, ".{name}"),
            StepKind::Index(IndexKey::Number(text)) => write!(f, "[{text}]"),
            StepKind::Index(IndexKey::String(text)) => write!(f, "[{}]", quote(text)),
            StepKind::Index(IndexKey::Bool(value)) => write!(f, "[{value}]"),
            StepKind::Index(IndexKey::Null) => f.write_str("[null]"),
        }
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOp::Or => "||",
            BinaryOp::And => "&&",
            BinaryOp::Equal => "==",
            BinaryOp::NotEqual => "!=",
            BinaryOp::Less => "<",
            BinaryOp::LessOrEqual => "<=",
            BinaryOp::Greater => ">",
            BinaryOp::GreaterOrEqual => ">=",
            BinaryOp::Add => "+",
            BinaryOp::Subtract => "-",
            BinaryOp::Multiply => "*",
            BinaryOp::Divide => "/",
            BinaryOp::Modulo => "%",
        }
    }
}
