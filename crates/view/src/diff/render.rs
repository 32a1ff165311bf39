//! Draws a diff in the reference's layout.

use std::borrow::Cow;

use terrane_syntax::is_identifier;
use terrane_value::{Kind, Value, go_quote};

use super::{Blocks, Diff, Edit, Layout, Member, Shape};
use crate::style::{Paint, Style, counted, put};

/// These help to recognise an object, so they are shown even when they do not change.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// The nesting level.
    pub depth: usize,
    pub show_unchanged: bool,
    /// Leaves out the `-> null` of a removed value.
    pub(super) no_null_suffix: bool,
    /// The enclosing collection forces a replacement, and each member says so for it.
    pub(super) forces_replacement: bool,
}

impl Options {
    pub fn showing_unchanged(show_unchanged: bool) -> Self {
        Options { show_unchanged, ..Options::default() }
    }

    pub(super) fn inside(self) -> Self {
        Options { depth: self.depth + 1, ..Options::showing_unchanged(self.show_unchanged) }
    }

    pub(super) fn without_null_suffix(self) -> Self {
        Options { no_null_suffix: true, ..self }
    }

    fn in_full(self) -> Self {
        Options { show_unchanged: true, ..self }
    }
}

pub(crate) struct Renderer<'o> {
    pub out: &'o mut String,
    pub style: Style,
    /// Whether there is a column of `+`, `-` and `~`. A state has none.
    pub symbols: bool,
}

