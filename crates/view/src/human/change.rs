//! One resource's entry in a plan.

use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_engine::{Action, Copies, Importing, Reason, ResourceChange, hide_copies};
use terrane_value::schema::Block;
use terrane_value::{Path, go_quote};

use crate::diff::{Edit, Options, Pair, Paths, Renderer};
use crate::schemas::with_secrets_marked;
use crate::style::{Paint, Style, put};
use crate::wording::{Explanation, explain, public_import_id};

pub(crate) fn is_shown(change: &ResourceChange) -> bool {
    let drops_data = change.action == Action::Delete && !change.address.resource.is_managed();
    !drops_data && (change.action.is_change() || change.moved_from.is_some() || change.importing.is_some())
}

/// Three columns wide.
pub(crate) fn symbol(action: Action, style: Style) -> String {
    let (plus, minus) = (style.tint(Paint::Green, "+"), style.tint(Paint::Red, "-"));
    match action {
        Action::NoOp | Action::Open => "   ".into(),
        Action::Create => format!("  {plus}"),
        Action::Read => format!(" {}", style.tint(Paint::Cyan, "<=")),
        Action::Update => format!("  {}", style.tint(Paint::Yellow, "~")),
        Action::DeleteThenCreate => format!("{minus}/{plus}"),
        Action::CreateThenDelete => format!("{plus}/{minus}"),
        Action::ForgetThenCreate => format!("{}/{plus}", style.tint(Paint::Red, ".")),
        Action::Delete => format!("  {minus}"),
        Action::Forget => format!("  {}", style.tint(Paint::Red, ".")),
    }
}

pub(crate) fn planned(out: &mut String, change: &ResourceChange, schema: &Block, style: Style) {
    heading(out, change, predicate(change), style);
    for remark in remarks(change) {
        put!(*out, "  # ({remark})\n");
    }
    if change.importing.is_some() && change.action.is_replace() {
        put!(*out, "  # {}\n", style.tint(Paint::Yellow, "Warning: this will destroy the imported resource"));
    }
    body(out, change, schema, None, style);
}

/// Writes nothing if no `relevant` attribute changed. `None` makes all relevant.
pub(crate) fn drifted(
    out: &mut String,
    change: &ResourceChange,
    schema: &Block,
    relevant: Option<&[&Path]>,
    style: Style,
) {
    let start = out.len();
    let predicate = match change.action {
        Action::Delete => "has been deleted",
        Action::Update => "has changed",
        _ => predicate(change),
    };
    heading(out, change, predicate, style);
    if let Some(source) = change.moved_from.as_ref().filter(|_| change.action != Action::NoOp) {
        put!(*out, "  # (moved from {source})\n");
    }
    if body(out, change, schema, relevant, style) == Edit::Keep && relevant.is_some() {
        out.truncate(start);
    }
}

/// The address, and the key of a deposed object.
pub(crate) fn subject(change: &ResourceChange) -> String {
    object_name(&change.address, change.deposed)
}

pub(crate) fn object_name(address: &AbsResourceInstance, deposed: Option<DeposedKey>) -> String {
    // Room for a whole line, which would otherwise grow four times.
    let mut name = String::with_capacity(128);
    put!(name, "{address}");
    deposed.into_iter().for_each(|key| put!(name, " (deposed object {key})"));
    name
}

fn heading(out: &mut String, change: &ResourceChange, predicate: &str, style: Style) {
    if let (Action::NoOp, Some(source)) = (change.action, &change.moved_from) {
        put!(*out, "  # {source} has moved to {}\n", style.tint(Paint::Bold, &subject(change)));
        return;
    }
    let predicate =
        if change.action.destroys() { style.tint(Paint::Danger, predicate) } else { predicate.into() };
    put!(*out, "  {} {predicate}\n", style.tint(Paint::Bold, &format!("# {}", subject(change))));
}

pub(crate) fn predicate(change: &ResourceChange) -> &'static str {
    match change.action {
        Action::NoOp if change.importing.is_some() => "will be imported",
        Action::NoOp => "has moved",
        Action::Open => "will be opened",
        Action::Create => "will be created",
        Action::Read => "will be read during apply",
        Action::Update => "will be updated in-place",
        Action::Delete => "will be destroyed",
        // Tools match this line, so it names the reference.
        Action::Forget => "will be removed from the OpenTofu state but will not be destroyed",
        Action::ForgetThenCreate => "must be replaced, and the old object will not be destroyed",
        Action::DeleteThenCreate | Action::CreateThenDelete => {
            match change.reason.map(|it| explain(it, change)) {
                Some(Explanation::Predicate(predicate)) => predicate,
                _ => "must be replaced",
            }
        }
    }
}

pub(crate) fn remarks(change: &ResourceChange) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(Explanation::Remark(remark)) = change.reason.map(|reason| explain(reason, change))
        && (change.action != Action::Forget || change.reason.is_some_and(Reason::is_retention))
    {
        remarks.push(remark);
    }
    if change.deposed.is_some() {
        remarks.push("left over from a partially-failed replacement of this instance".into());
    }
    if change.action == Action::NoOp {
        remarks.extend(change.generated_config.iter().map(|_| "config will be generated".into()));
        return remarks;
    }
    remarks.extend(change.moved_from.iter().map(|source| format!("moved from {source}")));
    remarks.extend(change.importing.iter().map(|importing| match importing {
        Importing::Id(_) => match public_import_id(change) {
            Some(id) => format!("imported from {}", go_quote(id)),
            None => "imported from a sensitive id".into(),
        },
        Importing::Identity(_) => "imported by identity".into(),
    }));
    remarks
}

fn body(
    out: &mut String,
    change: &ResourceChange,
    schema: &Block,
    relevant: Option<&[&Path]>,
    style: Style,
) -> Edit {
    let [before, after] =
        [&change.before, &change.after].map(|it| with_secrets_marked(it, schema, &change.address.resource));
    // Other changes are drawn exactly as the reference draws them.
    let before = if after.is_null() { hide_copies(&before, schema, Copies::Whole) } else { before };
    let forgets = change.action == Action::Forget;
    let mut pair = Pair::new(&before, if forgets { &before } else { &after });
    pair = pair.replacing(Paths::new(&change.replace_paths));
    if let Some(paths) = relevant {
        pair = pair.relevant_only(Paths::new(paths.iter().copied()));
    }
    let diff = pair.by_block(schema);
    let resource = &change.address.resource;
    let symbol = symbol(change.action, style);
    put!(*out, "{symbol} {} \"{}\" \"{}\" ", resource.mode.block_type(), resource.type_name, resource.name);
    let options = Options::showing_unchanged(forgets || change.importing.is_some());
    Renderer { out, style, symbols: !forgets }.diff(&diff, options);
    out.push_str("\n\n");
    diff.edit
}
