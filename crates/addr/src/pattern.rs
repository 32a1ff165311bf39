//! Addresses with wildcards: `aws_subnet.private_*`, `module.app[*].aws_instance.web`.
//!
//! A `*` stands for any part of an address, dots and whole keys included, and `[*]` for any one key. No wildcard
//! reaches into a key, so which blocks a pattern can select is known before their instances are.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use terrane_diag::Diagnostic;

use crate::{
    AbsResource, AbsResourceInstance, ConfigResource, InstanceKey, ModuleInstance, Resource, Target,
};

/// Selects what a [`Target`] would, for each module, resource or instance whose address it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(Arc<[Token]>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    Character(char),
    Anything,
    Key(InstanceKey),
    AnyKey,
}

/// The key of one step of an address.
#[derive(Clone, Copy)]
enum Slot<'a> {
    Known(&'a InstanceKey),
    Undecided,
}

impl Pattern {
    /// Whether `text` has a `*` outside quotes.
    pub fn is_in(text: &str) -> bool {
        unquoted(text).any(|(_, character)| character == '*')
    }

    pub fn contains(&self, instance: &AbsResourceInstance) -> bool {
        self.selects(known_steps(&instance.module), Some((&instance.resource, Slot::Known(&instance.key))))
    }

    /// Whether every instance of `resource` is selected.
    pub fn contains_resource(&self, resource: &AbsResource) -> bool {
        self.selects(
            known_steps(&resource.module),
            Some((&resource.resource, Slot::Known(&InstanceKey::None))),
        )
    }

    pub fn contains_module(&self, module: &ModuleInstance) -> bool {
        self.selects(known_steps(module), None)
    }

    /// Whether some instance of `resource` could be selected, whatever its keys turn out to be.
    pub fn may_contain_instance(&self, resource: &AbsResource) -> bool {
        self.selects(known_steps(&resource.module), Some((&resource.resource, Slot::Undecided)))
    }

    /// The same, whatever the keys of its modules turn out to be too.
    pub fn may_contain(&self, block: &ConfigResource) -> bool {
        let steps = block.module.names().iter().map(|name| (&**name, Slot::Undecided));
        self.selects(steps, Some((&block.resource, Slot::Undecided)))
    }

    fn selects<'a>(
        &self,
        modules: impl Iterator<Item = (&'a str, Slot<'a>)>,
        resource: Option<(&Resource, Slot<'_>)>,
    ) -> bool {
        let mut progress = Progress::start(&self.0);
        for (name, key) in modules {
            progress.read("module.");
            progress.read(name);
            if progress.ends_with(key) {
                return true;
            }
            progress.read(".");
        }
        resource.is_some_and(|(resource, key)| {
            progress.read(&resource.to_string());
            progress.ends_with(key)
        })
    }
}

fn known_steps(module: &ModuleInstance) -> impl Iterator<Item = (&str, Slot<'_>)> {
    module.steps().iter().map(|step| (&*step.name, Slot::Known(&step.key)))
}

/// Every position in a pattern that the text so far can lead to, so that no choice has to be taken back.
struct Progress<'a> {
    tokens: &'a [Token],
    is_reached: Vec<bool>,
}

impl<'a> Progress<'a> {
    fn start(tokens: &'a [Token]) -> Self {
        let mut progress = Progress { tokens, is_reached: vec![false; tokens.len() + 1] };
        progress.is_reached[0] = true;
        progress.pass_wildcards();
        progress
    }

    fn pass_wildcards(&mut self) {
        for (at, token) in self.tokens.iter().enumerate() {
            self.is_reached[at + 1] |= self.is_reached[at] && matches!(token, Token::Anything);
        }
    }

    fn advance(&mut self, may_be_skipped: bool, fits: impl Fn(&Token) -> bool) {
        for at in (0..=self.tokens.len()).rev() {
            let stays = may_be_skipped || matches!(self.tokens.get(at), Some(Token::Anything));
            let arrives = at > 0 && self.is_reached[at - 1] && fits(&self.tokens[at - 1]);
            self.is_reached[at] = (self.is_reached[at] && stays) || arrives;
        }
        self.pass_wildcards();
    }

    fn read(&mut self, text: &str) {
        for character in text.chars() {
            self.advance(false, |token| matches!(token, Token::Character(it) if *it == character));
        }
    }

    /// Reads a key, which the pattern may leave out, and tells whether the pattern is used up.
    fn ends_with(&mut self, slot: Slot<'_>) -> bool {
        self.advance(true, |token| match (token, slot) {
            (Token::Key(_) | Token::AnyKey, Slot::Undecided) => true,
            (Token::Key(wanted), Slot::Known(key)) => wanted == key,
            (Token::AnyKey, Slot::Known(key)) => !key.is_none(),
            _ => false,
        });
        self.is_reached[self.tokens.len()]
    }
}

/// The characters outside double quotes, with their offsets.
pub(crate) fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.char_indices().filter(move |&(_, character)| {
        let is_quote = character == '"' && !is_escaped;
        is_escaped = is_quoted && character == '\\' && !is_escaped;
        is_quoted ^= is_quote;
        !is_quoted && !is_quote
    })
}

