"""Prints a module as C with VeriFast's annotations: the program's functions, and a header with all the rest.

A C function has no ghost parameters or results, so they travel in the arguments of a predicate that holds
of anything: `f_given` in the precondition of `f`, and `f_gives` in its postcondition.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import assert_never

from invgen.export.proof.language import (
    ABSURD,
    FIRST_BLOCK,
    NULL,
    REFERENCE,
    Allocate,
    Assert,
    Assertion,
    Assign,
    Block,
    Called,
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
    Literal,
    Machine,
    Marked,
    Module,
    Op,
    Open,
    Owns,
    Procedure,
    Return,
    Scope,
    Signature,
    Statement,
    Storage,
    Struct,
    Type,
    Var,
    While,
    type_of,
    walk,
)
from invgen.export.proof.names import Names, comment
from invgen.export.proof.printer import CONTENTS, INDENT, TIGHTEST, Printer, header, indented
from invgen.export.verifast import integers
from invgen.export.verifast.functions import Function, rebuilt
from invgen.export.verifast.memory import Structs, Words

FLAGS = "-c -enforce_annotations -allow_dead_code -target {} -fwrapv"
BY_ADDRESS = " -fno-strict-aliasing -assume_no_provenance"
"""invgen takes pointers that compare equal to be the same. VeriFast does so only with these."""
UNBOUNDED = " -disable_overflow_check"
"""Without it no pointer may leave its block, as `container_of` does at the head of a list."""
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
    permbased terminates abstract_type fixpoint_auto result malloc calloc free abort produce_limits it block
    __int8 __int16 __int32 __int64 __int128 typeid
"""
RESERVED = (*_KEYWORDS.split(), *CONTENTS, *integers.PARITY_NAMES)
WIDTH = 100


