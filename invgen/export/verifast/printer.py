"""Prints a module as C with VeriFast's annotations.

A C function has no ghost parameters or results, so they travel in the arguments of a predicate that holds
of anything: `f_given` in the precondition of `f`, and `f_gives` in its postcondition.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import assert_never

from invgen.export import Inexpressible
from invgen.export.proof.language import (
    NULL,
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
    Module,
    Op,
    Open,
    Owns,
    Procedure,
    Return,
    Signature,
    Statement,
    Storage,
    Struct,
    Type,
    Var,
    type_of,
    walk,
)
from invgen.export.proof.names import Names, comment
from invgen.export.proof.printer import INDENT, TIGHTEST, Printer, header, indented
from invgen.export.verifast import integers

FLAGS = "-c -enforce_annotations -allow_dead_code -target {} -fwrapv"
BY_ADDRESS = " -fno-strict-aliasing -assume_no_provenance"
"""invgen takes pointers that compare equal to be the same. VeriFast does so only with these."""
PREFIX = "c_"
"""VeriFast's own library takes names such as `append`, `reverse` and `remove`."""
_KEYWORDS = """
    auto bool break case char const continue default do double else enum extern false float for goto if inline
    int long register return short signed sizeof static struct switch true typedef union unsigned void
    volatile while define elif endif ifdef ifndef include pragma undef defined intptr_t uintptr_t size_t
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t INT_MIN INT_MAX UINTPTR_MAX SHRT_MIN
    SHRT_MAX USHRT_MAX UINT_MAX CHAR_MIN CHAR_MAX UCHAR_MAX LLONG_MIN LLONG_MAX ULLONG_MAX LONG_MIN LONG_MAX
    ULONG_MAX SIZE_MAX NULL assert currentCodeFraction currentThread varargs truncating real predicate
    copredicate requires inductive fixpoint ensures close lemma open emp invariant lemma_auto predicate_family
    predicate_family_instance predicate_ctor leak box_class action handle_predicate preserved_by
    consuming_box_predicate consuming_handle_predicate perform_action nonghost_callers_only create_box above
    below and_handle and_fresh_handle create_handle create_fresh_handle dispose_box
    produce_lemma_function_pointer_chunk duplicate_lemma_function_pointer_chunk produce_function_pointer_chunk
    producing_box_predicate producing_handle_predicate producing_fresh_handle_predicate box handle any
    split_fraction by merge_fractions unloadable_module decreases import_module require_module extends
    permbased terminates abstract_type fixpoint_auto result malloc free abort produce_limits mark it
"""
RESERVED = _KEYWORDS.split()


