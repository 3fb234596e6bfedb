"""import-linter cannot read Cython, so this holds the compiled modules to its contracts."""

import re
import tomllib
from itertools import combinations, permutations
from pathlib import Path

ROOT = Path(__file__).parent.parent
RULES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]


def test_compiled_modules_import_only_what_their_package_may():
    forbidden = set()
    for contract in RULES["contracts"]:
        forbidden |= {(low, high) for high, low in combinations(contract.get("layers", ()), 2)}
        forbidden |= set(permutations(contract.get("modules", ()), 2))
    imports = {
        (package, imported)
        for package in RULES["root_packages"]
        for source in (ROOT / package).rglob("*.p[yx][xd]")
        for imported in re.findall(r"^\s*(?:from|c?import)\s+(\w+)", source.read_text(), re.MULTILINE)
    }
    assert ("hil", "controller") in imports and ("controller", "hil") in forbidden
    assert not imports & forbidden
