"""Lowers calls: of functions with a body, of the library's models, and of the compiler's built-ins."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import catalogue, intrinsics, rivals
from invgen.c.library.catalogue import Model
from invgen.c.library.invocation import literal
from invgen.c.lower import atomics, varargs
from invgen.c.lower.builder import carrier
from invgen.c.lower.expressions import Expressions
from invgen.c.lower.operations import Place
from invgen.c.read import literals
from invgen.c.read.syntax import Node
from invgen.c.read.tokens import UNSUPPORTED
from invgen.c.symbols import NOTHING, Linked, Symbol, Value, integer
from invgen.c.types import NotModelled, Pointer, Real, Record, Signature, Type
from invgen.ir import fold


class Calls(Expressions):
    taken_arguments = 0
    """How many `va_arg`s have been lowered."""

    @abstractmethod
    def apply(self, model: Model, values: Sequence[Value], used: bool) -> Value:
        """Lowers a model in place."""

    @abstractmethod
    def alloca(self, node: Node, size: Value) -> Value: ...

    def call(self, node: Node, used: bool) -> Value:
        args = node.args.exprs if node.args else []
        if not isinstance(node.name, c_ast.ID):
            return self._indirect(node, args, used)
        name = node.name.name
        if self.in_model:
            return self.apply(catalogue.internal(name), self.values(node, args), used)
        if (special := self._builtin(node, name, args)) is not None:
            return special
        bound = self.lookup(name) or self._implicit(name)
        if not isinstance(bound, Linked) or not isinstance(bound.type, Signature):
            return self._indirect(node, args, used)
        symbol, signature = bound.symbol, bound.type
        self.linker.provide(symbol)
        model = catalogue.model_of(symbol)
        if symbol.defined and symbol.name == "reach_error" and self.linker.checks_assertions:
            return catalogue.fail(self, symbol.name, ())
        if symbol.problem and not (model and symbol.system):
            raise NotModelled(symbol.problem)
        if model and model.name in catalogue.FAILURES:
            texts = [literals.string(a.value) for a in args if getattr(a, "type", "") == "string"]
            return catalogue.fail(self, model.name, texts)
        values = catalogue.with_true_sizes(
            self, name, args, self._converted(signature, self.values(node, args))
        )
        is_blind = is_opaque(symbol, signature) or self._gets_only_literals(symbol, signature, values)
        if model or (is_blind and not self.linker.is_promised(symbol)):
            result = self.without_body(symbol, signature, values, used)
            if symbol.name in ("malloc", "calloc") and (kind := self._measured(args)):
                self.name_block(result.expr, kind)
            return result
        for index, value in enumerate(values):
            if index in symbol.nonnull and isinstance(value.type, Pointer):
                fault = ir.Fail(f"NULL is passed to `{name}`, which is declared `nonnull`", "deref")
                self.stop_if(self.compare("==", value, integer(0)), fault)
        if rivals.is_rival(self.target, symbol):
            return self._rival(symbol, signature, values, used)
        result = self._emit(ir.Addr(symbol.key), signature, values, used)
        if not symbol.returns and not symbol.defined:
            self.emit(ir.Halt(impossible=True))
        return result

    def _gets_only_literals(self, symbol: Symbol, signature: Signature, values: list[Value]) -> bool:
        """A function of the project's that has no body, such as a logger, and can reach no memory but constant text."""
        if symbol.defined or symbol.system or symbol.writable is None or catalogue.knows(symbol.name):
            return False
        given = (item for item in enumerate(values) if isinstance(item[1].type, Pointer | Record))
        return not isinstance(signature.result, Pointer | Record) and all(
            at not in symbol.writable and literal(self, value) is not None for at, value in given
        )

    def _rival(self, symbol: Symbol, signature: Signature, values: list[Value], used: bool) -> Value:
        """Calls the program's own function, or does what the compiler knows the library's to do."""
        name, kind, end = symbol.name, signature.result, self.label()
        model = rivals.may_be_bypassed(self.target, name, values) and catalogue.builtin_of(
            self, symbol, signature
        )
        key = self.temporary(kind) if model and used and kind != types.VOID else None
        if model:
            with self.when(self.truth(intrinsics.either(self, integer(0), integer(1), 0, 1))):
                value = self.apply(model, values, used)
                if key:
                    self.emit(ir.Assign(key, self.convert(value, kind).expr))
                self.jump(end)
        result = self._emit(ir.Addr(symbol.key), signature, values, used)
        if name in rivals.ENDINGS:
            raise NotModelled(f"a return from the program's own `{name}`")
        if key:
            self.emit(ir.Assign(key, result.expr))
        self.place(end)
        return Value(ir.Reg(key), kind) if key else result

    def _implicit(self, name: str) -> Linked:
        """A function that is called with no declaration returns `int`, unless the compiler knows better."""
        symbol = self.linker.external(name, self.scope.origin.path, Signature(types.INT, None), self.span)
        self.linker.provide(symbol)
        if problem := self.scope.origin.pragmas.problems.get(name):
            raise NotModelled(problem)
        if name.startswith("__builtin_") and not catalogue.model_of(symbol):
            raise NotModelled(f"`{name}`")
        return Linked(symbol, Signature(catalogue.implicit_result(self, symbol), None))

    def without_body(self, symbol: Symbol, signature: Signature, values: list[Value], used: bool) -> Value:
        name, result = symbol.name, signature.result
        if model := catalogue.model_of(symbol):
            rivals.check_call(self.linker, model.name)
            catalogue.check_use(self, model, signature, values, used)
            value = (
                self.apply(model, values, used) if model.name != catalogue.NONDET else self._any(name, result)
            )
            return self.convert(value, result) if used and value.type != types.VOID else value
        has_pointer = any(isinstance(value.type, Pointer | Record) for value in values)
        if has_pointer and not self._gets_only_literals(symbol, signature, values):
            raise NotModelled(f"a call with a pointer of `{name}`, which has no body and no prototype,")
        if not symbol.returns:
            self.assumptions[f"`{name}` has no body: it ends the program"] = None
            self.apply(catalogue.internal("_end_somehow"), (), False)
            return Value(fold.ZERO, result)
        owner = "the C library's variables" if symbol.system else "globals that other files can name"
        gives = "" if result == types.VOID else "returns any value, and "
        self.assumptions[f"`{name}` has no body: it {gives}changes nothing but {owner}"] = None
        self.emit(ir.Unmodelled(name, symbol.system))
        return self.input(result) if used and result != types.VOID else Value(fold.ZERO, result)

    def _any(self, name: str, kind: Type) -> Value:
        if not isinstance(kind, types.Integer | Real):
            raise NotModelled(f"an arbitrary pointer from `{name}`")
        return self.input(kind)

    def _indirect(self, node: Node, args: list[Node], used: bool) -> Value:
        callee, *values = self.values(node, [node.name, *args])
        if not isinstance(callee.type, Pointer) or not isinstance(callee.type.to, Signature):
            raise NotModelled("a call of a value that is not a function")
        return self._emit(callee.expr, callee.type.to, self._converted(callee.type.to, values), used)

    def _converted(self, signature: Signature, values: list[Value]) -> list[Value]:
        params = signature.params or ()
        if len(values) < len(params):
            raise NotModelled("a call with too few arguments")
        rest = (types.passed(value.type) for value in values[len(params) :])
        return [self.convert(value, kind) for value, kind in zip(values, (*params, *rest), strict=True)]

    def _emit(self, callee: ir.Expr, signature: Signature, values: list[Value], used: bool) -> Value:
        symbol = self.linker.symbols.get(callee.var) if isinstance(callee, ir.Addr) else None
        if signature.params is not None and (
            symbol is None or symbol.defined or self.linker.is_promised(symbol)
        ):
            values, rest = values[: len(signature.params)], values[len(signature.params) :]
            if signature.variadic and (symbol is None or symbol.reads_rest):
                values.append(varargs.pack(self, rest))
            elif symbol is None:
                values += rest
        passing = self.convention(signature, [value.type for value in values])
        for index, value in enumerate(values):
            if isinstance(value.type, Record):
                values[index] = self.write(Place(value.type, self.scratch(value.type)), value)
        result, dst = NOTHING, None
        if isinstance(signature.result, Record):
            result = Value(self.scratch(signature.result), signature.result)
            values.insert(0, result)
        elif used and signature.result != types.VOID:
            dst = self.temporary(signature.result)
            result = Value(ir.Reg(dst), signature.result)
        args = tuple(self.hold(value).expr for value in values)
        scalars = tuple(self.target.scalar_of(carrier(value.type)) for value in values)
        self.emit(ir.Call(dst, callee, args, scalars, passing))
        return result

    def convention(self, signature: Signature, params: Sequence[Type]) -> ir.Convention:
        kinds = enumerate((signature.result, *params), -1)
        found = tuple(
            (n, self.linker.flattener.name(kind)) for n, kind in kinds if isinstance(kind, Real | Record)
        )
        name = signature.convention + "..." * signature.variadic
        return ((-2, name), *found) if name else found

    def _measured(self, sizes: list[Node]) -> Type | None:
        """`T`, if the product of the sizes has the factor `sizeof(T)`."""
        for node in sizes:
            if isinstance(node, c_ast.UnaryOp) and node.op == "sizeof":
                return self.operand_type(node.expr)
            product = isinstance(node, c_ast.BinaryOp) and node.op == "*"
            if product and (kind := self._measured([node.left, node.right])):
                return kind
        return None

    def _builtin(self, node: Node, name: str, args: list[Node]) -> Value | None:
        """The built-ins that are more than a function."""
        if name == UNSUPPORTED:
            raise NotModelled(literals.string(args[0].value).decode(errors="replace"))
        if name.startswith(("__builtin_va_", "__builtin_c23_va_")):
            self.taken_arguments += name.endswith("_arg")
            return varargs.lower(self, name, args)
        if atomics.is_atomic(name):
            return atomics.lower(self, name, self.values(node, args))
        if len(args) == 1 and (
            name == "__builtin_alloca" or (name == "alloca" and self._is_the_librarys(name))
        ):
            return self.alloca(node, self.convert(self.value(args[0]), self.target.size))
        if name == "__builtin_offsetof":
            return integer(
                self.confirmed(node, self._offset(self.operand_type(args[0]), args[1])[0]), self.target.size
            )
        if name == "__builtin_types_compatible_p":
            guess = int(types.may_be_compatible(*map(self.operand_type, args)))
            return integer(guess if self.agrees_on(node, guess) else self.confirmed(node, 1 - guess))
        if name == "__builtin_constant_p" and args:  # The optimiser may find a constant where C has none.
            if self.folds(args[0]) or isinstance(args[0], c_ast.Constant):
                return integer(1)
            return self.unspecified(integer(0), 0, 1) if self.name else integer(0)
        if name in ("__builtin_object_size", "__builtin_dynamic_object_size") and len(args) == 2:
            return self.unspecified(
                integer(self._object_size(args[0], self.constant(args[1])), self.target.size)
            )
        return None

    def _is_the_librarys(self, name: str) -> bool:
        bound = self.lookup(name) or self._implicit(name)
        if isinstance(bound, Linked):
            self.linker.provide(bound.symbol)
        return isinstance(bound, Linked) and not bound.symbol.defined

    def _object_size(self, node: Node, mode: int) -> int:
        """What a compiler finds without optimising."""
        with self.unevaluated():
            address = self.value(node).expr
        if mode % 2 == 0 or not (array := fold.array_of(address)):
            array, address = None, fold.unbounded(self.pointer, address)
        match address:
            case ir.Offset(start, ir.Const(amount), 1, 0):
                pass
            case _:
                start, amount = address, 0
        if array is not None and start is array:
            return max(0, array.extent - amount)
        if isinstance(start, ir.Addr):
            local = self.variables.get(start.var)
            size = local.layout.size if local else self.target.size_of(self.linker.symbols[start.var].type)
            return max(0, size - amount)
        return self.target.size.scalar.high * (mode < 2)

    def _offset(self, kind: Type, node: Node) -> tuple[int, Type]:
        offset = 0
        if not isinstance(node, c_ast.ID):
            offset, kind = self._offset(kind, node.name)
        if isinstance(node, c_ast.ArrayRef) and isinstance(kind, types.Array):
            return offset + self.constant(node.subscript) * self.target.size_of(kind.item), kind.item
        if isinstance(node, c_ast.ArrayRef) or not isinstance(kind, Record):
            raise NotModelled("this `offsetof`")
        member = kind.member(node.name if isinstance(node, c_ast.ID) else node.field.name)
        return offset + member.offset, member.type


def is_opaque(symbol: Symbol, signature: Signature) -> bool:
    """It has no body, and no pointer goes in or out."""
    kinds = (signature.result, *(signature.params or ()))
    return not symbol.defined and not any(isinstance(kind, Pointer | Record) for kind in kinds)
