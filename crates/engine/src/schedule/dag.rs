//! A directed graph over numbered steps. Every algorithm is iterative, so depth costs no stack.

use std::collections::VecDeque;

use index_vec::{Idx, IndexVec, index_vec};
use smallvec::SmallVec;

use super::{Failed, Reported, StepId, Steps};

#[derive(Clone, Debug)]
pub struct Dag<I: Idx> {
    /// For each step, those that it waits for.
    dependencies: IndexVec<I, Few<I>>,
}

/// As many as fit in the room of a `Vec`.
type Few<I> = SmallVec<[I; 4]>;

/// From what each step waits for.
impl<I: Idx, D: IntoIterator<Item = I>> FromIterator<D> for Dag<I> {
    fn from_iter<T: IntoIterator<Item = D>>(steps: T) -> Self {
        Dag { dependencies: steps.into_iter().map(Few::from_iter).collect() }
    }
}

/// For each step, those that wait for it. Quicker to make than a [`Dag`], since all are in one list.
pub(super) struct Dependents<I> {
    /// Where those of each step start in `all`, and then its end.
    starts: Vec<usize>,
    all: Vec<I>,
}

impl<I: Idx> Dependents<I> {
    /// In the order of their numbers.
    pub fn of(&self, step: I) -> &[I] {
        &self.all[self.starts[step.index()]..self.starts[step.index() + 1]]
    }
}

impl<I: Idx> Dag<I> {
    pub fn with_steps(count: usize) -> Self {
        Dag { dependencies: std::iter::repeat_with(Few::new).take(count).collect() }
    }

    pub fn len(&self) -> usize {
        self.dependencies.len()
    }

    pub fn add_step(&mut self) -> I {
        self.dependencies.push(Few::new())
    }

    pub fn wait(&mut self, step: I, dependency: I) {
        self.dependencies[step].push(dependency);
    }

    pub fn dependencies(&self, step: I) -> &[I] {
        &self.dependencies[step]
    }

    pub fn is_empty(&self) -> bool {
        self.dependencies.is_empty()
    }

