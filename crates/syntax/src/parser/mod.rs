//! A recursive-descent parser for the native syntax. This file holds its cursor.
//!
//! An error inside an argument or a block header is returned up to the enclosing body, which reports it,
//! skips the rest of that item and carries on.

mod collection;
mod errors;
mod expression;
mod literal;
mod postfix;
mod structure;
mod template;

use terrane_diag::{Diagnostic, Diagnostics, Span};

use crate::lexer::{Input, Kind, Lexer, Token};
use crate::{Body, Expr, ExprKind, MAX_DEPTH, MAX_NESTING, Traversal};
pub(crate) use errors::nesting_limit;

type Parsed<T> = Result<T, Diagnostic>;

pub(crate) fn file(input: Input<'_>, parts: usize, diags: &mut Diagnostics) -> Body {
    Parser::new(input, Lexer::code(input), true).file(parts, diags)
}

pub(crate) fn whole_expression(input: Input<'_>, diags: &mut Diagnostics) -> Expr {
    or_invalid(Parser::new(input, Lexer::code(input), false).last_expression(), input, diags)
}

pub(crate) fn whole_template(input: Input<'_>, diags: &mut Diagnostics) -> Expr {
    or_invalid(Parser::new(input, Lexer::template(input), true).bare_template(), input, diags)
}

pub(crate) fn whole_traversal(input: Input<'_>) -> Parsed<Traversal> {
    Parser::new(input, Lexer::code(input), false).constant_traversal()
}

fn or_invalid(parsed: Parsed<Expr>, input: Input<'_>, diags: &mut Diagnostics) -> Expr {
    diags.absorb(parsed).unwrap_or_else(|| Expr::new(ExprKind::Invalid, input.span(0, input.text.len())))
}

/// Most lists in a tree have one or two items, and `push` would make room for four.
fn push_to_few<T>(list: &mut Vec<T>, item: T) {
    if list.capacity() == 0 {
        *list = Vec::with_capacity(2);
    }
    list.push(item);
}

struct Parser<'a> {
    input: Input<'a>,
    lexer: Lexer<'a>,
    /// The next token. Line breaks that do not count are dropped only when it is looked at.
    token: Token,
    /// Where the last token taken ended.
    previous_end: usize,
    /// Line breaks end items in bodies and objects, and are white space in other brackets.
    newlines_count: bool,
    nesting: usize,
    /// The closing tokens that are awaited, innermost last. Recovery skips until they have come.
    awaited: Vec<Kind>,
}

impl<'a> Parser<'a> {
    fn new(input: Input<'a>, mut lexer: Lexer<'a>, newlines_count: bool) -> Parser<'a> {
        let token = lexer.next_token();
        Parser { input, lexer, token, previous_end: 0, newlines_count, nesting: 0, awaited: Vec::new() }
    }

    fn peek(&mut self) -> Kind {
        loop {
            match self.token.kind {
                Kind::Newline | Kind::LineComment if self.newlines_count => return Kind::Newline,
                Kind::Newline | Kind::LineComment | Kind::BlockComment => {
                    self.token = self.lexer.next_token()
                }
                kind => return kind,
            }
        }
    }

    /// Takes the token that `peek` saw.
    fn take(&mut self) -> Token {
        let token = std::mem::replace(&mut self.token, self.lexer.next_token());
        self.previous_end = token.end;
        token
    }

    fn eat(&mut self, kind: Kind) -> Option<Token> {
        (self.peek() == kind).then(|| self.take())
    }

    fn at_keyword(&mut self, keyword: &str) -> bool {
        self.peek() == Kind::Name && self.text(self.token) == keyword
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword).then(|| self.take()).is_some()
    }

    fn expect(&mut self, kind: Kind, summary: &str, detail: &str) -> Parsed<Token> {
        self.eat(kind).ok_or_else(|| self.unexpected(summary, detail))
    }

    fn text(&self, token: Token) -> &'a str {
        &self.input.text[token.start..token.end]
    }

    fn span(&self, token: Token) -> Span {
        self.input.span(token.start, token.end)
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.input.span(self.previous_end, self.previous_end))
    }

    /// Makes a node that starts at `start` and ends with the last token taken.
    fn node(&self, kind: ExprKind, start: Span) -> Parsed<Expr> {
        let expr = Expr::new(kind, self.since(start));
        if expr.depth() > MAX_DEPTH { Err(errors::depth_limit(start)) } else { Ok(expr) }
    }

    fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(nesting_limit(self.span(self.token)));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Takes an opening token and calls `parse`, which gets its span and must take the `closer`.
    fn enclosed<T>(&mut self, closer: Kind, parse: impl FnOnce(&mut Self, Span) -> Parsed<T>) -> Parsed<T> {
        let opener = self.take();
        let outer = std::mem::replace(&mut self.newlines_count, matches!(closer, Kind::CloseQuote));
        self.awaited.push(closer);
        let parsed = self.deeper(|parser| parse(parser, parser.span(opener)));
        self.newlines_count = outer;
        if parsed.is_ok() {
            self.awaited.pop();
        }
        parsed
    }
}
