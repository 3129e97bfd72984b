"""What keeps the source easy to find one's way in."""

import ast
import re
from collections import defaultdict

from tests.helpers import ROOT


def trees(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    return {path: ast.parse(path.read_bytes()) for path in paths}


def test_no_two_types_share_a_name():
    homes = defaultdict(list)
    for path, tree in trees("uncertainty_core", "pages").items():
        for node in tree.body:
            name = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
            name = node.name if isinstance(node, ast.ClassDef) else name
            if re.fullmatch(r"_?[A-Z][a-z]\w*", name):
                homes[name.lstrip("_")].append(path.name)
    assert len(homes) > 200
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