class VeriFast(Printer):
    null, else_if = "NULL", "else if"

    def __init__(self, module: Module, names: Names) -> None:
        self.module, self.names = module, names
        self.functions = [rebuilt(procedure, names, module.is_flat) for procedure in module.functions]
        self.globals = {} if module.is_flat else dict(module.globals)
        self.native = {*self.globals, *(var for function in self.functions for var in function.native)}
        """The addresses of the variables in memory that are declared as the program declares them."""
        self.memory = Words(module, names) if module.is_flat else Structs(module, names, self.native)
        self.typed = self.memory.typed
        self.helpers: dict[str, str] = {}
        self.carriers: dict[str, str] = {}
        self.constants: dict[str, str] = {}
        self.bound: dict[Expr, str] = {}
        """What stands for a field or a result in the assertion that is being printed."""
        self.ghost, self.compares_pointers = False, module.is_flat
        self.has_parity = False
        self.current = module.functions[0].signature

    def texts(self, path: str) -> tuple[str, str, str]:
        """The first comment, what goes into the header, and the program."""
        module = self.module
        lemmas = [self.lemma(procedure) for procedure in module.lemmas]
        functions = [self.function(function) for function in self.functions]
        operations = [self.head(signature, ";") for signature in module.operations]
        predicates = [
            _sentence(f"predicate {p.name}({self.declared(p.params)}) =", self.assertion(p.body))
            for p in module.predicates
        ]
        theory = [[integers.PARITY] * self.has_parity, *predicates, list(self.carriers.values()), *lemmas]
        own = [
            *(function.signature.name for function in self.functions),
            *(var.addresses for var in self.globals),
        ]
        flags = (
            FLAGS.format(module.data_model) + BY_ADDRESS * self.compares_pointers + UNBOUNDED * module.is_flat
        )
        support: list[Iterable[str]] = [
            ["#include <stdlib.h>"],
            ["// VeriFast's own library takes names such as `append` and `reverse`."]
            + [f"#define {name} {self.names.fresh('c_' + name)}" for name in own],
            list(self.constants.values()),
            *self.memory.declarations(),
            ["/*@", _paragraphs(theory), "@*/"] if any(theory) else [],
            *([text] for text in self.helpers.values()),
            *operations,
        ]
        variables = [self.memory.object(struct, var.addresses) + ";" for var, struct in self.globals.items()]
        first = header(path, f"verifast {flags} FILE.c", module.assumptions)
        return "\n".join(first), _paragraphs(support), _paragraphs([variables, *functions])

    # Declarations

    def declared(self, variables: Iterable[Var]) -> str:
        return ", ".join(
            self.typed(var.type, self.bound.get(var, var.name))
            for var in variables
            if var not in self.globals
        )

    def token(self, struct: Struct, storage: Storage) -> str:
        """A variable's block may be allocated like any other, but its token does not let `free` take it."""
        heap = f"malloc_block_{struct.name}"
        if storage == "heap":
            return heap
        name = self.names.of(("variable", struct.name), "variable_" + struct.name)
        self.carriers[name] = f"predicate {name}(struct {struct.name} *it) = {heap}(it);"
        return name

    def carrier(self, signature: Signature, word: str) -> str:
        variables = signature.ghost_params if word == "given" else signature.ghost_results
        name = self.names.of((signature.name, word), f"{signature.name}_{word}")
        self.carriers[name] = (
            f"predicate {name}({', '.join(self.typed(v.type, v.name) for v in variables)}) = true;"
        )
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
        """In a contract a parameter stands for its value on entry."""
        self.bound = {copy.value: self.expr(copy.target) for copy in signature.copies}
        name = (
            self.typed(signature.result.type, signature.name)
            if signature.result
            else "void " + signature.name
        )
        clauses = [line for clause in self.contract(signature) for line in _annotation(clause)]
        lines, self.bound = [f"{name}({self.declared(signature.params)}){end}", *clauses], {}
        return lines

    def lemma(self, procedure: Procedure) -> list[str]:
        signature, self.ghost = procedure.signature, True
        if not procedure.body:
            head = f"lemma void {signature.name}({self.declared(signature.params)}); // An axiom."
            return [head, *indented(chain(*self.contract(signature)))]
        body = self.block([*map(Declare, (*signature.ghost_results, *procedure.locals())), *procedure.body])
        head = f"lemma void {signature.name}({self.declared(signature.params)})"
        return [
            head,
            *indented(chain(*self.contract(signature))),
            "{",
            *indented(body + self.give(signature)),
            "}",
        ]

    def give(self, signature: Signature) -> list[str]:
        results = signature.ghost_results
        return [f"close {self.carrier(signature, 'gives')}({self.listed(results)});"] if results else []

    def function(self, function: Function) -> list[str]:
        self.current, self.ghost = (signature := function.signature), False
        if function.body is None:
            return self.head(signature, ";")
        given = signature.ghost_params
        body = [f"//@ open {self.carrier(signature, 'given')}({self.listed(given)});"] if given else []
        body += self.block(function.body)
        return [*self.head(signature), "{", *indented(body[:-1] if body[-1:] == ["return;"] else body), "}"]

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
            if lines and not rest and len(lines[-1] + first) < WIDTH - 10:
                lines[-1] += " &*& " + first
            else:
                lines += ["&*& " * bool(lines) + first, *rest]
        self.bound, self.ghost = outer
        return lines or ["emp"]

    def part(self, part: Expr | Owns | Marked | Instance | Either) -> Iterator[list[str]]:
        match part:
            case Owns():
                yield from ([text] for text in self.owned(part))
            case Marked(place):
                yield [f"[1/2]{self.field(place)} |-> ?{self.names.fresh('its')}"]
            case Instance():
                yield [self.instance(part)]
            case Either(condition, then, otherwise):
                yes, no = self.assertion(then), self.assertion(otherwise)
                lines = ["? " + yes[0], *indented(yes[1:]), ": " + no[0], *indented(no[1:])]
                yield ["(" + self.expr(condition, 1), *indented(lines[:-1]), INDENT + lines[-1] + ")"]
            case Op("==", left, right) if self.expr(left) == self.expr(right):
                pass
            case Op("!=", left, right) if right == NULL and any(
                getattr(key, "base", 0) == left for key in self.bound
            ):
                pass  # It has been said with the cell.
            case _:
                yield [self.expr(part, 2)]

    def owned(self, cell: Owns) -> Iterator[str]:
        address, at, values = (
            cell.address,
            self.expr(cell.address, TIGHTEST),
            dict((*cell.struct.stated(), *cell.values)),
        )
        if address not in self.native or address in self.globals:
            yield f"(uintptr_t){at} >= {FIRST_BLOCK}" if self.module.is_flat else f"{at} != NULL"
        for member in cell.struct.members.values():
            place, value = FieldOf(address, member), values.get(member)
            if value and all(node in self.bound for node in walk(value) if isinstance(node, FieldOf)):
                pattern = self.converted(values.pop(member), member.type)
                self.bound[place] = self.expr(value, TIGHTEST)
            else:
                self.bound[place] = self.names.fresh("its_" + (member.name or "item"))
                pattern = "?" + self.bound[place]
            yield f"{self.field(place)} |-> {pattern}"
        if self.module.is_flat:
            marks = {"heap": ("block", "heap"), "variable": ("block",), "lent": ()}[cell.storage]
            yield from (f"((struct block *){at})->{mark} |-> _" for mark in marks)
        elif cell.storage != "lent" and address not in self.native:
            yield f"{self.token(cell.struct, cell.storage)}({self.pointer(address, cell.struct.name)})"
        yield from (self.expr(Op("==", FieldOf(address, member), value)) for member, value in values.items())

    # Expressions

    def expr(self, expr: Expr, within: int = 0) -> str:
        if isinstance(expr, Literal) and type(expr.value) is int and abs(expr.value) >= 1 << 31:
            return integers.literal(expr.value)
        if isinstance(expr, Var) and expr in self.native:
            return f"(&{expr.addresses})" if within >= TIGHTEST else "&" + expr.addresses
        if isinstance(expr, Op) and expr.op == "%":
            self.has_parity = True
            return f"parity({self.expr(expr.left)})"
        if isinstance(expr, Called):
            return self.call(expr.statement)
        if isinstance(expr, Machine) and (text := self.native_operation(expr)):
            return f"({text})" if within else text
        return self.bound.get(expr) or super().expr(expr, within)

    def fixed(self, constant: Fixed) -> str:
        self.constants[constant.name] = f"#define {constant.name} ((void *){constant.address})"
        return constant.name

    def operands(self, op: Op, binding: int) -> tuple[str, str]:
        left, right = super().operands(op, binding)
        if op.op not in ("==", "!=") or not type_of(op.left).pointer:
            return left, right
        self.compares_pointers |= not self.ghost and NULL not in (op.left, op.right)
        return left, right

    def address(self, pointer: Expr) -> str:
        return f"({'' if self.ghost else '(long long)'}(uintptr_t){self.expr(pointer, TIGHTEST)})"

    def moved_base(self, base: Expr) -> str:
        return "(void *)0" if base == NULL else super().moved_base(base)

    def pointer(self, expr: Expr, struct: str) -> str:
        text, kind = self.expr(expr, TIGHTEST), Type(True, target=struct)
        return text if type_of(expr) == kind else f"(({self.typed(kind)})(void *){text})"

    def converted(self, expr: Expr, wanted: Type) -> str:
        have = type_of(expr)
        clash = have.target and wanted.target and have.target != wanted.target
        return f"(void *){self.expr(expr, TIGHTEST)}" if clash else self.expr(expr)

    def arguments(self, args: Sequence[Expr], params: Sequence[Var]) -> str:
        pairs = zip(args, params, strict=True)
        return ", ".join(self.converted(arg, param.type) for arg, param in pairs if param not in self.globals)

    def field(self, place: FieldOf) -> str:
        base, member = place.base, place.member
        if isinstance(self.memory, Words):
            return self.memory.member(member, self.moved_base(base))
        is_plain = member.struct in self.memory.plain
        if isinstance(base, Var) and base in self.native and base.type.target == member.struct:
            return base.addresses if is_plain else f"{base.addresses}.{member.name}"
        at = self.pointer(base, member.struct)
        return f"(*{at})" if is_plain else f"{at}->{member.name}"

    def native_operation(self, operation: Machine) -> str | None:
        """Where the proof needs nothing of a result that wraps, the program's own operator will do."""
        op, scalar, args = operation.op, operation.scalar, operation.args
        source = type_of(args[0]).scalar or scalar
        if op == "cast" and scalar.low <= source.low and source.high <= scalar.high:
            return f"({integers.c_type(scalar)}){self.expr(args[0], TIGHTEST)}"
        if op not in ("+", "-") or operation.fits is None or self.module.is_exact or self.module.is_flat:
            return None
        text = f"{self.expr(args[0], TIGHTEST)} {op} {self.expr(args[1], TIGHTEST)}"
        return text if operation.fits else f"/*@truncating@*/ ({text})"

    def machine(self, operation: Machine) -> str:
        op, scalar = operation.op, operation.scalar
        if op.startswith("float"):
            return self.anything(Type(False, scalar)) + "()"
        source = type_of(operation.args[0]).scalar or scalar
        hint = integers.hint(op, scalar, source)
        name = self.names.of(("operation", hint), hint)
        self.helpers[name] = integers.operation(name, op, scalar, source)
        return f"{name}({self.listed(operation.args)})"

    # Functions of the header

    def helper(self, head: str, requires: Assertion, ensures: Assertion, body: Sequence[str] = ()) -> str:
        """`it` is its parameter, or else its result."""
        bound: dict[Expr, str] = {var: "result" for var in walk(ensures) if isinstance(var, Var)}
        clauses = (
            _sentence("requires", self.assertion(requires)),
            _sentence("ensures", self.assertion(ensures, (), bound)),
        )
        lines = [line for clause in clauses for line in _annotation(clause)]
        return "\n".join(
            [f"static {head}", *lines, "{", *indented(body), "}"] if body else [head + ";", *lines]
        )

    def allocator(self, struct: Struct, storage: Storage, zeroed: bool) -> str:
        """VeriFast forbids what is not initialised to be read or folded. For invgen it holds any value."""
        word = "calloc" if zeroed else "malloc" if storage == "heap" else "declare"
        name = self.names.of((word, struct.name), f"{word}_{struct.name}")
        it = Var("it", REFERENCE if self.module.is_flat else Type(True, target=struct.name))
        if name not in self.helpers:
            zeros = struct.stated(zeroed)
            owns = Owns(it, struct, storage if self.module.is_flat else "heap", zeros)
            ensures = (Either(Op("!=", it, NULL), (owns,)),) if storage == "heap" else (owns,)
            body = [] if self.module.is_flat else [
                f"{self.typed(it.type, 'it')} = malloc(sizeof(struct {struct.name}));",
                f"if (it == NULL) {{ {'return NULL' if storage == 'heap' else 'abort()'}; }}",
                *self.filling(it, struct),
                "return it;",
            ]  # fmt: skip
            self.helpers[name] = self.helper(f"{self.typed(it.type, name)}()", (), ensures, body)
        return name

    def filling(self, address: Var, struct: Struct) -> list[str]:
        return [f"{self.field(FieldOf(address, m))} = {self.anything(m.type)}();" for m in struct.real]

    def anything(self, kind: Type, limits: tuple[int, int] | None = None, source: str = "") -> str:
        """A function with no body, whose contract is that of an input or an uninitialised variable."""
        limits = limits or (kind.scalar and (kind.scalar.low, kind.scalar.high))
        kind, it = kind._replace(target=None), Var("it", kind)
        key = ("any", kind, limits, source)
        name = self.names.of(key, source or ("any_int" if limits else "any_pointer"))
        ensures = (Op("<=", Literal(limits[0]), it), Op("<=", it, Literal(limits[1]))) if limits else ()
        renaming = f"#define {name} {self.names.of((key, 'c'), 'c_' + name)}\n" if source else ""
        self.helpers[name] = renaming + self.helper(self.typed(kind, name) + "()", (), ensures)
        return name

    # Statements

    def block(self, block: Block) -> list[str]:
        return super().block(block[:-1] if block[-2:] == [Ghost([ABSURD]), Halt()] else block)

    def branch(self, branch: If) -> Iterator[str]:
        lines = list(super().branch(branch))
        is_short = len(lines) == 3 and "//" not in lines[1] and len("".join(lines)) < WIDTH - 20
        yield from [" ".join(line.strip() for line in lines)] if is_short else lines

    def ghostly(self, step: Statement) -> list[str]:
        self.ghost = True
        lines, self.ghost = list(self.statement(step)), False
        return [f"//@ {line}" for line in lines] if isinstance(step, Invoke) else _annotation(lines)

    def call(self, call: Havoc | Invoke) -> str:
        if isinstance(call, Havoc):
            return self.anything(call.target.type, call.limits, call.source) + "()"
        callee = call.callee
        clash = call.result and callee.result and call.result.type != callee.result.type
        return f"{'(void *)' * bool(clash)}{callee.name}({self.arguments(call.args, callee.params)})"

    def invoke(self, call: Invoke, target: str) -> Iterator[str]:
        callee = call.callee
        if call.ghost_args:
            yield f"//@ close {self.carrier(callee, 'given')}({self.listed(call.ghost_args)});"
        yield f"{target} = {self.call(call)};" if target else self.call(call) + ";"
        if call.ghost_results:
            got = {var.name: self.names.fresh("got") for var in call.ghost_results}
            opening = (
                f"open {self.carrier(callee, 'gives')}({', '.join('?' + name for name in got.values())});"
            )
            line = " ".join(["{", opening, *(f"{var} = {name};" for var, name in got.items()), "}"])
            yield line if self.ghost else "//@ " + line

    def allocate(self, new: Allocate, target: str) -> Iterator[str]:
        var, struct, is_flat = new.target, new.struct, self.module.is_flat
        if var in self.native:
            yield from [] if new.is_filled else self.filling(var, struct)
            return
        cast, size = (
            "" if var.type.target in (None, struct.name) else "(void *)",
            f"sizeof(struct {struct.name})",
        )
        if new.storage == "heap" and not is_flat and (new.is_filled or new.zeroed):
            yield f"{target} = {cast}{f'calloc(1, {size})' if new.zeroed else f'malloc({size})'};"
        else:
            yield f"{target} = {cast}{self.allocator(struct, new.storage, new.zeroed)}();"
        if new.storage == "heap" and not new.may_fail:
            yield f"if ({var.name} == NULL) {{ abort(); }}"
        elif new.storage != "heap" and not is_flat:
            yield f"//@ close {self.token(struct, new.storage)}({var.name});"

    def free(self, free: Free) -> Iterator[str]:
        struct, storage = free.struct, free.storage
        if self.module.is_flat:
            word, it = "free" if storage == "heap" else "release", Var("it", REFERENCE)
            name = self.names.of((word, struct.name), f"{word}_{struct.name}")
            if name not in self.helpers:
                requires = (Either(Op("!=", it, NULL), (Owns(it, struct, storage),)),)
                self.helpers[name] = self.helper(f"void {name}(void *it)", requires, ())
            yield f"{name}({self.expr(free.pointer)});"
            return
        at = self.pointer(free.pointer, struct.name)
        if storage != "heap":
            yield f"//@ open {self.token(struct, storage)}({at});"
        yield f"if ({at} != NULL) {{ free({at}); }}" if free.may_be_null else f"free({at});"

    def declaration(self, var: Var, first: Statement | None) -> Iterator[str]:
        if var in self.native:
            struct = next(struct for struct in self.module.structs if struct.name == var.type.target)
            yield self.memory.object(struct, var.addresses) + ";"
        elif first is None:
            line = f"{self.typed(var.type, var.name)} = {self.null if var.type.pointer else 0};"
            yield "//@ " * (var.ghost and not self.ghost) + line
        if first:
            yield from self.statement(first, self.typed(var.type, var.name))

    def statement(self, statement: Statement, declaring: str = "") -> Iterable[str]:
        match statement:
            case Declare(var, first):
                return self.declaration(var, first)
            case Assign(target, value):
                return [
                    f"{declaring or _bare(self.expr(target))} = {_bare(self.converted(value, type_of(target)))};"
                ]
            case Havoc(target):
                return [f"{declaring or target.name} = {self.call(statement)};"]
            case Allocate(target):
                return self.allocate(statement, declaring or target.name)
            case Free():
                return self.free(statement)
            case Invoke(result=result):
                return self.invoke(statement, declaring or (result.name if result else ""))
            case If():
                return self.branch(statement)
            case While(condition, invariant, body):
                clause = _annotation(_sentence("invariant", self.assertion(invariant)))
                return [f"while ({self.expr(condition)})", *clause, "{", *indented(self.block(body)), "}"]
            case Scope(body):
                return ["{", *indented(self.block(body)), "}"]
            case Ghost(body):
                return [line for step in body for line in self.ghostly(step)]
            case Open(instance):
                return [f"open {self.instance(instance)};"]
            case Close(instance):
                return [f"close {self.instance(instance)};"]
            case Assert(condition):
                return [f"assert {self.expr(condition)};"]
            case Label(name, None):
                return [f"{name}:"]
            case Label(name, invariant):
                return [f"{name}:", *_annotation(_sentence("invariant", self.assertion(invariant or ())))]
            case Goto(label):
                return [f"goto {label};"]
            case Leave(word):
                return [f"{word};"]
            case Return(result_):
                kind = self.current.result
                last = f"return {self.converted(result_, kind.type)};" if result_ and kind else "return;"
                return [*_annotation(self.give(self.current)), last]
            case Halt():
                return ["abort();"]
            case Comment(text):
                return [f"// {comment(text)}"]
            case _:
                assert_never(statement)


def _bare(text: str) -> str:
    """A lone dereference needs no brackets."""
    return text[1:-1] if text.startswith("(*") and text[2:-1].isidentifier() else text


def _sentence(start: str, lines: Sequence[str]) -> list[str]:
    *most, last = [f"{start} {lines[0]}", *indented(lines[1:])]
    return [*most, last + ";"]


def _annotation(lines: Sequence[str]) -> list[str]:
    return (
        ["/*@ " + lines[0], *indented(lines[1:-1]), f"{INDENT}{lines[-1]} @*/"]
        if len(lines) > 1
        else ["//@ " + line for line in lines]
    )


def _paragraphs(parts: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, map("\n".join, parts)))
