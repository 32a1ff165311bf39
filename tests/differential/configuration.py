"""A small configuration as data, and its text. It needs only the built-in provider, so no run starts a plugin.

Every value is a string. A block reads only blocks that stand before it, and each reference is spelled to fit what its
target is now, so any edit leaves the configuration valid.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

Key = None | int | str

PREFIXES = {
    "resource": "terraform_data.",
    "data": "data.terraform_remote_state.",
    "local": "local.",
    "module": "module.",
}
OTHER_STATE = {"version": 4, "serial": 1, "lineage": "other", "outputs": {"k": {"value": "k", "type": "string"}}}


@dataclass
class Reference:
    name: str
    attribute: str
    # "all" instances, the "first" or "last" one, or the one with the reader's "own" key.
    pick: str


@dataclass
class Block:
    kind: str
    name: str
    # A number is a count and a list a for_each.
    repetition: None | int | list[str] = None
    # The block whose instances this one repeats, in place of its own `repetition`.
    follows: str | None = None
    inputs: list[Reference] = field(default_factory=list)
    triggers: list[Reference] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    replaced_by: str | None = None
    version: int = 0
    generation: int = 0
    create_before_destroy: bool = False
    # Whether its condition holds, if it has one.
    condition: bool | None = None
    # For a check: whether it has a data source of its own.
    is_scoped: bool = False
    body: "Module | None" = None

    @property
    def address(self) -> str:
        return PREFIXES[self.kind] + self.name


@dataclass
class Module:
    folder: str
    blocks: list[Block] = field(default_factory=list)
    # The text of its moved, removed and import blocks.
    statements: list[str] = field(default_factory=list)

    def readable(self, reader: Block) -> dict[str, Block]:
        position = next(position for position, block in enumerate(self.blocks) if block is reader)
        return {block.name: block for block in self.blocks[:position] if block.kind in PREFIXES}

    def leader(self, block: Block) -> Block | None:
        found = self.readable(block).get(block.follows or "")
        return found if found and self.repetition(found) is not None else None

    def repetition(self, block: Block) -> None | int | list[str]:
        leader = self.leader(block)
        return self.repetition(leader) if leader else block.repetition

    def keys(self, block: Block) -> list[Key]:
        repetition = self.repetition(block)
        if repetition is None:
            return [None]
        return list(range(repetition)) if isinstance(repetition, int) else list(repetition)

    def modules(self) -> Iterator["Module"]:
        yield self
        for block in self.blocks:
            if block.body:
                yield from block.body.modules()

    def addresses(self, prefix: str = "") -> Iterator[tuple[str, Block, bool]]:
        """Each resource, module call and instance of one, and whether it is an instance."""
        for block in self.blocks:
            if block.kind in ("resource", "data", "module"):
                yield prefix + block.address, block, False
                for key in self.keys(block):
                    instance = prefix + block.address + index(key)
                    yield instance, block, True
                    if block.body:
                        yield from block.body.addresses(instance + ".")


def index(key: Key) -> str:
    return "" if key is None else f"[{json.dumps(key)}]"


def reading(module: Module, reader: Block, reference: Reference) -> str | None:
    if reference.name == "var":
        return "var.in"
    target = module.readable(reader).get(reference.name)
    if not target:
        return None
    suffix = {"resource": "." + reference.attribute, "data": ".outputs.v", "module": ".out", "local": ""}[target.kind]
    keys, own = module.keys(target), module.keys(reader)
    if keys == [None]:
        return target.address + suffix
    if reference.pick == "own" and own and set(own) <= set(keys):
        return f"{target.address}[{'count.index' if isinstance(own[0], int) else 'each.key'}]{suffix}"
    if reference.pick in ("first", "last") and keys:
        return target.address + index(keys[0 if reference.pick == "first" else -1]) + suffix
    return f'join("+", [for it in {target.address} : it{suffix}])'


def value(module: Module, block: Block, literal: str, references: list[Reference]) -> str:
    parts = [reading(module, block, reference) for reference in references]
    return '"' + literal + "".join(f" ${{{part}}}" for part in parts if part) + '"'


def meta_arguments(module: Module, block: Block) -> list[str]:
    repetition, leader = module.repetition(block), module.leader(block)
    lines = []
    if isinstance(repetition, int):
        lines.append(f"count = length({leader.address})" if leader else f"count = {repetition}")
    elif repetition is not None:
        lines.append(f"for_each = {leader.address}" if leader else f"for_each = toset({json.dumps(repetition)})")
    readable = module.readable(block)
    waits = [readable[name] for name in block.depends_on if name in readable and readable[name].kind != "local"]
    return lines + ([f"depends_on = [{', '.join(it.address for it in waits)}]"] if waits else [])


def braces(header: str, lines: list[str]) -> list[str]:
    return [header + " {", *("  " + line for line in lines), "}"]


def condition(kind: str, subject: str, holds: bool | None) -> list[str]:
    test = f"condition = length({subject}) {'>' if holds else '<'} 0"
    return [] if holds is None else braces(kind, [test, 'error_message = "It does not hold."'])


def data_source(name: str, content: str, more: list[str]) -> list[str]:
    arguments = ['backend = "local"', 'config = { path = "other.json" }', f"defaults = {{ v = {content} }}"]
    return braces(f'data "terraform_remote_state" "{name}"', arguments + more)


def resource(module: Module, block: Block, content: str) -> list[str]:
    lines = [*meta_arguments(module, block), f"input = {content}"]
    if block.generation or block.triggers:
        lines.append(f"triggers_replace = {value(module, block, f'g{block.generation}', block.triggers)}")
    lifecycle = ["create_before_destroy = true"] if block.create_before_destroy else []
    watched = module.readable(block).get(block.replaced_by or "")
    if watched and watched.kind == "resource" and module.keys(watched):
        lifecycle.append(f"replace_triggered_by = [{watched.address}]")
    lifecycle += condition("postcondition", "self.id", block.condition)
    return braces(f'resource "terraform_data" "{block.name}"', lines + (lifecycle and braces("lifecycle", lifecycle)))


def block_text(module: Module, block: Block) -> list[str]:
    content = value(module, block, f"v{block.version}", block.inputs)
    if block.kind == "resource":
        return resource(module, block, content)
    if block.kind == "data":
        return data_source(block.name, content, meta_arguments(module, block))
    if block.kind == "local":
        return braces("locals", [f"{block.name} = {content}"])
    if block.body:
        arguments = [f'source = "./{block.body.folder}"', f"in = {content}", *meta_arguments(module, block)]
        return braces(f'module "{block.name}"', arguments)
    # A condition must refer to something.
    subject = content[:-1] + '${path.module}"'
    if block.kind == "output":
        precondition = condition("precondition", subject, block.condition)
        return braces(f'output "{block.name}"', [f"value = {content}", *precondition])
    scoped = data_source(block.name, content, []) if block.is_scoped else []
    subject = f"data.terraform_remote_state.{block.name}.outputs.v" if block.is_scoped else subject
    return braces(f'check "{block.name}"', scoped + condition("assert", subject, bool(block.condition)))


def files(root: Module) -> dict[str, str]:
    """Everything that a run needs but the state, the record of `init` included."""
    found = {"other.json": json.dumps(OTHER_STATE)}
    manifest = []

    def add(module: Module, key: str, folder: str) -> None:
        lines = [line for block in module.blocks for line in block_text(module, block)] + module.statements
        found[f"{folder or '.'}/main.tf"] = "\n".join((['variable "in" {}'] if key else []) + lines) + "\n"
        manifest.append({"Key": key, "Source": key and f"./{module.folder}", "Dir": folder or "."})
        for block in module.blocks:
            if block.body:
                add(block.body, f"{key}.{block.name}".lstrip("."), f"{folder}/{block.body.folder}".lstrip("/"))

    add(root, "", "")
    return found | {".terraform/modules/modules.json": json.dumps({"Modules": manifest})}
