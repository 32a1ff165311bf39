//! Bodies, arguments and blocks.

use std::ops::Range;

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_environment::cores;

use super::{Parsed, Parser, push_to_few};
use crate::body::remove_redefinitions;
use crate::lexer::{Input, Kind, Lexer, Token};
use crate::{Attribute, Block, Body, Content, Expr, ExprKind, Label};

/// How a block ends in a file that is laid out as usual.
const BLOCK_END: &str = "\n}";

impl<'a> Parser<'a> {
    /// Later `parts` of the text are parsed on other cores meanwhile.
    pub(super) fn file(mut self, parts: usize, diags: &mut Diagnostics) -> Body {
        let (input, mut content) = (self.input, Content::default());
        let part = |range| Parser::part(input, range);
        cores::reading_ahead(input.text, BLOCK_END, parts, part, |ahead| {
            while self.next_item(false, &mut content, diags) {
                while self.is_between_items()
                    && let Some((mut later, parser)) = ahead(self.token.start)
                {
                    content.attributes.append(&mut later.attributes);
                    content.blocks.append(&mut later.blocks);
                    self = parser;
                }
            }
        });
        remove_redefinitions(&mut content.attributes, "Attribute redefined", diags);
        Body::new(content.attributes, content.blocks, input.span(0, input.text.len()))
    }

    /// The items that start in `range`, if they are sound, and the parser that has read them.
    fn part(input: Input<'a>, range: Range<usize>) -> Option<(Content, Parser<'a>)> {
        let mut parser = Parser::new(input, Lexer::code_from(input, range.start), true);
        let (mut content, mut diags) = (Content::default(), Diagnostics::new());
        while parser.token.start < range.end
            && diags.is_empty()
            && parser.next_item(false, &mut content, &mut diags)
        {}
        diags.is_empty().then_some((content, parser))
    }

    /// Whether a fresh parser would go on from here as this one does.
    fn is_between_items(&self) -> bool {
        self.token.kind == Kind::Newline && self.awaited.is_empty() && self.lexer.is_outside_all()
    }

    /// Reads an item or a line break. False at the end of the file, or at the brace that closes the block.
    fn next_item(&mut self, in_block: bool, content: &mut Content, diags: &mut Diagnostics) -> bool {
        match self.peek() {
            Kind::End => return false,
            Kind::CloseBrace if in_block => return false,
            Kind::Newline => _ = self.take(),
            _ => {
                let item = self.item(content, diags);
                if diags.absorb(item).is_none() {
                    self.skip_item(in_block);
                }
            }
        }
        true
    }

    fn items_of_block(&mut self, diags: &mut Diagnostics) -> Content {
        let mut content = Content::default();
        while self.next_item(true, &mut content, diags) {}
        remove_redefinitions(&mut content.attributes, "Attribute redefined", diags);
        content
    }

    fn item(&mut self, content: &mut Content, diags: &mut Diagnostics) -> Parsed<()> {
        const REQUIRED: &str = "Argument or block definition required";
        if self.peek() == Kind::OpenQuote {
            return Err(self.unexpected("Invalid argument name", "The name of an argument is not quoted."));
        }
        let name = self.expect(Kind::Name, REQUIRED, "An argument or a block is expected here.")?;
        match self.peek() {
            Kind::Equals => {
                self.attribute(name, content)?;
                let comma = (self.peek() == Kind::Comma).then_some("Unexpected comma after argument");
                self.end_of_line(
                    comma.unwrap_or("Missing newline after argument"),
                    "An argument ends its line.",
                )
            }
            Kind::Name | Kind::OpenQuote | Kind::OpenBrace => {
                push_to_few(&mut content.blocks, self.block(name, diags)?);
                self.end_of_line(
                    "Missing newline after block definition",
                    "A block's closing brace ends its line.",
                )
            }
            Kind::Invalid => Err(self.unexpected(REQUIRED, "")),
            _ => Err(Diagnostic::error(REQUIRED, "A name alone is neither an argument nor a block.")
                .at(self.span(name))
                .hint(format!("To set an argument, use an equals sign: {} = ...", self.text(name)))),
        }
    }