impl FromStr for Pattern {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let invalid = |cause: &str| Diagnostic::error("Invalid address", format!("In {text:?}, {cause}."));
        let (mut tokens, mut rest) = (Vec::new(), text.trim());
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            tokens.push(match first {
                '*' => Token::Anything,
                '[' => {
                    let end = unquoted(rest).find(|(_, it)| *it == ']');
                    length = end.ok_or_else(|| invalid("a bracket is not closed"))?.0 + 1;
                    key(&rest[..length])
                        .ok_or_else(|| invalid("a key must be a whole number, a quoted string or a lone *"))?
                }
                '.' | '_' | '-' => Token::Character(first),
                _ if first.is_alphanumeric() => Token::Character(first),
                _ => return Err(invalid(&format!("{first:?} cannot be part of a name"))),
            });
            rest = &rest[length..];
        }
        Ok(Pattern(tokens.into()))
    }
}

fn key(bracketed: &str) -> Option<Token> {
    if bracketed == "[*]" {
        return Some(Token::AnyKey);
    }
    format!("a.b{bracketed}").parse::<AbsResourceInstance>().ok().map(|it| Token::Key(it.key))
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|token| match token {
            Token::Character(character) => write!(f, "{character}"),
            Token::Anything => f.write_str("*"),
            Token::Key(key) => key.fmt(f),
            Token::AnyKey => f.write_str("[*]"),
        })
    }
}

/// What `-target`, `-exclude` and `state list` take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Exact(Target),
    Wildcard(Pattern),
}

impl Selector {
    pub fn contains(&self, instance: &AbsResourceInstance) -> bool {
        match self {
            Selector::Exact(target) => target.contains(instance),
            Selector::Wildcard(pattern) => pattern.contains(instance),
        }
    }

    /// Whether every instance of `resource` is selected.
    pub fn contains_resource(&self, resource: &AbsResource) -> bool {
        match self {
            Selector::Exact(target) => target.contains_resource(resource),
            Selector::Wildcard(pattern) => pattern.contains_resource(resource),
        }
    }

    /// Whether everything in `module` is selected.
    pub fn contains_module(&self, module: &ModuleInstance) -> bool {
        match self {
            Selector::Exact(target) => target.contains_module(module),
            Selector::Wildcard(pattern) => pattern.contains_module(module),
        }
    }

    /// Whether some instance of `block` could be selected, whatever the keys turn out to be.
    pub fn may_contain(&self, block: &ConfigResource) -> bool {
        match self {
            Selector::Exact(target) => target.may_contain(block),
            Selector::Wildcard(pattern) => pattern.may_contain(block),
        }
    }

    /// The same, within one instance of its module.
    pub fn may_contain_instance(&self, resource: &AbsResource) -> bool {
        match self {
            Selector::Exact(Target::Instance(instance)) => instance.abs_resource() == *resource,
            Selector::Exact(target) => target.contains_resource(resource),
            Selector::Wildcard(pattern) => pattern.may_contain_instance(resource),
        }
    }

    /// Whether all instances of `block` are selected, whatever the keys turn out to be.
    pub fn contains_block(&self, block: &ConfigResource) -> bool {
        !self.has_keys() && self.may_contain(block)
    }

    pub fn has_keys(&self) -> bool {
        match self {
            Selector::Exact(Target::Instance(_)) => true,
            Selector::Exact(target) => target.module().steps().iter().any(|step| !step.key.is_none()),
            Selector::Wildcard(pattern) => {
                pattern.0.iter().any(|it| matches!(it, Token::Key(_) | Token::AnyKey))
            }
        }
    }
}

impl From<Target> for Selector {
    fn from(target: Target) -> Self {
        Selector::Exact(target)
    }
}

impl FromStr for Selector {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if Pattern::is_in(text) {
            text.parse().map(Selector::Wildcard)
        } else {
            text.parse().map(Selector::Exact)
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Selector::Exact(target) => target.fmt(f),
            Selector::Wildcard(pattern) => pattern.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESSES: [&str; 6] = [
        "a.web_blue[\"*\"]",
        "a.web_blue[\"db\"]",
        "a.web_green",
        "data.a.web",
        "module.m[0].a.db",
        "module.m[1].module.n.b.db[2]",
    ];

    #[test]
    fn a_wildcard_takes_any_part_of_an_address_but_none_of_a_key() {
        let expected: [(&str, &[usize]); 11] = [
            ("*", &[0, 1, 2, 3, 4, 5]),
            ("a.web_*", &[0, 1, 2]),
            ("a.web_blue[\"*\"]", &[0]),
            ("a.*[*]", &[0, 1]),
            ("*[\"db\"]", &[1]),
            ("*db*", &[4, 5]),
            ("*.web", &[3]),
            ("module.m[*].a.db", &[4]),
            ("module.m.*.db", &[4, 5]),
            ("module.*[1]", &[5]),
            ("a.web*x", &[]),
        ];
        for (text, positions) in expected {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.to_string(), text);
            let address = |at: usize| ADDRESSES[at].parse::<AbsResourceInstance>().unwrap();
            let found: Vec<_> = (0..ADDRESSES.len()).filter(|&at| selector.contains(&address(at))).collect();
            assert_eq!(found, positions, "{text}");
            assert!(found.iter().all(|&at| selector.may_contain(&address(at).config())), "{text}");
        }
    }

    #[test]
    fn a_faulty_pattern_is_refused() {
        for text in ["a.*[", "a.b[x*]", "a.*[\"x]", "a.* b", "a.*[1*]"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
