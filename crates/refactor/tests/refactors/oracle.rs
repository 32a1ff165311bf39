//! What can be known about a refactor from its result, found by trying every possibility.
//!
//! An *explanation* gives each old object that lost its address a new address, or none. An object needs an
//! address where it is not replaced, and where it is either unchanged or keeps its name. The best explanations
//! lose the fewest objects, and then edit the fewest arguments. A move is *decidable* if all of them have it,
//! and the object has something to be known by: it keeps all of its arguments, or its name, or a trigger that
//! no other object has; or a referrer that is known without it; or its resource name and key in another module.

use std::collections::{BTreeMap, BTreeSet};

use crate::world::{Argument, Identity, Object, World};

/// Which new declaration each old object stands for. The true one maps each identity to itself.
type Explanation = BTreeMap<Identity, Identity>;

/// More than all edits together.
const LOSS: usize = 1000;

pub struct Oracle<'w> {
    old: &'w World,
    new: &'w World,
    /// The objects that are not replaced or removed.
    truth: Explanation,
    /// Those of them that keep their address.
    staying: Explanation,
    /// For each new declaration, the others that nothing tells from it. Trying one of them is enough.
    clones: BTreeMap<Identity, Vec<Identity>>,
}

pub struct Answer {
    pub moved: BTreeSet<Identity>,
    pub decidable: BTreeSet<Identity>,
}

/// The cheapest explanations so far: their cost, and what they all agree on.
struct Best {
    cost: usize,
    agreed: Explanation,
}

/// Adding or removing `count` moves the first instance by itself.
fn plain(address: &str) -> &str {
    let address = address.strip_suffix(".terraform_data.this").unwrap_or(address);
    address.strip_suffix("[0]").unwrap_or(address)
}

/// The resource's name and key.
fn label(world: &World, object: &Object) -> Option<String> {
    world.blocks.iter().find_map(|block| {
        let position = block.objects.iter().position(|it| it.identity == object.identity)?;
        Some(if block.is_wrapped {
            block.inner_name().into()
        } else {
            format!("{}{}", block.name, block.key(position))
        })
    })
}

fn is_kept(old: &Argument, new: &Argument, explanation: &Explanation) -> bool {
    match (old, new) {
        (Argument::IdOf(old), Argument::IdOf(new)) => explanation.get(old) == Some(new),
        _ => old == new,
    }
}

fn kept(old: &[Argument], new: &[Argument], explanation: &Explanation) -> usize {
    old.iter().zip(new).filter(|(old, new)| is_kept(old, new, explanation)).count()
}

/// How many arguments change in place; `None` if the object is replaced.
fn edits(old: &Object, new: &Object, explanation: &Explanation) -> Option<usize> {
    let changed = |old: &[Argument], new: &[Argument]| old.len().max(new.len()) - kept(old, new, explanation);
    (changed(&old.forcing, &new.forcing) == 0)
        .then(|| changed(&old.editable, &new.editable) + usize::from(old.name != new.name))
}

impl<'w> Oracle<'w> {
    pub fn new(old: &'w World, new: &'w World) -> Self {
        let mut truth = Explanation::new();
        for object in old.objects() {
            if new.object(object.identity).is_some_and(|now| edits(object, now, &truth).is_some()) {
                truth.insert(object.identity, object.identity);
            }
        }
        let (before, after) = (old.addresses(), new.addresses());
        let mut staying = truth.clone();
        staying.retain(|it, _| plain(&before[it]) == plain(&after[it]));
        let referred_to: BTreeSet<Identity> = new.objects().flat_map(Object::references).collect();
        let loose = || {
            new.objects()
                .filter(|it| !staying.contains_key(&it.identity) && !referred_to.contains(&it.identity))
        };
        let clones_of = |one: &Object| {
            let alike = loose().filter(|it| {
                (&it.forcing, &it.editable, &it.name) == (&one.forcing, &one.editable, &one.name)
            });
            (one.identity, alike.map(|it| it.identity).filter(|&it| it != one.identity).collect())
        };
        let clones = loose().map(clones_of).collect();
        Oracle { old, new, truth, staying, clones }
    }

