"""NumPy 2 wraps a narrow integer around where TF1's NumPy widened it."""

import ast
import runpy

import numpy as np
import pytest

from tf1_compat.v1._narrow_integers import refuse_overflows
from tf1_compat_rewriter import old_calls

pytestmark = pytest.mark.backends("tensorflow")

START = "import numpy as np\npixels = np.array([200, 100, 20], 'uint8')\nbig = np.float32([3e38, 3e38])\n"


@pytest.fixture
def result_of(tmp_path):
    def run(source):
        (tmp_path / "a.py").write_text(START + source)
        with np.errstate(over="warn", call=None):
            refuse_overflows()
            return runpy.run_path(str(tmp_path / "a.py"))["result"]

    return run


@pytest.mark.parametrize(
    "source",
    [
        "result = np.uint8(200) + 100",
        "result = pixels[1] - 128",
        "def f(label, n):\n    return (n *\n label)\nresult = f(pixels[0], 10)",
        "result = sum(pixels)",
        "result = np.uint8(200)\nresult += 100",
        "result = sum(p for p in pixels)",
        "result = 0\nfor p in pixels: result += p",
        "result = 0\nfor p in pixels: result = result + p",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_was_widened_is_refused(source, result_of):
    with pytest.raises(OverflowError, match=r"Write int\(value\)"):
        result_of(source)


# With what NumPy 1.18 gives.
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("result = pixels[1] - pixels[0]", 156),
        ("result = np.int64(2**62)\nresult = result * 4", 0),
        ("result = np.uint8(0)\nfor p in pixels: result += p", 64),
        ("result = np.uint8(0)\nfor p in pixels: result = result + p", 64),
        ("result = big[0] * big[1]", np.inf),
        ("result = np.exp(big)[0]", np.inf),
    ],
)
def test_what_overflowed_then_too_keeps_its_value_and_its_warning(source, expected, result_of):
    with pytest.warns(RuntimeWarning, match="^overflow encountered in") as caught:
        assert result_of(source) == expected
    assert caught[0].filename.endswith("a.py")


@pytest.mark.needs_tensorflow
def test_tf2_code_keeps_the_value_of_numpy_2(result_of):
    with pytest.warns(RuntimeWarning, match="^overflow encountered in"):
        assert result_of("import tensorflow as tf\nresult = pixels[0] + 100") == 44


def test_run_gives_shifts_and_powers_their_old_values():
    tree = ast.parse(f"{START}result = [pixels[0] << 8, pixels[2] ** 2, 2 ** pixels[2], *pixels**2, 1.5**2]")
    old_calls.route(tree)
    exec(compile(tree, "a.py", "exec"), names := {})
    assert names["result"] == [51200, 400, 1048576, 64, 16, 144, 2.25]
