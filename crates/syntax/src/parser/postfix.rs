//! What follows a term: attributes, indexes and splats.

use terrane_diag::{Diagnostic, Span};

use super::{Parsed, Parser, push_to_few};
use crate::lexer::Kind;
use crate::{BinaryOp, Expr, ExprKind, IndexKey, Step, StepKind, Traversal};

const STAR: Kind = Kind::Operator(BinaryOp::Multiply);

impl Parser<'_> {
    pub(super) fn postfixes(&mut self, mut source: Expr) -> Parsed<Expr> {
        // Constant steps are gathered, so that a run of them makes one node.
        let mut steps = Vec::new();
        loop {
            match self.peek() {
                Kind::Dot => {
                    let dot = self.take();
                    if self.eat(STAR).is_none() {
                        push_to_few(&mut steps, self.step_after_dot(self.span(dot))?);
                        continue;
                    }
                    source = self.attribute_splat(with_steps(source, &mut steps), self.span(dot))?;
                }
                Kind::OpenBracket => {
                    let opener = self.span(self.token);
                    let Some(key) = self.enclosed(Kind::CloseBracket, Self::index)? else {
                        return self.full_splat(with_steps(source, &mut steps), opener);
                    };
                    if let Some(key) = constant_key(&key) {
                        push_to_few(
                            &mut steps,
                            Step { kind: StepKind::Index(key), span: self.since(opener) },
                        );
                        continue;
                    }
                    let (start, collection) = (source.span, with_steps(source, &mut steps));
                    source = self.node(ExprKind::Index { collection, key }, start)?;
                }
                _ => return Ok(with_steps(source, &mut steps)),
            }
        }
    }

    /// The key between square brackets, or `None` for `[*]`.
    fn index(&mut self, opener: Span) -> Parsed<Option<Expr>> {
        let (key, summary) = match self.eat(STAR) {
            Some(_) => (None, "Missing close bracket on splat index"),
            None => (Some(self.expression()?), "Missing close bracket on index"),
        };
        self.close(opener, summary, "A \"]\" is expected here.")?;
        Ok(key)
    }

    /// `.name`, or the old form of an index, `.0`.
    fn step_after_dot(&mut self, dot: Span) -> Parsed<Step> {
        let kind = match self.peek() {
            Kind::Number if self.text(self.token).contains('.') => {
                let detail = "Indexes written with a dot cannot follow each other.";
                return Err(self
                    .unexpected("Invalid legacy index syntax", detail)
                    .hint("Write them as [0][1]."));
            }
            Kind::Number => StepKind::Index(IndexKey::Number(self.number()?)),
            _ => {
                let name =
                    self.expect(Kind::Name, "Invalid attribute name", "A name is expected after the dot.")?;
                StepKind::Attr(self.text(name).into())
            }
        };
        Ok(Step { kind, span: self.since(dot) })
    }

    /// `.*` applies only the dotted steps after it to each element.
    fn attribute_splat(&mut self, source: Expr, dot: Span) -> Parsed<Expr> {
        let item = Expr::new(ExprKind::SplatItem, self.since(dot));
        let mut steps = Vec::new();
        while let Some(dot) = self.eat(Kind::Dot) {
            if self.peek() == STAR {
                let detail = "A splat written as .* cannot hold another.";
                return Err(self.unexpected("Nested splat expression not allowed", detail).hint("Use [*]."));
            }
            push_to_few(&mut steps, self.step_after_dot(self.span(dot))?);
        }
        let start = source.span;
        self.node(ExprKind::Splat { source, each: with_steps(item, &mut steps) }, start)
    }

    /// `[*]` applies everything after it to each element.
    fn full_splat(&mut self, source: Expr, opener: Span) -> Parsed<Expr> {
        let item = Expr::new(ExprKind::SplatItem, self.since(opener));
        let (start, each) = (source.span, self.deeper(|parser| parser.postfixes(item))?);
        self.node(ExprKind::Splat { source, each }, start)
    }

    /// The stricter grammar of addresses: names, and indexes that are numbers or plain strings.
    pub(super) fn constant_traversal(mut self) -> Parsed<Traversal> {
        let root = self.expect(Kind::Name, "Variable name required", "An address starts with a name.")?;
        let mut steps = Vec::new();
        loop {
            let (next, start) = (self.peek(), self.span(self.token));
            let kind = match next {
                Kind::End => break,
                Kind::Dot => {
                    self.take();
                    let name =
                        self.expect(Kind::Name, "Attribute name required", "A name follows each dot.")?;
                    StepKind::Attr(self.text(name).into())
                }
                Kind::OpenBracket => StepKind::Index(self.constant_index()?),
                _ => return Err(self.unexpected("Invalid character", "A dot or an index is expected here.")),
            };
            push_to_few(&mut steps, Step { kind, span: self.since(start) });
        }
        Ok(Traversal { root: self.text(root).into(), root_span: self.span(root), steps })
    }

    fn constant_index(&mut self) -> Result<IndexKey, Diagnostic> {
        self.take();
        let key = match self.peek() {
            Kind::Number => IndexKey::Number(self.number()?),
            Kind::OpenQuote => IndexKey::String(crate::text::normalized(&self.plain_string()?.0)),
            _ => {
                let error =
                    self.unexpected("Index value required", "An index is a number or a quoted string.");
                return Err(error.hint("In a shell, put the whole address in single quotes: 'a.b[\"key\"]'."));
            }
        };
        self.expect(Kind::CloseBracket, "Unclosed index brackets", "A \"]\" is expected here.")?;
        Ok(key)
    }
}

fn constant_key(key: &Expr) -> Option<IndexKey> {
    match &key.kind {
        ExprKind::Number(text) => Some(IndexKey::Number(text.clone())),
        ExprKind::String(text) => Some(IndexKey::String(text.clone())),
        ExprKind::Bool(value) => Some(IndexKey::Bool(*value)),
        ExprKind::Null => Some(IndexKey::Null),
        _ => None,
    }
}

/// `source` followed by `steps`, which are left empty.
fn with_steps(source: Expr, steps: &mut Vec<Step>) -> Expr {
    let Some(last) = steps.last() else { return source };
    let span = source.span.to(last.span);
    let steps = std::mem::take(steps);
    let kind = match &source.kind {
        ExprKind::Traversal(Traversal { root, root_span, steps: earlier }) if earlier.is_empty() => {
            ExprKind::Traversal(Traversal { root: root.clone(), root_span: *root_span, steps })
        }
        _ => ExprKind::RelativeTraversal { source, steps },
    };
    Expr::new(kind, span)
}
