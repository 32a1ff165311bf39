//! Writes random configurations and refactors them.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::world::{Argument, Block, Identity, Object, Past, Repetition, World};

pub struct Author {
    random: Rng,
    /// Makes each new name and identity differ from all earlier ones.
    counter: usize,
}

impl Author {
    pub fn new(seed: u64) -> Self {
        Author { random: Rng::with_seed(seed), counter: 0 }
    }

    pub fn configuration(&mut self) -> World {
        let mut world = World::default();
        (0..self.random.usize(3..=9)).for_each(|_| self.add_block(&mut world));
        world
    }

    pub fn refactor(&mut self, old: &World) -> World {
        let mut world = old.clone();
        for _ in 0..self.random.usize(1..=7) {
            let block = self.random.usize(..world.blocks.len());
            match self.random.usize(..22) {
                0..=3 => world.blocks[block].name = self.name("r"),
                4 | 5 => world.blocks[block].module = self.module(&world),
                6 => world.blocks[block].is_wrapped ^= true,
                7 => self.rename_module(&mut world, block),
                8 | 9 => self.change_keys(&mut world.blocks[block]),
                10 => self.swap_blocks(&mut world, block),
                11 => self.swap_instances(&mut world.blocks[block]),
                12 => self.add_block(&mut world),
                13 => self.add_instance(&mut world, block),
                14 | 15 => self.remove_instance(&mut world, block),
                16 | 17 => self.edit(&mut world.blocks[block]),
                18..=20 => self.replace_with_stranger(&mut world, block),
                _ => self.split(&mut world, block),
            }
        }
        // Under an old name, the module's own block would decide the fate of whatever is stored there.
        let is_new = |block: &Block| old.blocks.iter().all(|it| it.name != block.name);
        for block in world.blocks.iter_mut().filter(|it| it.is_wrapped && is_new(it)) {
            if self.one_in(3) {
                block.past = Past::Pending;
            }
        }
        world
    }

