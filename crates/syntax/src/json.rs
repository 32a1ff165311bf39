//! The JSON syntax. It is parsed straight into expressions, keeping places, order and repeated keys.

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Source, Span};
use terrane_json::{Fault, Reader, SyntaxError, Token};

use crate::lexer::Input;
use crate::text::normalized;
use crate::{Body, Expr, ExprKind, MAX_NESTING, ObjectItem, Traversal, parser};

/// A string in the JSON syntax. Whether it is a template, a reference or plain text depends on its use.
#[derive(Clone, Debug)]
pub struct JsonString {
    text: Arc<str>,
    template: Result<Expr, Diagnostics>,
}

impl JsonString {
    fn new(text: Arc<str>, span: Span) -> JsonString {
        if !text.contains("${") && !text.contains("%{") {
            return JsonString::plain(text, span);
        }
        let mut diags = Diagnostics::new();
        let template = parser::whole_template(inside_quotes(&text, span), &mut diags);
        JsonString { text, template: if diags.is_empty() { Ok(template) } else { Err(diags) } }
    }

    fn plain(text: Arc<str>, span: Span) -> JsonString {
        JsonString { template: Ok(Expr::new(ExprKind::String(text.clone()), span)), text }
    }

    /// The string as it stands.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// The string as a template. Its syntax errors count only if it is evaluated.
    pub fn template(&self) -> Result<&Expr, &Diagnostics> {
        self.template.as_ref()
    }

    pub(crate) fn literal(&self, span: Span) -> JsonString {
        JsonString::plain(self.text.clone(), span)
    }

    pub(crate) fn traversal(&self, span: Span) -> Option<Traversal> {
        quoted_traversal(&self.text, span)
    }

    pub(crate) fn expression(&self, span: Span) -> Option<Expr> {
        let mut diags = Diagnostics::new();
        let expr = parser::whole_expression(inside_quotes(&self.text, span), &mut diags);
        diags.is_empty().then_some(expr)
    }
}

pub(crate) fn quoted_traversal(text: &str, quoted: Span) -> Option<Traversal> {
    parser::whole_traversal(inside_quotes(text, quoted)).ok()
}

/// After an escape, places inside the string fall a little early.
fn inside_quotes(text: &str, quoted: Span) -> Input<'_> {
    Input::within(text, Span { start: quoted.start.saturating_add(1), ..quoted })
}

pub(crate) fn parse_body(source: &Source, diags: &mut Diagnostics) -> Body {
    let root = document(Input::from(source));
    diags.absorb(root).map_or_else(|| Body::empty(source.span(0, source.text.len())), Body::from_json)
}

fn document(input: Input<'_>) -> Result<Expr, Diagnostic> {
    let mut reader = Reader::new(&input.text[input.start()..]).with_max_nesting(MAX_NESTING);
    let mut builder = Builder { input, openers: Vec::new() };
    let read = builder.value(&mut reader).and_then(|root| reader.finish().map(|()| root));
    let root = read.map_err(|error| builder.explain(error.fault, builder.offset(&reader)))?;
    match root.kind {
        ExprKind::Object(_) | ExprKind::Tuple(_) => Ok(root),
        _ => {
            Err(Diagnostic::error("Root value must be object", "The file must hold a JSON object.")
                .at(root.span))
        }
    }
}

struct Builder<'a> {
    input: Input<'a>,
    /// Where the brackets that are still open stand.
    openers: Vec<usize>,
}

