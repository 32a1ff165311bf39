//! The cursor, and the tree that it can build.

use std::borrow::Cow;

/// How deeply arrays and objects may nest, unless a reader is told otherwise.
pub const MAX_NESTING: usize = 2016;

/// Boxed, so that the result of each small step fits in registers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} at line {}, column {}", .0.message, .0.line, .0.column)]
pub struct SyntaxError(Box<Complaint>);

impl std::ops::Deref for SyntaxError {
    type Target = Complaint;

    fn deref(&self) -> &Complaint {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    pub fault: Fault,
    pub message: String,
    pub line: usize,
    pub column: usize,
}

/// What is wrong at the cursor, for callers that word their own errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No value starts here, or not the kind that was asked for.
    Value,
    /// No member's name starts here.
    Name,
    Colon,
    /// Neither a comma nor the closing bracket.
    Separator,
    /// A bad escape, a control character or no closing quote.
    String,
    Number,
    /// Text after the document.
    Excess,
    Nesting,
    /// Valid JSON that the caller refused.
    Refused,
}

/// A whole JSON value. Members keep their order, and numbers their text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Result<Node<'a>, SyntaxError> {
        let mut reader = Reader::new(text);
        let node = reader.node()?;
        reader.finish().map(|()| node)
    }

    /// The last member with this name.
    pub fn get(&self, name: &str) -> Option<&Node<'a>> {
        let Node::Object(members) = self else { return None };
        members.iter().rfind(|(key, _)| key == name).map(|(_, member)| member)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Node::String(text) = self { Some(text) } else { None }
    }
}

/// What the next value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// A cursor over JSON text, for reading a large document without building a tree of it.
pub struct Reader<'a> {
    text: &'a str,
    position: usize,
    depth: usize,
    max_nesting: usize,
}

const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Zero up to the first byte of `word` that is less than `limit`, and not zero there. `limit` must be ASCII.
#[inline]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(repeated(limit)) & !word & repeated(0x80)
}

/// Eight bytes, the first in the lowest place.
#[inline]
fn word_at(bytes: &[u8], position: usize) -> Option<u64> {
    bytes.get(position..position + 8)?.try_into().ok().map(u64::from_le_bytes)
}