    /// `None` if the result is also that of a simpler refactor, so that no observer could get it right: a twin
    /// took over the name or key of another, or what was removed came back as something "new".
    pub fn answer(&self) -> Option<Answer> {
        if self.has_impostor() || self.has_double() || self.has_false_namesake() {
            return None;
        }
        let open: Vec<&Object> =
            self.old.objects().filter(|it| self.new.objects().any(|new| self.look_alike(it, new))).collect();
        let cost_of = |old: &&Object| {
            let new = self.truth.get(&old.identity).and_then(|&it| self.new.object(it));
            new.and_then(|new| edits(old, new, &self.truth)).unwrap_or(LOSS)
        };
        let true_cost = open.iter().map(cost_of).sum();
        let mut best = Best { cost: true_cost, agreed: self.truth.clone() };
        best.agreed.retain(|it, _| self.clones.get(it).is_none_or(Vec::is_empty));
        self.explore(&open, &mut self.staying.clone(), 0, &mut best);
        let moved: BTreeSet<_> =
            self.truth.keys().filter(|it| !self.staying.contains_key(it)).copied().collect();
        // What hangs on an object that cannot be known cannot be known either.
        let mut known = best.agreed;
        while let Some(&lost) =
            moved.iter().find(|it| known.contains_key(it) && !self.is_recognisable(**it, &known))
        {
            known.remove(&lost);
        }
        let decidable = moved.iter().copied().filter(|it| known.contains_key(it)).collect();
        (best.cost == true_cost).then_some(Answer { moved, decidable })
    }

    fn explore(&self, open: &[&Object], explanation: &mut Explanation, cost: usize, best: &mut Best) {
        if cost > best.cost {
            return;
        }
        let Some((old, rest)) = open.split_first() else {
            best.cost = cost;
            return best.agreed.retain(|old, new| explanation.get(old) == Some(new));
        };
        if let Some(new) = self.staying.get(&old.identity).and_then(|&it| self.new.object(it)) {
            return self.explore(
                rest,
                explanation,
                cost + edits(old, new, explanation).unwrap_or(LOSS),
                best,
            );
        }
        for new in self.new.objects() {
            let is_taken = |identity: &Identity| explanation.values().any(|it| it == identity);
            let mut earlier_clones =
                self.clones.get(&new.identity).into_iter().flatten().filter(|it| **it < new.identity);
            let is_free = !is_taken(&new.identity) && earlier_clones.all(is_taken);
            // Shared settings explain nothing.
            let is_related = edits(old, new, explanation) == Some(0)
                || self.keeps_name(old, new)
                || old.identity == new.identity
                || self.clones.get(&new.identity).is_some_and(|it| it.contains(&old.identity));
            if let Some(edits) = edits(old, new, explanation).filter(|_| is_free && is_related) {
                explanation.insert(old.identity, new.identity);
                self.explore(rest, explanation, cost + edits, best);
                explanation.remove(&old.identity);
            }
        }
        self.explore(rest, explanation, cost + LOSS, best);
    }

    fn is_recognisable(&self, identity: Identity, agreed: &Explanation) -> bool {
        let Some((old, new)) = self.old.object(identity).zip(self.new.object(identity)) else { return false };
        let Some(count) = edits(old, new, agreed) else { return false };
        let is_independent = |referrer: &Object| {
            let now = self.new.object(referrer.identity).filter(|_| agreed.contains_key(&referrer.identity));
            let holds_in_trigger = referrer.forcing.contains(&Argument::IdOf(identity));
            self.staying.contains_key(&referrer.identity)
                || now.is_some_and(|now| {
                    (referrer.name.is_some() && referrer.name == now.name)
                        || (!holds_in_trigger && self.keeps_name(referrer, now))
                })
        };
        let mut referrers = self.old.objects().filter(|it| it.references().any(|it| it == identity));
        count == 0 || self.keeps_name(old, new) || referrers.any(is_independent) || self.keeps_label(old, new)
    }

    /// For a pair that is not replaced.
    fn keeps_name(&self, old: &Object, new: &Object) -> bool {
        let has_own_trigger =
            !old.forcing.is_empty() && self.old.objects().filter(|it| it.forcing == old.forcing).count() == 1;
        has_own_trigger || (old.name.is_some() && old.name == new.name)
    }

