//! One verb of a format string: `%-08.2[1]f`.

use dashu_int::ops::UnsignedAbs;
use terrane_value::{Kind, Number, Type, Value};

use crate::functions::encoding::to_json;
use crate::functions::function::{CallResult, converted};
use crate::functions::{CallError, limits, text};

pub(super) struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// Counted from 1.
    pub position: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and gives the text after the verb.
    pub fn parse(mut rest: &'a str) -> Option<(Verb<'a>, &'a str)> {
        fn take<'t>(rest: &mut &'t str, wanted: impl Fn(char) -> bool) -> &'t str {
            let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
            *rest = after;
            taken
        }
        let number = |rest: &mut &str| match take(rest, |c| c.is_ascii_digit()) {
            "" => 0,
            digits => digits.parse().unwrap_or(usize::MAX),
        };
        let flags = take(&mut rest, |c| "0#-+ ".contains(c));
        let width = number(&mut rest);
        let mut verb = Verb { flags, width, precision: None, position: None, letter: ' ' };
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            verb.precision = Some(number(&mut rest));
        }
        if let Some(after) = rest.strip_prefix('[').filter(|after| !after.starts_with('0')) {
            rest = after;
            verb.position = Some(Some(number(&mut rest)).filter(|position| *position > 0)?);
            rest = rest.strip_prefix(']')?;
        }
        verb.letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter))?;
        Some((verb, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    pub fn write(&self, position: usize, value: &Value) -> CallResult<String> {
        limits::check_bytes(self.width.max(self.precision.unwrap_or(0)))?;
        let unfit = |what: &str| CallError::at(position, format!("%{} cannot format {what}", self.letter));
        let value = match self.letter {
            'v' => return self.any(value),
            't' => converted(position, value, &Type::Bool)?,
            's' | 'q' => converted(position, value, &Type::String)?,
            _ => converted(position, value, &Type::Number)?,
        };
        match value.kind() {
            // The reference pads everything but bools.
            Kind::Bool(value) => Ok(value.to_string()),
            Kind::String(text) => self.string(text),
            Kind::Number(number) if "eEfgG".contains(self.letter) => Ok(self.fraction(number)),
            Kind::Number(number) => self.integer(number).ok_or_else(|| unfit("a number that is not whole")),
            _ => Err(unfit("a null value")),
        }
    }

    fn any(&self, value: &Value) -> CallResult<String> {
        Ok(self.pad_text(match value.kind() {
            Kind::String(text) if !self.has('#') => text.to_string(),
            Kind::Number(number) if !self.has('#') => number.to_general(None),
            _ => to_json(value)?,
        }))
    }

    fn string(&self, text: &str) -> CallResult<String> {
        let text =
            self.precision.filter(|most| *most > 0).map_or(text, |most| text::split_after(text, most).0);
        Ok(self.pad_text(if self.letter == 'q' { to_json(&text.into())? } else { text.to_owned() }))
    }

    fn integer(&self, number: &Number) -> Option<String> {
        let magnitude = number.as_integer()?.unsigned_abs();
        let (prefix, digits) = match self.letter {
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        if self.precision == Some(0) && number.is_zero() {
            return Some(String::new());
        }
        let lead = [self.sign(number.is_negative()), if self.has('#') { prefix } else { "" }].concat();
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        Some(self.pad_number(&lead, &(zeros + &digits), self.precision.is_none() && !self.has('-')))
    }

    fn fraction(&self, number: &Number) -> String {
        let mut text = match self.letter {
            'e' | 'E' => number.to_scientific(self.precision.unwrap_or(6)),
            'f' => number.to_fixed(self.precision.unwrap_or(6)),
            _ => number.to_general(self.precision),
        };
        if self.letter.is_ascii_uppercase() {
            text = text.replace('e', "E");
        }
        let sign = match text.starts_with('+') {
            true if self.has(' ') => " ",
            true => "+",
            false => self.sign(text.starts_with('-')),
        };
        self.pad_number(sign, text.trim_start_matches(['+', '-']), !number.is_infinite())
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn pad_number(&self, lead: &str, digits: &str, may_use_zeros: bool) -> String {
        let missing = self.width.saturating_sub(lead.len() + digits.len());
        match (may_use_zeros && self.has('0'), self.has('-')) {
            (true, _) => [lead, &"0".repeat(missing), digits].concat(),
            (false, true) => [lead, digits, &" ".repeat(missing)].concat(),
            (false, false) => [&" ".repeat(missing), lead, digits].concat(),
        }
    }

    fn pad_text(&self, text: String) -> String {
        if self.width == 0 {
            return text;
        }
        let padding =
            if self.has('0') { "0" } else { " " }.repeat(self.width.saturating_sub(text::length(&text)));
        if self.has('-') { text + &padding } else { padding + &text }
    }
}
