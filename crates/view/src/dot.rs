//! `graph`, in the DOT language of Graphviz.

use std::collections::BTreeSet;

use terrane_engine::{DependencyGraph, GraphNode, GraphNodeKind};

use crate::style::put;

/// Nodes have the reference's names, which tools that draw or prune the graph match.
pub fn graph(graph: &DependencyGraph) -> String {
    let names: Vec<String> = graph.nodes.iter().map(name).collect();
    let labelled = graph.nodes.iter().zip(&names).filter_map(|(node, name)| {
        Some(format!("{name} [label = {}, shape = \"{}\"]", quoted(&node.name), shape(node)?))
    });
    let edges = graph
        .edges
        .iter()
        .filter_map(|&(from, to)| Some(format!("{} -> {}", names.get(from)?, names.get(to)?)));
    let mut out =
        String::from("digraph {\n\tcompound = \"true\"\n\tnewrank = \"true\"\n\tsubgraph \"root\" {\n");
    for line in labelled.collect::<BTreeSet<_>>().into_iter().chain(edges.collect::<BTreeSet<_>>()) {
        put!(out, "\t\t{line}\n");
    }
    out + "\t}\n}\n"
}

fn name(node: &GraphNode) -> String {
    let suffix = match node.kind {
        GraphNodeKind::Provider => "",
        GraphNodeKind::Variable if node.module.is_root() => "",
        GraphNodeKind::ModuleEnd => " (close)",
        GraphNodeKind::ModuleStart
        | GraphNodeKind::Variable
        | GraphNodeKind::Local
        | GraphNodeKind::Output
        | GraphNodeKind::Resource
        | GraphNodeKind::Action
        | GraphNodeKind::Check => " (expand)",
    };
    quoted(&format!("[root] {}{suffix}", node.name))
}

fn shape(node: &GraphNode) -> Option<&'static str> {
    match node.kind {
        GraphNodeKind::Resource => Some("box"),
        GraphNodeKind::Provider => Some("diamond"),
        GraphNodeKind::Variable if node.module.is_root() => Some("note"),
        _ => None,
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_quoted_and_edges_follow_nodes() {
        let node = |name: &str, kind| GraphNode { name: name.into(), kind, module: Default::default() };
        let nodes =
            vec![node("a.b", GraphNodeKind::Resource), node("provider[\"x\"]", GraphNodeKind::Provider)];
        let text = graph(&DependencyGraph { nodes, edges: vec![(0, 1)] });
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        assert_eq!(lines[4], r#""[root] a.b (expand)" [label = "a.b", shape = "box"]"#);
        assert_eq!(lines[6], r#""[root] a.b (expand)" -> "[root] provider[\"x\"]""#);
    }
}
