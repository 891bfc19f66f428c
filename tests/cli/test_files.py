"""What the commands do to the user's files and folders."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

IN_PLACE = "infer", "plain.c", "--emit", "c", "--in-place"


@pytest.fixture
def plain():
    path = Path("plain.c")
    path.write_text(Path("good.c").read_text().replace("//@ invariant ls(list, NULL);", ""))
    return path


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_linked_folders_are_followed_once(invgen):
    for name in ("project", "elsewhere"):
        Path(name).mkdir()
    Path("good.c").rename("project/good.c")
    Path("bad.c").rename("elsewhere/bad.c")
    for link, target in (("lib", "../elsewhere"), ("same", "../elsewhere"), ("circle", ".")):
        Path("project", link).symlink_to(target)
    outcome = invgen("check", "project", "--format", "json", "--jobs", "1")
    found = [(result["file"], result["verdict"]) for result in json.loads(outcome.stdout)["results"]]
    assert (outcome.exit_code, found) == (1, [("project/good.c", "safe"), ("project/lib/bad.c", "unsafe")])


@pytest.mark.parametrize("bits", [0o600, 0o664, 0o755])
def test_an_output_keeps_its_mode(invgen, bits):
    Path("report").touch()
    Path("report").chmod(bits)
    assert invgen("check", "good.c", "-o", "report").exit_code == 0
    assert mode("report") == bits and "safe" in Path("report").read_text()


def test_a_new_output_follows_the_umask(invgen):
    Path("other").touch()
    invgen("check", "good.c", "-o", "report")
    assert mode("report") == mode("other")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_file_that_is_edited_keeps_its_other_names(invgen, plain, link):
    plain.rename("other.c").chmod(0o640)
    link("other.c", plain)
    assert invgen(*IN_PLACE).exit_code == 0
    assert plain.samefile("other.c") and "invariant" in plain.read_text() and mode(plain) == 0o640
    assert not list(Path().glob(".*.tmp"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_that_is_edited_keeps_its_owner(invgen, plain):
    os.chown(plain, 1234, 5678)
    assert invgen(*IN_PLACE).exit_code == 0
    assert (plain.stat().st_uid, plain.stat().st_gid) == (1234, 5678) and "invariant" in plain.read_text()


def test_a_shorter_text_leaves_nothing_of_a_linked_file(invgen):
    Path("report").write_text("old " * 10_000)
    os.link("report", "other")
    invgen("check", "good.c", "-o", "report")
    assert Path("other").read_text() == invgen("check", "good.c").stdout


@pytest.mark.parametrize("arguments", [IN_PLACE, ("check", "good.c", "-o", "plain.c")])
def test_a_read_only_file_is_left_alone(invgen, plain, arguments):
    before = plain.read_text()
    plain.chmod(0o444)
    outcome = invgen(*arguments)
    assert outcome.exit_code == 2 and "read-only" in outcome.stderr and plain.read_text() == before


@pytest.mark.parametrize(("options", "status"), [("", 2), ("--emit smtlib", 2), ("-o report", 0)])
def test_a_closed_standard_output_is_no_fault_of_ours(options, status):
    command = ["sh", "-c", f'exec "$0" -m invgen check good.c {options} >&-', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and ("it is closed" in done.stderr) == bool(status)
