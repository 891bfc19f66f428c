"""Lowers calls: of functions with a body, of modelled library functions, and of compiler built-ins."""

from __future__ import annotations

from pycparser import c_ast

from invgen import ir
from invgen.c import types
from invgen.c.library import libc
from invgen.c.lower.builder import carrier
from invgen.c.lower.expressions import Expressions
from invgen.c.lower.operations import Operations, Place
from invgen.c.read import literals
from invgen.c.read.syntax import UNSUPPORTED, Node
from invgen.c.symbols import NOTHING, Linked, Symbol, Value, integer
from invgen.c.types import NotModelled, Pointer, Record, Signature, Type
from invgen.ir import fold


class Calls(Expressions):
    def call(self, node: Node, used: bool) -> Value:
        args = node.args.exprs if node.args else []
        if not isinstance(node.name, c_ast.ID):
            return self._indirect(node, args, used)
        name = node.name.name
        if (special := self._builtin(name, args)) is not None:
            return special
        bound = self.scope.find(name)
        if bound is None:
            if name.startswith("__builtin_") and not libc.knows(name.removeprefix("__builtin_")):
                raise NotModelled(f"`{name}`")
            name = name.removeprefix("__builtin_")
            signature = libc.implicit_signature(name)
            bound = Linked(self.linker.symbol(name, name, signature, self.span), signature)
        if not isinstance(bound, Linked) or not isinstance(bound.type, Signature):
            return self._indirect(node, args, used)
        symbol, signature = bound.symbol, bound.type
        if symbol.problem:
            raise NotModelled(symbol.problem)
        if is_inline(symbol, signature) and not self.linker.is_promised(symbol):
            if symbol.name in libc.FAILURES:
                text = [literals.string(a.value) for a in args[:1] if getattr(a, "type", "") == "string"]
                return libc.fail(self, symbol.name, text)
            values = self.values(node, args)
            result = inline(self, symbol, signature, self._converted(signature, values), used)
            if symbol.name in ("malloc", "calloc") and (kind := self._measured(args)):
                self.name_block(result.expr, kind)
            return result
        return self._emit(ir.Addr(symbol.key), signature, self.values(node, args), used)

    def _indirect(self, node: Node, args: list[Node], used: bool) -> Value:
        callee, *values = self.values(node, [node.name, *args])
        if not isinstance(callee.type, Pointer) or not isinstance(callee.type.to, Signature):
            raise NotModelled("a call of a value that is not a function")
        return self._emit(callee.expr, callee.type.to, values, used)

    def _converted(self, signature: Signature, values: list[Value]) -> list[Value]:
        params = signature.params or ()
        if len(values) < len(params):
            raise NotModelled("a call with too few arguments")
        rest = (
            types.DOUBLE if v.type == types.FLOAT else types.promoted(v.type) for v in values[len(params) :]
        )
        return [self.convert(value, kind) for value, kind in zip(values, (*params, *rest), strict=True)]

    def _emit(self, callee: ir.Expr, signature: Signature, values: list[Value], used: bool) -> Value:
        values = self._converted(signature, values)
        if signature.variadic:
            values = values[: len(signature.params or ())] + self._extra(callee, values, signature)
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
        self.emit(ir.Call(dst, callee, args, tuple(types.scalar_of(carrier(v.type)) for v in values)))
        return result

    def _extra(self, callee: ir.Expr, values: list[Value], signature: Signature) -> list[Value]:
        """A body cannot read its variable arguments, since `va_start` is refused, so it gets none."""
        defined = isinstance(callee, ir.Addr) and self.linker.symbols[callee.var].defined
        return [] if defined else values[len(signature.params or ()) :]

    def _measured(self, sizes: list[Node]) -> Type | None:
        """`T`, if the product of the sizes has the factor `sizeof(T)`."""
        for node in sizes:
            if isinstance(node, c_ast.UnaryOp) and node.op == "sizeof":
                return self.operand_type(node.expr)
            product = isinstance(node, c_ast.BinaryOp) and node.op == "*"
            if product and (kind := self._measured([node.left, node.right])):
                return kind
        return None

    def _builtin(self, name: str, args: list[Node]) -> Value | None:
        """The built-ins whose arguments are not values."""
        if name == UNSUPPORTED:
            raise NotModelled(literals.string(args[0].value).decode())
        if name.startswith("__builtin_va_"):
            raise NotModelled("access to variable arguments")
        if name == "__builtin_offsetof":
            return integer(self._offset(self.resolve(args[0]), args[1])[0], types.SIZE)
        if name == "__builtin_constant_p" and args:
            return integer(int(self._folds(args[0])))
        return None

    def _offset(self, kind: Type, node: Node) -> tuple[int, Type]:
        offset = 0
        if not isinstance(node, c_ast.ID):
            offset, kind = self._offset(kind, node.name)
        if isinstance(node, c_ast.ArrayRef) and isinstance(kind, types.Array):
            return offset + self.constant(node.subscript) * types.size_of(kind.item), kind.item
        if isinstance(node, c_ast.ArrayRef) or not isinstance(kind, Record):
            raise NotModelled("this `offsetof`")
        member = kind.member(node.name if isinstance(node, c_ast.ID) else node.field.name)
        return offset + member.offset, member.type


def is_inline(symbol: Symbol, signature: Signature) -> bool:
    """Whether its calls are lowered in place: it has a model, or no body and no pointer in or out."""
    if symbol.defined:
        return symbol.name == "reach_error"
    kinds = (signature.result, *(signature.params or ()))
    return libc.knows(symbol.name) or not any(isinstance(kind, Pointer | Record) for kind in kinds)


def inline(out: Operations, symbol: Symbol, signature: Signature, values: list[Value], used: bool) -> Value:
    name, result = symbol.name, signature.result
    if libc.knows(name):
        value = libc.call(out, name, values, result, used)
        # Without a prototype, compilers give a library function its true type.
        return out.convert(value, result) if used and signature.params is not None else value
    if any(isinstance(value.type, Pointer | Record) for value in values):
        raise NotModelled(f"a call with a pointer of `{name}`, which has no body and no prototype,")
    if not symbol.returns:
        out.assumptions[f"`{name}` has no body: it ends the program"] = None
        out.emit(ir.Halt())
        return Value(fold.ZERO, result)
    effect = "does nothing" if result == types.VOID else "returns any value and does nothing else"
    out.assumptions[f"`{name}` has no body: it {effect}"] = None
    return Value(fold.ZERO, result) if result == types.VOID or not used else out.input(result)