    fn number(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    /// The letter keeps the order of names from giving anything away.
    fn name(&mut self, kind: &str) -> String {
        format!("{}{kind}{}", self.random.lowercase(), self.number())
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.random.usize(..times) == 0
    }

    fn module(&mut self, world: &World) -> Vec<String> {
        let sibling = self.random.choice(&world.blocks).filter(|_| self.random.bool());
        let mut path = sibling.map(|block| block.module.clone()).unwrap_or_default();
        if path.len() < 2 && self.one_in(3) {
            path.push(self.name("m"));
        }
        path
    }

    fn repetition(&mut self, instances: usize) -> Repetition {
        [Repetition::Count, Repetition::ForEach, Repetition::Single]
            [self.random.usize(..2 + usize::from(instances == 1))]
    }

    /// Often one of a few values that many objects have.
    fn text(&mut self) -> Argument {
        Argument::Text(if self.random.bool() {
            self.name("v")
        } else {
            format!("common{}", self.random.u8(..3))
        })
    }

    fn arguments(&mut self, earlier: &[Identity]) -> Vec<Argument> {
        let argument = |author: &mut Self| match author.random.choice(earlier) {
            Some(&identity) if author.random.usize(..5) < 2 => Argument::IdOf(identity),
            _ => author.text(),
        };
        let count = [0, 1, 1, 1, 2, 2][self.random.usize(..6)];
        (0..count).map(|_| argument(self)).collect()
    }

    /// A twin of `model`, the same but for one argument, or a stranger.
    fn object(&mut self, model: Option<&Object>, earlier: &[Identity]) -> Object {
        let (identity, key) = (self.number(), self.name("k"));
        let Some(model) = model else {
            return Object {
                identity,
                key,
                forcing: self.arguments(earlier),
                editable: self.arguments(earlier),
                name: self.one_in(3).then(|| self.name("n")),
            };
        };
        let mut object =
            Object { identity, key, name: model.name.as_ref().map(|_| self.name("n")), ..model.clone() };
        let varied =
            self.random.choice(object.forcing.iter_mut().chain(&mut object.editable).collect::<Vec<_>>());
        match varied.filter(|_| self.random.bool()) {
            Some(Argument::IdOf(other)) => *other = *self.random.choice(earlier).unwrap_or(other),
            Some(text) => *text = self.text(),
            None => {}
        }
        object
    }

    fn add_block(&mut self, world: &mut World) {
        let earlier: Vec<Identity> = world.objects().map(|object| object.identity).collect();
        let model = self.random.choice(&earlier).filter(|_| self.one_in(3)).and_then(|&it| world.object(it));
        let mut objects = vec![self.object(model, &earlier)];
        for _ in 0..[0, 0, 0, 1, 1, 2, 3][self.random.usize(..7)] {
            objects.push(self.object(objects.last(), &earlier));
        }
        let (module, name, repetition) = (self.module(world), self.name("r"), self.repetition(objects.len()));
        let (is_wrapped, reads_data) = (self.one_in(6), self.one_in(4));
        let past = if self.one_in(4) { Past::Applied } else { Past::None };
        world.blocks.push(Block { module, name, repetition, is_wrapped, objects, past, reads_data });
    }

    fn rename_module(&mut self, world: &mut World, block: usize) {
        let path = world.blocks[block].module.clone();
        if !path.is_empty() {
            let (depth, name) = (self.random.usize(..path.len()), self.name("m"));
            let members = world.blocks.iter_mut().filter(|it| it.module.starts_with(&path[..=depth]));
            members.for_each(|it| it.module[depth] = name.clone());
        }
    }

    fn change_keys(&mut self, block: &mut Block) {
        block.repetition = self.repetition(block.objects.len());
        for object in &mut block.objects {
            if self.random.bool() {
                object.key = self.name("k");
            }
        }
    }

    fn swap_blocks(&mut self, world: &mut World, block: usize) {
        let other = self.random.usize(..world.blocks.len());
        if let Ok([first, second]) = world.blocks.get_disjoint_mut([block, other]) {
            std::mem::swap(&mut first.module, &mut second.module);
            std::mem::swap(&mut first.name, &mut second.name);
        }
    }

    fn swap_instances(&mut self, block: &mut Block) {
        let keys: Vec<String> = block.objects.iter().map(|object| object.key.clone()).collect();
        self.random.shuffle(&mut block.objects);
        block.objects.iter_mut().zip(keys).for_each(|(object, key)| object.key = key);
    }

    fn add_instance(&mut self, world: &mut World, block: usize) {
        let earlier = world.blocks[..block].iter().flat_map(|it| &it.objects);
        let earlier: Vec<Identity> = earlier.map(|object| object.identity).collect();
        let block = &mut world.blocks[block];
        let object = self.object(block.objects.first(), &earlier);
        block.objects.insert(self.random.usize(..=block.objects.len()), object);
        if block.repetition == Repetition::Single {
            block.repetition = self.repetition(block.objects.len());
        }
    }

    fn remove_instance(&mut self, world: &mut World, block: usize) {
        let position = self.random.usize(..world.blocks[block].objects.len());
        let identity = world.blocks[block].objects[position].identity;
        if world.objects().count() > 1
            && !world.objects().flat_map(Object::references).any(|it| it == identity)
        {
            world.blocks[block].objects.remove(position);
            world.blocks.retain(|block| !block.objects.is_empty());
        }
    }

    /// An edit in place, or one that replaces the object, often together with a rename.
    fn edit(&mut self, block: &mut Block) {
        let position = self.random.usize(..block.objects.len());
        let object = &mut block.objects[position];
        if object.name.is_some() && self.one_in(4) {
            object.name = Some(self.name("n"));
        }
        let arguments = if self.one_in(3) { &mut object.forcing } else { &mut object.editable };
        if let Some(text) = arguments.iter_mut().find(|it| matches!(it, Argument::Text(_))) {
            *text = Argument::Text(self.name("v"));
        }
        if self.random.bool() {
            block.name = self.name("r");
        }
    }

    /// One object leaves, and a like one comes under another address: with the same settings, but for its name or
    /// one that can be edited. What refers to the old one leaves too, and a copy of it comes with the new one.
    fn replace_with_stranger(&mut self, world: &mut World, block: usize) {
        let position = self.random.usize(..world.blocks[block].objects.len());
        let mut object = world.blocks[block].objects[position].clone();
        match (&mut object.name, object.editable.iter_mut().find(|it| matches!(it, Argument::Text(_)))) {
            (Some(name), _) => *name = self.name("n"),
            (None, Some(text)) => *text = Argument::Text(self.name("v")),
            (None, None) => return,
        }
        let mut successors = BTreeMap::from([(object.identity, self.number())]);
        world.blocks[block].objects[position] = object;
        for block in &mut world.blocks[block..] {
            let mut is_changed = false;
            for object in &mut block.objects {
                if object.references().any(|it| successors.contains_key(&it)) {
                    successors.insert(object.identity, self.number());
                    object.name = object.name.as_ref().map(|_| self.name("n"));
                }
                let Some(&successor) = successors.get(&object.identity) else { continue };
                (object.identity, object.key, is_changed) = (successor, self.name("k"), true);
                for argument in object.forcing.iter_mut().chain(&mut object.editable) {
                    if let Argument::IdOf(other) = argument {
                        *other = successors.get(other).copied().unwrap_or(*other);
                    }
                }
            }
            match block.repetition {
                Repetition::Single if is_changed => block.name = self.name("r"),
                Repetition::Count if is_changed => block.repetition = Repetition::ForEach,
                _ => {}
            }
        }
    }

    /// One instance gets a block of its own.
    fn split(&mut self, world: &mut World, block: usize) {
        let count = world.blocks[block].objects.len();
        if count > 1 {
            let objects = vec![world.blocks[block].objects.remove(self.random.usize(..count))];
            let (name, repetition) = (self.name("r"), self.repetition(1));
            world.blocks.insert(block, Block { name, repetition, objects, ..world.blocks[block].clone() });
        }
    }
}
