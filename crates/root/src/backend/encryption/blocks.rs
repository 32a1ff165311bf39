//! The blocks inside `encryption`, with later bodies laid over earlier ones.

use std::collections::{BTreeMap, HashSet};

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_store::KeyProvider;
use terrane_syntax::{Block, Body, BodySchema};

const METHODS: [&str; 2] = ["aes_gcm", "unencrypted"];

#[derive(Default)]
pub struct Blocks {
    /// Key providers and methods, by addresses such as `method.aes_gcm.main`.
    pub definitions: BTreeMap<String, Block>,
    /// Each target's blocks, in order. They stay apart, because `enforced` cannot be overridden.
    pub state: Vec<Block>,
    pub plan: Vec<Block>,
    pub remote_default: Vec<Block>,
    pub remote: BTreeMap<String, Vec<Block>>,
}

impl Blocks {
    pub fn merge(bodies: &[Body], diagnostics: &mut Diagnostics) -> Blocks {
        let schema =
            BodySchema::new().block("key_provider", &["type", "name"]).block("method", &["type", "name"]);
        let schema = schema.block("state", &[]).block("plan", &[]).block("remote_state_data_sources", &[]);
        let mut merged = Blocks::default();
        for body in bodies {
            for block in distinct_blocks(body, &schema, diagnostics) {
                match &*block.type_name {
                    "state" => merged.state.push(block),
                    "plan" => merged.plan.push(block),
                    "key_provider" => merged.define(block, &KeyProvider::KINDS, diagnostics),
                    "method" => merged.define(block, &METHODS, diagnostics),
                    _ => merged.add_remote(&block.body, diagnostics),
                }
            }
        }
        merged
    }

    fn define(&mut self, block: Block, kinds: &[&str], diagnostics: &mut Diagnostics) {
        let kind = &block.labels[0];
        if !kinds.contains(&&*kind.text) {
            let detail = format!(
                "terrane has no {} {:?}. It has {}.",
                block.type_name,
                kind.text,
                kinds.join(" and ")
            );
            diagnostics.push(Diagnostic::error("Unsupported encryption", detail).at(kind.span));
        }
        let overridden = |earlier: &mut Block| earlier.body = earlier.body.overridden_by(&block.body);
        self.definitions.entry(address(&block)).and_modify(overridden).or_insert(block);
    }

    fn add_remote(&mut self, body: &Body, diagnostics: &mut Diagnostics) {
        let schema = BodySchema::new().block("default", &[]).block("remote_state_data_source", &["name"]);
        for block in distinct_blocks(body, &schema, diagnostics) {
            match block.labels.first() {
                Some(name) => self.remote.entry(name.text.to_string()).or_default().push(block),
                None => self.remote_default.push(block),
            }
        }
    }
}

fn address(block: &Block) -> String {
    block
        .labels
        .iter()
        .fold(block.type_name.to_string(), |address, label| format!("{address}.{}", label.text))
}

fn distinct_blocks(body: &Body, schema: &BodySchema, diagnostics: &mut Diagnostics) -> Vec<Block> {
    let blocks = body.content(schema, diagnostics).blocks;
    diagnostics.extend(repeats(&blocks));
    blocks
}

pub fn repeats(blocks: &[Block]) -> impl Iterator<Item = Diagnostic> {
    let mut seen = HashSet::new();
    blocks.iter().filter(move |block| !seen.insert(address(block))).map(|block| {
        Diagnostic::error("Duplicate encryption block", format!("{} is declared twice.", address(block)))
            .at(block.span)
    })
}
