"""Run a task from a fresh clone: `python tasks.py demo|gui|test|lint|benchmark [arguments]`.

Each first installs what it needs into `.venv`. Only the standard library is used here.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import webbrowser
from pathlib import Path
from typing import TextIO

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
BESIDE = ("calibration", "drivers", "experiments", "gui")


def run(program: str, *arguments: str, cwd: Path = ROOT, stdout: TextIO | None = None) -> None:
    if status := subprocess.call([SCRIPTS / program, *arguments], cwd=cwd, stdout=stdout):
        raise SystemExit(status)


def install(extra: str) -> None:
    """Install the checkout with an extra, unless that was done since `pyproject.toml` last changed."""
    stamp = VENV / f"optibench-{extra}.installed"
    state = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == state:
        return
    if not shutil.which("pip", path=SCRIPTS):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--editable", f".[{extra}]", stdout=sys.stderr)  # keeps --json clean
    stamp.write_text(state)


def demo(*arguments: str) -> None:
    install("captions")
    run("optibench", "demo", "--out", str(ROOT / "demo"), *arguments, cwd=Path.cwd())
    if sys.stdout.isatty() and not any(argument.startswith(("--out", "--help")) for argument in arguments):
        webbrowser.open((ROOT / "demo" / "report.html").as_uri())


def gui(*arguments: str) -> None:
    install("gui,evaluate")
    run("optibench", "gui", *arguments, cwd=Path.cwd())


def test(*arguments: str) -> None:
    install("dev")
    if not arguments:  # two processes of one thread do more than one of two, and one can wait while the other works
        arguments, os.environ["OMP_NUM_THREADS"] = ("--numprocesses", "2", "--dist", "worksteal", "-m", "not slow"), "1"
    run("python", "-m", "pytest", *arguments)


def benchmark(*arguments: str) -> None:
    install("dev")
    run("python", "tests/benchmarks/run.py", *arguments)


def lint() -> None:
    install("dev")
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    # mypy and import-linter do not follow the package mapping, so they get the layout of an installed copy.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(ROOT / "optibench", Path(folder) / "optibench"))
        for name in BESIDE:
            shutil.copytree(ROOT / name, package / name)
        shutil.copy(ROOT / "pyproject.toml", folder)
        shutil.copy(__file__, folder)
        run("mypy", "--cache-dir", str(ROOT / ".mypy_cache"), "optibench", "tasks.py", cwd=Path(folder))
        run("lint-imports", "--no-cache", cwd=Path(folder))


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SystemExit("optibench needs Python 3.11 or later")
    if sys.argv[1:2] not in (["demo"], ["gui"], ["test"], ["lint"], ["benchmark"]):
        raise SystemExit(__doc__)
    globals()[sys.argv[1]](*sys.argv[2:])
