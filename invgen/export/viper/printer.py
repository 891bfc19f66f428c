"""Prints a module as Viper. Nothing is inhaled or assumed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import assert_never

from invgen.export.proof.language import (
    FIRST_BLOCK,
    REFERENCE,
    Allocate,
    Assert,
    Assertion,
    Assign,
    Block,
    Close,
    Comment,
    Declare,
    Either,
    Expr,
    FieldOf,
    Fixed,
    Free,
    Ghost,
    Goto,
    Halt,
    Havoc,
    If,
    Instance,
    Invoke,
    Label,
    Leave,
    Machine,
    Marked,
    Member,
    Module,
    Op,
    Open,
    Owns,
    Procedure,
    Return,
    Scope,
    Statement,
    Storage,
    Struct,
    Type,
    Var,
    While,
    plus,
    rewritten,
    walk,
)
from invgen.export.proof.names import Names, comment
from invgen.export.proof.printer import (
    BITWISE,
    CONTENTS,
    INDENT,
    TIGHTEST,
    Printer,
    header,
    indented,
    word_name,
)
from invgen.export.viper.cutting import cut
from invgen.layout import Scalar

_KEYWORDS = """
    acc adt apply applying assert asserting assume axiom Bool decreases define derives domain else elseif
    ensures epsilon exhale exists false field fold folding forall forperm fresh constraining function goto if
    import in inhale Int interpretation intersection invariant label let lhs Map method Multiset new none null
    old package packaging perm Perm predicate quasihavoc quasihavocall range Rational Ref refute requires
    result returns Seq Set setminus subset true unfold unfolding union unique var wand while wildcard without
    write PredicateInstance PredicateInstancesNestedRelation WellFoundedOrder bounded decreasing
    nestedPredicates
"""
_HELPERS = {
    "any_int": """\
// Callers know only the contract, so the number is any in the range.
method any_int(least: Int, most: Int) returns (number: Int)
    requires least <= most
    ensures least <= number && number <= most
{
    number := least
}""",
    "any_pointer": "method any_pointer() returns (number: Ref) {}",
    "any_address": "method any_address() returns (number: Int) {}",
    "halt": "method halt()\n    ensures false\n{\n    while (true) {}\n}",
    "quotient": """\
// C's division rounds towards zero.
function quotient(dividend: Int, divisor: Int): Int
    requires divisor != 0
{
    dividend >= 0 ? dividend \\ divisor : -(-dividend \\ divisor)
}""",
    "remainder": """\
function remainder(dividend: Int, divisor: Int): Int
    requires divisor != 0
{
    dividend >= 0 ? dividend % divisor : -(-dividend % divisor)
}""",
    "masked": """\
function masked(operand1: Int, operand2: Int): Int
    ensures operand1 >= 0 ==> 0 <= result && result <= operand1
    ensures operand2 >= 0 ==> 0 <= result && result <= operand2""",
    "reduced": """\
