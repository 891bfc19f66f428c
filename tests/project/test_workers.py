import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from invgen.project.analysis import Job
from invgen.project.cluster import on_cluster
from invgen.project.processes import in_processes
from invgen.project.sources import Source
from invgen.results import Result
from invgen.settings import Settings

JOBS = [Job("check", Source(f"{number}.c"), Settings()) for number in range(6)]


def dying_once():
    def work(job):
        if job.source.path == "2.c" and not os.path.exists("died"):
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return [Result(job.source.path, "main", "safe")]

    return work


def test_a_local_worker_that_dies_costs_only_its_file():
    outcomes = dict(in_processes(dying_once(), JOBS, 2))
    assert [(outcomes[n][0].file, outcomes[n][0].fault) for n in range(6)] == [
        (f"{n}.c", n == 2) for n in range(6)
    ]


def test_a_cluster_loses_no_result_when_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        outcomes = dict(on_cluster(dying_once(), JOBS, cluster.scheduler_address))
    assert os.path.exists("died")
    assert outcomes == {n: [Result(f"{n}.c", "main", "safe")] for n in range(6)}


STALLING = """
import os, sys, time, types
from invgen.cli import main
from invgen.storage import writing

def check_entry(unit, path, entry, settings):
    with writing(f"{os.getpid()}.out"):
        time.sleep(60)

sys.modules["invgen.inference.annotated"] = types.SimpleNamespace(check_entry=check_entry)
main(["check", "src", "--jobs", "2", "--cache", "cache", "-o", "report"])
"""


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interruption_leaves_no_process_and_no_file(folder, send, number):
    for name in "abc":
        (folder / f"{name}.c").write_text("int main(void) {}")
    with subprocess.Popen(
        [sys.executable, "-c", STALLING],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        deadline = time.monotonic() + 30
        while len(list(folder.parent.glob(".*.tmp"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        send(process.pid, number)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number and "Traceback" not in errors
    assert sorted(os.listdir()) == ["cache", "src"] and not list(folder.parent.glob("**/.*.tmp"))
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
