//! Rewrites a pattern from the RE2 dialect, as Go reads it, into the dialect of the `regex` crate.
//!
//! Every literal is written out as an escape, so nothing that only the crate treats as special
//! (`&&` in a class, `\<`, nested classes) takes on a meaning, and what Go refuses is refused here.

use std::fmt::Write;

const MOST_REPEATS: u32 = 1000;

type Parsed<T> = Result<T, &'static str>;

pub(super) struct Translation {
    pub pattern: String,
    /// One entry for each capturing group. Kept here, since Go allows repeated names and leading digits.
    pub group_names: Vec<Option<String>>,
}

pub(super) fn translate(source: &str) -> Parsed<Translation> {
    let mut translator = Translator {
        rest: source,
        output: Translation { pattern: String::new(), group_names: Vec::new() },
        last: Last::Nothing,
        most_copies: vec![1],
    };
    while let Some(c) = translator.next() {
        translator.item(c)?;
    }
    if translator.most_copies.len() > 1 { Err("a parenthesis is not closed") } else { Ok(translator.output) }
}

/// What a repetition operator would apply to.
#[derive(Clone, Copy)]
enum Last {
    Nothing,
    Repetition,
    /// The product of the counted repetitions inside it.
    Atom(u32),
}

enum Escape {
    Char(char),
    /// Usable both inside and outside brackets.
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    output: Translation,
    last: Last,
    /// For the whole pattern and each open group, the largest product of nested repeat counts.
    most_copies: Vec<u32>,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn emit(&mut self, text: &str, last: Last) {
        self.output.pattern.push_str(text);
        self.last = last;
    }

    fn literal(&mut self, c: char) {
        let _ = write!(self.output.pattern, "\\x{{{:x}}}", u32::from(c));
        self.last = Last::Atom(1);
    }

    fn item(&mut self, c: char) -> Parsed<()> {
        match c {
            '(' => self.open_group()?,
            ')' => {
                let copies = self.most_copies.pop().filter(|_| !self.most_copies.is_empty());
                let copies = copies.ok_or("a parenthesis closes nothing")?;
                self.note_copies(copies);
                self.emit(")", Last::Atom(copies));
            }
            '|' => self.emit("|", Last::Nothing),
            '^' | '$' | '.' => self.emit(c.encode_utf8(&mut [0; 4]), Last::Atom(1)),
            '*' | '+' | '?' => self.repeat(c.encode_utf8(&mut [0; 4]), 1)?,
            '{' => self.brace()?,
            '[' => self.class()?,
            '\\' => self.escape_outside_class()?,
            _ => self.literal(c),
        }
        Ok(())
    }

    fn note_copies(&mut self, copies: u32) {
        if let Some(most) = self.most_copies.last_mut() {
            *most = copies.max(*most);
        }
    }

    fn repeat(&mut self, operator: &str, count: u32) -> Parsed<()> {
        let copies = match self.last {
            Last::Nothing => return Err("a repetition operator has nothing to repeat"),
            Last::Repetition => return Err("a repetition operator follows another"),
            Last::Atom(inner) => inner.saturating_mul(count),
        };
        if copies > MOST_REPEATS {
            return Err("a repeat count is above the limit of 1000");
        }
        self.note_copies(copies);
        self.emit(operator, Last::Repetition);
        if self.eat("?") {
            self.emit("?", Last::Repetition);
        }
        Ok(())
    }

    /// A brace that does not start a well-formed count stands for itself.
    fn brace(&mut self) -> Parsed<()> {
        let end = self.rest.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(self.rest.len());
        let (inside, after) = self.rest.split_at(end);
        let count = |digits: &str| {
            let well_formed =
                digits == "0" || !(digits.is_empty() || digits.starts_with('0') || digits.contains(','));
            well_formed.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (least, most) =
            inside.split_once(',').filter(|(_, most)| !most.is_empty()).unwrap_or_else(|| {
                let only = inside.strip_suffix(',').unwrap_or(inside);
                (only, only)
            });
        match (count(least), count(most), after.strip_prefix('}')) {
            (Some(least), Some(most), Some(_)) if least > most => Err("a repeat count's bounds are reversed"),
            (Some(_), Some(most), Some(rest)) => {
                self.rest = rest;
                self.repeat(&format!("{{{inside}}}"), most)
            }
            _ => {
                self.literal('{');
                Ok(())
            }
        }
    }

    fn open_group(&mut self) -> Parsed<()> {
        let name = if self.eat("?P<") || self.eat("?<") {
            let (name, rest) = self.rest.split_once('>').ok_or("a group's name is not closed")?;
            if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
                return Err("a group's name may hold only letters, digits and underscores");
            }
            self.rest = rest;
            Some(name.to_owned())
        } else if self.eat("?") {
            return self.flags();
        } else {
            None
        };
        self.output.group_names.push(name);
        self.most_copies.push(1);
        self.emit("(", Last::Nothing);
        Ok(())
    }

