"""What to do about the errors that a TF1 program meets on today's Python and libraries."""

import functools
import re
import sys
from types import TracebackType

_REMEDIES = {
    r"only (0-dimensional|length-1) arrays can be converted": (
        "NumPy no longer takes an array of one element for a number. Write array.item()."
    ),
    r"inhomogeneous shape": "NumPy no longer makes a ragged array unasked. Use np.array(rows, dtype=object).",
    r"reshape\(\) got an unexpected keyword argument 'newshape'": "Pass the shape without `newshape=`.",
    r"no attribute 'tostring'": "Use tobytes().",
    r"Unable to avoid copy": "In place of `copy=False`, use np.asarray.",
    r"Python integer \S+ out of bounds for": "NumPy no longer widens integers. Use astype first.",
    r"only integers, slices": "Divide an index with //, and put several slices in a tuple, not a list.",
    r"Missing parentheses in call to|multiple exception types|name '(xrange|unicode|raw_input)' is not": (
        "This is Python 2. Convert it first, for instance with the fissix package."
    ),
    r"No module named 'imp'": "Python 3.12 dropped `imp`. Use importlib.",
    r"'scipy\.(misc|ndimage)'.*'im\w+'|'im\w+' from 'scipy": "SciPy dropped its image functions. Use Pillow.",
    r"load\(\) missing 1 required positional argument: 'Loader'": "Use yaml.safe_load.",
    r"No module named 'keras\.|from 'keras[.']|module 'keras[.']": (
        "`keras` is now Keras 3. For TF1's Keras, import from `tensorflow.keras`."
    ),
    r"only supports Python-style iteration in eager mode": (
        "Graph mode is on. Keras 3 can't train in it, so use `tensorflow.keras`, or a tf.Graph of your own."
    ),
    r"Tensor' object has no attribute 'numpy'|only available when eager execution is enabled": (
        "This code needs eager execution, and graph mode is on. Run TF2 code in a process of its own."
    ),
    r"module 'tensorflow' has no attribute|No module named 'tensorflow\.(contrib|examples)": (
        "This module got TensorFlow 2. If it is installed, name it: `tf1-compat run --package NAME`. "
        "Otherwise upgrade it too, with --tf1 PATH if it was taken for TF2 code."
    ),
}


@functools.cache
def show_in_tracebacks() -> None:
    """From now on, an error that ends the program is printed with its remedy."""
    show = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        for symptom, remedy in _REMEDIES.items():
            if re.search(symptom, str(error)[:1000]):
                error.add_note(f"tf1-compat: {remedy}")
        show(kind, error, frames)

    sys.excepthook = excepthook
