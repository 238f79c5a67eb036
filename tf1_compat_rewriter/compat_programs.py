"""Files that import `tensorflow.compat.v1`. Those that work today must go on computing the same."""

import re
from collections.abc import Iterator, Mapping

from tf1_compat_rewriter import programs
from tf1_compat_rewriter.evidence import Evidence
from tf1_compat_rewriter.project import Script
from tf1_compat_rewriter.usage import Mark

Program = Mapping[Script, Evidence]  # all the files that share a process with one file

_ALL_OF_TF1 = re.compile(r"disable_v2_behavior$")
_PLACEHOLDER = re.compile(r"(sparse[._])?placeholder$")
_OWN_GRAPH = re.compile(r"Graph$")
_GRAPH_SEED = re.compile(r"(random\.)?set_random_seed$")
_RANDOM_INITIALIZER = re.compile(r"(?=.*initializer).*(normal|uniform|orthogonal|scaling)")
_OTHER_RULES = re.compile(r"(Variable|get_variable|while_loop|cond|scan|map_fn)$")


def fails_today(program: Program) -> bool:
    if any(each.tf1 or each.broken_compat or each.old_libraries for each in program.values()):
        return True
    if not _uses(program, _ALL_OF_TF1) and any(evidence.dimensions for evidence in program.values()):
        return True
    has_a_graph = any(map(programs.chooses_graph_mode, program)) or _uses(program, _OWN_GRAPH)
    return _uses(program, _PLACEHOLDER) and not has_a_graph


def changes(program: Program) -> Iterator[tuple[Script, Mark]]:
    """What would compute something else after an upgrade."""
    is_seeded = _uses(program, _GRAPH_SEED)
    has_tf1_rules = _uses(program, _ALL_OF_TF1)
    is_eager = not any(map(programs.chooses_graph_mode, program))
    has_graphs = any(map(programs.wants_graph_mode, program)) or _uses(program, _OWN_GRAPH)
    for script, evidence in program.items():
        marks = evidence.other_meanings + evidence.other_classes
        if is_seeded:
            marks += _marks(script, _RANDOM_INITIALIZER, "would draw other values from the graph's seed")
        if has_graphs and not has_tf1_rules and script.uses:
            marks += evidence.shapes + _marks(script, _OTHER_RULES, "would follow TF1's rules in a graph")
        if is_eager and programs.wants_graph_mode(script):
            marks.append(Mark(min(programs.graph_lines(script)), "eager execution would be switched off"))
        yield from ((script, mark) for mark in marks)


def _uses(program: Program, pattern: re.Pattern[str]) -> bool:
    return any(script.lines_using(pattern) for script in program)


def _marks(script: Script, pattern: re.Pattern[str], text: str) -> list[Mark]:
    return [Mark(use.line, f"tf.{use.name} {text}") for use in script.uses if pattern.match(use.name)]
