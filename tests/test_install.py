"""The package as a user gets it: built, and installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

from benches import ROOT

OFFLINE_DEMO = """
import sys

def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"the demo used the network: {arguments}")

sys.addaudithook(refuse_the_network)
from optibench.cli import main

status = main(["demo", "--out", "out", "--no-captions", "--json"])
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("optibench")]
assert all(file.startswith(sys.argv[1]) for file in files), files
raise SystemExit(status)
"""


def test_the_demo_runs_from_a_wheel_with_no_network(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "demo"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, source], check=True)
    subprocess.run([*pip, "install", *alone, "--target", site, *tmp_path.glob("*.whl")], check=True)
    assert {path.name.split("-")[0] for path in site.iterdir()} <= {"optibench", "bin", "Scripts"}

    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", OFFLINE_DEMO, site]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    demo = json.loads(done.stdout)
    assert (demo["simulated"], demo["captures"]) == (True, 5)
    assert demo["wavefront_error_nm"]["calibrated"] < 30 < demo["wavefront_error_nm"]["uncalibrated"]
    assert "Calibrating" in done.stderr
    assert (tmp_path / "out" / "report.html").stat().st_size > 10**5