    fn end_of_line(&mut self, summary: &str, detail: &str) -> Parsed<()> {
        match self.peek() {
            Kind::Newline | Kind::End => Ok(()),
            _ => Err(self.unexpected(summary, detail)),
        }
    }

    /// A faulty argument is kept, so that nobody goes on to report it as missing.
    fn attribute(&mut self, name: Token, content: &mut Content) -> Parsed<()> {
        self.take();
        let name_span = self.span(name);
        let (expr, outcome) = match self.expression() {
            Ok(expr) => (expr, Ok(())),
            Err(error) => (Expr::new(ExprKind::Invalid, name_span), Err(error)),
        };
        let span = name_span.to(expr.span);
        push_to_few(
            &mut content.attributes,
            Attribute { name: self.text(name).into(), name_span, expr, span },
        );
        outcome
    }

    fn block(&mut self, type_name: Token, diags: &mut Diagnostics) -> Parsed<Block> {
        let type_span = self.span(type_name);
        let labels = self.labels()?;
        let span = self.since(type_span);
        let body = self.deeper(|parser| parser.block_body(diags))?;
        Ok(Block { type_name: self.text(type_name).into(), type_span, labels, body, span })
    }

    fn labels(&mut self) -> Parsed<Vec<Label>> {
        let mut labels = Vec::new();
        loop {
            let detail = match self.peek() {
                Kind::OpenBrace => return Ok(labels),
                Kind::Name => {
                    let name = self.take();
                    push_to_few(&mut labels, Label { text: self.text(name).into(), span: self.span(name) });
                    continue;
                }
                Kind::OpenQuote => {
                    let (text, span) = self.plain_string()?;
                    push_to_few(&mut labels, Label { text, span });
                    continue;
                }
                Kind::Equals => "A block's header is followed by \"{\", without an equals sign.",
                Kind::Newline => "A block's \"{\" is on the same line as its header.",
                _ => "A label or the block's \"{\" is expected here.",
            };
            return Err(self.unexpected("Invalid block definition", detail));
        }
    }

    fn block_body(&mut self, diags: &mut Diagnostics) -> Parsed<Body> {
        let opener = self.take();
        let opener = self.span(opener);
        let content = match self.peek() {
            Kind::Newline | Kind::End | Kind::CloseBrace => self.items_of_block(diags),
            _ => self.single_line_item()?,
        };
        // An earlier error may have skipped the brace, and then says more than this one would.
        if self.eat(Kind::CloseBrace).is_none() && self.awaited.is_empty() {
            diags.push(unclosed_block(opener));
        }
        Ok(Body::new(content.attributes, content.blocks, self.since(opener)))
    }

    fn single_line_item(&mut self) -> Parsed<Content> {
        const SUMMARY: &str = "Invalid single-argument block definition";
        const DETAIL: &str = "A block on one line holds one argument and closes on that line.";
        const HINT: &str = "Start a new line after the block's \"{\", and after each item in it.";
        self.awaited.push(Kind::CloseBrace);
        let name = self.expect(Kind::Name, "Argument or block definition required", DETAIL)?;
        if self.peek() != Kind::Equals {
            let error = Diagnostic::error("Argument definition required", DETAIL);
            return Err(error.at(self.span(name).to(self.span(self.token))).hint(HINT));
        }
        let mut content = Content::default();
        self.attribute(name, &mut content)?;
        if !matches!(self.peek(), Kind::CloseBrace | Kind::End) {
            return Err(self.unexpected(SUMMARY, DETAIL).hint(HINT));
        }
        self.awaited.pop();
        Ok(content)
    }
}

fn unclosed_block(opener: Span) -> Diagnostic {
    Diagnostic::error("Unclosed configuration block", "The file ends before this block's closing brace.")
        .at(opener)
        .hint("The brace that is missing may belong to something inside the block.")
}
