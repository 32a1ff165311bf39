"""The history that a seed stands for: a configuration, then edits to it, with a run after each."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from configuration import PREFIXES, Block, Module, Reference, files, index

RUNS = 4


@dataclass
class Step:
    files: dict[str, str]
    # "apply" with flags, or "import" with an address and an id.
    command: list[str]

    def has_flag(self, *names: str) -> bool:
        return any(argument.partition("=")[0] in names for argument in self.command)

    @property
    def is_import(self) -> bool:
        return self.command[0] == "import"

    @property
    def is_partial(self) -> bool:
        return self.is_import or self.has_flag("-target", "-exclude", "-refresh-only")


class Author:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.serial = 0
        self.root = self.module(0)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, prefix: str) -> str:
        self.serial += 1
        return f"{prefix}{self.serial}"

    def module(self, depth: int) -> Module:
        module = Module(self.fresh("folder") if depth else "")
        for position in range(self.random.randint(1, 3) if depth else self.random.randint(3, 5)):
            weights = [6, 1.2, 0.6, (2, 0.7, 0)[depth]]
            kind = self.random.choices(list(PREFIXES), weights)[0] if position else "resource"
            module.blocks.append(self.block(module, kind, depth))
        outputs = ["out"] if depth else [self.fresh("o") for _ in range(self.random.randint(0, 2))]
        for name in outputs + ([self.fresh("o")] if depth and self.chance(0.15) else []):
            holds = True if self.chance(0.2) else None
            module.blocks.append(Block("output", name, inputs=self.references(module, 1), condition=holds))
        if self.chance(0.2):
            check = Block("check", self.fresh("c"), inputs=self.references(module, 1), condition=self.chance(0.7))
            check.is_scoped = self.chance(0.5)
            module.blocks.append(check)
        return module

    def block(self, module: Module, kind: str, depth: int) -> Block:
        block = Block(kind, self.fresh(kind[0]))
        self.wire(module, block)
        if kind != "local":
            self.repeat(module, block)
        block.create_before_destroy = self.chance(0.25)
        block.condition = True if self.chance(0.1) else None
        block.body = self.module(depth + 1) if kind == "module" else None
        return block

    def names(self, module: Module) -> list[str]:
        return [block.name for block in module.blocks if block.kind in PREFIXES]

    def references(self, module: Module, count: int) -> list[Reference]:
        names, choice = self.names(module) + (["var"] if module.folder else []), self.random.choice
        attributes, picks = ["id", "id", "output", "input"], ["all", "first", "last", "own", "own"]
        return [Reference(choice(names), choice(attributes), choice(picks)) for _ in range(count if names else 0)]

    def wire(self, module: Module, block: Block) -> None:
        names = self.names(module)
        block.inputs = self.references(module, self.random.choice([0, 1, 1, 1, 2]))
        block.triggers = self.references(module, self.chance(0.35))
        block.depends_on = [self.random.choice(names)] if names and self.chance(0.15) else []
        block.replaced_by = self.random.choice(names) if names and self.chance(0.08) else None

    def repeat(self, module: Module, block: Block) -> None:
        names, roll = self.names(module), self.random.random()
        block.follows = self.random.choice(names) if names and self.chance(0.2) else None
        block.repetition = None if roll < 0.45 else self.random.choice([0, 1, 2, 2, 3]) if roll < 0.7 else self.keys()

    def keys(self) -> list[str]:
        return sorted(self.random.sample("abc", self.random.choice([1, 2, 2])))

    def edit(self) -> None:
        module = self.root if self.chance(0.5) else self.random.choice(list(self.root.modules()))
        blocks = [block for block in module.blocks if block.kind in PREFIXES]
        edits: dict[Callable[[Module, Block], None], float] = {
            self.update: 2,
            self.replace: 3,
            self.resize: 3,
            self.repeat_anew: 1,
            self.add: 2,
            self.remove: 2,
            self.rewire: 1.5,
            self.toggle_lifecycle: 1,
            self.rename: 1.5,
            self.move_into_module: 0.7,
            self.break_condition: 0.3,
            self.change_output: 0.7,
        }
        if blocks:
            self.random.choices(list(edits), list(edits.values()))[0](module, self.random.choice(blocks))

    def update(self, _: Module, block: Block) -> None:
        block.version += 1

    def replace(self, _: Module, block: Block) -> None:
        block.generation += 1
        block.version += block.kind != "resource"

    def resize(self, module: Module, _: Block) -> None:
        repeated = [block for block in module.blocks if block.repetition is not None]
        for block in self.random.sample(repeated, min(len(repeated), 2)):
            block.repetition = self.random.randint(0, 3) if isinstance(block.repetition, int) else self.keys()

    def repeat_anew(self, module: Module, block: Block) -> None:
        if block.kind == "local":
            return
        before = module.keys(block)
        self.repeat(module, block)
        after = module.keys(block)
        if block.kind != "data" and before and after and before[0] not in after and self.chance(0.6):
            self.moved(module, block.address + index(before[0]), block.address + index(after[0]))

    def add(self, module: Module, _: Block) -> None:
        block = self.block(module, self.random.choice(["resource", "resource", "resource", "data"]), 2)
        module.blocks.insert(self.random.randint(0, len(self.names(module))), block)
        targets = [it for it, found, is_instance in self.root.addresses() if found is block and is_instance]
        if targets and block.kind == "resource" and self.chance(0.4):
            target, identifier = self.random.choice(targets), self.fresh("imported-")
            self.root.statements.append(f'import {{\n  to = {target}\n  id = "{identifier}"\n}}')

    def remove(self, module: Module, block: Block) -> None:
        module.blocks.remove(block)
        if block.kind in ("resource", "module") and self.chance(0.2):
            module.statements.append(f"removed {{\n  from = {block.address}\n  lifecycle {{ destroy = false }}\n}}")

    def rewire(self, module: Module, block: Block) -> None:
        """A block that changes its place can turn a dependency around."""
        module.blocks.remove(block)
        module.blocks.insert(self.random.randint(0, len(self.names(module))), block)
        self.wire(module, block)

    def toggle_lifecycle(self, _: Module, block: Block) -> None:
        block.create_before_destroy = not block.create_before_destroy
        block.generation += self.chance(0.5)

    def rename(self, module: Module, block: Block) -> None:
        old, address = block.name, block.address
        block.name = self.fresh(block.kind[0])
        for other in module.blocks:
            for reference in other.inputs + other.triggers:
                reference.name = block.name if reference.name == old else reference.name
            other.depends_on = [block.name if name == old else name for name in other.depends_on]
            other.follows = block.name if other.follows == old else other.follows
        if block.kind in ("resource", "module") and self.chance(0.8):
            self.moved(module, address, block.address)

    def move_into_module(self, module: Module, block: Block) -> None:
        calls = [call for call in module.blocks if call.body and module.keys(call)]
        if block.kind == "resource" and calls and (call := self.random.choice(calls)).body:
            block.repetition, block.follows = module.repetition(block), None
            module.blocks.remove(block)
            call.body.blocks.insert(0, block)
            self.moved(module, block.address, f"{call.address}{index(module.keys(call)[0])}.{block.address}")

    def moved(self, module: Module, source: str, destination: str) -> None:
        module.statements.append(f"moved {{\n  from = {source}\n  to = {destination}\n}}")

    def break_condition(self, _: Module, block: Block) -> None:
        """A failure half-way through a replacement leaves a deposed object."""
        block.condition = False
        block.generation += 1

    def change_output(self, module: Module, _: Block) -> None:
        outputs = [block for block in module.blocks if block.kind == "output"]
        if outputs:
            self.random.choice(outputs).inputs = self.references(module, self.random.randint(0, 2))
        if not module.folder and self.chance(0.5):
            module.blocks = [block for block in module.blocks if block not in outputs[:1]]
            module.blocks.append(Block("output", self.fresh("o"), inputs=self.references(module, 1)))

    def tidy(self) -> None:
        """What an author does once a change is through."""
        for module in self.root.modules():
            module.statements = [text for text in module.statements if self.chance(0.2)]

    def instances(self) -> list[str]:
        return [it for it, block, is_instance in self.root.addresses() if is_instance and block.kind == "resource"]

    def command(self, earlier: list[str], applied: list[str]) -> list[str]:
        """`earlier` are the addresses of the last step, and `applied` the instances of the last whole apply."""
        addresses = sorted({it for it, _, _ in self.root.addresses()} | set(earlier if self.chance(0.3) else []))
        new = [instance for instance in self.instances() if instance not in applied]
        roll = self.random.random()
        if roll < 0.3 and addresses:
            flag = "-target" if self.chance(0.7) else "-exclude"
            chosen = self.random.sample(addresses, min(len(addresses), self.random.choice([1, 1, 2])))
            return ["apply", *(["-destroy"] if self.chance(0.25) else []), *(f"{flag}={it}" for it in chosen)]
        if roll < 0.38:
            return ["apply", "-refresh-only"]
        if roll < 0.5 and new:
            return ["import", self.random.choice(new), self.fresh("imported-")]
        if 0.5 <= roll < 0.56:
            return ["apply", "-destroy"]
        if 0.56 <= roll < 0.62 and self.instances():
            return ["apply", f"-replace={self.random.choice(self.instances())}"]
        return ["apply"]


def history(seed: int) -> list[Step]:
    author = Author(seed)
    steps = [Step(files(author.root), author.command([], []) if author.chance(0.15) else ["apply"])]
    applied: list[str] = []
    while len(steps) < RUNS:
        earlier = [address for address, _, _ in author.root.addresses()]
        if not steps[-1].is_partial:
            applied = [] if steps[-1].has_flag("-destroy") else author.instances()
            author.tidy()
        for block in (block for module in author.root.modules() for block in module.blocks):
            if block.condition is False and block.kind != "check":
                block.condition = None
        for _ in range(author.random.randint(1, 3)):
            author.edit()
        steps.append(Step(files(author.root), author.command(earlier, applied)))
    return steps
