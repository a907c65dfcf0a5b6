"""Run one area of benchmarks: `python tests/benchmarks/run.py AREA [--json] [--full]`.

An area is a module in `areas/` with `rows(full)`, which yields one `Row` for each figure. It needs the `dev`
extra, which `python tasks.py benchmark AREA` installs first.
"""

import argparse
import contextlib
import importlib
import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))


def main():
    areas = sorted(path.stem for path in (HERE / "areas").glob("*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("area", choices=areas)
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    parser.add_argument("--full", action="store_true", help="add the rows that need many seeds or training")
    arguments = parser.parse_args()

    rows = []
    with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        for row in importlib.import_module(f"benchmarks.areas.{arguments.area}").rows(arguments.full):
            rows.append(row._asdict())
            print(f"{'met   ' if row.met else 'MISSED'} {row.value:10.4g}  {row.target:<10} {row.name}", flush=True)
    if arguments.json:
        print(json.dumps({"rows": rows}))


if __name__ == "__main__":
    main()
