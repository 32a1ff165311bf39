//! What names mean during a walk.

use terrane_addr::{InstanceKey, ModuleInstance, Reference, Referenceable, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_lang::functions::FileQuery;
use terrane_lang::{Budget, Evaluator, Memo, ProviderCall, ProviderFunction, Scope};
use terrane_syntax::{Expr, Traversal};
use terrane_value::{Marks, Value};

use super::{FIRST_FRAME, FrameId, Repeat, Walk};
use crate::graph::{ModuleId, NodeId, NodeKind, ROOT};

/// Where an expression is evaluated.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub module: ModuleId,
    pub frame: FrameId,
    pub repeat: Repeat,
    /// The node whose conditions or provisioners are evaluated, and the value that it is about to have.
    own: Option<(NodeId, Value)>,
    /// The node whose value this gives, if the files that it reads matter to a plan.
    reader: Option<NodeId>,
    /// The instance that triggers the action whose arguments are evaluated.
    caller: Option<Value>,
    /// A module instance that is no longer declared. `frame` then means nothing.
    departed: Option<ModuleInstance>,
}

impl Place {
    pub fn new(module: ModuleId, frame: FrameId) -> Self {
        Place { module, frame, repeat: Repeat::None, own: None, reader: None, caller: None, departed: None }
    }

    pub fn departed(module: ModuleId, address: &ModuleInstance) -> Self {
        Place { departed: Some(address.clone()), ..Place::new(module, FIRST_FRAME) }
    }

    pub fn is_departed(&self) -> bool {
        self.departed.is_some()
    }

    pub fn called_by(self, caller: Option<Value>) -> Self {
        Place { caller, ..self }
    }

    pub fn root() -> Self {
        Place::new(ROOT, FIRST_FRAME)
    }

    pub fn repeating(self, repeat: Repeat) -> Self {
        Place { repeat, ..self }
    }

    pub fn read_for(self, node: NodeId) -> Self {
        Place { reader: Some(node), ..self }
    }

    pub fn with_self(self, node: NodeId, value: Value) -> Self {
        Place { own: Some((node, value)), ..self }
    }
}

struct PlacedScope<'w, 'a> {
    walk: &'w Walk<'a>,
    place: Place,
}

impl Walk<'_> {
    pub fn at<R>(&self, place: Place, work: impl FnOnce(&Evaluator<'_>) -> R) -> R {
        work(&Evaluator::new(&PlacedScope { walk: self, place }, &self.functions))
    }

    /// [`Walk::at`] for one of several instances that share `memo`.
    pub fn among<R>(&self, place: Place, memo: &Memo, work: impl FnOnce(&Evaluator<'_>) -> R) -> R {
        work(&Evaluator::new(&PlacedScope { walk: self, place }, &self.functions).with_memo(memo))
    }
}

impl Scope for PlacedScope<'_, '_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if let Some(node) = self.walk.graph.named_value(self.place.module, traversal)
            && !self.place.is_departed()
        {
            return Ok((self.value(node), 1));
        }
        let reference = Reference::from_traversal(traversal)?;
        let Some(node) = self.walk.graph.referent(self.place.module, &reference)? else {
            let value = self.symbol(&reference.subject).map_err(|error| error.at(reference.span))?;
            return Ok((value, reference.consumed));
        };
        if let Some(address) = &self.place.departed {
            return Ok((self.walk.departed_value(node, address), reference.consumed));
        }
        Ok(match &reference.subject {
            Referenceable::Resource { key, .. } => self.resource(node, key, reference.consumed),
            Referenceable::ModuleCall { key, .. } => self.module_call(node, key, reference.consumed),
            _ => (self.value(node), reference.consumed),
        })
    }

    fn admit(&self, argument: &Expr) -> Result<(), Diagnostics> {
        match self.walk.graph.deferred_faults(self.place.module, argument) {
            Some(faults) if faults.has_errors() => return Err(faults.clone()),
            Some(warnings) => warnings.iter().for_each(|warning| self.walk.report.add(warning.clone())),
            None => {}
        }
        Ok(())
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.walk.provider_function(self.place.module, call)
    }

    fn note_file(&self, query: &FileQuery, digest: &dyn Fn() -> Option<String>) {
        if let Some(reader) = self.place.reader.filter(|_| self.walk.policy.notes_files) {
            self.walk.files.note(reader, query, digest);
        }
    }

    fn budget(&self) -> Option<&Budget> {
        Some(&self.walk.budget)
    }

    fn note_deprecated(&self, expr: &Expr) {
        let terrane_config::Config { children, ignores_deprecations: false, .. } =
            self.walk.graph.modules[self.place.module].config
        else {
            return;
        };
        for reference in expr.free_traversals().into_iter().flat_map(Reference::from_traversal) {
            let Referenceable::ModuleCall { name, output: named, .. } = reference.subject else { continue };
            let outputs = children.get(&name).into_iter().flat_map(|child| child.module.outputs.values());
            for output in outputs.filter(|it| named.as_ref().is_none_or(|named| *named == it.name)) {
                let Some(message) = &output.deprecated else { continue };
                let source = format!("module.{name}.{}", output.name);
                let detail = format!("This value is derived from {source}, which is deprecated: {message}");
                let warning = Diagnostic::warning("Value derived from a deprecated source", detail);
                self.walk.report.add(warning.of_kind(terrane_diag::Kind::Deprecation).at(expr.span));
            }
        }
    }
}