class VeriFast(Printer):
    null = "0"

    def __init__(self, module: Module, names: Names) -> None:
        self.module, self.names = module, names
        self.helpers: dict[str, str] = {}
        self.carriers: dict[str, str] = {}
        self.bound: dict[Expr, str] = {}
        """What stands for a field or a result in the assertion that is being printed."""
        self.ghost = self.compares_pointers = False
        self.current = module.functions[0].signature

    def text(self, path: str) -> str:
        module = self.module
        lemmas = [self.lemma(procedure) for procedure in module.lemmas]
        functions = [self.function(procedure) for procedure in module.functions if procedure.body]
        called = {node.callee for p in module.functions for node in walk(p.body) if isinstance(node, Invoke)}
        prototypes = [self.head(p.signature, ";") for p in module.functions if p.signature in called]
        predicates = [
            _sentence(f"predicate {p.name}({_declared(p.params)}) =", self.assertion(p.body))
            for p in module.predicates
        ]
        theory = [*predicates, list(self.carriers.values()), *lemmas]
        parts: list[Iterable[str]] = [
            header(
                path,
                f"verifast {FLAGS.format(module.data_model)}{BY_ADDRESS * self.compares_pointers} FILE.c",
                module.assumptions,
            ),
            ["#include <stdlib.h>"],
            [f"struct {name};" for name in self.opaque()],
            *map(self.struct, module.structs),
            ["/*@", _paragraphs(theory), "@*/"] if any(theory) else [],
            *([text] for text in self.helpers.values()),
            *prototypes,
            *functions,
        ]
        return _paragraphs(parts) + "\n"

    # Declarations

    def opaque(self) -> list[str]:
        """The structs that are pointed to and never looked into."""
        module = self.module
        types = [member.type for struct in module.structs for member in struct.members.values()]
        for signature, body in module.functions:
            types += (n.type for n in walk((signature.params, signature.result, body)) if isinstance(n, Var))
        return sorted(
            {kind.target for kind in types if kind.target} - {struct.name for struct in module.structs}
        )

    def struct(self, struct: Struct) -> list[str]:
        members = [f"{'//@ ' * m.ghost}{_typed(m.type, m.name)};" for m in struct.members.values()]
        return [f"struct {struct.name} {{", *indented([*members, "//@ int mark;"]), "};"]

    def token(self, struct: Struct, storage: Storage) -> str:
        """A variable's block is allocated like any other, but its token does not let `free` take it."""
        heap = f"malloc_block_{struct.name}"
        if storage == "heap":
            return heap
        name = self.names.of(("variable", struct.name), "variable_" + struct.name)
        self.carriers[name] = f"predicate {name}(struct {struct.name} *it) = {heap}(it);"
        return name

    def carrier(self, signature: Signature, word: str) -> str:
        variables = signature.ghost_params if word == "given" else signature.ghost_results
        name = self.names.of((signature, word), f"{signature.name}_{word}")
        self.carriers[name] = f"predicate {name}({_declared(variables)}) = true;"
        return name

    def contract(self, signature: Signature) -> tuple[list[str], list[str]]:
        given, gives = signature.ghost_params, signature.ghost_results
        taken = (
            [f"{self.carrier(signature, 'given')}({', '.join('?' + v.name for v in given)})"] if given else []
        )
        requires = self.assertion(signature.requires, taken)
        results: dict[Expr, str] = {
            var: self.names.of(("final", var.name), var.name + "_out") for var in gives
        }
        left = (
            [f"{self.carrier(signature, 'gives')}({', '.join('?' + n for n in results.values())})"]
            if gives
            else []
        )
        ensures = self.assertion(
            signature.ensures, left, results | ({signature.result: "result"} if signature.result else {})
        )
        return _sentence("requires", requires), _sentence("ensures", ensures)

    def head(self, signature: Signature, end: str = "") -> list[str]:
        name = _typed(signature.result.type, signature.name) if signature.result else "void " + signature.name
        clauses = [line for clause in self.contract(signature) for line in _annotation(clause)]
        return [f"{name}({_declared(signature.params)}){end}", *clauses]

    def lemma(self, procedure: Procedure) -> list[str]:
        signature, self.ghost = procedure.signature, True
        body = [
            f"{_typed(var.type, var.name)} = 0;" for var in (*signature.ghost_results, *procedure.locals())
        ]
        body += self.block(procedure.body) + self.give(signature)
        head = f"lemma void {signature.name}({_declared(signature.params)})"
        return [head, *indented(chain(*self.contract(signature))), "{", *indented(body), "}"]

    def give(self, signature: Signature) -> list[str]:
        results = signature.ghost_results
        return [f"close {self.carrier(signature, 'gives')}({self.listed(results)});"] if results else []

    def function(self, procedure: Procedure) -> list[str]:
        self.current, self.ghost = procedure.signature, False
        signature = self.current
        variables = (*filter(None, [signature.result]), *signature.ghost_results, *procedure.locals())
        body = [
            f"{'//@ ' * var.ghost}{_typed(var.type, var.name)} = 0;"
            for var in sorted(variables, key=lambda v: v.ghost)
        ]
        if signature.ghost_params:
            body.append(
                f"//@ open {self.carrier(signature, 'given')}({self.listed(signature.ghost_params)});"
            )
        code = self.block(procedure.body)
        if any(isinstance(statement, Label) for statement in procedure.body):
            code = ["{", *indented(code), "}"]  # A label sees no ghost variable of its own block.
        return [*self.head(signature), "{", *indented(body + code), "}"]

    # Assertions

    def instance(self, instance: Instance) -> str:
        params = next(p.params for p in self.module.predicates if p.name == instance.predicate)
        return f"{instance.predicate}({self.arguments(instance.args, params)})"

    def assertion(
        self, assertion: Assertion, start: Sequence[str] = (), bound: dict[Expr, str] | None = None
    ) -> list[str]:
        outer, self.bound = (self.bound, self.ghost), self.bound | (bound or {})
        self.ghost, lines = True, list(start)
        for first, *rest in (lines for part in assertion for lines in self.part(part)):
            if lines and not rest and len(lines[-1] + first) < 90:
                lines[-1] += " &*& " + first
            else:
                lines += ["&*& " * bool(lines) + first, *rest]
        self.bound, self.ghost = outer
        return lines or ["emp"]

    def part(self, part: Expr | Owns | Marked | Instance | Either) -> Iterator[list[str]]:
        match part:
            case Owns(address, struct, storage, values):
                at = self.pointer(address, struct.name)
                yield [f"{at} != 0"]
                for member in struct.members.values():
                    name = self.bound[FieldOf(address, member)] = self.names.fresh("its_" + member.name)
                    yield [f"{at}->{member.name} |-> ?{name}"]
                yield [f"{at}->mark |-> _"]
                if storage != "lent":
                    yield [f"{self.token(struct, storage)}({at})"]
                yield from (
                    [self.expr(Op("==", FieldOf(address, member), value))] for member, value in values
                )
            case Marked(address, struct):
                yield [f"{self.pointer(address, struct.name)}->mark |-> _"]
            case Instance():
                yield [self.instance(part)]
            case Either(condition, then, otherwise):
                yes, no = self.assertion(then), self.assertion(otherwise)
                lines = ["? " + yes[0], *indented(yes[1:]), ": " + no[0], *indented(no[1:])]
                yield ["(" + self.expr(condition, 1), *indented(lines[:-1]), INDENT + lines[-1] + ")"]
            case _:
                yield [self.expr(part, 2)]

    # Expressions

    def expr(self, expr: Expr, within: int = 0) -> str:
        if isinstance(expr, Literal) and type(expr.value) is int and abs(expr.value) >= 1 << 31:
            return integers.literal(expr.value)
        return self.bound.get(expr) or super().expr(expr, within)

    def operands(self, op: Op, binding: int) -> tuple[str, str]:
        if op.op == "%":
            raise Inexpressible("a fact about parity")
        left, right = super().operands(op, binding)
        self.compares_pointers |= (
            not self.ghost and type_of(op.left).pointer and NULL not in (op.left, op.right)
        )
        return left, self.converted(op.right, type_of(op.left)) if type_of(op.left).pointer else right

    def pointer(self, expr: Expr, struct: str) -> str:
        text = self.expr(expr, TIGHTEST)
        return text if type_of(expr).target == struct else f"((struct {struct} *)(void *){text})"

    def converted(self, expr: Expr, wanted: Type) -> str:
        have = type_of(expr)
        clash = have.target and wanted.target and have.target != wanted.target
        return f"(void *){self.expr(expr, TIGHTEST)}" if clash else self.expr(expr)

    def arguments(self, args: Sequence[Expr], params: Sequence[Var]) -> str:
        return ", ".join(self.converted(arg, param.type) for arg, param in zip(args, params, strict=True))

    def field(self, place: FieldOf) -> str:
        return f"{self.pointer(place.base, place.member.struct)}->{place.member.name}"

    def machine(self, operation: Machine) -> str:
        op, scalar = operation.op, operation.scalar
        source = type_of(operation.args[0]).scalar or scalar
        hint = integers.hint(op, scalar, source)
        name = self.names.of(("operation", hint), hint)
        self.helpers[name] = integers.operation(name, op, scalar, source)
        return f"{name}({self.listed(operation.args)})"

    # Statements

    def allocator(self, struct: Struct) -> str:
        """VeriFast forbids what is not initialised to be read or folded. For invgen it holds any value."""
        name, it = (
            self.names.of(("malloc", struct.name), "malloc_" + struct.name),
            Var("it", Type(True, target=struct.name)),
        )
        if name not in self.helpers:
            fills = [
                f"it->{m.name} = {self.anything(m.type)}();" for m in struct.members.values() if not m.ghost
            ]
            body = [
                f"{_typed(it.type, 'it')} = malloc(sizeof(struct {struct.name}));",
                "if (it == 0) { return 0; }",
            ]
            ensures = self.assertion(
                (Either(Op("!=", it, NULL), (Owns(it, struct, "heap"),)),), bound={it: "result"}
            )
            self.helpers[name] = "\n".join([
                f"static {_typed(it.type, name)}()", "//@ requires true;", *_annotation(_sentence("ensures", ensures)),
                "{", *indented([*body, *fills, "return it;"]), "}",
            ])  # fmt: skip
        return name

    def anything(self, kind: Type, limits: tuple[int, int] | None = None) -> str:
        """A function with no body, whose contract is that of an input or an uninitialised variable."""
        limits = limits or (kind.scalar and (kind.scalar.low, kind.scalar.high))
        kind = kind._replace(target=None)
        name = self.names.of(("any", kind, limits), "any_int" if limits else "any_pointer")
        promise = (
            f"{integers.literal(limits[0])} <= result && result <= {integers.literal(limits[1])}"
            if limits
            else "true"
        )
        self.helpers[name] = f"{_typed(kind, name)}();\n//@ requires true;\n//@ ensures {promise};"
        return name

    def ghostly(self, step: Statement) -> list[str]:
        self.ghost = True
        lines, self.ghost = list(self.statement(step)), False
        return [f"//@ {line}" for line in lines] if isinstance(step, Invoke) else _annotation(lines)

    def invoke(self, call: Invoke) -> Iterator[str]:
        callee = call.callee
        if call.ghost_args:
            yield f"//@ close {self.carrier(callee, 'given')}({self.listed(call.ghost_args)});"
        text = f"{callee.name}({self.arguments(call.args, callee.params)});"
        clash = call.result and callee.result and call.result.type != callee.result.type
        yield f"{call.result.name} = {'(void *)' * bool(clash)}{text}" if call.result else text
        if call.ghost_results:
            got = {var.name: self.names.fresh("got") for var in call.ghost_results}
            opening = (
                f"open {self.carrier(callee, 'gives')}({', '.join('?' + name for name in got.values())});"
            )
            line = " ".join(["{", opening, *(f"{var} = {name};" for var, name in got.items()), "}"])
            yield line if self.ghost else "//@ " + line

    def statement(self, statement: Statement) -> Iterable[str]:
        match statement:
            case Assign(target, value):
                return [f"{self.expr(target)} = {self.converted(value, type_of(target))};"]
            case Havoc(target, limits):
                return [f"{target.name} = {self.anything(target.type, limits)}();"]
            case Allocate(target, struct, storage, may_fail):
                cast = "" if target.type.target in (None, struct.name) else "(void *)"
                check = [] if may_fail else [f"if ({target.name} == 0) {{ abort(); }}"]
                hide = [f"//@ close {self.token(struct, storage)}({target.name});"] * (storage != "heap")
                return [f"{target.name} = {cast}{self.allocator(struct)}();", *check, *hide]
            case Free(pointer, struct, storage):
                at = self.pointer(pointer, struct.name)
                if storage != "heap":
                    return [f"//@ open {self.token(struct, storage)}({at});", f"free({at});"]
                return [f"if ({at} != 0) {{ free({at}); }}"]
            case Invoke():
                return self.invoke(statement)
            case If():
                return self.branch(statement)
            case Ghost(body):
                return [line for step in body for line in self.ghostly(step)]
            case Open(instance):
                return [f"open {self.instance(instance)};"]
            case Close(instance):
                return [f"close {self.instance(instance)};"]
            case Assert(condition):
                return [f"assert {self.expr(condition)};"]
            case Label(name, invariant):
                lines = (
                    []
                    if invariant is None
                    else _annotation(_sentence("invariant", self.assertion(invariant)))
                )
                return [f"{name}:", *lines]
            case Goto(label):
                return [f"goto {label};"]
            case Return():
                result = self.current.result
                return [
                    *_annotation(self.give(self.current)),
                    f"return {result.name};" if result else "return;",
                ]
            case Halt():
                return ["abort();"]
            case Comment(text):
                return [f"// {comment(text)}"]
            case _:
                assert_never(statement)


def _typed(kind: Type, name: str) -> str:
    if kind.pointer:
        return f"struct {kind.target} *{name}" if kind.target else f"void *{name}"
    return f"{integers.c_type(kind.scalar) if kind.scalar else 'int'} {name}"


def _declared(variables: Iterable[Var]) -> str:
    return ", ".join(_typed(var.type, var.name) for var in variables)


def _sentence(start: str, lines: Sequence[str]) -> list[str]:
    *most, last = [f"{start} {lines[0]}", *indented(lines[1:])]
    return [*most, last + ";"]


def _annotation(lines: Sequence[str]) -> list[str]:
    return ["/*@", *lines, "@*/"] if len(lines) > 1 else ["//@ " + line for line in lines]


def _paragraphs(parts: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, map("\n".join, parts)))