    /// Does each step once all that it waits for has succeeded, on at most `width` threads. Steps that wait for
    /// nothing start in the order of their numbers.
    pub fn run(&self, width: usize, succeeds: impl Fn(I) -> bool + Sync) {
        struct Each<'f>(&'f (dyn Fn(usize) -> bool + Sync));
        impl Steps for Each<'_> {
            fn begin(&self, step: StepId) -> Reported<usize> {
                if (self.0)(step.index()) { Ok(0) } else { Err(Failed) }
            }
        }
        let steps =
            self.dependencies.iter().map(|all| all.iter().map(|it| StepId::new(it.index()))).collect();
        super::run(&steps, width, &Each(&|step| succeeds(I::from_usize(step))));
    }

    /// The same order, to which a walk can add steps of its own.
    pub(crate) fn as_steps(&self) -> Dag<StepId>
    where
        I: Into<StepId>,
    {
        self.dependencies.iter().map(|all| all.iter().map(|&it| it.into())).collect()
    }

    pub fn reversed(&self) -> Self {
        let dependents = self.dependents();
        self.dependencies.indices().map(|step| dependents.of(step).iter().copied()).collect()
    }

    pub(super) fn dependents(&self) -> Dependents<I> {
        let (mut bounds, mut total) = (vec![0; self.len() + 1], 0);
        self.dependencies.iter().flatten().for_each(|dependency| bounds[dependency.index()] += 1);
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        // Each list is filled from its end, which leaves its bound at its start.
        let mut all = vec![I::from_usize(0); total];
        for (step, dependencies) in self.dependencies.iter_enumerated().rev() {
            for dependency in dependencies {
                bounds[dependency.index()] -= 1;
                all[bounds[dependency.index()]] = step;
            }
        }
        Dependents { starts: bounds, all }
    }

    /// Marks `starts` and all that they wait for, directly or not.
    pub fn closure(&self, starts: impl IntoIterator<Item = I>) -> IndexVec<I, bool> {
        let mut reached = index_vec![false; self.len()];
        let mut pending: Vec<I> = starts.into_iter().collect();
        while let Some(step) = pending.pop() {
            if !std::mem::replace(&mut reached[step], true) {
                pending.extend(&self.dependencies[step]);
            }
        }
        reached
    }

    /// Dependencies first. Steps on or behind a cycle are left out.
    pub fn order(&self) -> Vec<I> {
        let dependents = self.dependents();
        let mut waiting: IndexVec<I, usize> = self.dependencies.iter().map(Few::len).collect();
        let mut order: Vec<I> = self.dependencies.indices().filter(|&step| waiting[step] == 0).collect();
        let mut next = 0;
        while let Some(&step) = order.get(next) {
            next += 1;
            for &dependent in dependents.of(step) {
                waiting[dependent] -= 1;
                if waiting[dependent] == 0 {
                    order.push(dependent);
                }
            }
        }
        order
    }

    /// For each step, a step that it shares with exactly the steps on a cycle with it (Kosaraju's method).
    pub fn components(&self) -> IndexVec<I, Option<I>> {
        let dependents = self.dependents();
        let mut component = index_vec![None; self.len()];
        for root in self.finishing_order().into_iter().rev() {
            let mut pending = vec![root];
            while let Some(step) = pending.pop() {
                if component[step].is_none() {
                    component[step] = Some(root);
                    pending.extend(dependents.of(step));
                }
            }
        }
        component
    }

    fn finishing_order(&self) -> Vec<I> {
        let mut seen = index_vec![false; self.len()];
        let mut finished = Vec::with_capacity(self.len());
        for root in self.dependencies.indices() {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            let mut stack = vec![(root, self.dependencies[root].iter())];
            while let Some((step, rest)) = stack.last_mut() {
                match rest.find(|&&next| !seen[next]) {
                    Some(&next) => {
                        seen[next] = true;
                        stack.push((next, self.dependencies[next].iter()));
                    }
                    None => {
                        finished.push(*step);
                        stack.pop();
                    }
                }
            }
        }
        finished
    }

    /// The shortest loop of each strongly connected component. Each step of a loop waits for the next, and the last for the first.
    pub fn shortest_cycles(&self) -> Vec<Vec<I>> {
        /// Trying every start is quadratic, so a huge component gives a short loop rather than the shortest.
        const STARTS: usize = 200;
        let component = self.components();
        let mut components = std::collections::BTreeMap::<Option<I>, Vec<I>>::new();
        for (step, dependencies) in self.dependencies.iter_enumerated() {
            if dependencies.iter().any(|&next| component[next] == component[step]) {
                components.entry(component[step]).or_default().push(step);
            }
        }
        let shortest = |members: Vec<I>| {
            let loops =
                members.into_iter().take(STARTS).filter_map(|start| self.cycle_from(start, &component));
            loops.min_by_key(Vec::len)
        };
        components.into_values().filter_map(shortest).collect()
    }

    fn cycle_from(&self, start: I, component: &IndexVec<I, Option<I>>) -> Option<Vec<I>> {
        let mut reached_from = rustc_hash::FxHashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(step) = queue.pop_front() {
            for &next in self.dependencies[step].iter().filter(|&&next| component[next] == component[start]) {
                if next == start {
                    let back = std::iter::successors(Some(step), |step| reached_from.get(step).copied());
                    let mut cycle: Vec<I> = back.collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                reached_from.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    step
                });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dag(steps: usize, edges: &[(usize, usize)]) -> Dag<StepId> {
        let mut dag = Dag::with_steps(steps);
        edges.iter().for_each(|&(step, dependency)| dag.wait(StepId::new(step), StepId::new(dependency)));
        dag
    }

    #[test]
    fn orders_dependencies_first() {
        assert_eq!(dag(3, &[(0, 1), (1, 2), (0, 2)]).order(), [2, 1, 0].map(StepId::new));
    }

    #[test]
    fn dependents_are_the_edges_turned_around() {
        let dag = dag(5, &[(4, 1), (0, 1), (0, 1), (1, 4), (3, 0), (3, 3)]);
        let (dependents, reversed) = (dag.dependents(), dag.reversed());
        (0..5).map(StepId::new).for_each(|it| assert_eq!(dependents.of(it), reversed.dependencies(it)));
        let numbers = |step| dependents.of(StepId::new(step)).iter().map(|it| it.index()).collect::<Vec<_>>();
        assert_eq!([0, 1, 2, 3, 4].map(numbers), [vec![3], vec![0, 0, 4], vec![], vec![3], vec![1]]);
    }

    #[test]
    fn finds_the_shortest_loop_of_each_component() {
        let knotted = dag(6, &[(0, 1), (1, 2), (2, 3), (3, 0), (3, 2), (4, 4), (5, 0)]);
        let mut cycles = knotted.shortest_cycles();
        cycles.sort();
        assert_eq!(cycles, [vec![2_usize, 3], vec![4]]);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let edges: Vec<_> = (0..200_000).map(|step| (step, step + 1)).collect();
        assert!(dag(200_001, &edges).shortest_cycles().is_empty());
    }
}
