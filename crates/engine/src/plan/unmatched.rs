//! Warnings of a `-target`, `-exclude` or `-replace` that selects nothing.

use terrane_addr::{
    AbsResource, AbsResourceInstance, InstanceKey, Selector, Target, suggest_address, suggest_among,
};
use terrane_diag::{Diagnostic, Diagnostics, Kind};

use super::planning::Planning;
use crate::graph::{NodeId, NodeKind};
use crate::{Plan, PlanOptions, Selection};

/// Each hint compares one address with all others.
const MOST_HINTS: usize = 20;

impl Planning<'_> {
    pub(super) fn unmatched_addresses(&self, options: &PlanOptions<'_>, plan: &Plan) -> Diagnostics {
        let (flag, selectors) = match &options.selection {
            Selection::All => ("", &[][..]),
            Selection::Only(selectors) => ("-target", &selectors[..]),
            Selection::Except(selectors) => ("-exclude", &selectors[..]),
        };
        let unmatched =
            selectors.iter().filter(|it| !(self.is_plainly_there(it) || self.selects_something(it, plan)));
        let warnings = unmatched.enumerate().map(|(position, selector)| {
            let detail = format!("{flag}={selector} matches nothing in the configuration or the state.");
            let hint =
                (position < MOST_HINTS).then(|| suggest_address(&selector.to_string(), self.addresses()));
            Diagnostic::warning(format!("A {flag} address matches nothing"), detail)
                .maybe_hint(hint.flatten())
        });
        warnings
            .map(|it| it.of_kind(Kind::UnmatchedAddress))
            .chain(unmatched_replacements(options, plan))
            .collect()
    }

    /// Settles most addresses by a lookup, where the search of [`Planning::selects_something`] reads everything.
    fn is_plainly_there(&self, selector: &Selector) -> bool {
        let Selector::Exact(target) = selector else { return false };
        let instances = |resource: &AbsResource| {
            let (_, frame) = self.walk.find_frame(&resource.module).ok()??;
            self.walk.instances(self.walk.graph.find_resource(&resource.config())?).get(frame)
        };
        match target {
            Target::Module(module) => {
                self.is_called(module) || matches!(self.walk.find_frame(module), Ok(Some(_)))
            }
            Target::Resource(resource) if resource.module.is_root() => {
                self.walk.graph.find_resource(&resource.config()).is_some()
            }
            Target::Resource(resource) => instances(resource).is_some(),
            Target::Instance(instance) => {
                self.moved.state.instance(instance).is_some()
                    || instances(&instance.abs_resource())
                        .is_some_and(|it| it.expansion.position(&instance.key).is_some())
            }
        }
    }

    fn selects_something(&self, selector: &Selector, plan: &Plan) -> bool {
        let is_stored = match selector {
            Selector::Exact(target) => {
                let is_empty_module = matches!(target, Target::Module(it) if self.is_called(it));
                is_empty_module || !self.moved.state.select(target).is_empty()
            }
            Selector::Wildcard(pattern) => self.moved.state.instances().any(|(it, _)| pattern.contains(&it)),
        };
        let was_moved = || plan.changes.iter().flat_map(|it| &it.moved_from).any(|it| selector.contains(it));
        is_stored || self.walk.graph.nodes.indices().any(|node| self.declares(node, selector)) || was_moved()
    }

    fn is_called(&self, module: &terrane_addr::ModuleInstance) -> bool {
        let has_keys = module.steps().iter().any(|step| !step.key.is_none());
        !has_keys && self.walk.graph.find_module(&module.path()).is_some()
    }

    /// A block whose instances this walk did not find out gets the benefit of the doubt.
    fn declares(&self, node: NodeId, selector: &Selector) -> bool {
        match &self.walk.graph.nodes[node].kind {
            NodeKind::Adoption(import, _) => selector.may_contain(&import.resource),
            NodeKind::Resource(resource) if selector.may_contain(&resource.address) => {
                let all = self.walk.instances(node);
                if all.is_empty() {
                    let is_expanded = self.walk.frames_of(node).is_ok_and(|mut it| it.next().is_none());
                    return !(selector.has_keys() && (is_expanded || self.policy.blocks.are_recalled()));
                }
                all.iter().filter(|it| selector.may_contain_instance(&it.address)).any(|instances| {
                    selector.contains_resource(&instances.address)
                        || !(instances.expansion.is_known || self.policy.blocks.are_recalled())
                        || (0..instances.len())
                            .any(|position| selector.contains(&instances.address_at(position)))
                })
            }
            _ => false,
        }
    }

    /// The stored instances, and the declared ones as far as they are known.
    fn addresses(&self) -> impl Iterator<Item = AbsResourceInstance> {
        let declared = self.walk.graph.resources().flat_map(|(node, resource)| {
            let all = self.walk.instances(node);
            let block = resource.address.resource.absolute(&resource.address.module.unkeyed_instance());
            let instances = all.iter().flat_map(|it| (0..it.len()).map(|position| it.address_at(position)));
            instances.chain(all.is_empty().then(|| block.instance(InstanceKey::None)))
        });
        self.moved.state.instances().map(|(address, _)| address).chain(declared)
    }
}

fn unmatched_replacements(options: &PlanOptions<'_>, plan: &Plan) -> Vec<Diagnostic> {
    let planned = || plan.changes.iter().map(|it| &it.address).filter(|it| it.resource.is_managed());
    let is_planned =
        |address: &AbsResourceInstance| plan.changes.binary_search_by(|it| it.address.cmp(address)).is_ok();
    let waiting = || plan.deferred.changes.iter().map(|it| it.change.address.config());
    let unplanned = options.replace.iter().filter(|address| !is_planned(address));
    let (put_off, named): (Vec<_>, Vec<_>) =
        unplanned.partition(|address| waiting().any(|it| it == address.config()));
    let named = named.into_iter().map(|address| {
        (address.to_string(), planned().find(|it| it.abs_resource() == address.abs_resource()))
    });
    let patterns =
        options.replace_matching.iter().filter(|pattern| !planned().any(|it| pattern.contains(it)));
    let (put_off_patterns, patterns): (Vec<_>, Vec<_>) =
        patterns.partition(|pattern| waiting().any(|it| pattern.may_contain(&it)));
    let put_off = put_off.iter().map(put_off_warning).chain(put_off_patterns.iter().map(put_off_warning));
    let unmatched = named.chain(patterns.iter().map(|pattern| (pattern.to_string(), None)));
    let warnings = unmatched.enumerate().map(|(position, (given, sibling))| {
        let hint = match sibling {
            Some(sibling) if !given.ends_with(']') => {
                Some(format!("Name one instance, as in -replace='{sibling}'."))
            }
            _ if position < MOST_HINTS => suggest_among(&given, planned().map(ToString::to_string)),
            _ => None,
        };
        let detail = format!("-replace={given} matches no instance in this plan, so it has no effect.");
        Diagnostic::warning("Incompletely-matched force-replace resource instance", detail).maybe_hint(hint)
    });
    put_off.chain(warnings.map(|warning| warning.of_kind(Kind::UnmatchedAddress))).collect()
}

fn put_off_warning(address: impl std::fmt::Display) -> Diagnostic {
    let detail = format!("{address} waits, so this round does not replace it.");
    let hint = "An apply takes -replace into its later rounds. After a saved plan, give it again.";
    Diagnostic::warning("A replacement is put off", detail).hint(hint)
}
