//! One finding, and a collection of them.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// What a diagnostic is about, for code that treats some apart. Nothing may decide by its words, which can change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Other,
    /// A required argument or block is absent, which may only be because the parser skipped it.
    Missing,
    /// A module's author has deprecated a variable or an output that is used.
    Deprecation,
    /// A validation, precondition or postcondition does not hold.
    FailedCondition,
    /// An assertion of a `check` block does not hold.
    FailedCheck,
    /// A `-target`, `-exclude` or `-replace` selects nothing.
    UnmatchedAddress,
    /// A provider crashed or did not start, so every call to it fails alike.
    ProviderGone,
    /// An interrupted apply may have made objects that the state lacks.
    Unrecorded,
    /// A count, keys or an import's argument depend on values that only an apply can give.
    UnknownUntilApply,
}

/// A second place that explains a diagnostic, such as an earlier declaration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// What a reference held when an expression failed: `var.n` and `is 3`. Never a sensitive value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExpressionValue {
    pub traversal: String,
    pub statement: String,
}

/// An error or a warning. Boxed, so that a `Result` that carries one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<Content>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Content {
    pub severity: Severity,
    pub kind: Kind,
    pub summary: String,
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
    pub span: Option<Span>,
    pub labels: Vec<Label>,
    /// The object that was being worked on, such as a resource instance.
    pub address: Option<String>,
    /// The folder of the root that it is about, in a run over several.
    pub root: Option<String>,
    pub values: Vec<ExpressionValue>,
}

impl Diagnostic {
    pub fn new(severity: Severity, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Diagnostic(Box::new(Content {
            severity,
            kind: Kind::Other,
            summary: summary.into(),
            detail: detail.into(),
            hint: None,
            span: None,
            labels: Vec::new(),
            address: None,
            root: None,
            values: Vec::new(),
        }))
    }

    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(Severity::Error, summary, detail)
    }

    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary, detail)
    }

    #[must_use]
    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    #[must_use]
    pub fn at(mut self, span: Span) -> Self {
        if !span.is_nowhere() {
            self.span = Some(span);
        }
        self
    }

    /// Gives the diagnostic a place unless it has one.
    #[must_use]
    pub fn or_at(self, span: Span) -> Self {
        if self.span.is_some() { self } else { self.at(span) }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    #[must_use]
    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        if hint.is_some() {
            self.0.hint = hint;
        }
        self
    }

    #[must_use]
    pub fn label(mut self, span: Span, message: impl Into<String>) -> Self {
        if !span.is_nowhere() {
            self.labels.push(Label { span, message: message.into() });
        }
        self
    }

    /// Names the object that was being worked on, unless one is named.
    #[must_use]
    pub fn about(mut self, address: impl ToString) -> Self {
        self.address.get_or_insert_with(|| address.to_string());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl std::ops::Deref for Diagnostic {
    type Target = Content;
    fn deref(&self) -> &Content {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Content {
        &mut self.0
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(root) = &self.root {
            write!(f, "in {root}: ")?;
        }
        if let Some(span) = self.span {
            write!(f, "{span}: ")?;
        }
        f.write_str(&self.summary)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}

/// Diagnostics in the order they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    pub fn error_count(&self) -> usize {
        self.0.iter().filter(|d| d.is_error()).count()
    }

    /// Keeps the error of `result`, if any, and returns its value.
    pub fn absorb<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|error| self.0.extend(error.into())).ok()
    }

    /// Names the root that they are about, unless one is named.
    #[must_use]
    pub fn in_root(mut self, name: &str) -> Self {
        self.0.iter_mut().for_each(|diagnostic| _ = diagnostic.root.get_or_insert_with(|| name.to_owned()));
        self
    }

    /// Drops exact repeats, which instances of one block often produce.
    pub fn remove_repeats(&mut self) {
        let mut seen = std::collections::HashSet::new();
        self.0.retain(|diagnostic| seen.insert(diagnostic.clone()));
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = Vec<Diagnostic>;
    fn deref(&self) -> &Vec<Diagnostic> {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Vec<Diagnostic> {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(iter: I) -> Self {
        Diagnostics(iter.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;
    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl std::fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}
