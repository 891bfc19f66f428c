"""Which branches an input may decide. The answer errs towards more."""

from collections import defaultdict
from collections.abc import Hashable

from invgen import ir
from invgen.ir import facts
from invgen.run.machine import Location


def steered(program: ir.Program) -> set[Location]:
    """Follows values through registers, calls and memory, which is one place for each scalar type."""
    flows: dict[Hashable, list[Hashable]] = defaultdict(list)
    flows["pointers"].append("numbers")
    taken = facts.address_taken(program)
    branches = []
    for name, function in program.functions.items():
        for pc, instruction in enumerate(function.code):
            sources: list[Hashable] = [(name, key) for key in facts.registers(facts.operands(instruction))]
            target: Hashable = name, facts.written(instruction)
            match instruction:
                case ir.Input() | ir.Ask() | ir.Receive():
                    sources, target = ["input"], "bytes" if isinstance(instruction, ir.Receive) else target
                case ir.Borrow():
                    sources, target = ["input"], "bytes"
                case ir.Load(_, _, scalar):
                    sources += ["bytes", "pointers" if scalar.pointer else "numbers"]
                case ir.Store(_, _, scalar):
                    target = "pointers" if scalar.pointer else "numbers"
                case ir.Copy() | ir.Fill() | ir.Permute():
                    target = "bytes"
                case ir.Scan() | ir.Measure():
                    sources += ["bytes", "numbers"]
                case ir.Return():
                    target = name, "result"
                case ir.Branch():
                    target = name, pc
                    branches.append((name, pc))
                case ir.Call():
                    sources = [(name, key) for key in facts.registers([instruction.callee])]
                    for callee in facts.callees(instruction, taken) & program.functions.keys():
                        sources.append((callee, "result"))
                        for arg, param in zip(
                            instruction.args, program.functions[callee].params, strict=False
                        ):
                            for key in facts.registers([arg]):
                                flows[name, key].append((callee, param))
            for source in sources:
                flows[source].append(target)
    work: list[Hashable] = ["input"]
    reached = set()
    while work:
        reached.add(place := work.pop())
        work += flows.pop(place, ())
    return {branch for branch in branches if branch in reached}
