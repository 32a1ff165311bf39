//! How the replacements cause each other, as SVG: first causes on the left, and each object right of what it follows.

use indexmap::{IndexMap, IndexSet};
use terrane_addr::AbsResourceInstance;
use terrane_engine::RootId;

use super::Review;
use super::html::escaped;
use crate::style::{counted, put};

/// With more replacements than this, a box is a block and no longer an instance.
const MOST_INSTANCES: usize = 24;
const MOST_BOXES: usize = 300;
const MOST_CHARACTERS: usize = 52;
/// In pixels. The style sheet sets a monospaced font whose characters are at most this wide.
const CHARACTER: f64 = 7.3;
const HEIGHT: f64 = 40.0;
const PADDING: f64 = 10.0;
const GAPS: [f64; 2] = [44.0, 10.0];

#[derive(Default)]
struct Node {
    /// The smaller line: what happened to a cause, or the module of an object.
    note: String,
    /// What to search for, if it is replaced.
    search: Option<String>,
    instances: usize,
    sources: IndexSet<usize>,
    column: usize,
    row: usize,
}

/// By root, title and note.
type Nodes = IndexMap<(RootId, String, String), Node>;

impl Review<'_> {
    /// A whole section, or nothing if nothing is replaced.
    pub(super) fn picture(&self) -> String {
        let mut nodes = self.nodes();
        if nodes.is_empty() {
            return String::new();
        }
        let order = arrange(&mut nodes);
        let shown = &order[..order.len().min(MOST_BOXES)];
        let label = |at: usize| {
            nodes.get_index(at).map_or([""; 2], |((_, title, _), node)| [title, &node.note]).map(shortened)
        };
        let mut widths = vec![0.0_f64; shown.iter().map(|&at| nodes[at].column + 1).max().unwrap_or(0)];
        for &at in shown {
            let longest = label(at).iter().map(|it| it.chars().count()).max().unwrap_or(0);
            widths[nodes[at].column] =
                widths[nodes[at].column].max((longest as f64 * CHARACTER + 2.0 * PADDING).ceil());
        }
        let left = |column: usize| widths[..column].iter().map(|width| width + GAPS[0]).sum::<f64>() + 2.0;
        let top = |node: &Node| node.row as f64 * (HEIGHT + GAPS[1]) + 2.0;
        let (mut arrows, mut boxes) = (String::new(), String::new());
        for &at in shown {
            let (node, [title, note]) = (&nodes[at], label(at).map(|it| escaped(&it)));
            let (x, y, width) = (left(node.column), top(node), widths[node.column]);
            for source in
                node.sources.iter().map(|&source| &nodes[source]).filter(|it| it.column < node.column)
            {
                let (from, bend) = (left(source.column) + widths[source.column], x - GAPS[0] / 2.0);
                let (start, end) = (top(source) + HEIGHT / 2.0, y + HEIGHT / 2.0);
                put!(
                    arrows,
                    r#"<path d="M{from} {start}H{}C{bend} {start} {bend} {end} {} {end}"/>"#,
                    x - GAPS[0],
                    x - 2.0
                );
            }
            let sources: Vec<_> =
                node.sources.iter().filter_map(|&it| Some(nodes.get_index(it)?.0.1.as_str())).collect();
            let follows = if sources.is_empty() {
                String::new()
            } else {
                format!(", follows from {}", sources.join(", "))
            };
            let whole = escaped(&format!(
                "{}, {}{follows}",
                nodes.get_index(at).map_or("", |(key, _)| &key.1),
                node.note
            ));
            let role = node.search.as_ref().map_or(r#"class="cause""#.to_owned(), |search| {
                format!(r#"class="replace" role="button" tabindex="0" data-search="{}""#, escaped(search))
            });
            put!(
                boxes,
                r#"<g {role} transform="translate({x} {y})"><title>{whole}</title><rect width="{width}" height="{HEIGHT}" rx="5"/>"#
            );
            put!(
                boxes,
                r#"<text x="{PADDING}" y="17">{title}</text><text class="note" x="{PADDING}" y="32">{note}</text></g>"#
            );
        }
        let width = left(widths.len()) - GAPS[0] + 2.0;
        let height = shown.iter().map(|&at| top(&nodes[at]) + HEIGHT + 2.0).fold(0.0, f64::max);
        let cut = (order.len() > shown.len()).then(|| {
            format!(
                "<p>{} further to the right are left out.</p>",
                counted(order.len() - shown.len(), "block")
            )
        });
        format!(
            r#"<section id="causes"><h2>How the replacements cause each other</h2><div class="card scroll"><svg width="{width}" height="{height}" role="group" aria-label="Causes of the replacements"><marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto"><polygon points="0,0 8,4 0,8"/></marker>{arrows}{boxes}</svg></div>{}</section>"#,
            cut.unwrap_or_default()
        )
    }

    fn nodes(&self) -> Nodes {
        let replaced = || {
            self.digest.groups.iter().filter(|it| it.likeness.action.is_replace()).flat_map(|it| &it.members)
        };
        let by_block = replaced().count() > MOST_INSTANCES;
        let mut nodes = Nodes::default();
        let object = |nodes: &mut Nodes, root: RootId, address: &AbsResourceInstance| {
            let (title, module, search) = match by_block {
                true => (
                    address.resource.to_string(),
                    address.module.path().to_string(),
                    address.resource.to_string(),
                ),
                false => (
                    format!("{}{}", address.resource, address.key),
                    address.module.to_string(),
                    address.to_string(),
                ),
            };
            let note = self.directories.name(root, if module.is_empty() { "root module" } else { &module });
            let entry = nodes.entry((root, title, module));
            let position = entry.index();
            entry.or_insert_with(|| Node { note, search: Some(search), ..Node::default() });
            position
        };
        for member in replaced() {
            let own = object(&mut nodes, member.root, &member.change.address);
            nodes[own].instances += 1;
            let Some(first) = self.first_cause(member) else { continue };
            let mut sources: Vec<_> =
                first.via.iter().map(|(root, address)| object(&mut nodes, *root, address)).collect();
            let inherited =
                |end| first.via.iter().filter_map(|key| self.causes.get(key)).any(|it| it.ends.contains(end));
            for (root, address, cause) in
                first.ends.iter().filter(|end| first.via.is_empty() || !(by_block || inherited(end)))
            {
                let is_own = *root == member.root && *address == member.change.address.to_string();
                let title = if is_own { member.change.address.resource.to_string() } else { address.clone() };
                let note = self.directories.predicate(*root, cause);
                let entry = nodes.entry((*root, self.directories.name(*root, &title), note.clone()));
                sources.push(entry.index());
                entry.or_insert_with(|| Node { note, ..Node::default() });
            }
            nodes[own].sources.extend(sources.into_iter().filter(|source| *source != own));
        }
        for node in nodes.values_mut().filter(|node| node.instances > 1) {
            put!(node.note, ", {}", counted(node.instances, "instance"));
        }
        nodes
    }
}

