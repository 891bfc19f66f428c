"""Verifies a function with no harness."""

from __future__ import annotations

from dataclasses import replace

from invgen.errors import Deadline
from invgen.inference.proving import Analysis, prove
from invgen.inference.starts import starts
from invgen.inference.task import Task
from invgen.logic.formula import EMP


def decide(task: Task, deadline: Deadline) -> Analysis:
    requires = task.written.contract(task.naming.program.entry)[0]
    requires = EMP if requires is None else requires
    task = replace(task, requires=requires, starts=starts(task.naming, requires, task.settings.seed))
    bug = task.hunt(1, deadline) if task.starts else None
    return Analysis(bug) if bug else prove(task, deadline)
