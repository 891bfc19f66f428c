import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_installed_elsewhere_proves_a_program(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    code = """
import sys, invgen
assert invgen.__file__.startswith(sys.argv[1])
(result,) = invgen.infer(sys.argv[2], requires="ls(lst, NULL)", functions=["dispose"])
assert result.verdict == "safe"
"""
    command = [sys.executable, "-c", code, tmp_path, ROOT / "programs" / "dispose.c"]
    subprocess.run(
        command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")}, check=True
    )
