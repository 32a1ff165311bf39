//! From a target's block to its methods, and from those to their key providers.

use std::collections::HashMap;
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_environment::Environment;
use terrane_lang::{Evaluator, FunctionContext, Scope};
use terrane_store::{Cipher, Encryption, KeyProvider, Method};
use terrane_syntax::{Block, BodySchema, Content, Expr, IndexKey, StepKind, Traversal};
use terrane_value::{Type, Value};

use super::blocks::{Blocks, repeats};

const LONGEST_CHAIN: usize = 100;

pub struct Resolver<'a> {
    environment: &'a Environment,
    evaluator: &'a Evaluator<'a>,
    blocks: &'a Blocks,
    /// Shared between targets, so that each key is derived once.
    key_providers: HashMap<String, Arc<KeyProvider>>,
}

/// Adds references to key providers and methods, each of which evaluates to its own address.
struct Addresses<'a>(&'a dyn Scope);

impl Scope for Addresses<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if !matches!(&*traversal.root, "key_provider" | "method") {
            return self.0.resolve(traversal);
        }
        let address =
            traversal.steps.iter().fold(traversal.root.to_string(), |address, step| match &step.kind {
                StepKind::Attr(name) | StepKind::Index(IndexKey::String(name)) => format!("{address}.{name}"),
                StepKind::Index(_) => format!("{address}[...]"),
            });
        Ok((Value::string(address), traversal.steps.len()))
    }
}

fn invalid(span: Span, detail: impl Into<String>) -> Diagnostics {
    Diagnostic::error("Invalid encryption configuration", detail).at(span).into()
}

fn content(block: &Block, schema: &BodySchema) -> Result<Content, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let content = block.body.content(schema, &mut diagnostics);
    diagnostics.extend(repeats(&content.blocks));
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(content) }
}

impl<'a> Resolver<'a> {
    pub fn new(environment: &'a Environment, evaluator: &'a Evaluator<'a>, blocks: &'a Blocks) -> Self {
        Resolver { environment, evaluator, blocks, key_providers: HashMap::new() }
    }

    /// `layers` are the blocks of one target, of which the later override the earlier.
    pub fn cipher(
        &mut self,
        subject: &'static str,
        layers: &[Block],
    ) -> Result<Option<Arc<dyn Cipher>>, Diagnostics> {
        let Some(last) = layers.last() else { return Ok(None) };
        let schema = BodySchema::new().optional("method").block("fallback", &[]);
        let (mut is_enforced, mut method, mut fallback) = (false, None, None);
        for layer in layers {
            let mut layer = content(layer, &schema.clone().optional("enforced"))?;
            if let Some(enforced) = layer.attribute("enforced") {
                is_enforced |= self.evaluator.eval_as(&enforced.expr, &Type::Bool)?.as_bool() == Some(true);
            }
            method = layer.attribute("method").cloned().or(method);
            fallback = layer.blocks.pop().or(fallback);
        }
        let missing = |span| invalid(span, "A \"method\" is required, here or in TF_ENCRYPTION.");
        let method = self.method(&method.ok_or_else(|| missing(last.span))?.expr)?;
        let mut fallbacks = Vec::new();
        while let Some(block) = fallback {
            let mut inner = content(&block, &schema)?;
            fallbacks.push(self.method(&inner.attribute("method").ok_or_else(|| missing(block.span))?.expr)?);
            fallback = inner.blocks.pop();
        }
        if is_enforced
            && fallbacks.iter().chain([&method]).any(|method| matches!(method, Method::Unencrypted))
        {
            return Err(invalid(
                last.span,
                "Encryption is enforced, so the \"unencrypted\" method is forbidden.",
            ));
        }
        Ok(Some(Arc::new(Encryption { subject, method, fallbacks })))
    }

    /// The address and the block that `expr` refers to.
    fn follow(&self, expr: &Expr, block_type: &str) -> Result<(&'a String, &'a Block), Diagnostics> {
        let value =
            Evaluator::new(&Addresses(self.evaluator.scope()), &FunctionContext::default()).eval(expr)?;
        let (address, definitions) = (value.as_str().unwrap_or_default(), &self.blocks.definitions);
        definitions.get_key_value(address).filter(|(_, block)| &*block.type_name == block_type).ok_or_else(
            || {
                let detail = format!(
                    "This must refer to a declared {block_type} block, as in {block_type}.TYPE.NAME."
                );
                let error = Diagnostic::error(format!("Reference to undeclared {block_type}"), detail);
                error.at(expr.span).maybe_hint(did_you_mean(address, definitions.keys())).into()
            },
        )
    }

    fn method(&mut self, reference: &Expr) -> Result<Method, Diagnostics> {
        let (_, block) = self.follow(reference, "method")?;
        if &*block.labels[0].text == "unencrypted" {
            return content(block, &BodySchema::new()).map(|_| Method::Unencrypted);
        }
        let settings = content(block, &BodySchema::new().optional("keys").optional("aad"))?;
        let keys = settings
            .attribute("keys")
            .ok_or_else(|| invalid(block.span, "The argument \"keys\" is required."))?;
        let keys = self.key_provider(&keys.expr, 0)?;
        if ![16, 24, 32].contains(&keys.key_length()) {
            return Err(invalid(block.span, "AES-GCM needs a key of 16, 24 or 32 bytes."));
        }
        let associated_data =
            settings.attribute("aad").map_or(Ok(Vec::new()), |bytes| self.bytes(&bytes.expr))?;
        Ok(Method::AesGcm { keys, associated_data })
    }

    fn bytes(&self, expr: &Expr) -> Result<Vec<u8>, Diagnostics> {
        let list = self.evaluator.eval_as(expr, &Type::list(Type::Number))?;
        let bytes: Option<_> =
            list.children().iter().map(|number| number.as_i64()?.try_into().ok()).collect();
        bytes
            .filter(|_| list.is_known())
            .ok_or_else(|| invalid(expr.span, "A list of numbers from 0 to 255 is required."))
    }

    fn key_provider(&mut self, reference: &Expr, depth: usize) -> Result<Arc<KeyProvider>, Diagnostics> {
        let (address, block) = self.follow(reference, "key_provider")?;
        if let Some(known) = self.key_providers.get(address) {
            return Ok(known.clone());
        }
        if depth > LONGEST_CHAIN {
            return Err(invalid(
                block.span,
                format!("The chain of key providers is a cycle, or exceeds the limit of {LONGEST_CHAIN}."),
            ));
        }
        let (kind, name) = (&block.labels[0].text, &block.labels[1].text);
        let (chain, rest) =
            block.body.partial_content(&BodySchema::new().optional("chain"), &mut Diagnostics::new());
        let chain =
            chain.attribute("chain").map(|chain| self.key_provider(&chain.expr, depth + 1)).transpose()?;
        let settings = self.evaluator.decode(&rest, &KeyProvider::schema(kind))?;
        let created = KeyProvider::new(self.environment, kind, name, &settings, chain)
            .map_err(|cause| invalid(block.span, format!("In {address}, {cause}.")))?;
        if let Some(other) =
            self.key_providers.values().find(|other| other.stored_as() == created.stored_as())
        {
            return Err(invalid(
                block.span,
                format!("{address} has the same metadata alias as {}.", other.address()),
            ));
        }
        Ok(self.key_providers.entry(address.clone()).or_insert(Arc::new(created)).clone())
    }
}