#[inline]
fn leading_zero_bytes(word: u64) -> usize {
    word.trailing_zeros() as usize / 8
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Reader<'a> {
        Reader { text, position: 0, depth: 0, max_nesting: MAX_NESTING }
    }

    /// A cursor between two items of a container that is `depth` levels deep.
    pub fn inside(text: &'a str, position: usize, depth: usize) -> Reader<'a> {
        Reader { position, depth, ..Reader::new(text) }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn position(&self) -> usize {
        self.position
    }

    #[must_use]
    pub fn with_max_nesting(self, max_nesting: usize) -> Reader<'a> {
        Reader { max_nesting, ..self }
    }

    /// An error at the cursor. It quotes nothing, since the text may be secret.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        self.fault(Fault::Refused, message)
    }

    #[cold]
    fn fault(&self, fault: Fault, message: impl Into<String>) -> SyntaxError {
        let before = &self.text.as_bytes()[..self.position.min(self.text.len())];
        let line_start = before.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        let column = before.len() - line_start + 1;
        SyntaxError(Box::new(Complaint { fault, message: message.into(), line, column }))
    }

    #[cold]
    fn expected(&self, fault: Fault, what: &str) -> SyntaxError {
        match self.byte() {
            Some(_) => self.fault(fault, format!("expected {what}")),
            None => self.fault(fault, "unexpected end of JSON"),
        }
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[self.position..];
        let count = rest.iter().position(|byte| !wanted(*byte)).unwrap_or(rest.len());
        self.position += count;
        count
    }

    #[inline]
    fn skip_space(&mut self) {
        let (bytes, mut position) = (self.text.as_bytes(), self.position);
        while let Some(b' ' | b'\n' | b'\t' | b'\r') = bytes.get(position) {
            position += 1;
            // Half of a state file is indentation.
            while let Some(word) = word_at(bytes, position).filter(|word| *word as u8 == b' ') {
                if word != repeated(b' ') {
                    position += leading_zero_bytes(word ^ repeated(b' '));
                    break;
                }
                position += 8;
            }
        }
        self.position = position;
    }

    /// The cursor moves by constants behind branches, which the processor predicts. Adding a computed length would make
    /// each step wait for the byte before it, and halve the speed.
    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        if self.byte() != Some(byte) {
            return false;
        }
        self.position += 1;
        true
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        if !self.text.as_bytes()[self.position..].starts_with(word.as_bytes()) {
            return false;
        }
        self.position += word.len();
        true
    }

    #[inline]
    fn expect(&mut self, byte: u8, fault: Fault, what: &str) -> Result<(), SyntaxError> {
        self.skip_space();
        if self.eat(byte) { Ok(()) } else { Err(self.expected(fault, what)) }
    }

    /// The text that has not been read yet.
    #[inline]
    pub fn rest(&self) -> &'a str {
        self.text.get(self.position..).unwrap_or_default()
    }

    /// Refuses anything but white space after the value that was read.
    pub fn finish(&mut self) -> Result<(), SyntaxError> {
        self.skip_space();
        self.byte().map_or(Ok(()), |_| Err(self.fault(Fault::Excess, "extraneous data after the JSON value")))
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Token, SyntaxError> {
        self.skip_space();
        match self.byte() {
            Some(b'"') => Ok(Token::String),
            Some(b'{') => Ok(Token::Object),
            Some(b'[') => Ok(Token::Array),
            Some(b'n') => Ok(Token::Null),
            Some(b't' | b'f') => Ok(Token::Bool),
            Some(b'-' | b'0'..=b'9') => Ok(Token::Number),
            _ => Err(self.expected(Fault::Value, "a JSON value")),
        }
    }

    /// Consumes a comma, if that comes next.
    #[inline]
    pub fn comma(&mut self) -> bool {
        self.skip_space();
        self.eat(b',')
    }

    /// Consumes a `null`, if that comes next.
    #[inline]
    pub fn null(&mut self) -> bool {
        self.skip_space();
        self.eat_word("null")
    }

    #[inline]
    pub fn expect_null(&mut self) -> Result<(), SyntaxError> {
        if self.null() { Ok(()) } else { Err(self.expected(Fault::Value, "a JSON value")) }
    }

    pub fn bool(&mut self) -> Result<bool, SyntaxError> {
        self.skip_space();
        let value = self.eat_word("true");
        if value || self.eat_word("false") {
            Ok(value)
        } else {
            Err(self.expected(Fault::Value, "true or false"))
        }
    }

    /// The text of a number.
    #[inline]
    pub fn number(&mut self) -> Result<&'a str, SyntaxError> {
        self.skip_space();
        let start = self.position;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            self.position += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(&self.text[start..self.position])
    }

    #[inline]
    fn digits(&mut self) -> Result<(), SyntaxError> {
        if self.skip_while(|byte| byte.is_ascii_digit()) > 0 {
            Ok(())
        } else {
            Err(self.expected(Fault::Number, "a number"))
        }
    }

    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, str>, SyntaxError> {
        self.quoted(Fault::Value)
    }

    /// A member's name, without its colon.
    #[inline]
    pub fn name(&mut self) -> Result<Cow<'a, str>, SyntaxError> {
        self.quoted(Fault::Name)
    }

    #[inline]
    pub fn colon(&mut self) -> Result<(), SyntaxError> {
        self.expect(b':', Fault::Colon, "a colon")
    }

    #[inline(always)]
    fn quoted(&mut self, if_unquoted: Fault) -> Result<Cow<'a, str>, SyntaxError> {
        self.expect(b'"', if_unquoted, "a string")?;
        let start = self.unescaped_run();
        if self.eat(b'"') { Ok(Cow::Borrowed(start)) } else { self.rest_of_string(start).map(Cow::Owned) }
    }

    #[cold]
    fn rest_of_string(&mut self, start: &str) -> Result<String, SyntaxError> {
        // Room for a provider's address, which every stored resource has.
        let mut text = String::with_capacity(start.len() + 64) + start;
        while !self.eat(b'"') {
            if !self.eat(b'\\') {
                return Err(self.expected(Fault::String, "the end of the string"));
            }
            text.push(self.escape()?);
            text.push_str(self.unescaped_run());
        }
        Ok(text)
    }

    #[inline(always)]
    fn unescaped_run(&mut self) -> &'a str {
        let (bytes, start, mut end) = (self.text.as_bytes(), self.position, self.position);
        while let Some(word) = word_at(bytes, end) {
            let stops =
                below(word, b' ') | below(word ^ repeated(b'"'), 1) | below(word ^ repeated(b'\\'), 1);
            if stops != 0 {
                self.position = end + leading_zero_bytes(stops);
                return &self.text[start..self.position];
            }
            end += 8;
        }
        self.position = end;
        self.skip_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        &self.text[start..self.position]
    }

    fn escape(&mut self) -> Result<char, SyntaxError> {
        if self.eat(b'u') {
            return self.unicode_escape();
        }
        let character = match self.byte() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.expected(Fault::String, "an escape sequence")),
        };
        self.position += 1;
        Ok(character)
    }

    /// Half a surrogate pair becomes the replacement character, as in the reference.
    fn unicode_escape(&mut self) -> Result<char, SyntaxError> {
        let first = self.hexadecimal()?;
        let after_first = self.position;
        if (0xd800..0xdc00).contains(&first) && self.eat_word("\\u") {
            if let Some(Ok(character)) = char::decode_utf16([first, self.hexadecimal()?]).next() {
                return Ok(character);
            }
            self.position = after_first;
        }
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn hexadecimal(&mut self) -> Result<u16, SyntaxError> {
        let digits =
            self.text.get(self.position..self.position + 4).filter(|digits| !digits.starts_with('+'));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        let unit = unit.ok_or_else(|| self.expected(Fault::String, "four hexadecimal digits"))?;
        self.position += 4;
        Ok(unit)
    }

    /// Reads an array. `element` must consume one value each time.
    pub fn array(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.expect(b'[', Fault::Value, "an array")?;
        self.until(b']', "a comma or the end of the array", element)
    }

    /// Reads an object. `member` is given each name, and must consume its value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'a, str>) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.members(|reader| {
            let name = reader.name()?;
            reader.colon()?;
            member(reader, name)
        })
    }

    /// Reads an object. `member` must consume a name, a colon and a value each time.
    pub fn members(
        &mut self,
        member: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.expect(b'{', Fault::Value, "an object")?;
        self.until(b'}', "a comma or the end of the object", member)
    }

    fn until(
        &mut self,
        close: u8,
        what: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.depth += 1;
        if self.depth > self.max_nesting {
            return Err(self
                .fault(Fault::Nesting, format!("nesting exceeds the limit of {} levels", self.max_nesting)));
        }
        self.skip_space();
        let mut more = self.byte() != Some(close);
        while more {
            item(self)?;
            more = self.comma();
        }
        self.depth -= 1;
        self.expect(close, Fault::Separator, what)
    }

    /// Checks the next value, and keeps nothing of it.
    pub fn skip(&mut self) -> Result<(), SyntaxError> {
        match self.peek()? {
            Token::Null => self.expect_null(),
            Token::Bool => self.bool().map(drop),
            Token::Number => self.number().map(drop),
            Token::String => self.string().map(drop),
            Token::Array => self.array(Reader::skip),
            Token::Object => self.object(|reader, _| reader.skip()),
        }
    }

    /// Reads the next value whole.
    pub fn node(&mut self) -> Result<Node<'a>, SyntaxError> {
        match self.peek()? {
            Token::Null => self.expect_null().map(|()| Node::Null),
            Token::Bool => self.bool().map(Node::Bool),
            Token::Number => self.number().map(Node::Number),
            Token::String => self.string().map(Node::String),
            Token::Array => {
                let mut items = Vec::new();
                self.array(|reader| reader.node().map(|item| items.push(item)))?;
                Ok(Node::Array(items))
            }
            Token::Object => {
                let mut members = Vec::new();
                self.object(|reader, name| reader.node().map(|member| members.push((name, member))))?;
                Ok(Node::Object(members))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_spaces_end_at_any_place_in_a_word() {
        for length in 0..20 {
            let (space, start) =
                (" ".repeat(length), "é!#]".chars().cycle().take(length).collect::<String>());
            let text = format!("\n{space}[\"{start}\",\t{space}\"{start}\\n{start}\"{space}]{space}");
            let strings = [start.clone(), format!("{start}\n{start}")].map(|it| Node::String(it.into()));
            assert_eq!(Node::parse(&text), Ok(Node::Array(strings.into())));
            let error = Node::parse(&format!("\"{start}\x1f{start}\"")).unwrap_err();
            assert_eq!(error.column, start.len() + 2);
        }
    }
}
