"""The examples of the manual run, and say what they should."""

from pathlib import Path

import pytest

from support.processes import run_python

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("segnet", [], "back at (599, 511, 3); every kept value is in its place: True"),
        ("peaks", [], "peaks: [[40, 600], [200, 100], [479, 320]]"),
        ("pyramid", ["2501"], "level 3: (313, 313), mean 0.550"),
    ],
)
def test_example(name, arguments, expected):
    assert expected in run_python(EXAMPLES / f"{name}.py", *arguments)
