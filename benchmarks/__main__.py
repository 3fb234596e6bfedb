import argparse
import contextlib
import importlib
import json
import pkgutil
import sys
from pathlib import Path

from params.errors import BadInput


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure y6evac beside a peer.")
    parser.add_argument("name", choices=[module.name for module in modules if not module.name.startswith("_")])
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    try:
        with contextlib.redirect_stdout(sys.stderr):
            result = importlib.import_module(f"benchmarks.{arguments.name}").run()
    except BadInput as error:
        parser.exit(2, f"{error}\n")
    if arguments.json:
        print(json.dumps(result))
        return
    print(f"{arguments.name}, in {result['unit']}; a ratio above 1 means that y6evac is better")
    for case in result["cases"]:
        print("  " + ", ".join(f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in case.items()))


main()
