//! Which instances `state mv` moves for two addresses, and when it refuses.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::{AbsResource, AbsResourceInstance, InstanceKey, ModuleInstance, Resource, Target};
use terrane_diag::Diagnostic;
use terrane_state::{Move, State};

use super::LIST_HINT;

/// The moves of instances, and how they are told: as moves of whole modules or resources, if they are.
#[derive(Default)]
pub struct Relocation {
    pub moves: Vec<Move>,
    pub told: Vec<(String, String)>,
}

pub const INVALID_TARGET: &str = "Invalid target address";

impl Relocation {
    pub fn new(
        source: &State,
        destination: &State,
        from: &Target,
        to: &Target,
    ) -> Result<Relocation, Diagnostic> {
        let refuse =
            |why: &str| Err(Diagnostic::error(INVALID_TARGET, format!("Cannot move {from} to {to}: {why}.")));
        let found = match from {
            // Unlike elsewhere, a module without a key is only the instance that has none.
            Target::Module(module) => {
                source.select(from).into_iter().filter(|it| it.module.starts_with(module)).collect()
            }
            _ => source.select(from),
        };
        let single =
            |address: &AbsResourceInstance| matches!(from, Target::Instance(_)) || address.key.is_none();
        match (from, &found[..], to) {
            (_, [], _) => {
                let detail = format!("Cannot move {from}: it does not match anything in the state.");
                Err(Diagnostic::error("Invalid source address", detail).hint(LIST_HINT))
            }
            (Target::Module(from), _, Target::Module(to)) => {
                Relocation::of_module(destination, &found, from, to)
            }
            (Target::Module(_), ..) => refuse("the target must also be a module"),
            (_, [only], Target::Instance(to)) if single(only) => {
                Relocation::of_instance(destination, only, to)
            }
            (_, [only], Target::Resource(to)) if single(only) => {
                Relocation::of_instance(destination, only, &to.instance(InstanceKey::None))
            }
            (Target::Resource(from), _, Target::Resource(to)) => {
                Relocation::of_resource(destination, &found, from, to)
            }
            (_, [only], _) if single(only) => refuse("the target must also be a resource instance"),
            _ => refuse("the source is a whole resource, so the target must be one too"),
        }
    }

    fn of_instance(
        destination: &State,
        from: &AbsResourceInstance,
        to: &AbsResourceInstance,
    ) -> Result<Relocation, Diagnostic> {
        check_kinds(&from.resource, &to.resource)?;
        if destination.instance(to).is_some() {
            return Err(occupied("a resource instance", to));
        }
        Ok(Relocation {
            moves: vec![(from.clone(), to.clone())],
            told: vec![(from.to_string(), to.to_string())],
        })
    }

    fn of_resource(
        destination: &State,
        found: &[AbsResourceInstance],
        from: &AbsResource,
        to: &AbsResource,
    ) -> Result<Relocation, Diagnostic> {
        check_kinds(&from.resource, &to.resource)?;
        if destination.resources.contains_key(to) {
            return Err(occupied("a resource", to));
        }
        let moves = found.iter().map(|address| (address.clone(), to.instance(address.key.clone()))).collect();
        Ok(Relocation { moves, told: vec![(from.to_string(), to.to_string())] })
    }

    fn of_module(
        destination: &State,
        found: &[AbsResourceInstance],
        from: &ModuleInstance,
        to: &ModuleInstance,
    ) -> Result<Relocation, Diagnostic> {
        let (mut relocation, mut modules) = (Relocation::default(), BTreeMap::new());
        for address in found {
            let renamed = || to.join(&address.module.steps()[from.steps().len()..]);
            let module = modules.entry(&address.module).or_insert_with(renamed).clone();
            relocation.moves.push((address.clone(), AbsResourceInstance { module, ..address.clone() }));
        }
        let in_use: BTreeSet<&ModuleInstance> =
            destination.resources.keys().map(|address| &address.module).collect();
        if let Some(taken) = modules.values().find(|module| in_use.contains(module)) {
            return Err(occupied("a module", taken));
        }
        relocation.told = modules.iter().map(|(from, to)| (from.to_string(), to.to_string())).collect();
        Ok(relocation)
    }
}

fn check_kinds(from: &Resource, to: &Resource) -> Result<(), Diagnostic> {
    let why = match (from.mode == to.mode, from.type_name == to.type_name) {
        (true, true) => return Ok(()),
        (true, false) => "the resource types do not match",
        (false, _) => {
            "a managed resource can move only to a managed resource, and a data source to a data source"
        }
    };
    Err(Diagnostic::error("Invalid state move request", format!("Cannot move {from} to {to}: {why}.")))
}

fn occupied(what: &str, address: &impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(
        INVALID_TARGET,
        format!("Cannot move to {address}: there is already {what} at that address."),
    )
}
