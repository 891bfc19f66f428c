import json
import re
from pathlib import Path
from random import Random

import pytest
from formula_scope import NODE, SCOPE, SLOT, TASK

from invgen.errors import InputError
from invgen.heap import files
from invgen.heap.snapshot import Block, Snapshot, is_junk
from invgen.layout import BYTES
from invgen.logic.terms import NULL, Term, constant

ROOT = Path(__file__).parents[2]
HEADER = '{"format": "invgen-heaps", "version": 1}\n'
TYPES = HEADER + (
    '{"struct": "node", "fields": [{"name": "next", "to": "node"}, {"name": "key", "type": "int32"}]}\n'
    '{"point": "p", "names": [{"name": "x", "to": "node"}]}\n'
)
START = TYPES + '{"snapshot": "p", "values": {"x": "0x10"}}\n'
SNAPSHOT = Snapshot(
    {"x": Term("@1"), "pos": Term("@2", 8), "n": constant(-3), "y": Term("?1")},
    {
        "@1": Block(NODE, 16, {0: NULL, 8: Term("?2")}),
        "@2": Block(TASK, 24, {0: constant(7), 8: Term("&main::queue"), 16: Term("&list", 8)}),
        "@3": Block(BYTES, 5, {}),
        "@4": Block(SLOT.array(1), 8, {0: Term("@1")}),
    },
)
TRACES = [files.Trace("a.c:3 é", SCOPE, [SNAPSHOT, Snapshot({}, {})]), files.Trace("unreached", SCOPE, [])]


def read(tmp_path, content):
    path = tmp_path / "h"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return files.read(path)


def test_round_trip(tmp_path):
    files.write(tmp_path / "h", TRACES)
    traces = files.read(tmp_path / "h")
    assert [(t.label, t.scope.names, t.snapshots) for t in traces] == [
        (t.label, t.scope.names, t.snapshots) for t in TRACES
    ]
    task = traces[0].scope.layouts.get(TASK.name)
    assert (task.fields, task.members) == (TASK.fields, TASK.members)


def test_a_minimal_foreign_file_with_crlf_and_a_bom(tmp_path):
    text = START + '\n{"block": "0x10", "type": "node", "fields": {"next": "0x20"}, "comment": "ignored"}\n'
    (trace,) = read(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))
    ((values, blocks, _),) = trace.snapshots
    dangling, missing = blocks[values["x"].sym].fields.values()
    assert is_junk(dangling) and is_junk(missing) and dangling != missing


def test_the_same_point_in_two_files_is_merged(tmp_path):
    traces = read(tmp_path, START) + read(tmp_path, START) + read(tmp_path, START.replace('"x"', '"y"'))
    assert [len(trace.snapshots) for trace in files.merged(traces)] == [2, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", ": the file is empty"),
        (b"\x89PNG\0\0", ":1: not a JSON record"),
        ("[]", ":1: not a snapshot file"),
        (HEADER.replace("1", "2"), ":1: the file has version 2"),
        (START[:-9], ":4: not a JSON record"),
        (HEADER + "[" * 100_000, ":2: the record nests too deeply"),
        (TYPES + '{"snapshot": "q", "values": {}}', ":4: the point `q` is not declared"),
        (TYPES + '{"snapshot": "p", "values": {"z": 0}}', ":4: `z` is not a variable"),
        (TYPES + '{"snapshot": "p", "values": {"x": 1.5}}', ":4: a value must be"),
        (TYPES + '{"snapshot": "p", "values": {"x": "&g"}}', ":4: `&g` is not among"),
        (TYPES + '{"block": "1", "type": "node"}', ":4: a block must follow"),
        (START + '{"block": "1", "type": "nod"}', ":5: the type `nod` is not declared"),
        (START + '{"block": "1", "type": "node", "fields": {"nxt": 0}}', ":5: `node` has no field `nxt`"),
        (START + '{"block": "1", "type": "node"}\n' * 2, ":6: `1` is not a new name"),
        (
            HEADER + '{"struct": "s", "fields": [{"name": "a"}, {"name": "b", "offset": 4}]}',
            ":2: the field `b`",
        ),
    ],
    ids=range(15),
)
def test_malformed_files(tmp_path, content, cause):
    with pytest.raises(InputError, match=re.escape(f"{tmp_path / 'h'}{cause}")):
        read(tmp_path, content)


def test_damaged_records_are_read_or_refused(tmp_path):
    rng, refused = Random(0), 0
    lines = list(files.lines(TRACES[:1]))
    for _ in range(400):
        at = rng.randrange(len(lines))
        record = node = json.loads(lines[at])
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8):
                break
            node = node[key]
        node[key] = rng.choice([None, -1, 1e9, True, "", "x", [], [1], ["", 1], {}, {"": 1}])
        try:
            read(tmp_path, "".join([*lines[:at], json.dumps(record) + "\n", *lines[at + 1 :]]))
        except InputError as error:
            assert re.match(r".*h:\d+: .+", str(error))
            refused += 1
    assert 100 < refused < 400


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    def interrupted():
        yield TRACES[0]
        raise KeyboardInterrupt

    (tmp_path / "h").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        files.write(tmp_path / "h", interrupted())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("h", "old")]


def test_the_samples_are_readable():
    samples = [files.read(path) for path in (ROOT / "heaps").glob("*.jsonl")]
    assert samples and all(trace.snapshots for traces in samples for trace in traces)
