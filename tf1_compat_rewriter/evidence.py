"""What one file's own text says about the version of TensorFlow that it was written for."""

import ast
import functools
import re
from collections.abc import Callable, Iterable

from tf1_compat_rewriter import api, differences, habits, usage, version_tests
from tf1_compat_rewriter.advice import BEFORE_1_0
from tf1_compat_rewriter.imports import statements, tf1_path
from tf1_compat_rewriter.programs import is_main_guard
from tf1_compat_rewriter.project import Script
from tf1_compat_rewriter.support import first_missing
from tf1_compat_rewriter.usage import Mark, Origin, Use
from tf1_compat_rewriter.verdicts import Version

_NO_LONGER_ANYWHERE = {"contrib", "examples", *BEFORE_1_0}
_TF1_NAMES = (
    api.TF1_ONLY | _NO_LONGER_ANYWHERE | {"data.Iterator.from_string_handle", "data.Iterator.from_structure"}
)
_DATED_NAMES = api.REMOVED | {"estimator", "python.keras"}
_NOT_IN_COMPAT = api.NOT_IN_COMPAT | api.REMOVED | _NO_LONGER_ANYWHERE | {"estimator"}
_EAGER_STYLE = {"GradientTape", "Module", "function"}  # 1.15 has them, and TF1 programs seldom did.
_TF2_LIBRARIES = re.compile(
    r"(tensorflow\.compat\.v2|tensorflow_addons|tf_keras|keras_initkit|keras\.(ops|saving))\b"
)
_EAGER_TF1 = re.compile(r"contrib\.eager\b|enable_eager_execution$|enable_v2_behavior$")
_SHOWS = re.compile(r"\bprint\(|\.info\(|^[\w.]+\s*$")  # A notebook shows a bare expression.
_DECLARED = re.compile(r"^[ \t]*(?:#[ \t]*tf1-compat:[ \t]*tf|%tensorflow_version[ \t]+)([12])\b", re.M)

# Idioms that use no name of TensorFlow. Each must match to the end of an attribute, and so not in a comment.
_DIMENSION = re.compile(r"(\.shape|\.get_shape\(\)|\.dims)\[[^\]\n]*\]\.value\b")
_TF1_ITERATOR = re.compile(r"\.make_(one_shot|initializable)_iterator\b")
_TF2_ITERATOR = re.compile(r"\.as_numpy_iterator\b")
_NUMPY = re.compile(r"\.numpy\b(?=\(\))")
_OLD_LIBRARIES = re.compile(
    r"\b(np\.(float|int|object|str|NaN|Inf|asscalar)|misc\.im(read|resize|save)|time\.clock)\b"
)
_OLD_METHODS = re.compile(r"\.((fit|predict|evaluate)_generator|predict_classes|test_session)\b")
_SESSION_CALLS = re.compile(r"\bsess(ion)?\.run\b|\.eval\b(?=\((\)|feed_dict|session|\{))")
_KERAS_3 = re.compile(r"keras\.(ops|random|saving)\b")
_SHAPE = re.compile(r"\.(shape|get_shape)\b(?!(\(\))?\.as_list|\([^)])")


def _starts_with_any(name: str, names: frozenset[str] | set[str]) -> bool:
    return not names.isdisjoint(_prefixes(name))


@functools.cache
def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


