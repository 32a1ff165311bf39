//! Splits native syntax into tokens. It never fails: what is not a token becomes an `Invalid` one.

use terrane_diag::{Source, Span};

use crate::BinaryOp;
use crate::text::identifier_length;

/// A text, and where it lies in a source.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub text: &'a str,
    place: Span,
}

impl<'a> Input<'a> {
    pub fn within(text: &'a str, place: Span) -> Input<'a> {
        Input { text, place }
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        let offset = |at: usize| (self.place.start as usize + at).min(self.place.end as usize);
        Span::new(self.place.source, offset(start), offset(end))
    }

    /// Where the text starts once a byte order mark is skipped.
    pub fn start(&self) -> usize {
        if self.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 }
    }
}

impl<'a> From<&'a Source> for Input<'a> {
    fn from(source: &'a Source) -> Input<'a> {
        Input::within(&source.text, source.span(0, source.text.len()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Newline,
    /// With its line break, so it also ends a line.
    LineComment,
    BlockComment,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,
    OpenQuote,
    CloseQuote,
    /// With its line break.
    OpenHeredoc,
    /// With its indentation, and without its line break.
    CloseHeredoc,
    /// Literal text in a template: at most one line.
    Text,
    /// `${` or `${~`
    OpenInterpolation,
    /// `%{` or `%{~`
    OpenDirective,
    /// The `}` or `~}` of either.
    CloseSequence,
    Operator(BinaryOp),
    Bang,
    Equals,
    Arrow,
    Comma,
    Dot,
    Ellipsis,
    Question,
    Colon,
    DoubleColon,
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Quoted,
    Heredoc(&'a str),
    /// A template file.
    Bare,
    /// Inside `${` or `%{`.
    Sequence,
    Braces,
}

/// Cuts tokens one at a time. After the last it gives `End` for ever.
pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    modes: Vec<Mode<'a>>,
}

impl<'a> Lexer<'a> {
    pub fn code(input: Input<'a>) -> Lexer<'a> {
        Lexer::code_from(input, input.start())
    }

    pub fn code_from(input: Input<'a>, at: usize) -> Lexer<'a> {
        Lexer { text: input.text, at, modes: Vec::new() }
    }

    /// Whether no brace, string or heredoc is open.
    pub fn is_outside_all(&self) -> bool {
        self.modes.is_empty()
    }

    pub fn template(input: Input<'a>) -> Lexer<'a> {
        Lexer { modes: vec![Mode::Bare], ..Lexer::code(input) }
    }

    pub fn next_token(&mut self) -> Token {
        let (kind, length) = match self.modes.last().copied() {
            _ if self.at == self.text.len() => (Kind::End, 0),
            Some(Mode::Quoted) => self.in_quotes(),
            Some(Mode::Heredoc(marker)) => self.in_heredoc(marker),
            Some(Mode::Bare) => self.in_template(false),
            _ => self.in_code(),
        };
        let start = self.at;
        self.at += length;
        Token { kind, start, end: self.at }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn in_code(&mut self) -> (Kind, usize) {
        self.at += self.rest().bytes().take_while(|b| matches!(b, b' ' | b'\t')).count();
        let rest = self.rest();
        match rest.as_bytes() {
            [] => (Kind::End, 0),
            [b'\n', ..] => (Kind::Newline, 1),
            [b'\r', b'\n', ..] => (Kind::Newline, 2),
            [b'#', ..] | [b'/', b'/', ..] => (Kind::LineComment, line_length(rest)),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(end) => (Kind::BlockComment, end + 4),
                None => (Kind::Invalid, rest.len()),
            },
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest.as_bytes())),
            [b'"', ..] => self.enter(Mode::Quoted, Kind::OpenQuote, 1),
            [b'{', ..] => self.enter(Mode::Braces, Kind::OpenBrace, 1),
            [b'}', ..] => match self.modes.pop() {
                Some(Mode::Sequence) => (Kind::CloseSequence, 1),
                _ => (Kind::CloseBrace, 1),
            },
            [b'~', b'}', ..] if matches!(self.modes.last(), Some(Mode::Sequence)) => {
                self.leave(Kind::CloseSequence, 2)
            }
            [b'<', b'<', ..] => match heredoc_opening(rest) {
                Some((marker, length)) => self.enter(Mode::Heredoc(marker), Kind::OpenHeredoc, length),
                None => (Kind::Invalid, 2),
            },
            bytes => match identifier_length(rest) {
                0 => punctuation(bytes).unwrap_or((Kind::Invalid, rest.ceil_char_boundary(1))),
                length => (Kind::Name, length),
            },
        }
    }

    fn in_quotes(&mut self) -> (Kind, usize) {
        match self.rest().as_bytes() {
            [b'"', ..] => self.leave(Kind::CloseQuote, 1),
            // The string is abandoned here, so that the lines after it are still checked.
            [b'\r', b'\n', ..] => self.leave(Kind::Newline, 2),
            [b'\n' | b'\r', ..] => self.leave(Kind::Newline, 1),
            _ => self.in_template(true),
        }
    }

    fn in_heredoc(&mut self, marker: &str) -> (Kind, usize) {
        if self.text[..self.at].ends_with('\n') {
            let line = &self.rest()[..line_length(self.rest())];
            if let Some(content) = line.strip_suffix('\n').filter(|content| content.trim() == marker) {
                return self.leave(Kind::CloseHeredoc, content.strip_suffix('\r').unwrap_or(content).len());
            }
        }
        self.in_template(false)
    }

    fn in_template(&mut self, quoted: bool) -> (Kind, usize) {
        let bytes = self.rest().as_bytes();
        let opening = 2 + usize::from(bytes.get(2) == Some(&b'~'));
        match bytes {
            [b'$', b'{', ..] => self.enter(Mode::Sequence, Kind::OpenInterpolation, opening),
            [b'%', b'{', ..] => self.enter(Mode::Sequence, Kind::OpenDirective, opening),
            _ => (Kind::Text, text_length(bytes, quoted)),
        }
    }

    fn enter(&mut self, mode: Mode<'a>, kind: Kind, length: usize) -> (Kind, usize) {
        self.modes.push(mode);
        (kind, length)
    }

    fn leave(&mut self, kind: Kind, length: usize) -> (Kind, usize) {
        self.modes.pop();
        (kind, length)
    }
}

fn line_length(text: &str) -> usize {
    memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |at| at + 1)
}

/// Takes every dot that a digit follows later, so `1.2.3` is one (invalid) number.
fn number_length(bytes: &[u8]) -> usize {
    let (mut at, mut end) = (0, 0);
    loop {
        at += match &bytes[at..] {
            [b'.', ..] => {
                at += 1;
                continue;
            }
            [b'0'..=b'9', ..] => 1,
            [b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return end,
        };
        end = at;
    }
}

/// The marker of `<<-MARKER`, and the length of that whole line.
fn heredoc_opening(text: &str) -> Option<(&str, usize)> {
    let named = text.strip_prefix("<<-").or(text.strip_prefix("<<"))?;
    let (marker, rest) = named.split_at(identifier_length(named));
    let rest = rest.strip_prefix('\n').or(rest.strip_prefix("\r\n"))?;
    (!marker.is_empty()).then_some((marker, text.len() - rest.len()))
}

fn text_length(bytes: &[u8], quoted: bool) -> usize {
    let mut at = 0;
    loop {
        at += match &bytes[at..] {
            [] | [b'$' | b'%', b'{', ..] => return at,
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [b'"' | b'\n' | b'\r', ..] if quoted => return at,
            [b'\\', b'"' | b'\\', ..] if quoted => 2,
            [b'\n', ..] => return at + 1,
            _ => 1,
        };
    }
}

fn punctuation(bytes: &[u8]) -> Option<(Kind, usize)> {
    let operator = |op: BinaryOp| (Kind::Operator(op), op.symbol().len());
    Some(match bytes {
        [b'=', b'=', ..] => operator(BinaryOp::Equal),
        [b'!', b'=', ..] => operator(BinaryOp::NotEqual),
        [b'<', b'=', ..] => operator(BinaryOp::LessOrEqual),
        [b'>', b'=', ..] => operator(BinaryOp::GreaterOrEqual),
        [b'&', b'&', ..] => operator(BinaryOp::And),
        [b'|', b'|', ..] => operator(BinaryOp::Or),
        [b'<', ..] => operator(BinaryOp::Less),
        [b'>', ..] => operator(BinaryOp::Greater),
        [b'+', ..] => operator(BinaryOp::Add),
        [b'-', ..] => operator(BinaryOp::Subtract),
        [b'*', ..] => operator(BinaryOp::Multiply),
        [b'/', ..] => operator(BinaryOp::Divide),
        [b'%', ..] => operator(BinaryOp::Modulo),
        [b'.', b'.', b'.', ..] => (Kind::Ellipsis, 3),
        [b'=', b'>', ..] => (Kind::Arrow, 2),
        [b':', b':', ..] => (Kind::DoubleColon, 2),
        [b'=', ..] => (Kind::Equals, 1),
        [b'.', ..] => (Kind::Dot, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b':', ..] => (Kind::Colon, 1),
        [b'?', ..] => (Kind::Question, 1),
        [b'!', ..] => (Kind::Bang, 1),
        [b'[', ..] => (Kind::OpenBracket, 1),
        [b']', ..] => (Kind::CloseBracket, 1),
        [b'(', ..] => (Kind::OpenParen, 1),
        [b')', ..] => (Kind::CloseParen, 1),
        _ => return None,
    })
}

/// Whether a bracket or a heredoc is still open at the end of `text`, so that more lines must follow.
pub fn is_unfinished(text: &str) -> bool {
    let mut lexer = Lexer::code(Input::within(text, Span::default()));
    let mut open = 0_isize;
    loop {
        match lexer.next_token().kind {
            Kind::OpenBrace | Kind::OpenBracket | Kind::OpenParen | Kind::OpenHeredoc => open += 1,
            Kind::CloseBrace | Kind::CloseBracket | Kind::CloseParen | Kind::CloseHeredoc => open -= 1,
            Kind::End => return open > 0,
            _ => {}
        }
    }
}
