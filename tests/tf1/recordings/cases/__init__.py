"""What observe.py records: each layer with its defaults, and then with each argument changed.

A case is Python source whose last line is its result. `observe.Case` defines the names that it may use.
"""

from . import core, framework, layers, recurrent

CASES = {**core.CASES, **layers.CASES, **framework.CASES, **recurrent.CASES}
