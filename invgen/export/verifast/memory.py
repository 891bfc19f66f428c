"""How types, members and blocks are spelt for VeriFast: as the program's own, or as values at addresses."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from invgen.export.proof import arrays
from invgen.export.proof.language import Allocate, Member, Module, Owns, Struct, Type, Var, walk
from invgen.export.proof.names import Names
from invgen.export.proof.printer import indented, word_name
from invgen.export.verifast import integers

_CONTENTS = """/*@
// A number stands for an endless row of bytes, of which all but finitely many are zero.
fixpoint int byte(int row, int index);
fixpoint int zeroed(int unused);
fixpoint int stored(int row, int start, int stop, int other);
fixpoint int shifted(int row, int distance);
fixpoint int zero_after(int row, int start);
lemma_auto(byte(zeroed(u), i)) void zeroed_def(int u, int i);
    requires true;
    ensures byte(zeroed(u), i) == 0;
lemma_auto(byte(stored(r, a, b, o), i)) void stored_def(int r, int a, int b, int o, int i);
    requires true;
    ensures byte(stored(r, a, b, o), i) == (a <= i && i < b ? byte(o, i) : byte(r, i));
lemma_auto(byte(shifted(r, d), i)) void shifted_def(int r, int d, int i);
    requires true;
    ensures byte(shifted(r, d), i) == byte(r, i + d);
lemma_auto(zero_after(r, a)) void zero_after_def(int r, int a);
    requires true;
    ensures a <= zero_after(r, a) && byte(r, zero_after(r, a)) == 0;
lemma_auto(byte(r, i)) void zero_after_least(int r, int i);
    requires true;
    ensures i < 0 || byte(r, i) != 0 || zero_after(r, 0) <= i;
@*/"""


class Structs:
    """The program's structs. A pointer to a scalar is a plain one, unless such a block is allocated."""

    def __init__(self, module: Module, names: Names, native: Collection[Var]) -> None:
        self.module, self.names = module, names
        nodes = list(walk(module.parts()))
        boxed = {
            node.struct.name
            for node in nodes
            if (isinstance(node, Owns) and node.storage == "heap")
            or (isinstance(node, Allocate) and node.target not in native)
        }
        boxed.update(struct.name for struct in module.structs if len(struct.members) > 1)
        self.plain = {name: kind for name, kind in module.scalars.items() if name not in boxed}
        types = [member.type for struct in module.structs for member in struct.members.values()]
        types += [*(node.type for node in nodes if isinstance(node, Var)), *module.scalars.values()]
        self.targets = {kind.target for kind in types if kind.target}

    def typed(self, kind: Type, name: str = "") -> str:
        if kind.target in self.plain:
            return self.typed(self.plain[kind.target], "*" + name)
        if kind.pointer:
            return f"struct {kind.target} *{name}" if kind.target else f"void *{name}"
        return f"{integers.c_type(kind.scalar) if kind.scalar else 'int'} {name}".rstrip()

    def object(self, struct: Struct, name: str) -> str:
        return (
            self.typed(self.plain[struct.name], name)
            if struct.name in self.plain
            else f"struct {struct.name} {name}"
        )

    def declarations(self) -> Iterator[list[str]]:
        structs = [struct for struct in self.module.structs if struct.name not in self.plain]
        opaque = self.targets - self.plain.keys() - {struct.name for struct in structs}
        yield [f"struct {name};" for name in sorted(opaque)]
        for struct in structs:
            yield self._struct(struct.name, struct.members.values())

    def _struct(self, name: str, members: Collection[Member]) -> list[str]:
        lines = [f"{'//@ ' * m.ghost}{self.typed(m.type, m.name)};" for m in members]
        return [f"struct {name} {{", *indented(lines), "};"]


class Words(Structs):
    """Each value is the one member of a struct at its own address, so VeriFast knows that two lie apart."""

    def __init__(self, module: Module, names: Names) -> None:
        super().__init__(module, names, ())
        self.macros: dict[str, list[str]] = {}

    def member(self, member: Member, base: str) -> str:
        if member.ghost:
            offset = f" + {member.offset}" if member.offset else ""
            return f"((struct {member.struct} *)({base}{offset}))->{member.name}"
        kind = word_name(member.type)
        word, struct = (
            self.names.of(("at", kind), kind + "_at"),
            self.names.of(("word", kind), kind + "_word"),
        )
        self.macros[word] = [
            f"struct {struct} {{ {self.typed(member.type, 'it')}; }};",
            f"#define {word}(p) ((struct {struct} *)(p))->it",
        ]
        offset = f" + {member.offset}" if member.offset else ""
        if not member.name:
            return f"{word}({base}{offset})"
        name = self.names.of(member, f"{member.struct}_{member.name}")
        self.macros[name] = [f"#define {name}(p) {word}((p){offset})"]
        return f"{name}({base})"

    def declarations(self) -> Iterator[list[str]]:
        yield ["// Each block owns its `block`, and one that may be freed its `heap`."]
        yield self._struct("block", [Member("block", name, Type(False), True) for name in ("block", "heap")])
        yield [line for lines in self.macros.values() for line in lines]
        if any(struct.arrays for struct in self.module.structs):
            yield [*self._struct("array", arrays.members(0)), _CONTENTS]
        for struct in self.module.structs:
            ghosts = [m for m in struct.members.values() if m.ghost and m.struct == struct.name]
            yield self._struct(struct.name, ghosts) if ghosts else []