impl PlacedScope<'_, '_> {
    fn value(&self, node: NodeId) -> Value {
        let own = self.place.own.as_ref().filter(|(own, _)| *own == node).map(|(_, value)| value);
        own.or_else(|| self.walk.value(node, self.place.frame)).cloned().unwrap_or_else(Value::dynamic)
    }

    fn resource(&self, node: NodeId, key: &InstanceKey, consumed: usize) -> (Value, usize) {
        let without_key = consumed - usize::from(!key.is_none());
        let Some(instances) = self.walk.instances(node).get(self.place.frame) else {
            let is_ephemeral =
                self.walk.graph.resource(node).is_some_and(|it| it.mode() == ResourceMode::Ephemeral);
            let marks = if is_ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
            return (Value::dynamic().with_marks(marks), without_key);
        };
        if let Some(value) = instances.get(key) {
            return (value, consumed);
        }
        // A provisioner may name its own resource, whose other instances are still under way.
        let is_own = self.place.own.as_ref().is_some_and(|(own, _)| *own == node);
        let has_waited = !is_own && key.is_none();
        (if has_waited { instances.settled_value() } else { instances.value_so_far() }, without_key)
    }

    fn module_call(&self, node: NodeId, key: &InstanceKey, consumed: usize) -> (Value, usize) {
        const CALL_STEPS: usize = 1;
        let target = &self.walk.graph.nodes[node];
        if !matches!(target.kind, NodeKind::Output(_)) {
            return (self.walk.call_value(target.module, self.place.frame), CALL_STEPS);
        }
        match self.walk.output_value(node, self.place.frame, key) {
            Ok(output) => (output, consumed),
            Err(call) => (call, CALL_STEPS),
        }
    }

    fn symbol(&self, subject: &Referenceable) -> Result<Value, Diagnostic> {
        let graph = self.walk.graph;
        let folder =
            |module: ModuleId| Value::string(&*graph.modules[module].config.module.dir.to_string_lossy());
        match (subject, &self.place.repeat) {
            (Referenceable::Count(name), Repeat::Count(index)) if &**name == "index" => Ok(index.clone()),
            (Referenceable::Count(name), _) if &**name == "index" => Err(Diagnostic::error(
                "Reference to \"count\" in non-counted context",
                "count.index has a value only in a block that sets \"count\".",
            )),
            (Referenceable::Count(name), _) => Err(no_attribute("count", name, &["index"])),
            (Referenceable::Each(name), repeat) => match (&**name, repeat) {
                ("key", Repeat::Each(key, _)) => Ok(key.clone()),
                ("value", Repeat::Each(_, value)) => Ok(value.clone()),
                ("key" | "value", _) => Err(Diagnostic::error(
                    "Reference to \"each\" in context without for_each",
                    format!("each.{name} has a value only in a block that sets \"for_each\"."),
                )),
                _ => Err(no_attribute("each", name, &["key", "value"])),
            },
            (Referenceable::Path(name), _) => match &**name {
                "module" => Ok(folder(self.place.module)),
                "root" => Ok(folder(ROOT)),
                "cwd" => Ok(Value::string(&*self.walk.context.original_dir.to_string_lossy())),
                _ => Err(no_attribute("path", name, &["module", "root", "cwd"])),
            },
            (Referenceable::Terraform(name), _) => match &**name {
                "workspace" => Ok(Value::string(self.walk.context.workspace)),
                "applying" => Ok(Value::bool(self.walk.policy.is_applying).with_marks(Marks::EPHEMERAL)),
                _ => Err(no_attribute("terraform", name, &["workspace", "applying"])),
            },
            (Referenceable::Caller, _) => self.place.caller.clone().ok_or_else(|| {
                let detail =
                    "\"caller\" has a value only in an action's config block and in a trigger's condition.";
                Diagnostic::error("Invalid \"caller\" reference", detail)
            }),
            _ => match &self.place.own {
                Some((node, value)) if !matches!(graph.nodes[*node].kind, NodeKind::Variable(_)) => {
                    Ok(value.clone())
                }
                _ => Err(Diagnostic::error(
                    "Invalid \"self\" reference",
                    "\"self\" has a value only in a resource's provisioner, connection and postcondition blocks.",
                )),
            },
        }
    }
}

fn no_attribute(object: &str, name: &str, known: &[&str]) -> Diagnostic {
    let detail = format!("The {object:?} object has no attribute {name:?}. It has: {}.", known.join(", "));
    Diagnostic::error(format!("Invalid {object:?} attribute"), detail).maybe_hint(did_you_mean(name, known))
}
