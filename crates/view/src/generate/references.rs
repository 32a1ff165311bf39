//! Puts references to other imported objects in the place of their ids.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostics, Source, Span};
use terrane_syntax::{Body, Expr, ExprKind};
use terrane_value::Value;

/// The attributes by which other objects name one.
const IDENTIFIERS: [&str; 3] = ["id", "arn", "self_link"];
/// A shorter id, such as a number, is equal to other text by chance.
const SHORTEST_UNMISTAKABLE: usize = 10;

/// An imported object.
pub struct Adopted<'a> {
    pub address: &'a AbsResourceInstance,
    /// As it is planned, with its marks.
    pub value: &'a Value,
    /// Its `resource` block, if that is generated.
    pub block: Option<String>,
}

/// A string in a block.
struct Literal {
    argument: String,
    text: String,
    span: Span,
}

#[derive(Clone, Copy)]
struct Owner {
    object: usize,
    attribute: &'static str,
    /// The id is none of the object's own arguments, so it is not a name that people also use for other things.
    is_assigned: bool,
}

/// No block comes to refer to itself, not even through others.
pub fn link(objects: &mut [Adopted<'_>]) {
    let literals: Vec<Vec<Literal>> =
        objects.iter().map(|it| it.block.as_deref().map(literals_in).unwrap_or_default()).collect();
    let owners = owners(objects);
    let mut refers_to = vec![Vec::new(); objects.len()];
    for (object, literals) in literals.iter().enumerate() {
        let mut edits = Vec::new();
        for literal in literals {
            let candidates = owners.get(&*literal.text).map_or(&[][..], Vec::as_slice);
            let Some(owner) = meant(literal, candidates, objects) else { continue };
            if !leads_to(&refers_to, owner.object, object) {
                refers_to[object].push(owner.object);
                edits.push((literal.span, format!("{}.{}", objects[owner.object].address, owner.attribute)));
            }
        }
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        for (span, reference) in edits {
            if let Some(block) = &mut objects[object].block {
                block.replace_range(span.start as usize..span.end as usize, &reference);
            }
        }
    }
}

fn owners<'a>(objects: &[Adopted<'a>]) -> FxHashMap<&'a str, Vec<Owner>> {
    let mut owners = FxHashMap::<_, Vec<Owner>>::default();
    for (object, Adopted { value, .. }) in
        objects.iter().enumerate().filter(|(_, it)| it.address.module.is_root())
    {
        for attribute in IDENTIFIERS {
            let Some(id) = value.get(attribute).filter(|it| !it.is_marked()).and_then(Value::as_str) else {
                continue;
            };
            let members = value.as_fields().into_iter().flatten();
            let mut others = members.filter(|(name, _)| !IDENTIFIERS.contains(&&***name));
            let is_assigned = !others.any(|(_, other)| other.as_str() == Some(id));
            let known = owners.entry(id).or_default();
            if !id.is_empty() && known.last().is_none_or(|it| it.object != object) {
                known.push(Owner { object, attribute, is_assigned });
            }
        }
    }
    owners
}

/// Objects can share an id, as a bucket and its policy do. The argument's name decides, or else who got the id first.
fn meant(literal: &Literal, candidates: &[Owner], objects: &[Adopted<'_>]) -> Option<Owner> {
    let only = |wanted: &dyn Fn(&Owner) -> bool| {
        let mut found = candidates.iter().filter(|it| wanted(it));
        found.next().copied().filter(|_| found.next().is_none())
    };
    let is_unmistakable = literal.text.len() >= SHORTEST_UNMISTAKABLE || noun(&literal.argument).1;
    only(&|it| names_type(&literal.argument, &objects[it.object].address.resource.type_name))
        .or_else(|| only(&|it| it.is_assigned && is_unmistakable))
}

/// What an argument is about, and whether it says that it holds an id: `subnet` for `subnet_ids`.
fn noun(argument: &str) -> (&str, bool) {
    let single = argument.strip_suffix('s').unwrap_or(argument);
    let id = single.strip_suffix("_id").or(single.strip_suffix("_arn"));
    (id.or(single.strip_suffix("_name")).unwrap_or(single), id.is_some())
}

/// `role` names an `aws_iam_role`, and `vpc_security_group_ids` an `aws_security_group`.
fn names_type(argument: &str, type_name: &str) -> bool {
    noun(argument).0.rsplit('_').next() == type_name.rsplit('_').next()
}

fn leads_to(refers_to: &[Vec<usize>], start: usize, goal: usize) -> bool {
    let (mut pending, mut seen) = (vec![start], FxHashSet::default());
    while let Some(object) = pending.pop() {
        if object == goal {
            return true;
        }
        pending.extend(refers_to[object].iter().filter(|&&next| seen.insert(next)));
    }
    false
}

fn literals_in(block: &str) -> Vec<Literal> {
    let mut found = Vec::new();
    let source = Source::register("generated configuration", block);
    in_body(&terrane_syntax::parse_file(&source, &mut Diagnostics::new()), &mut found);
    found
}

fn in_body(body: &Body, found: &mut Vec<Literal>) {
    let content = body.items();
    // A tag that holds an id is a label, and no reason to wait for the object.
    for attribute in
        content.attributes.iter().filter(|it| !matches!(&*it.name, "tags" | "tags_all" | "labels"))
    {
        in_expression(&attribute.name, &attribute.expr, found);
    }
    content.blocks.iter().filter(|it| &*it.type_name != "lifecycle").for_each(|it| in_body(&it.body, found));
}

fn in_expression(argument: &str, expr: &Expr, found: &mut Vec<Literal>) {
    match &expr.kind {
        ExprKind::String(text) => {
            found.push(Literal { argument: argument.to_owned(), text: text.to_string(), span: expr.span });
        }
        ExprKind::Object(items) => {
            for item in items {
                in_expression(item.key.as_key().as_deref().unwrap_or(argument), &item.value, found);
            }
        }
        other => other.for_each_child(|child| in_expression(argument, child, found)),
    }
}
