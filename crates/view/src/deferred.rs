//! What waits for a later round, in words.

use std::collections::BTreeMap;

use terrane_engine::{Action, Deferral, DeferralReason, Deferred, DeferredChange};

use crate::style::{Paint, Style, counted, put};

/// How many of the things that one block waits for are named.
const NAMED: usize = 5;

pub(crate) fn reason_code(reason: DeferralReason) -> &'static str {
    match reason {
        DeferralReason::InstanceCountUnknown => "instance_count_unknown",
        DeferralReason::ProviderConfigUnknown => "provider_config_unknown",
        DeferralReason::ResourceConfigUnknown => "resource_config_unknown",
        DeferralReason::AbsentPrereq => "absent_prereq",
        DeferralReason::DeferredPrereq => "deferred_prereq",
    }
}

/// What waits and why, with the instances of one block together.
pub(crate) fn entries(deferred: &Deferred) -> Vec<(String, String)> {
    let mut blocks = BTreeMap::<_, Vec<&DeferredChange>>::new();
    for entry in &deferred.changes {
        let key = (entry.change.address.config(), entry.change.action == Action::Delete, &entry.deferral);
        blocks.entry(key).or_default().push(entry);
    }
    let calls = deferred.calls.iter().map(|call| (call.pattern.clone(), cause(&call.deferral, false)));
    let blocks = blocks.into_iter().map(|((block, is_delete, deferral), members)| {
        let name = match &members[..] {
            [only] => only.name(),
            all => format!("{block} ({})", counted(all.len(), "instance")),
        };
        (name, cause(deferral, is_delete))
    });
    let outputs =
        deferred.outputs.iter().map(|name| (format!("output.{name}"), "it reads what waits".to_owned()));
    calls.chain(blocks).chain(outputs).collect()
}

pub(crate) fn cause(Deferral { reason, awaited }: &Deferral, is_delete: bool) -> String {
    let more = (awaited.len() > NAMED).then(|| format!("{} more", awaited.len() - NAMED));
    let names = awaited.iter().take(NAMED).cloned().chain(more).collect::<Vec<_>>().join(", ");
    let cause = match (reason, awaited.is_empty()) {
        (DeferralReason::InstanceCountUnknown, true) => {
            "its instances depend on a value that no plan knows".into()
        }
        (DeferralReason::InstanceCountUnknown, false) => format!("its instances depend on {names}"),
        (DeferralReason::ProviderConfigUnknown, true) => "its provider is not fully configured yet".into(),
        (DeferralReason::ProviderConfigUnknown, false) => format!("its provider is configured from {names}"),
        (DeferralReason::ResourceConfigUnknown, true) => "some of its arguments are not known yet".into(),
        (DeferralReason::ResourceConfigUnknown, false) => format!("its import depends on {names}"),
        (DeferralReason::AbsentPrereq, _) => "its provider needs something that does not exist yet".into(),
        (DeferralReason::DeferredPrereq, true) => "it needs something that waits".into(),
        (DeferralReason::DeferredPrereq, false) => format!("it comes after {names}"),
    };
    if is_delete { format!("its old object stays for now, since {cause}") } else { cause }
}

/// Empty if nothing waits.
pub fn waiting(deferred: &Deferred, style: Style) -> String {
    if deferred.is_empty() {
        return String::new();
    }
    let mut out = format!(
        "{} What exists of them stays as it is.\n\n",
        style.tint(Paint::Caution, "These wait for a later round.")
    );
    for (name, cause) in entries(deferred) {
        put!(out, "  {}: {cause}\n", style.tint(Paint::Bold, &name));
    }
    out + "\n"
}
