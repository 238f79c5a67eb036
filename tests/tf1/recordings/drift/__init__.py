"""A seeded generator of small programs, to find where today's libraries have drifted from 1.15.

A template is Python source whose last line is its result. Each `<<a|b|c>>` in it is a choice, and choices
nest. `tools.py` defines the names that it may use.
"""

import random
import re

from . import core, functions, layers, samples, training

FAMILIES = {
    **training.TEMPLATES,
    **functions.TEMPLATES,
    **layers.TEMPLATES,
    **core.TEMPLATES,
    **samples.TEMPLATES,
}
_INNERMOST_CHOICE = re.compile(r"<<(?!<)((?:(?!<<|>>).)*)>>", re.DOTALL)


def draw(template, rng):
    while _INNERMOST_CHOICE.search(template):
        template = _INNERMOST_CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), template)
    return template.strip()


def generate(seed, draws):
    """Each template of each family, drawn `draws` times."""
    rng = random.Random(seed)
    return {
        family: sorted({draw(template, rng) for template in templates for _ in range(draws)})
        for family, templates in FAMILIES.items()
    }