// A remainder, of which z3 is told only what is linear.
function reduced(dividend: Int, divisor: Int): Int
    requires divisor != 0
    ensures divisor > 0 ==> -divisor < result && result < divisor
    ensures divisor > 0 && dividend >= 0 ==> 0 <= result && result <= dividend
    ensures 0 <= dividend && dividend < divisor ==> result == dividend""",
    "opaque": "// Nothing is known of a bitwise operation, a shift, a float, or arithmetic that is not linear.\n"
    "function opaque(operator: Int, operand1: Int, operand2: Int): Int",
}
_CONTENTS = """\
// A number stands for an endless row of bytes, of which all but finitely many are zero.
domain Contents {
    function byte(row: Int, index: Int): Int
    function zeroed(unused: Int): Int
    function stored(row: Int, start: Int, stop: Int, other: Int): Int
    function shifted(row: Int, distance: Int): Int
    function zero_after(row: Int, start: Int): Int
    axiom { forall u: Int, i: Int :: {byte(zeroed(u), i)} byte(zeroed(u), i) == 0 }
    axiom { forall r: Int, a: Int, b: Int, o: Int, i: Int :: {byte(stored(r, a, b, o), i)}
        byte(stored(r, a, b, o), i) == (a <= i && i < b ? byte(o, i) : byte(r, i)) }
    axiom { forall r: Int, d: Int, i: Int :: {byte(shifted(r, d), i)} byte(shifted(r, d), i) == byte(r, i + d) }
    axiom { forall r: Int, a: Int :: {zero_after(r, a)} a <= zero_after(r, a) && byte(r, zero_after(r, a)) == 0 }
    axiom { forall r: Int, i: Int :: {byte(r, i)} 0 <= i && byte(r, i) == 0 ==> zero_after(r, 0) <= i }
}"""
_PARAMETERS = "it may_fail number least most dividend divisor operator operand1 operand2"
RESERVED = (
    *_KEYWORDS.split(),
    *_HELPERS,
    *_PARAMETERS.split(),
    "block",
    "heap",
    "done",
    "nothing_left",
    "at",
    "Memory",
    "Constants",
    "Contents",
    *CONTENTS,
)
_IT = Var("it", REFERENCE)


class Viper(Printer):
    else_if = "elseif"

    def __init__(self, module: Module, names: Names) -> None:
        self.module, self.names = module, names
        self.null = "0" if module.is_flat else "null"
        self.helpers: dict[str, str] = {}
        self.operators: dict[tuple[str, Scalar], int] = {}
        self.fields: dict[str, str] = {}
        self.constants: dict[str, str] = {}

    def text(self, path: str) -> str:
        module = self.module
        operations = (Procedure(signature, []) for signature in module.operations)
        methods = [self.method(procedure) for procedure in (*module.lemmas, *operations)]
        for function, *rests in (cut(procedure, self.names) for procedure in module.functions):
            methods += [self.method(function), *(self.method(rest, is_loop=True) for rest in rests)]
        predicates = [
            [f"predicate {p.name}({self.declared(p.params)}) {{", *indented(self.assertion(p.body)), "}"]
            for p in module.predicates
        ]
        cells = [self.struct(struct) for struct in module.structs]
        parts: list[Iterable[str]] = [
            header(path, "silicon FILE.vpr", module.assumptions),
            ["import <decreases/predicate_instance.vpr>"] if module.lemmas else [],
            ["// Each block owns its `block`, and one that may be freed its `heap`."]
            + [f"field {name}: Bool" for name in ("block", "heap")],
            self.fields.values(),
            ["// A pointer is a number.", "domain Memory { function at(it: Int): Ref }"] * module.is_flat,
            ["domain Constants {", *indented(self.constants.values()), "}"] * bool(self.constants),
            [_CONTENTS] * any(struct.arrays for struct in module.structs),
            cells,
            *predicates,
            self.nothing_left(),
            *([text] for text in self.helpers.values()),
            *methods,
        ]
        return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"

    def helper(self, name: str) -> str:
        self.helpers[name] = _HELPERS[name]
        return name

    # Declarations

    def sort(self, kind: Type) -> str:
        return "Ref" if kind.pointer and not self.module.is_flat else "Int"

    def declared(self, variables: Iterable[Var]) -> str:
        return ", ".join(f"{var.name}: {self.sort(var.type)}" for var in variables)

    def member(self, member: Member) -> str:
        """In a flat memory the members of one type share a field."""
        is_word = self.module.is_flat and not member.ghost
        hint = word_name(member.type) if is_word else f"{member.struct}_{member.name}"
        name = self.names.of(("word", hint) if is_word else member._replace(offset=0), hint)
        self.fields[name] = f"field {name}: {self.sort(member.type)}" + " // ghost" * member.ghost
        return name

    def reference(self, address: Expr, offset: int = 0) -> str:
        return (
            f"at({self.expr(plus(address, offset))})" if self.module.is_flat else self.expr(address, TIGHTEST)
        )

    def cell(self, struct: Struct) -> str:
        return self.names.of(("cell", struct.name), struct.name + "_fields")

    def struct(self, struct: Struct) -> str:
        parts = [f"{FIRST_BLOCK} <= it" if self.module.is_flat else "acc(it.block)"]
        for member in struct.members.values():
            place = self.field(FieldOf(_IT, member))
            parts += [f"acc({place})", *_limits(place, member.type)]
        return f"define {self.cell(struct)}(it) " + f"\n{INDENT}&& ".join(parts)

    def nothing_left(self) -> Iterator[str]:
        yield "// Viper drops what is left over, so each invariant and postcondition ends with this."
        words = [name for name, line in self.fields.items() if self.module.is_flat and "ghost" not in line]
        parts = [f"(forperm it: Ref [it.{name}] :: false)" for name in ("block", *words)]
        for name, params, _ in self.module.predicates:
            bound = [Var(self.names.of(("bound", p.name), "left_" + p.name), p.type) for p in params]
            parts.append(f"(forperm {self.declared(bound)} [{name}({self.listed(bound)})] :: false)")
        yield "define nothing_left [true, " + f"\n{INDENT}&& ".join(parts) + "]"

    def owned(self, struct: Struct, storage: Storage, zeroed: bool = False) -> str:
        zeros = struct.stated(zeroed)
        return f"it != {self.null} ==> " + self.part(Owns(_IT, struct, storage, zeros))[0]

    def allocator(self, struct: Struct, storage: Storage, zeroed: bool) -> str:
        """`new` gives no addresses, so in a flat memory it has no body."""
        word = "calloc" if zeroed else "malloc" if storage == "heap" else "declare"
        name = self.names.of((word, struct.name), f"{word}_{struct.name}")
        lines = [f"it := new({', '.join(['block', 'heap', *map(self.member, struct.members.values())])})"]
        lines += (f"it.{self.member(m)} := {'null' if m.type.pointer else 0}" for m in struct.real)
        self.helpers[name] = "\n".join([
            f"method {name}(may_fail: Bool) returns ({self.declared([_IT])})",
            f"{INDENT}ensures may_fail || it != {self.null}",
            f"{INDENT}ensures {self.owned(struct, storage, zeroed)}",
            *([] if self.module.is_flat else ["{", *indented(lines), "}"]),
        ])  # fmt: skip
        return name

    def deallocator(self, struct: Struct, storage: Storage) -> str:
        word = "free" if storage == "heap" else "release"
        name = self.names.of((word, struct.name), f"{word}_{struct.name}")
        self.helpers[name] = (
            f"method {name}({self.declared([_IT])})\n{INDENT}requires {self.owned(struct, storage)}\n{{}}"
        )
        return name

    def method(self, procedure: Procedure, is_loop: bool = False) -> list[str]:
        signature = procedure.signature
        results = (*filter(None, [signature.result]), *signature.ghost_results)
        head = f"method {signature.name}({self.declared((*signature.params, *signature.ghost_params))})"
        clauses = self.clause("requires", signature.requires, signature.params)
        clauses += ["requires nothing_left"] * is_loop
        clauses += self.clause("ensures", signature.ensures, results)
        body = [f"var {self.declared([var])}" for var in procedure.locals()] + self.block(
            self.entered_once(procedure.body)
        )
        if signature.induction:
            clauses.append(f"decreases {self.instance(signature.induction)}")
        else:
            body.append("label done")
        clauses.insert(len(clauses) - bool(signature.induction), "ensures nothing_left")
        returns = f" returns ({self.declared(results)})" if results else ""
        return [head + returns, *indented(clauses), *(["{", *indented(body), "}"] if procedure.body else [])]

    # Assertions

    def clause(self, keyword: str, assertion: Assertion, variables: Iterable[Var]) -> list[str]:
        lines = [f"{keyword} {text}" for var in variables for text in _limits(var.name, var.type)]
        first, *rest = self.assertion(assertion)
        return [*lines, f"{keyword} {first}", *indented(rest)] if assertion else lines

    def instance(self, instance: Instance) -> str:
        return f"{instance.predicate}({self.listed(instance.args)})"

    def assertion(self, assertion: Assertion) -> list[str]:
        lines: list[str] = []
        for part in assertion:
            first, *rest = self.part(part)
            if lines and not rest and len(lines[-1] + first) < 90:
                lines[-1] += " && " + first
            else:
                lines += ["&& " * bool(lines) + first, *rest]
        return lines or ["true"]

    def part(self, part: Expr | Owns | Marked | Instance | Either) -> list[str]:
        match part:
            case Owns(address, struct, storage, values):
                marks = ["block"] * (self.module.is_flat and storage != "lent") + ["heap"] * (
                    storage == "heap"
                )
                parts = [f"{self.cell(struct)}({self.expr(address)})"]
                parts += (f"acc({self.reference(address)}.{mark})" for mark in marks)
                parts += (
                    self.expr(Op("==", FieldOf(address, member), value))
                    for member, value in dict((*struct.stated(), *values)).items()
                )
                return [" && ".join(parts)]
            case Marked(place):
                return [f"acc({self.field(place)}, 1/2)"]
            case Instance():
                return [self.instance(part)]
            case Either(condition, then, otherwise):
                yes, no = self.assertion(then), self.assertion(otherwise)
                lines = ["? " + yes[0], *indented(yes[1:]), ": " + no[0], *indented(no[1:])]
                return ["(" + self.expr(condition, 1), *indented(lines[:-1]), INDENT + lines[-1] + ")"]
        return [self.expr(part, 2)]

    # Code

    def field(self, place: FieldOf) -> str:
        return f"{self.reference(place.base, place.member.offset)}.{self.member(place.member)}"

    def address(self, pointer: Expr) -> str:
        return self.expr(pointer, TIGHTEST)

    def fixed(self, constant: Fixed) -> str:
        name = constant.name
        if self.module.is_flat:
            self.helpers[name] = f"define {name} {constant.address}"
            return name
        self.constants[name] = f"unique function {name}(): Ref axiom {{ {name}() != null }}"
        return name + "()"

    def machine(self, operation: Machine) -> str:
        """Arithmetic that is not linear could keep z3 busy for ever, and memory safety seldom needs it."""
        op, scalar, args = operation.op, operation.scalar, operation.args
        by_constant = operation.fits
        if op == "&" or (op == "%" and not by_constant):
            exact = f"{self.helper('masked' if op == '&' else 'reduced')}({self.listed(args)})"
        elif op in BITWISE or op.startswith("float") or (op in ("*", "/", "%") and not by_constant):
            code = self.operators.setdefault((op, scalar), len(self.operators))
            exact = f"{self.helper('opaque')}({code}, {self.listed((args[0], args[-1]))})"
        elif op in ("/", "%"):
            exact = f"{self.helper('quotient' if op == '/' else 'remainder')}({self.listed(args)})"
        else:
            exact = self.expr(args[0] if op == "cast" else Op(op, args[0], args[1]))
        return f"{self.wrapper(scalar)}({exact})"

    def wrapper(self, scalar: Scalar) -> str:
        name = self.names.of(scalar, f"{'int' if scalar.signed else 'uint'}{8 * scalar.size}")
        fits, within = (_limits(text, Type(False, scalar))[0] for text in ("number", "result"))
        wrapped = f"(number + {-scalar.low}) % {1 << 8 * scalar.size} - {-scalar.low}"
        lines = [f"function {name}(number: Int): Int", f"{INDENT}ensures {within}"]
        self.helpers[name] = "\n".join([*lines, "{", f"{INDENT}{fits} ? number : {wrapped}", "}"])
        return name

    def entered_once(self, body: Block) -> Block:
        """Silicon can lose a path if several jumps enter a loop, so they meet at a label before it."""
        found: Block = []
        for item in body:
            if isinstance(item, Label) and item.invariant is not None:
                jump, door = Goto(item.name), self.names.fresh(item.name + "_entry")
                if sum(isinstance(node, Goto) and node == jump for node in walk(found)) > 1:
                    found = [*_redirected(found, jump, Goto(door)), Label(door), jump]
            found.append(item)
        return found

    def statement(self, statement: Statement) -> Iterable[str]:
        match statement:
            case Assign(target, value):
                return [f"{self.expr(target)} := {self.expr(value)}"]
            case Havoc(target, limits):
                source = self.helper(
                    "any_int" if limits else "any_address" if self.module.is_flat else "any_pointer"
                )
                return [f"{target.name} := {source}({', '.join(map(str, limits or ()))})"]
            case Allocate(target, struct, storage, may_fail, zeroed):
                return [
                    f"{target.name} := {self.allocator(struct, storage, zeroed)}({str(may_fail).lower()})"
                ]
            case Free(pointer, struct, storage):
                return [f"{self.deallocator(struct, storage)}({self.expr(pointer)})"]
            case Invoke(callee, args, ghost_args, result, ghost_results):
                targets = self.listed((*filter(None, [result]), *ghost_results))
                return [f"{targets and targets + ' := '}{callee.name}({self.listed((*args, *ghost_args))})"]
            case If():
                return self.branch(statement)
            case Ghost(body) | Scope(body):
                return self.block(body)
            case Open(instance):
                return [f"unfold {self.instance(instance)}"]
            case Close(instance):
                return [f"fold {self.instance(instance)}"]
            case Assert(condition):
                return [f"assert {self.expr(condition)}"]
            case Label(name, invariant, variables):
                if invariant is None:
                    return [f"label {name}"]
                clauses = [*self.clause("invariant", invariant, variables), "invariant nothing_left"]
                return [f"label {name}", *indented(clauses)]
            case Goto(label):
                return [f"goto {label}"]
            case Return():
                return ["goto done"]
            case Halt():
                return [self.helper("halt") + "()", "goto done"]
            case Comment(text):
                return [f"// {comment(text)}"]
            case While() | Leave() | Declare():
                raise AssertionError(statement)
            case _:
                assert_never(statement)


def _redirected(block: Block, old: Goto, new: Goto) -> Block:
    return rewritten(block, lambda node: new if isinstance(node, Goto) and node == old else None)


def _limits(text: str, kind: Type) -> list[str]:
    return [f"{kind.scalar.low} <= {text} && {text} <= {kind.scalar.high}"] if kind.scalar else []