/// Gives each node a column and a row, and lists them from left to right. A node is level with its last source if it can be.
fn arrange(nodes: &mut Nodes) -> Vec<usize> {
    let mut waits: Vec<usize> = nodes.values().map(|node| node.sources.len()).collect();
    let mut effects = vec![Vec::new(); nodes.len()];
    nodes
        .values()
        .enumerate()
        .for_each(|(at, node)| node.sources.iter().for_each(|&source| effects[source].push(at)));
    let mut pending: Vec<_> = (0..nodes.len()).rev().filter(|&at| waits[at] == 0).map(|at| (at, 0)).collect();
    let (mut order, mut free_rows) = (Vec::new(), Vec::<usize>::new());
    while let Some((at, level)) = pending.pop() {
        let column = nodes[at].sources.iter().map(|&source| nodes[source].column + 1).max().unwrap_or(0);
        free_rows.resize(free_rows.len().max(column + 2), 0);
        let row =
            level.max(free_rows[column]).max(if effects[at].is_empty() { 0 } else { free_rows[column + 1] });
        (nodes[at].column, nodes[at].row, free_rows[column]) = (column, row, row + 1);
        order.push(at);
        for &effect in effects[at].iter().rev() {
            waits[effect] -= 1;
            pending.extend((waits[effect] == 0).then_some((effect, row)));
        }
    }
    order.sort_by_key(|&at| (nodes[at].column, nodes[at].row));
    order
}

fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= MOST_CHARACTERS {
        return text.to_owned();
    }
    let [front, back] = [MOST_CHARACTERS / 2 - 1, length - MOST_CHARACTERS / 2];
    text.chars().take(front).chain(['…']).chain(text.chars().skip(back)).collect()
}
