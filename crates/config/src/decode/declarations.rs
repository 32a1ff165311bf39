//! The top-level blocks of a module, each with the blocks that override it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_syntax::{Block, Body, BodySchema};

use super::{Arguments, File, duplicate};
use crate::{Local, Name};

static TOP_LEVEL: LazyLock<BodySchema> = LazyLock::new(|| {
    let unlabelled = ["terraform", "language", "required_providers", "locals", "moved", "import", "removed"];
    let named = ["provider", "variable", "output", "module", "check"];
    let schema = unlabelled.into_iter().fold(BodySchema::new(), |schema, kind| schema.block(kind, &[]));
    let schema = named.into_iter().fold(schema, |schema, kind| schema.block(kind, &["name"]));
    ["resource", "data", "ephemeral", "action"]
        .into_iter()
        .fold(schema, |schema, kind| schema.block(kind, &["type", "name"]))
});

static QUERY_LEVEL: LazyLock<BodySchema> = LazyLock::new(|| {
    let schema = BodySchema::new().block("list", &["type", "name"]).block("locals", &[]);
    schema.block("provider", &["name"]).block("variable", &["name"])
});

/// A block, and those in override files that change it.
pub(super) struct Declaration {
    pub block: Block,
    pub overrides: Vec<Body>,
}

impl Declaration {
    pub fn plain(block: Block) -> Declaration {
        Declaration { block, overrides: Vec::new() }
    }

    pub fn name(&self) -> Name {
        self.block.labels.last().map(|label| label.text.clone()).unwrap_or_default()
    }

    pub fn body(&self) -> Body {
        self.overrides.iter().fold(self.block.body.clone(), |base, other| base.overridden_by(other))
    }

    pub fn merged(&self) -> Block {
        Block { body: self.body(), ..self.block.clone() }
    }

    /// The `lifecycle` block, given the merged body's. Unlike other blocks, it merges argument by argument.
    pub fn lifecycle(&self, merged: Option<&Block>) -> Option<Body> {
        if self.overrides.is_empty() {
            return merged.map(|block| block.body.clone());
        }
        let layers = std::iter::once(&self.block.body).chain(&self.overrides);
        layers.filter_map(|body| lifecycle_in(body).next()).reduce(|base, other| base.overridden_by(&other))
    }
}

fn lifecycle_in(body: &Body) -> impl Iterator<Item = Body> + use<> {
    let (content, _) =
        body.partial_content(&BodySchema::new().block("lifecycle", &[]), &mut Diagnostics::new());
    content.blocks.into_iter().map(|block| block.body)
}

/// A block's type and its address among the blocks of that type.
type Key = (Name, String);

#[derive(Default)]
pub(super) struct Declarations {
    blocks: Vec<Declaration>,
    positions: FxHashMap<Key, usize>,
    pub locals: BTreeMap<Name, Local>,
    /// The `terraform` blocks, and whether each is in an override file.
    pub settings: Vec<(Block, bool)>,
    /// The `language` blocks, likewise.
    pub language: Vec<(Block, bool)>,
}

impl Declarations {
    /// `files` has the override files last.
    pub fn gather(files: &[File], diags: &mut Diagnostics) -> Declarations {
        let mut found = Declarations::default();
        for file in files {
            let schema = if crate::is_query_file(&file.name) { &QUERY_LEVEL } else { &TOP_LEVEL };
            let blocks = file.body.content(schema, diags).blocks;
            found.blocks.reserve(blocks.len());
            found.positions.reserve(blocks.iter().filter(|block| !block.labels.is_empty()).count());
            for block in blocks {
                match &*block.type_name {
                    "terraform" => found.settings.push((block, file.is_override)),
                    "language" => found.language.push((block, file.is_override)),
                    "required_providers" => diags.push(
                        Diagnostic::error("Invalid required_providers block", "This block is misplaced.")
                            .at(block.type_span)
                            .hint("Put it inside a terraform block."),
                    ),
                    "locals" => found.add_locals(&block, file.is_override, diags),
                    _ if file.is_override => found.add_override(block, diags),
                    _ => found.add(block, diags),
                }
            }
        }
        found
    }

    pub fn of_type(&self, type_name: &str) -> impl Iterator<Item = &Declaration> {
        self.blocks.iter().filter(move |it| &*it.block.type_name == type_name)
    }