    fn flags(&mut self) -> Parsed<()> {
        const UNSUPPORTED: &str = "only the flags i, m, s and U may follow \"(?\"; there is no lookaround";
        let end = self.rest.find([':', ')']).ok_or(UNSUPPORTED)?;
        let (written, rest) = self.rest.split_at(end);
        let (on, off) = written.split_once('-').unwrap_or((written, ""));
        if written.ends_with('-') || !on.chars().chain(off.chars()).all(|flag| "imsU".contains(flag)) {
            return Err(UNSUPPORTED);
        }
        // The crate refuses repeated flags and an empty list; `u` is on anyway.
        let mut flags = String::from("(?u");
        flags.extend("imsU".chars().filter(|&flag| on.contains(flag) && !off.contains(flag)));
        flags.extend((!off.is_empty()).then_some('-'));
        flags.extend("imsU".chars().filter(|&flag| off.contains(flag)));
        flags.push_str(&rest[..1]);
        if rest.starts_with(':') {
            self.most_copies.push(1);
        }
        self.rest = &rest[1..];
        self.emit(&flags, Last::Nothing);
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Parsed<()> {
        for (letter, assertion) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")] {
            if self.eat(letter) {
                self.emit(assertion, Last::Atom(1));
                return Ok(());
            }
        }
        if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|c| self.literal(c));
            return Ok(());
        }
        match self.escape()? {
            Escape::Char(c) => self.literal(c),
            Escape::Class(class) => self.emit(&class, Last::Atom(1)),
        }
        Ok(())
    }

    fn escape(&mut self) -> Parsed<Escape> {
        const INVALID: &str = "it holds an escape sequence that is not supported";
        let letter = self.next().ok_or("it ends with a backslash")?;
        let ascii_class = |members: &str| {
            Escape::Class(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
        };
        Ok(match letter {
            'd' | 'D' => ascii_class("0-9"),
            'w' | 'W' => ascii_class("0-9A-Za-z_"),
            's' | 'S' => ascii_class(r"\t\n\f\r\x20"),
            'p' | 'P' => {
                Escape::Class(self.unicode_class(letter == 'P').ok_or("a Unicode class is malformed")?)
            }
            'a' => Escape::Char('\x07'),
            'f' => Escape::Char('\x0c'),
            'n' => Escape::Char('\n'),
            'r' => Escape::Char('\r'),
            't' => Escape::Char('\t'),
            'v' => Escape::Char('\x0b'),
            'x' => Escape::Char(self.hexadecimal().ok_or(INVALID)?),
            '0'..='7' => Escape::Char(self.octal(letter).ok_or("backreferences are not supported")?),
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Escape::Char(letter),
            _ => return Err(INVALID),
        })
    }

    fn braced_or_fixed(&mut self, length: usize) -> Option<&str> {
        let (inside, rest) =
            if self.eat("{") { self.rest.split_once('}')? } else { self.rest.split_at_checked(length)? };
        self.rest = rest;
        Some(inside)
    }

    fn unicode_class(&mut self, negated: bool) -> Option<String> {
        let name = self.braced_or_fixed(1)?;
        let (name, negated) = name.strip_prefix('^').map_or((name, negated), |name| (name, !negated));
        let is_plain = name.bytes().all(|b| b.is_ascii_alphabetic() || b"_- ".contains(&b));
        is_plain.then(|| format!("\\{}{{{name}}}", if negated { 'P' } else { 'p' }))
    }

    fn hexadecimal(&mut self) -> Option<char> {
        let digits = self.braced_or_fixed(2).filter(|digits| !digits.starts_with('+'))?;
        // No string holds a surrogate, so a character that is never used stands in for one.
        let code = u32::from_str_radix(digits, 16).ok().filter(|&code| code <= char::MAX.into())?;
        Some(char::from_u32(code).unwrap_or('\u{d7ff}'))
    }

    fn octal(&mut self, first: char) -> Option<char> {
        let more = self.rest.bytes().take(2).take_while(|b| (b'0'..=b'7').contains(b)).count();
        let (digits, rest) = self.rest.split_at(more);
        self.rest = rest;
        let code = u32::from_str_radix(&format!("{first}{digits}"), 8).ok();
        code.filter(|_| first == '0' || more > 0).and_then(char::from_u32)
    }

    fn class(&mut self) -> Parsed<()> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.emit(opening, Last::Nothing);
        // A bracket in first place is a member.
        loop {
            self.class_item()?;
            if self.eat("]") {
                self.emit("]", Last::Atom(1));
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Parsed<()> {
        const NAMED: [&str; 14] = [
            "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
            "space", "upper", "word", "xdigit",
        ];
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            if !NAMED.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err("a named character class does not exist");
            }
            self.rest = rest;
            self.emit(&format!("[:{name}:]"), Last::Nothing);
            return Ok(());
        }
        match self.class_member()? {
            Escape::Class(class) => self.emit(&class, Last::Nothing),
            Escape::Char(low) => {
                self.literal(low);
                if !self.rest.starts_with("-]") && self.eat("-") {
                    self.emit("-", Last::Nothing);
                    match self.class_member()? {
                        Escape::Char(high) if high >= low => self.literal(high),
                        _ => return Err("a range in a character class is invalid"),
                    }
                }
            }
        }
        Ok(())
    }

    fn class_member(&mut self) -> Parsed<Escape> {
        match self.next().ok_or("a bracket is not closed")? {
            '\\' => self.escape(),
            c => Ok(Escape::Char(c)),
        }
    }
}
