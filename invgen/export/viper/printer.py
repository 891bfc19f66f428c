"""Prints a module as Viper. Nothing is inhaled or assumed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import assert_never

from invgen.export.proof.language import (
    REFERENCE,
    Allocate,
    Assert,
    Assertion,
    Assign,
    Close,
    Comment,
    Either,
    Expr,
    FieldOf,
    Free,
    Ghost,
    Goto,
    Halt,
    Havoc,
    If,
    Instance,
    Invoke,
    Label,
    Literal,
    Machine,
    Marked,
    Member,
    Module,
    Op,
    Open,
    Owns,
    Procedure,
    Return,
    Statement,
    Storage,
    Struct,
    Type,
    Var,
)
from invgen.export.proof.names import Names, comment
from invgen.export.proof.printer import BITWISE, INDENT, TIGHTEST, Printer, header, indented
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
    "opaque": "// Nothing is known of a bitwise operation, a shift, or arithmetic that is not linear.\n"
    "function opaque(operator: Int, operand1: Int, operand2: Int): Int",
}
_OWN = (
    "block heap it done nothing_left may_fail number least most dividend divisor operator operand1 operand2"
)
_PARAMETERS = "it may_fail number least most dividend divisor operator operand1 operand2"
RESERVED = (*_KEYWORDS.split(), *_HELPERS, *_PARAMETERS.split(), "block", "heap", "done", "nothing_left")


class Viper(Printer):
    null = "null"

    def __init__(self, module: Module, names: Names) -> None:
        self.module, self.names = module, names
        self.helpers: dict[str, str] = {}

    def text(self, path: str) -> str:
        module = self.module
        methods = [self.method(procedure) for procedure in (*module.lemmas, *module.functions)]
        predicates = [
            [f"predicate {p.name}({_declared(p.params)}) {{", *indented(self.assertion(p.body)), "}"]
            for p in module.predicates
        ]
        parts: list[Iterable[str]] = [
            header(path, "silicon FILE.vpr", module.assumptions),
            ["import <decreases/predicate_instance.vpr>"] if module.lemmas else [],
            ["// Each block owns its `block`, and one that may be freed its `heap`."]
            + [f"field {name}: Bool" for name in ("block", "heap")],
            *map(self.struct, module.structs),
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

    def member(self, member: Member) -> str:
        return self.names.of(member, f"{member.struct}_{member.name}")

    def cell(self, struct: Struct) -> str:
        return self.names.of(("cell", struct.name), struct.name + "_fields")

    def struct(self, struct: Struct) -> Iterator[str]:
        parts = ["acc(it.block)"]
        for member in struct.members.values():
            name = self.member(member)
            yield f"field {name}: {_sort(member.type)}" + " // ghost" * member.ghost
            parts += [f"acc(it.{name})", *_limits(f"it.{name}", member.type)]
        yield f"define {self.cell(struct)}(it) " + f"\n{INDENT}&& ".join(parts)

    def nothing_left(self) -> Iterator[str]:
        yield "// Viper drops what is left over, so each invariant and postcondition ends with this."
        parts = ["(forperm it: Ref [it.block] :: false)"]
        for name, params, _ in self.module.predicates:
            bound = [Var(self.names.of(("bound", p.name), "left_" + p.name), p.type) for p in params]
            parts.append(f"(forperm {_declared(bound)} [{name}({self.listed(bound)})] :: false)")
        yield "define nothing_left [true, " + f"\n{INDENT}&& ".join(parts) + "]"

    def owned(self, struct: Struct, storage: Storage) -> str:
        return "it != null ==> " + self.part(Owns(Var("it", REFERENCE), struct, storage))[0]

    def allocator(self, struct: Struct, storage: Storage) -> str:
        word = "malloc" if storage == "heap" else "declare"
        name = self.names.of((word, struct.name), f"{word}_{struct.name}")
        lines = [f"it := new({', '.join(['block', 'heap', *map(self.member, struct.members.values())])})"]
        lines += (f"it.{self.member(m)} := 0" for m in struct.members.values() if m.type.scalar)
        self.helpers[name] = "\n".join([
            f"method {name}(may_fail: Bool) returns (it: Ref)",
            f"{INDENT}ensures may_fail || it != null",
            f"{INDENT}ensures {self.owned(struct, storage)}",
            "{", *indented(lines), "}",
        ])  # fmt: skip
        return name

    def deallocator(self, struct: Struct, storage: Storage) -> str:
        word = "free" if storage == "heap" else "release"
        name = self.names.of((word, struct.name), f"{word}_{struct.name}")
        self.helpers[name] = f"method {name}(it: Ref)\n{INDENT}requires {self.owned(struct, storage)}\n{{}}"
        return name

    def method(self, procedure: Procedure) -> list[str]:
        signature = procedure.signature
        results = (*filter(None, [signature.result]), *signature.ghost_results)
        head = f"method {signature.name}({_declared((*signature.params, *signature.ghost_params))})"
        clauses = self.clause("requires", signature.requires, signature.params)
        clauses += self.clause("ensures", signature.ensures, results)
        body = [f"var {_declared([var])}" for var in procedure.locals()] + self.block(procedure.body)
        if signature.induction:
            clauses.append(f"decreases {self.instance(signature.induction)}")
        else:
            body.append("label done")
        clauses.insert(len(clauses) - bool(signature.induction), "ensures nothing_left")
        returns = f" returns ({_declared(results)})" if results else ""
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
                at = self.expr(address, TIGHTEST)
                equal = (self.expr(Op("==", FieldOf(address, member), value)) for member, value in values)
                return [
                    " && ".join(
                        [f"{self.cell(struct)}({at})", *[f"acc({at}.heap)"] * (storage == "heap"), *equal]
                    )
                ]
            case Marked(address):
                return [f"acc({self.expr(address, TIGHTEST)}.block)"]
            case Instance():
                return [self.instance(part)]
            case Either(condition, then, otherwise):
                yes, no = self.assertion(then), self.assertion(otherwise)
                lines = ["? " + yes[0], *indented(yes[1:]), ": " + no[0], *indented(no[1:])]
                return ["(" + self.expr(condition, 1), *indented(lines[:-1]), INDENT + lines[-1] + ")"]
        return [self.expr(part, 2)]

    # Code

    def field(self, place: FieldOf) -> str:
        return f"{self.expr(place.base, TIGHTEST)}.{self.member(place.member)}"

    def machine(self, operation: Machine) -> str:
        """Arithmetic that is not linear could keep z3 busy for ever, and memory safety seldom needs it."""
        op, scalar, args = operation.op, operation.scalar, operation.args
        by_constant = isinstance(args[-1], Literal) or (op == "*" and isinstance(args[0], Literal))
        if op in BITWISE or (op in ("*", "/", "%") and not by_constant):
            code = "".join(str(number) for number in (ord(op[0]), scalar.size, int(scalar.signed)))
            exact = f"{self.helper('opaque')}({code}, {self.listed(args)})"
        elif op in ("/", "%"):
            exact = f"{self.helper('quotient' if op == '/' else 'remainder')}({self.listed(args)})"
        else:
            exact = self.expr(args[0] if op == "cast" else Op(op, *args))
        return f"{self.wrapper(scalar)}({exact})"

    def wrapper(self, scalar: Scalar) -> str:
        name = self.names.of(scalar, f"{'int' if scalar.signed else 'uint'}{8 * scalar.size}")
        fits, within = (_limits(text, Type(False, scalar))[0] for text in ("number", "result"))
        wrapped = f"(number + {-scalar.low}) % {1 << 8 * scalar.size} - {-scalar.low}"
        lines = [f"function {name}(number: Int): Int", f"{INDENT}ensures {within}"]
        self.helpers[name] = "\n".join([*lines, "{", f"{INDENT}{fits} ? number : {wrapped}", "}"])
        return name

    def statement(self, statement: Statement) -> Iterable[str]:
        match statement:
            case Assign(target, value):
                return [f"{self.expr(target)} := {self.expr(value)}"]
            case Havoc(target, limits):
                source = self.helper("any_int" if limits else "any_pointer")
                return [f"{target.name} := {source}({', '.join(map(str, limits or ()))})"]
            case Allocate(target, struct, storage, may_fail):
                return [f"{target.name} := {self.allocator(struct, storage)}({str(may_fail).lower()})"]
            case Free(pointer, struct, storage):
                return [f"{self.deallocator(struct, storage)}({self.expr(pointer)})"]
            case Invoke(callee, args, ghost_args, result, ghost_results):
                targets = self.listed((*filter(None, [result]), *ghost_results))
                return [f"{targets and targets + ' := '}{callee.name}({self.listed((*args, *ghost_args))})"]
            case If():
                return self.branch(statement)
            case Ghost(body):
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
            case _:
                assert_never(statement)


def _sort(kind: Type) -> str:
    return "Ref" if kind.pointer else "Int"


def _declared(variables: Iterable[Var]) -> str:
    return ", ".join(f"{var.name}: {_sort(var.type)}" for var in variables)


def _limits(text: str, kind: Type) -> list[str]:
    return [f"{kind.scalar.low} <= {text} && {text} <= {kind.scalar.high}"] if kind.scalar else []