    fn add(&mut self, block: Block, diags: &mut Diagnostics) {
        if !block.labels.is_empty() {
            let key = key_of(&block);
            match self.positions.get(&key) {
                Some(&first) => diags.push(repeated(&block, &key.1, &self.blocks[first].block)),
                None => _ = self.positions.insert(key, self.blocks.len()),
            }
        }
        self.blocks.push(Declaration::plain(block));
    }

    fn add_override(&mut self, block: Block, diags: &mut Diagnostics) {
        let kind = &block.type_name;
        if block.labels.is_empty() || &**kind == "check" {
            let detail = format!("A {kind} block can appear only in a normal file, not in an override file.");
            return diags
                .push(Diagnostic::error(format!("Cannot override '{kind}' blocks"), detail).at(block.span));
        }
        let key = key_of(&block);
        match self.positions.get(&key) {
            Some(&position) => {
                check_override(&block.body, diags);
                self.blocks[position].overrides.push(block.body);
            }
            // A default provider configuration exists even when it is not written.
            None if &**kind == "provider" && !key.1.contains('.') => self.add(block, diags),
            None => {
                let others = self.positions.keys().filter(|other| other.0 == key.0).map(|other| &other.1);
                diags
                    .push(missing_base(kind, &key.1).at(block.span).maybe_hint(did_you_mean(&key.1, others)));
            }
        }
    }

    fn add_locals(&mut self, block: &Block, is_override: bool, diags: &mut Diagnostics) {
        for attribute in block.body.just_attributes(diags) {
            let (name, span) = (attribute.name, attribute.span);
            super::check_name(&name, attribute.name_span, "local value", diags);
            match (self.locals.get(&name), is_override) {
                (Some(first), false) => {
                    let subject = format!("The local value {name:?}");
                    diags.push(duplicate("Duplicate local value definition", &subject, first.span, span));
                }
                (None, true) => diags.push(missing_base("local value", &name).at(span)),
                _ => {
                    let local = Local {
                        name: name.clone(),
                        expr: attribute.expr,
                        span,
                        constant: Default::default(),
                    };
                    self.locals.insert(name, local);
                }
            }
        }
    }
}

fn key_of(block: &Block) -> Key {
    let mut parts: Vec<&str> = block.labels.iter().map(|label| &*label.text).collect();
    let alias = (&*block.type_name == "provider").then(|| {
        let ignored = &mut Diagnostics::new();
        block.body.partial_content(&BodySchema::new().optional("alias"), ignored).0.string("alias", ignored)
    });
    parts.extend(alias.as_ref().and_then(Option::as_deref));
    (block.type_name.clone(), parts.join("."))
}

fn repeated(block: &Block, address: &str, first: &Block) -> Diagnostic {
    let kind = &*block.type_name;
    let summary = match kind {
        "variable" => "Duplicate variable declaration".into(),
        "output" => "Duplicate output definition".into(),
        "module" => "Duplicate module call".into(),
        "provider" => "Duplicate provider configuration".into(),
        _ => format!("Duplicate {kind} {:?} configuration", block.labels[0].text),
    };
    duplicate(summary, &format!("The {kind} block {address:?}"), first.span, block.span)
}

fn missing_base(kind: &str, address: &str) -> Diagnostic {
    let detail = format!("An override file can only change what exists, and there is no {kind} {address:?}.");
    Diagnostic::error(format!("Missing base {kind} to override"), detail).of_kind(terrane_diag::Kind::Missing)
}

/// Dependencies and conditions cannot be overridden.
fn check_override(body: &Body, diags: &mut Diagnostics) {
    let conditions = ["validation", "precondition", "postcondition"];
    let schema = conditions.into_iter().fold(BodySchema::new(), |schema, kind| schema.block(kind, &[]));
    let schema = schema.optional("depends_on");
    for body in std::iter::once(body.clone()).chain(lifecycle_in(body)) {
        let (content, _) = body.partial_content(&schema, &mut Diagnostics::new());
        for block in &content.blocks {
            let kind = &block.type_name;
            let detail = format!("An override file cannot hold {kind} blocks.");
            diags.push(Diagnostic::error(format!("Can't override {kind} blocks"), detail).at(block.span));
        }
        if let Some(first) = content.expr("depends_on").and_then(|list| list.as_list()?.first()) {
            let detail = "The depends_on argument may not be overridden.";
            diags.push(Diagnostic::error("Unsupported override", detail).at(first.span));
        }
    }
}