impl Renderer<'_> {
    pub fn diff(&mut self, diff: &Diff<'_>, options: Options) {
        match &diff.shape {
            Shape::Primitive { before, after } => self.primitive(diff, *before, *after, options),
            Shape::Sensitive { plain, .. } if self.style.show_sensitive => self.diff(plain, options),
            Shape::Sensitive { is_block: false, .. } => self.placeholder("(sensitive value)", diff, options),
            Shape::Sensitive { is_block: true, .. } => self.sensitive_block(diff, options),
            Shape::WriteOnly => self.placeholder("(write-only attribute)", diff, options),
            Shape::Unknown(before) => {
                if let Some(before) = before {
                    self.diff(before, options.without_null_suffix());
                    self.arrow();
                }
                self.out.push_str("(known after apply)");
                self.replacement_note(diff, options);
            }
            Shape::TypeChange(sides) => {
                self.diff(&sides[0], options.without_null_suffix());
                self.arrow();
                self.diff(&sides[1], options.without_null_suffix());
            }
            Shape::Object(members, _) | Shape::Map(members, _) if members.is_empty() => {
                self.placeholder("{}", diff, options);
            }
            Shape::List(elements, _) | Shape::Set(elements, _) if elements.is_empty() => {
                self.placeholder("[]", diff, options);
            }
            Shape::Object(members, layout) => self.object(diff, members, *layout, options),
            Shape::Map(members, layout) => self.map(diff, members, *layout, options),
            Shape::List(elements, layout) => self.list(diff, elements, *layout, options),
            Shape::Set(elements, layout) => self.set(diff, elements, *layout, options),
            Shape::Block { attributes, blocks } => self.block(diff, attributes, blocks, options),
        }
    }

    /// Starts a line: the indentation, and the symbol of `edit`.
    pub fn margin(&mut self, depth: usize, edit: Edit) {
        self.out.extend(std::iter::repeat_n("    ", depth));
        let (paint, symbol) = match edit {
            _ if !self.symbols => return,
            Edit::Keep => return self.out.push_str("    "),
            Edit::Add => (Paint::Green, "+"),
            Edit::Remove => (Paint::Red, "-"),
            Edit::Change => (Paint::Yellow, "~"),
        };
        self.out.push_str("  ");
        self.painted(paint, symbol);
        self.out.push(' ');
    }

    pub(super) fn painted(&mut self, paint: Paint, text: &str) {
        self.out.push_str(&self.style.tint(paint, text));
    }

    pub(super) fn arrow(&mut self) {
        self.painted(Paint::Yellow, " -> ");
    }

    pub(super) fn null_suffix(&mut self, diff: &Diff<'_>, options: Options) {
        if diff.edit == Edit::Remove && !options.no_null_suffix {
            self.painted(Paint::Dim, " -> null");
        }
    }

    pub(super) fn replacement_note(&mut self, diff: &Diff<'_>, options: Options) {
        if diff.forces_replacement || options.forces_replacement {
            self.painted(Paint::Red, " # forces replacement");
        }
    }

    pub(super) fn placeholder(&mut self, text: &str, diff: &Diff<'_>, options: Options) {
        self.out.push_str(text);
        self.null_suffix(diff, options);
        self.replacement_note(diff, options);
    }

    fn primitive(
        &mut self,
        diff: &Diff<'_>,
        before: Option<&Value>,
        after: Option<&Value>,
        options: Options,
    ) {
        if self.structured_string(
            diff,
            before.and_then(Value::as_str),
            after.and_then(Value::as_str),
            options,
        ) {
            return;
        }
        if diff.edit != Edit::Add {
            self.literal(before);
        }
        if diff.edit == Edit::Change {
            self.arrow();
        }
        if matches!(diff.edit, Edit::Add | Edit::Change) {
            self.literal(after);
        }
        self.placeholder("", diff, options);
    }

    fn literal(&mut self, value: Option<&Value>) {
        match value.map(Value::kind) {
            Some(Kind::String(text)) => self.out.push_str(&go_quote(text)),
            Some(Kind::Number(number)) => put!(self.out, "{number}"),
            Some(Kind::Bool(value)) => put!(self.out, "{value}"),
            _ => self.painted(Paint::Dim, "null"),
        }
    }

    fn open(&mut self, bracket: char, diff: &Diff<'_>, options: Options) {
        self.out.push(bracket);
        self.replacement_note(diff, options);
        self.out.push('\n');
    }

    /// Opens a collection. If its members are nested objects, they say what forces a replacement.
    fn open_collection(
        &mut self,
        bracket: char,
        diff: &Diff<'_>,
        layout: Layout,
        options: Options,
    ) -> Options {
        if layout == Layout::Nested {
            put!(self.out, "{bracket}\n");
            return Options { forces_replacement: diff.forces_replacement, ..options.inside() };
        }
        self.open(bracket, diff, options);
        options.inside()
    }

    fn close(&mut self, bracket: char, diff: &Diff<'_>, options: Options) {
        self.margin(options.depth, Edit::Keep);
        self.out.push(bracket);
        self.null_suffix(diff, options);
    }

    fn comment(&mut self, depth: usize, text: &str) {
        self.margin(depth, Edit::Keep);
        self.painted(Paint::Dim, text);
        self.out.push('\n');
    }

    fn hidden(&mut self, count: usize, noun: &str, depth: usize) {
        if count > 0 {
            self.comment(depth, &format!("# ({} hidden)", counted(count, &format!("unchanged {noun}"))));
        }
    }

    /// One member on lines of its own. `label` precedes the value and `end` follows it.
    fn line(&mut self, label: std::fmt::Arguments<'_>, diff: &Diff<'_>, end: &str, options: Options) {
        self.sensitivity_warning(diff, options.depth);
        self.margin(options.depth, diff.edit);
        put!(self.out, "{label}");
        self.diff(diff, options);
        self.out.push_str(end);
    }

    fn element(&mut self, diff: &Diff<'_>, options: Options) {
        self.line(format_args!(""), diff, ",\n", options.without_null_suffix());
    }

    fn sensitivity_warning(&mut self, diff: &Diff<'_>, depth: usize) {
        let Shape::Sensitive { before, after, is_block, ref plain } = diff.shape else { return };
        if before == after || diff.edit != Edit::Change {
            return;
        }
        let subject = if is_block { "block" } else { "attribute value" };
        let (first, second) = if before {
            ("no longer be marked as sensitive", "after applying this change.")
        } else {
            ("be marked as sensitive and will not", "display in UI output after applying this change.")
        };
        let indent = "    ".repeat(depth);
        let warning = self.style.tint(Paint::Yellow, "Warning");
        let unchanged = if plain.edit == Edit::Keep { " The value is unchanged." } else { "" };
        put!(
            self.out,
            "{indent}  # {warning}: this {subject} will {first}\n{indent}  # {second}{unchanged}\n"
        );
    }

    fn sensitive_block(&mut self, diff: &Diff<'_>, options: Options) {
        self.open('{', diff, options);
        for line in [
            "At least one attribute in this block is (or was) sensitive,",
            "so its contents will not be displayed.",
        ] {
            self.margin(options.depth, Edit::Keep);
            put!(self.out, "  # {line}\n");
        }
        self.close('}', diff, options.without_null_suffix());
    }

    fn attributes(&mut self, members: &[Member<'_>], options: Options) {
        let names: Vec<Cow<'_, str>> = members
            .iter()
            .map(
                |(name, _)| if is_identifier(name) { Cow::Borrowed(&***name) } else { go_quote(name).into() },
            )
            .collect();
        // The reference measures names in bytes, and pads them in characters.
        let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
        let mut unchanged = 0;
        for (name, (_, member)) in names.iter().zip(members) {
            let options = if IDENTIFYING.contains(&&**name) { options.in_full() } else { options };
            if member.edit == Edit::Keep && !options.show_unchanged {
                unchanged += 1;
            } else {
                self.line(format_args!("{} = ", padded(name, width)), member, "\n", options);
            }
        }
        self.hidden(unchanged, "attribute", options.depth);
    }

    fn object(&mut self, diff: &Diff<'_>, members: &[Member<'_>], layout: Layout, options: Options) {
        self.open('{', diff, options);
        self.attributes(members, Options { no_null_suffix: layout == Layout::Plain, ..options.inside() });
        self.close('}', diff, options);
    }

    fn map(&mut self, diff: &Diff<'_>, members: &[Member<'_>], layout: Layout, options: Options) {
        let inside = self.open_collection('{', diff, layout, options);
        let inside =
            Options { no_null_suffix: layout == Layout::Nested || diff.edit == Edit::Remove, ..inside };
        let keys: Vec<String> = members.iter().map(|(key, _)| go_quote(key)).collect();
        let width = keys.iter().map(String::len).max().filter(|_| layout == Layout::Plain).unwrap_or(0);
        let mut unchanged = 0;
        for (key, (_, member)) in keys.iter().zip(members) {
            if member.edit == Edit::Keep && !options.show_unchanged {
                unchanged += 1;
            } else {
                let end = if matches!(member.shape, Shape::Object(..)) { ",\n" } else { "\n" };
                self.line(format_args!("{} = ", padded(key, width)), member, end, inside);
            }
        }
        self.hidden(unchanged, "element", inside.depth);
        self.close('}', diff, options);
    }

    /// A list of values shows one unchanged element on each side of a change.
    fn list(&mut self, diff: &Diff<'_>, elements: &[Diff<'_>], layout: Layout, options: Options) {
        self.open('[', diff, options);
        let inside = options.inside();
        let changes = |position: Option<usize>| {
            position.and_then(|position| elements.get(position)).is_some_and(|it| it.edit != Edit::Keep)
        };
        let mut unchanged = 0;
        for (position, element) in elements.iter().enumerate() {
            let is_context =
                layout == Layout::Plain && (changes(position.checked_sub(1)) || changes(Some(position + 1)));
            if element.edit == Edit::Keep && !options.show_unchanged && !is_context {
                unchanged += 1;
                continue;
            }
            if layout == Layout::Plain {
                self.hidden(std::mem::take(&mut unchanged), "element", inside.depth);
            }
            self.element(element, if element.edit == Edit::Keep { inside.in_full() } else { inside });
        }
        self.hidden(unchanged, "element", inside.depth);
        self.close(']', diff, options);
    }

    fn set(&mut self, diff: &Diff<'_>, elements: &[Diff<'_>], layout: Layout, options: Options) {
        let inside = self.open_collection('[', diff, layout, options);
        let mut unchanged = 0;
        for element in elements {
            if element.edit == Edit::Keep && !options.show_unchanged {
                unchanged += 1;
            } else {
                self.element(element, inside);
            }
        }
        self.hidden(unchanged, "element", inside.depth);
        self.close(']', diff, options);
    }

    fn block(&mut self, diff: &Diff<'_>, attributes: &[Member<'_>], blocks: &[Blocks<'_>], options: Options) {
        if attributes.is_empty() && blocks.is_empty() {
            return self.placeholder("{}", diff, options.without_null_suffix());
        }
        self.open('{', diff, options);
        let inside = options.inside();
        self.attributes(attributes, inside);
        let unchanged = blocks.iter().map(|blocks| self.blocks(blocks, !attributes.is_empty(), inside)).sum();
        if unchanged > 0 {
            self.out.push('\n');
            self.hidden(unchanged, "block", inside.depth);
        }
        self.close('}', diff, options.without_null_suffix());
    }

    /// Returns how many are hidden.
    fn blocks(&mut self, blocks: &Blocks<'_>, mut set_apart: bool, options: Options) -> usize {
        let options = Options { forces_replacement: blocks.forces_replacement, ..options };
        let mut unchanged = 0;
        for (label, block) in &blocks.items {
            if block.edit == Edit::Keep && !options.show_unchanged {
                unchanged += 1;
                continue;
            }
            if std::mem::take(&mut set_apart) {
                self.out.push('\n');
            }
            let label = label.map(|label| format!(" {}", go_quote(label))).unwrap_or_default();
            self.line(format_args!("{}{label} ", blocks.name), block, "\n", options);
        }
        unchanged
    }
}

/// Pads by hand, because a format's width cannot exceed 65,535.
pub(crate) fn padded(text: &str, width: usize) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| {
        f.write_str(text)?;
        (text.chars().count()..width).try_for_each(|_| f.write_str(" "))
    })
}
