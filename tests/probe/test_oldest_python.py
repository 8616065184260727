"""The probe runs in the app's Python, which may be 3.10. Ruff checks the syntax, but not that of a pattern."""

import ast
import re
from pathlib import Path

import tabmate_probe


def test_no_pattern_needs_python_3_11():
    trees = [ast.parse(file.read_bytes()) for file in Path(tabmate_probe.__file__).parent.rglob("*.py")]
    texts = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    bare = [re.sub(r"\\.|\[(?:\\.|[^\]\n])*\]", "x", text) for text in texts if isinstance(text, str)]
    assert [text for text in bare if re.search(r"\(\?>|[\w).](?:[*+?]|\{[\d,]+\})\+(?!\S*\s)", text)] == []