impl Builder<'_> {
    fn offset(&self, reader: &Reader<'_>) -> usize {
        self.input.text.len() - reader.rest().len()
    }

    fn value(&mut self, reader: &mut Reader<'_>) -> Result<Expr, SyntaxError> {
        let token = reader.peek()?;
        let start = self.offset(reader);
        let kind = match token {
            Token::Null => reader.node().map(|_| ExprKind::Null)?,
            Token::Bool => ExprKind::Bool(reader.bool()?),
            Token::Number => ExprKind::Number(number(reader)?.into()),
            Token::String => return reader.string().map(|text| self.string(&text, start, reader)),
            Token::Array | Token::Object => self.collection(token, reader)?,
        };
        Ok(Expr::new(kind, self.input.span(start, self.offset(reader))))
    }

    fn collection(&mut self, token: Token, reader: &mut Reader<'_>) -> Result<ExprKind, SyntaxError> {
        self.openers.push(self.offset(reader));
        let kind = if token == Token::Array {
            let mut items = Vec::new();
            reader.array(|reader| self.value(reader).map(|item| items.push(item)))?;
            ExprKind::Tuple(items)
        } else {
            let mut items = Vec::new();
            reader.members(|reader| self.property(reader).map(|item| items.push(item)))?;
            ExprKind::Object(items)
        };
        self.openers.pop();
        Ok(kind)
    }

    fn property(&mut self, reader: &mut Reader<'_>) -> Result<ObjectItem, SyntaxError> {
        let start = self.input.text.len() - reader.rest().trim_ascii_start().len();
        let key = reader.name().map(|name| self.string(&name, start, reader))?;
        reader.colon()?;
        Ok(ObjectItem { key, value: self.value(reader)? })
    }

    fn string(&self, text: &str, start: usize, reader: &Reader<'_>) -> Expr {
        let span = self.input.span(start, self.offset(reader));
        Expr::new(ExprKind::JsonString(JsonString::new(normalized(text), span)), span)
    }

    /// The reader knows where it stopped. What the author did wrong is often just before that.
    fn explain(&self, fault: Fault, at: usize) -> Diagnostic {
        let (before, after) = self.input.text.split_at(at);
        let error = |summary: &str, detail: &str, start: usize, length: usize| {
            Diagnostic::error(summary, detail).at(self.input.span(start, start + length))
        };
        let here = |summary: &str, detail: &str| error(summary, detail, at, after.ceil_char_boundary(1));
        let opener = self.openers.last().copied();
        let is_in_array = opener.is_some_and(|opener| self.input.text[opener..].starts_with('['));
        let (what, closer) = if is_in_array { ("array", ']') } else { ("object", '}') };
        let up_to_comma = before.trim_ascii_end().strip_suffix(',').filter(|_| after.starts_with(closer));
        let (word_start, word) = word_around(self.input.text, at);
        let is_in_word =
            !word.is_empty() && (fault == Fault::Value || word_start < at && at < word_start + word.len());
        match (fault, opener, up_to_comma) {
            (Fault::Nesting, ..) => parser::nesting_limit(self.input.span(at - 1, at)),
            (Fault::String, ..) => {
                here("Invalid JSON string", "A closing quote or a valid escape is expected here.")
            }
            (_, Some(opener), _) if after.is_empty() => {
                error(&format!("Unclosed {what}"), "The file ends before it closes.", opener, 1)
            }
            (_, _, Some(text)) => {
                let detail = "JSON does not allow a comma after the last item.";
                error(&format!("Trailing comma in {what}"), detail, text.len(), 1)
            }
            _ if is_in_word && word.starts_with(char::is_alphabetic) => {
                let detail = "The keywords are true, false and null. Text is quoted.";
                error("Invalid JSON keyword", detail, word_start, word.len())
            }
            _ if is_in_word || matches!(fault, Fault::Number | Fault::Refused) => {
                error("Invalid JSON number", "This cannot be read as a number.", word_start, word.len())
            }
            (Fault::Name, ..) => {
                here("Invalid object property name", "A name in double quotes is expected here.")
            }
            (Fault::Colon, ..) => here("Missing property value colon", "A colon is expected after the name."),
            (Fault::Separator, ..) => {
                here("Missing attribute separator comma", &format!("A comma or {closer:?} is expected here."))
            }
            (Fault::Excess, ..) => {
                here("Extraneous data after value", "The JSON value is complete before this.")
            }
            _ if after.is_empty() || after.starts_with(['}', ']', ',']) => {
                here("Missing JSON value", "A value is expected here.")
            }
            _ => here("Invalid start of value", "A JSON value is expected here."),
        }
    }
}

/// As in the native syntax, an exponent must fit in 32 bits.
fn number<'a>(reader: &mut Reader<'a>) -> Result<&'a str, SyntaxError> {
    let text = reader.number()?;
    let fits = text.split_once(['e', 'E']).is_none_or(|(_, exponent)| exponent.parse::<i32>().is_ok());
    if fits { Ok(text) } else { Err(reader.error("the exponent is too large")) }
}

/// The unquoted word or number that touches `at`, and where it starts.
fn word_around(text: &str, at: usize) -> (usize, &str) {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
    let start = text[..at].trim_end_matches(is_part).len();
    (start, &text[start..text.len() - text[at..].trim_start_matches(is_part).len()])
}