class Evidence:
    """Each property lists marks. They are found when first asked for, as most files need only `tf1`."""

    def __init__(self, script: Script) -> None:
        self._script, self._text = script, script.code.text
        modules = [name for name in script.imports if tf1_path(name) is not None]
        self.origins = {usage.origin_of(name) for name in modules} | {use.origin for use in script.uses}
        self.uses = script.uses
        # As after `from ops import *`: the file has the `tf` of a module that it imports.
        self.borrows_tf = not self.origins and "tf." in self._text and not self._tf2_libraries
        if self.borrows_tf:
            self.uses = usage.uses(script.code.whole().tree, {"tf": "tensorflow"})
        self.uses_tensorflow = bool(self.origins or self.uses or self._tf2_libraries)
        self._imports_tensorflow = any(name.startswith("tensorflow") for name in modules)
        self.is_upgraded = Origin.UPGRADED in self.origins and not self._imports_tensorflow
        declared = _DECLARED.search(script.source)
        self.declared = int(declared[1]) if declared else None

    @functools.cached_property
    def is_all_compat(self) -> bool:
        """Whether it takes every public name from `tensorflow.compat.v1`."""
        plain = [use for use in self.uses if use.origin is not Origin.COMPAT and use.name != "compat"]
        return Origin.COMPAT in self.origins and not any(
            not use.name.startswith(("python.", "core.", "__version__")) for use in plain
        )

    @functools.cached_property
    def tf1(self) -> list[Mark]:
        """What fails on every TensorFlow 2."""
        marks = self._names(_TF1_NAMES, api.TF1_KEYWORDS, self._plain_uses)
        if not marks and self.uses and Origin.COMPAT not in self.origins:
            marks = self._idioms(_DIMENSION) + self._idioms(_TF1_ITERATOR)
        return self._unguarded(marks)

    @functools.cached_property
    def tf2(self) -> list[Mark]:
        """What fails on 1.15."""
        marks = self._names(api.TF2_ONLY, api.TF2_KEYWORDS, self._plain_uses)
        return self._unguarded(marks + self._idioms(_TF2_ITERATOR))

    @functools.cached_property
    def eager(self) -> list[Mark]:
        """What fails on 1.15 unless the program has turned eager execution on."""
        marks = self._idioms(_NUMPY)
        if marks and re.search(r"\btorch\b|\bpaddle\b|py_function", self._text):
            marks = []
        if not (marks or self.tf1 or self.is_all_compat) and habits.may_read_eagerly(self._text, self.uses):
            marks = list(habits.eager_reads(self._script.code.whole().tree, self.uses))
        return self._unguarded(marks)

    @functools.cached_property
    def tf2_style(self) -> list[Mark]:
        """What 1.15 can run, but is seldom found before TensorFlow 2."""
        marks = self._names(_EAGER_STYLE, set(), self.uses)
        if not self.is_all_compat:  # On 1.15 there was nothing to disable.
            marks += [mark for mark in self.compat if ".disable_" in mark.text]
        marks += [Mark(self._line_of(name), f"the import of {name}") for name in self._tf2_libraries]
        marks += self._idioms(_KERAS_3)
        if Origin.UPGRADED in self.origins and self._imports_tensorflow:
            marks.append(Mark(self._line_of("tensorflow"), "the import of tensorflow beside tf1_compat.v1"))
        return marks

    @functools.cached_property
    def compat(self) -> list[Mark]:
        return [Mark(use.line, f"tf.compat.v1.{use.name}") for use in self._compat_uses]

    @functools.cached_property
    def broken_compat(self) -> list[Mark]:
        """What `tensorflow.compat.v1` can't run today."""
        uses = self._compat_uses
        if not self.is_all_compat:  # Among TF2's names, only what an upgrade would mend speaks for one.
            uses = [use for use in uses if not first_missing(use.name)]
        return self._unguarded(self._names(_NOT_IN_COMPAT, set(), uses))

    @functools.cached_property
    def old_libraries(self) -> list[Mark]:
        """What NumPy, SciPy and Python have dropped, and graph mode puts back."""
        return self._unguarded(self._idioms(_OLD_LIBRARIES))

    @functools.cached_property
    def is_dated(self) -> bool:
        """Whether it fails today, for something that early releases of TensorFlow 2 had as well."""
        keywords = {word for use in self.uses if use.arguments for word in use.arguments.keywords}
        marks = self._names(_DATED_NAMES, set(), self.uses)
        marks += [] if "torch" in self._text else self._idioms(_SESSION_CALLS)
        return "lr" in keywords or bool(marks or self._idioms(_OLD_METHODS) or self.old_libraries)

    @functools.cached_property
    def is_eager_tf1(self) -> bool:
        return any(_EAGER_TF1.match(use.name) for use in self._plain_uses)

    @functools.cached_property
    def is_program(self) -> bool:
        """Whether it does any work when it is run."""
        for node in self._script.code.tree.body:
            is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
            if is_call or is_main_guard(node) or isinstance(node, ast.For | ast.While | ast.With):
                return True
        return False

    @functools.cached_property
    def other_meanings(self) -> list[Mark]:
        """What would compute something else if the file were taken for the wrong version."""
        marks = _explained(self._plain_uses, differences.other_meaning) + self.other_than_compat
        if self.origins and re.search(r"^from tensorflow import \*", self._text, re.M):
            marks.append(Mark(self._line_of("from tensorflow import *"), "the * may bring any name"))
        return sorted(marks)

    @functools.cached_property
    def other_classes(self) -> list[Mark]:
        return _explained(self._plain_uses, differences.other_class)

    @functools.cached_property
    def other_than_compat(self) -> list[Mark]:
        """What an upgrade would change although it doesn't come from the plain `tensorflow`."""
        marks = _explained(self._compat_uses, differences.other_than_compat)
        for use in self.uses:
            if use.name in ("__version__", "version.VERSION") and not _SHOWS.search(self._line(use.line)):
                marks.append(Mark(use.line, f"tf.{use.name} would become 1.15.5"))
        return marks

    @functools.cached_property
    def shapes(self) -> list[Mark]:
        """Where it may take a size from a shape, which is an int in TF2 and a `Dimension` in TF1."""
        return [
            Mark(line, "a shape's items would become Dimension objects") for line, _ in self._idioms(_SHAPE)
        ]

    @functools.cached_property
    def dimensions(self) -> list[Mark]:
        return self._idioms(_DIMENSION)

    @property
    def drops_at_a_rate(self) -> bool:
        return Version.TF2 in self._dropout_readings.values()

    @property
    def drops_at_a_fixed_rate(self) -> bool:
        """Whether the rate is written out in the call, where no caller can change it."""
        shares = self._dropout_readings.items()
        return any(
            reading is Version.TF2 and not isinstance(share, ast.Name | ast.Attribute)
            for share, reading in shares
        )

    @property
    def keeps_a_share(self) -> bool:
        return set(self._dropout_readings.values()) == {Version.TF1}

    @functools.cached_property
    def _dropout_readings(self) -> dict[ast.expr, Version]:
        if not any(use.name == "nn.dropout" for use in self._plain_uses):
            return {}
        return habits.dropout_readings(self._script.code.whole().tree, self._plain_uses)

    @functools.cached_property
    def has_late_habits(self) -> bool:
        """Whether it uses what came in TF1's last year, and is the rule in TF2."""
        return bool(self._names({"keras"}, {"nn.dropout:rate"}, self._plain_uses))

    @functools.cached_property
    def computes_without_a_main(self) -> bool:
        """Whether it has tests, or assigns a result that depends on the version at its top level."""
        for node in self._script.code.tree.body:
            match node:
                case ast.FunctionDef(name) if name.startswith("test_"):
                    return True
                case ast.Assign(value=ast.Call()):
                    if any(mark.line in usage.lines_of(node) for mark in self.other_meanings):
                        return True
        return False

    def calls_other_meanings_of(self, module: "Evidence") -> bool:
        """Whether it names a function or class of `module` whose results depend on the version."""
        affected = habits.affected_definitions(module._script.code, module.other_meanings)
        return not affected.isdisjoint(re.findall(r"\w+", self._text))

    @functools.cached_property
    def has_tf1_names(self) -> bool:
        return bool(self._names(_TF1_NAMES, api.TF1_KEYWORDS, self.uses))

    @property
    def works_as_tf2(self) -> bool:
        return bool(self.tf2 or self.eager or self.tf2_style) and not (self.tf1 or self.broken_compat)

    @functools.cached_property
    def fails_on_import(self) -> bool:
        """Whether, on TensorFlow 2, it fails outside its functions."""
        return any(not any(mark.line in span for span in self._functions) for mark in self.tf1)

    @functools.cached_property
    def at_stake_for_tf2(self) -> list[Mark]:
        """What an upgrade would change for TF2 code, which can call the functions with no mark of TF1."""
        if self.fails_on_import:
            return []
        marks = self.other_meanings + [mark for mark in self.other_classes if "keras" in mark.text]
        failing = [span for span in self._functions if any(mark.line in span for mark in self.tf1)]
        return [mark for mark in marks if not any(mark.line in span for span in failing)]

    @functools.cached_property
    def _functions(self) -> list[range]:
        """The lines that don't run when the file is imported."""
        nodes = statements(self._script.code.tree)
        return [
            usage.lines_of(node) for node in nodes if isinstance(node, ast.FunctionDef) or is_main_guard(node)
        ]

    @functools.cached_property
    def _plain_uses(self) -> list[Use]:
        return [use for use in self.uses if use.origin is not Origin.COMPAT]

    @functools.cached_property
    def _compat_uses(self) -> list[Use]:
        return [use for use in self.uses if use.origin is Origin.COMPAT]

    @functools.cached_property
    def _tf2_libraries(self) -> list[str]:
        return sorted({match[0] for name in self._script.imports if (match := _TF2_LIBRARIES.match(name))})

    @staticmethod
    def _names(names: frozenset[str] | set[str], keywords: Iterable[str], uses: list[Use]) -> list[Mark]:
        marks = []
        for use in uses:
            if _starts_with_any(use.name, names):
                marks.append(Mark(use.line, f"tf.{use.name}"))
            for keyword in use.arguments.keywords if use.arguments else ():
                if f"{use.name}:{keyword}" in keywords:
                    marks.append(Mark(use.line, f"tf.{use.name}({keyword}=)"))
        return marks

    def _idioms(self, pattern: re.Pattern[str]) -> list[Mark]:
        return [
            Mark(self._text.count("\n", 0, match.start()) + 1, match[0])
            for match in pattern.finditer(self._text)
            if match.end() in self._attribute_ends
        ]

    @functools.cached_property
    def _attribute_ends(self) -> set[int]:
        code = self._script.code.whole()
        return {code.span(node)[1] for node in ast.walk(code.tree) if isinstance(node, ast.Attribute)}

    def _unguarded(self, marks: list[Mark]) -> list[Mark]:
        """A file that asks for the version, or tries one name and then another, runs on both."""
        return [mark for mark in marks if not any(mark.line in span for span in self._guards)]

    @functools.cached_property
    def _guards(self) -> list[range]:
        return list(version_tests.guarded_lines(self._script.code))

    def _line(self, number: int) -> str:
        return self._text[slice(*self._script.code.line_starts[number - 1 : number + 1])]

    def _line_of(self, text: str) -> int:
        return self._text.count("\n", 0, max(self._text.find(text), 0)) + 1


def _explained(uses: list[Use], reason: Callable[[Use], str | None]) -> list[Mark]:
    return [Mark(use.line, f"tf.{use.name} {why}") for use in uses if (why := reason(use))]
