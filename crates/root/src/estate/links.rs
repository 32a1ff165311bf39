//! Which root reads which, and the order that follows.

use std::collections::BTreeSet;

use index_vec::IndexSlice;
use terrane_addr::ConfigResource;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Dag;

use super::RootId;

/// One data source of a root, and the root whose state it reads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    pub upstream: RootId,
    pub source: ConfigResource,
}

#[derive(Clone, Default)]
pub(super) struct Links {
    pub current: BTreeSet<Link>,
    /// As the last apply read them. The objects that it made may still use what they read.
    pub stored: BTreeSet<Link>,
}

impl Links {
    pub fn upstream(&self) -> BTreeSet<RootId> {
        self.current.iter().map(|link| link.upstream).collect()
    }
}

/// Each root waits for those that it reads.
pub(super) fn reading_order<'l>(links: impl ExactSizeIterator<Item = &'l Links>) -> Dag<RootId> {
    links.map(Links::upstream).collect()
}

/// The same with the stored links, except where one has turned around.
pub(super) fn using_order<'l>(links: impl ExactSizeIterator<Item = &'l Links> + Clone) -> Dag<RootId> {
    let mut dag = reading_order(links.clone());
    for (root, links) in links.enumerate().map(|(root, links)| (RootId::new(root), links)) {
        for Link { upstream, .. } in links.stored.difference(&links.current) {
            if !dag.closure([*upstream])[root] {
                dag.wait(root, *upstream);
            }
        }
    }
    dag
}

pub(super) fn ordered(
    dag: &Dag<RootId>,
    names: &IndexSlice<RootId, [&str]>,
) -> Result<Vec<RootId>, Diagnostics> {
    let order = dag.order();
    if order.len() == dag.len() {
        return Ok(order);
    }
    let error = |cycle: Vec<RootId>| {
        let path: Vec<&str> = cycle.iter().chain(cycle.first()).map(|&it| names[it]).collect();
        let detail = format!("Each of these reads the state of the next: {}.", path.join(", "));
        Diagnostic::error("Cycle between roots", detail)
            .hint("Take one of the terraform_remote_state blocks out, or run the roots one at a time.")
    };
    Err(dag.shortest_cycles().into_iter().map(error).collect())
}
