//! `graph -format=mermaid`

use std::collections::BTreeSet;

use terrane_engine::{DependencyGraph, GraphNode, GraphNodeKind};

use crate::style::put;

/// Nodes are numbered in the order of their labels, since an address is no name in Mermaid.
pub fn graph(graph: &DependencyGraph) -> String {
    let drawn: Vec<_> = graph.nodes.iter().map(|node| (label(node), brackets(node))).collect();
    let sorted: Vec<_> = drawn.iter().collect::<BTreeSet<_>>().into_iter().collect();
    let number = |position: usize| sorted.binary_search(&drawn.get(position)?).ok();
    let edges = graph.edges.iter().filter_map(|&(from, to)| Some((number(from)?, number(to)?)));
    let mut out = String::from("flowchart LR\n");
    for (number, (label, (open, close))) in sorted.iter().enumerate() {
        put!(out, "  n{number}{open}\"{label}\"{close}\n");
    }
    for (from, to) in edges.collect::<BTreeSet<_>>() {
        put!(out, "  n{from} --> n{to}\n");
    }
    out
}

/// What could end the label, or be read as markup, is written as its character code.
fn label(node: &GraphNode) -> String {
    let mut label = String::new();
    for letter in node.name.chars() {
        match letter {
            '"' | '#' | '&' | '<' | '>' | '`' | '\\' => put!(label, "#{};", u32::from(letter)),
            _ => label.push(letter),
        }
    }
    if node.kind == GraphNodeKind::ModuleEnd { label + " (close)" } else { label }
}

fn brackets(node: &GraphNode) -> (&'static str, &'static str) {
    match node.kind {
        GraphNodeKind::Resource => ("[", "]"),
        GraphNodeKind::Provider => ("{{", "}}"),
        _ => ("([", "])"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_escaped_and_edges_follow_the_numbers() {
        let node = |name: &str, kind| GraphNode { name: name.into(), kind, module: Default::default() };
        let nodes =
            vec![node("provider[\"x\"]", GraphNodeKind::Provider), node("a.b", GraphNodeKind::Resource)];
        let text = graph(&DependencyGraph { nodes, edges: vec![(1, 0)] });
        assert_eq!(text, "flowchart LR\n  n0[\"a.b\"]\n  n1{{\"provider[#34;x#34;]\"}}\n  n0 --> n1\n");
    }
}