    /// Whether both have the same resource name and key, and the real name does not speak against them.
    fn is_namesake(&self, old: &Object, new: &Object) -> bool {
        label(self.old, old) == label(self.new, new) && (old.name.is_none() || old.name == new.name)
    }

    fn keeps_label(&self, old: &Object, new: &Object) -> bool {
        let is_alone = |world: &World| {
            world.objects().filter(|it| label(world, it) == label(self.old, old)).count() == 1
        };
        let is_vacated = !self.new.addresses().values().any(|it| *it == self.old.addresses()[&old.identity]);
        self.is_namesake(old, new) && is_alone(self.old) && is_alone(self.new) && is_vacated
    }

    fn loose_pairs(&self) -> impl Iterator<Item = (&Object, &Object)> {
        let loose = |world: &'w World| world.objects().filter(|it| !self.staying.contains_key(&it.identity));
        let pairs = loose(self.old).flat_map(move |old| loose(self.new).map(move |new| (old, new)));
        pairs.filter(|(old, new)| old.identity != new.identity)
    }

    /// Whether one wrapped object leaves and a nameless one comes, which is also how a module is renamed.
    fn has_false_namesake(&self) -> bool {
        let is_kept = |it: &Object| self.is_unchanged(it.identity);
        self.loose_pairs().any(|(old, new)| {
            self.is_namesake(old, new) && self.look_alike(old, new) && !is_kept(old) && !is_kept(new)
        })
    }

    /// Whether an edit, or a newcomer, gives an address exactly the values of an object that has no such address.
    fn has_double(&self) -> bool {
        self.loose_pairs().any(|(old, new)| {
            !self.is_unchanged(old.identity) && !self.is_unchanged(new.identity) && self.may_equal(old, new)
        })
    }

    fn is_unchanged(&self, identity: Identity) -> bool {
        let pair = self.old.object(identity).zip(self.new.object(identity));
        pair.is_some_and(|(old, new)| edits(old, new, &self.truth) == Some(0))
    }

    fn may_equal(&self, old: &Object, new: &Object) -> bool {
        let alike = |pair: (&Argument, &Argument)| match pair {
            (Argument::IdOf(old), Argument::IdOf(new)) if old != new => {
                let pair = self.old.object(*old).zip(self.new.object(*new));
                [old, new].iter().all(|it| !self.staying.contains_key(it))
                    && pair.is_some_and(|(old, new)| self.may_equal(old, new))
            }
            (old, new) => old == new,
        };
        let equal =
            |old: &[Argument], new: &[Argument]| old.len() == new.len() && old.iter().zip(new).all(alike);
        old.name == new.name && equal(&old.forcing, &new.forcing) && equal(&old.editable, &new.editable)
    }

    /// Whether `old` could stand for `new` without being replaced, under some explanation.
    fn look_alike(&self, old: &Object, new: &Object) -> bool {
        let alike = |pair: (&Argument, &Argument)| match pair {
            (Argument::IdOf(old), Argument::IdOf(new)) if old != new => {
                let pair = self.old.object(*old).zip(self.new.object(*new));
                [old, new].iter().all(|it| !self.staying.contains_key(it))
                    && pair.is_some_and(|(old, new)| self.look_alike(old, new))
            }
            (old, new) => old == new,
        };
        old.forcing.len() == new.forcing.len() && old.forcing.iter().zip(&new.forcing).all(alike)
    }

    fn has_impostor(&self) -> bool {
        let labelled = |world: &'w World| {
            world.blocks.iter().flat_map(|block| {
                block.objects.iter().enumerate().map(move |(at, it)| (block, block.key(at), it))
            })
        };
        labelled(self.old).any(|(old_block, old_key, old)| {
            labelled(self.new).any(|(new_block, new_key, new)| {
                let is_same_block = old_block.name == new_block.name
                    || old_block.objects.iter().any(|it| it.identity == new.identity)
                    || new_block.objects.iter().any(|it| it.identity == old.identity);
                old.identity != new.identity
                    && plain(&old_key) == plain(&new_key)
                    && (is_same_block || old_key.contains('"'))
                    && self.look_alike(old, new)
            })
        })
    }
}
