"""Telling TF1 files from TF2 ones: by their own text, then by what imports them, then by their neighbours.

An upgraded file gives the same evidence as it gave before, so that a second run decides as the first did.
"""

import functools
from collections import defaultdict
from pathlib import Path

from tf1_compat_rewriter import compat_programs, programs, surroundings
from tf1_compat_rewriter.evidence import Evidence
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.support import first_missing
from tf1_compat_rewriter.usage import Mark
from tf1_compat_rewriter.verdicts import Choices, Verdict, Version

TF1, TF2, COMPAT, EITHER, UNCLEAR = Version

Votes = dict[Version, str]  # For each version, one reason to think that a file is of it


class Judge:
    """The version of each file of `project` that uses TensorFlow."""

    def __init__(self, project: Project, choices: Choices) -> None:
        self._project, self._choices = project, choices
        self.evidence = functools.cache(Evidence)
        self._own = functools.cache(self._by_itself)
        self._alone = functools.cache(self._without_importers)
        self._shown = functools.cache(self._versions_shown)
        self._verdicts: dict[Script, Verdict | None] = {}

    def verdicts(self) -> dict[Script, Verdict]:
        scripts = [script for script in self._project.scripts if self.evidence(script).uses_tensorflow]
        found = {script: verdict for script in scripts if (verdict := self._verdict(script))}
        if all(verdict.version in (TF1, EITHER) for verdict in found.values()):
            return dict.fromkeys(found, Verdict(TF1))
        return {script: self._checked(script, verdict) for script, verdict in found.items()}

    def needs_its_project(self, script: Script) -> bool:
        """Whether files other than those that it imports could change the verdict."""
        evidence, own = self.evidence(script), self._own(script)
        if evidence.is_upgraded or not evidence.uses_tensorflow or self._declared(script):
            return False
        if own is None or own.version is UNCLEAR or evidence.is_all_compat:
            return True
        return own.version is TF1 and bool(evidence.at_stake_for_tf2)

    # A file's own text

    def _declared(self, script: Script) -> Version | None:
        return self._choices.of(script.path) or {1: TF1, 2: TF2}.get(self.evidence(script).declared or 0)

    def _by_itself(self, script: Script) -> Verdict | None:
        evidence = self.evidence(script)
        if version := self._declared(script):
            return Verdict(version, "as you have said")
        if evidence.is_all_compat and not evidence.is_upgraded:
            return self._of_compat(script)
        if not evidence.tf1:
            return _by_mark(TF2, evidence.tf2[0]) if evidence.tf2 and not evidence.is_upgraded else None
        against = evidence.tf2 or ([] if not evidence.eager or self._has_eager_tf1 else evidence.eager)
        if against and not evidence.is_upgraded and self._conflict_matters(evidence):
            old, new = evidence.tf1[0], against[0]
            reason = f"{old.text} is TF1's, but {new.text} on line {script.place(new.line)} is TF2's"
            return Verdict(UNCLEAR, reason, old.line)
        return _by_mark(TF1, evidence.tf1[0])

    @staticmethod
    def _conflict_matters(evidence: Evidence) -> bool:
        lines = {mark.line for mark in evidence.tf2}
        loses_a_name = any(first_missing(use.name) for use in evidence.uses if use.line in lines)
        may_run_today = evidence.is_program and not evidence.fails_on_import
        return bool(evidence.other_meanings) or loses_a_name or may_run_today

    def _of_compat(self, script: Script) -> Verdict:
        sharing = self._project.imported_by(self._project.importing([script]))
        program = {each: self.evidence(each) for each in sorted(sharing, key=lambda each: each is not script)}
        is_beside_tf2 = any(each.works_as_tf2 for each in program.values())
        if compat_programs.fails_today({script: program[script]} if is_beside_tf2 else program):
            return Verdict(TF1)
        for place, mark in compat_programs.changes(program):
            if place is script:
                return _by_mark(COMPAT, mark)
            return Verdict(COMPAT, f"it runs with {place}, where {mark.text}")
        return Verdict(COMPAT, "it runs with TF2 code") if is_beside_tf2 else Verdict(TF1)

    @functools.cached_property
    def _has_eager_tf1(self) -> bool:
        return any(self.evidence(script).is_eager_tf1 for script in self._project.scripts)

    def _hints(self, script: Script) -> list[Mark]:
        """Signs of TF2 that are none in an eager TF1 program."""
        evidence = self.evidence(script)
        marks = [] if evidence.is_upgraded else evidence.eager + evidence.tf2_style
        if marks and self._has_eager_tf1:
            sharing = self._project.imported_by(self._project.importing([script]))
            if any(self.evidence(each).is_eager_tf1 for each in sharing):
                return []
            if not any(self.evidence(each).is_program or self.evidence(each).tf2 for each in sharing):
                return marks if any(self.evidence(each).tf2 for each in self._project.scripts) else []
        return marks

    # The files around it

    def _verdict(self, script: Script) -> Verdict | None:
        if script not in self._verdicts:
            self._verdicts[script] = None  # for files that import one another
            self._verdicts[script] = self._own(script) or self._by_others(script)
        return self._verdicts[script]

    def _by_others(self, script: Script) -> Verdict:
        evidence, hints = self.evidence(script), self._hints(script)
        if evidence.is_upgraded:
            return Verdict(TF1)
        if hints and (evidence.eager or evidence.drops_at_a_fixed_rate) and not evidence.broken_compat:
            return _by_mark(TF2, hints[0])
        votes = self._importers_votes(script)
        if votes.keys() == {TF1} and (evidence.keeps_a_share or not (hints or evidence.drops_at_a_rate)):
            return Verdict(TF1, votes[TF1])  # 1.14 had `tf.compat.v1` and `tf.function` too.
        votes = votes or (self._imports_votes(script) if hints else self._alone(script))
        if signs := hints or evidence.compat:
            if TF1 not in votes and not evidence.broken_compat:
                return _by_mark(TF2, signs[0])
            votes = votes | {TF2: f"{signs[0].text} on line {script.place(signs[0].line)} suggests TF2"}
            if evidence.broken_compat:
                votes.setdefault(TF1, f"{evidence.broken_compat[0].text} fails today")
            if not evidence.other_meanings and (evidence.broken_compat or not hints):
                return Verdict(TF1)
        if len(votes) == 1 and UNCLEAR not in votes:
            return Verdict(*next(iter(votes.items())))
        if marks := self._at_stake(script, votes):
            why = ", and ".join(votes.values()) or "nothing tells which version the file was written for"
            return Verdict(UNCLEAR, f"{marks[0].text}; {why}", marks[0].line)
        return Verdict(TF1 if not hints and self._may_need_the_switch(script) else EITHER)

    def _may_need_the_switch(self, script: Script) -> bool:
        modules = [] if self._project.importers(script) else self._project.imported_by([script])
        return any(TF1 in self._shown(module) and programs.wants_graph_mode(module) for module in modules)

    def _at_stake(self, script: Script, votes: Votes) -> list[Mark]:
        evidence = self.evidence(script)
        if evidence.borrows_tf:  # Its own text has nothing to upgrade.
            return []
        is_shared = votes or self._has_keras or (evidence.has_late_habits and self._neighbours_votes(script))
        marks = evidence.other_meanings + (evidence.other_classes if is_shared else [])
        for importer in self._project.importers(script):
            if self.evidence(importer).borrows_tf and self.evidence(importer).other_meanings:
                text = self.evidence(importer).other_meanings[0].text
                marks.append(Mark(1, f"{importer} uses this file's tf, and there {text}"))
        return marks

    @functools.cached_property
    def _has_keras(self) -> bool:
        return any(map(_imports_keras, self._project.scripts))

    def _checked(self, script: Script, verdict: Verdict) -> Verdict:
        """TF2 code may be using the parts of a TF1 file that still work."""
        evidence = self.evidence(script)
        if (
            verdict.version is not TF1
            or not self._own(script)
            or evidence.is_upgraded
            or self._declared(script)
        ):
            return verdict
        for importer in self._project.importing(
            [script], stop=lambda each: self.evidence(each).fails_on_import
        ):
            theirs = self._verdict(importer) if self.evidence(importer).uses_tensorflow else None
            if theirs and theirs.version in (TF2, COMPAT):
                for line, text in evidence.at_stake_for_tf2:
                    return Verdict(
                        UNCLEAR, f"{text}; the file is TF1's, but {importer} (TF2) imports it", line
                    )
        return verdict

    def _importers_votes(self, script: Script) -> Votes:
        """From the nearest importers that say something of themselves, directly or through other files."""
        votes: Votes = {}
        for importer in self._project.importing([script], stop=self._speaks):
            theirs = self._outside_votes(script) if importer is script else self._votes_of(importer, script)
            votes = theirs | votes
        return votes

    def _votes_of(self, importer: Script, module: Script) -> Votes:
        if self._speaks(importer):
            verdict = self._verdict(importer)
            if verdict is None or verdict.version is EITHER:
                return {}
            version = TF2 if verdict.version is COMPAT else verdict.version
            return {version: f"{importer} ({version.value}) imports it"}
        votes = {TF1: "it is upgraded"} if self.evidence(importer).is_upgraded else {}
        if not self._project.importers(importer):
            votes |= self._outside_votes(importer) or self._alone(importer)
            if not votes and (self._is_in_doubt(importer) or self._runs_today(importer, module)):
                votes = {UNCLEAR: "unclear itself"}
        return {version: f"{importer} imports it ({reason})" for version, reason in votes.items()}

    def _speaks(self, script: Script) -> bool:
        evidence = self.evidence(script)
        return bool(
            self._own(script) or self._hints(script) or (evidence.compat and not evidence.is_upgraded)
        )

    def _is_in_doubt(self, script: Script) -> bool:
        """Whether a program that gives no evidence may run today, on TensorFlow 2 or on Keras 3."""
        evidence = self.evidence(script)
        return bool(evidence.other_meanings) or (_imports_keras(script) and not evidence.is_dated)

    def _runs_today(self, program: Script, module: Script) -> bool:
        """Whether a program that may work as it is would get other results from an upgraded `module`."""
        evidence = self.evidence(program)
        is_current = evidence.is_program and not evidence.is_dated and not evidence.is_upgraded
        return is_current and evidence.calls_other_meanings_of(self.evidence(module))

    def _outside_votes(self, script: Script) -> Votes:
        """From importers that are no file of the project."""
        return {}

    def _imports_votes(self, script: Script) -> Votes:
        return {
            version: f"it imports {module} ({version.value})"
            for module in self._project.imported_by([script])
            if module is not script
            for version in self._shown(module)
        }

    def _versions_shown(self, script: Script) -> list[Version]:
        """The versions that a file's own text shows, and which therefore speak for the files near it."""
        own, evidence = self._own(script), self.evidence(script)
        if own is None:
            return [TF2] if self._hints(script) else []
        if self._choices.of(script.path) or (evidence.is_all_compat and not evidence.has_tf1_names):
            return [TF1] if evidence.tf1 else [TF2] if evidence.tf2 else []
        if own.version in (TF1, UNCLEAR) and self._is_a_leftover(script):
            return []
        return {UNCLEAR: [TF1, TF2], COMPAT: []}.get(own.version, [own.version])

    def _is_a_leftover(self, script: Script) -> bool:
        """Whether it is a module of TF2 programs alone, whose TF1 names may lie in code that never runs."""
        if self.evidence(script).fails_on_import:
            return False
        importers = [self.evidence(importer) for importer in self._project.importing([script])[1:]]
        return any(each.works_as_tf2 for each in importers) and not any(each.tf1 for each in importers)

    def _without_importers(self, script: Script) -> Votes:
        evidence = self.evidence(script)
        if (votes := self._imports_votes(script)) or evidence.is_upgraded:
            return votes
        votes, pinned = self._neighbours_votes(script), surroundings.pinned_version(script.path.parent)
        if pinned and votes.keys() <= {pinned} and not (pinned is TF1 and evidence.drops_at_a_rate):
            return {pinned: f"the project requires {pinned.value}"}
        if TF2 in votes:
            return votes
        # What works today may be the first file of a migration.
        runs = evidence.is_program or evidence.computes_without_a_main
        is_current = runs or evidence.has_late_habits or _imports_keras(script)
        if evidence.drops_at_a_rate or (is_current and not evidence.is_dated):
            return {}
        return votes or ({TF1: "its dropout is given the share to keep"} if evidence.keeps_a_share else {})

    def _neighbours_votes(self, script: Script) -> Votes:
        """From the nearest folder around `script` that holds any evidence."""
        return next((self._folders[f] for f in script.path.parents if f in self._folders), {})

    @functools.cached_property
    def _folders(self) -> dict[Path, Votes]:
        folders: dict[Path, Votes] = defaultdict(dict)
        for script in self._project.scripts:
            for version in self._shown(script):
                for folder in script.path.parents:
                    folders[folder].setdefault(version, f"{script} near it is {version.value}")
        return dict(folders)


class RunningJudge(Judge):
    """For a file that is about to run, and the modules that it imports."""

    def __init__(self, project: Project, choices: Choices, start: Script, importer: Version | None) -> None:
        """`importer` is the version of the code that imports `start`. A main program has none."""
        super().__init__(project, choices)
        self._start, self._importer = start, importer

    def _outside_votes(self, script: Script) -> Votes:
        if script is not self._start or self._importer is None:
            return {}
        return {self._importer: f"{self._importer.value} code imports it"}

    def _without_importers(self, script: Script) -> Votes:
        """To give a program to `run` is to call it TF1, unless TF2 code lies nearer than any other."""
        if (votes := self._imports_votes(script)) or self.evidence(script).is_upgraded:
            return votes
        if any(map(self._is_in_doubt, self._project.scripts)):
            nearby = surroundings.scripts_around([script.path], known=self._project.scripts)
            votes = Judge(Project([*self._project.scripts, *nearby]), self._choices)._neighbours_votes(script)
        if TF2 in votes:
            return votes
        evidence = self.evidence(script)
        may_be_new = (_imports_keras(script) or evidence.drops_at_a_rate) and not evidence.is_dated
        return {} if may_be_new else {TF1: "it was given to `run`"}


def _imports_keras(script: Script) -> bool:
    return any(map(programs.KERAS.match, script.imports))


def _by_mark(version: Version, mark: Mark) -> Verdict:
    return Verdict(version, mark.text, mark.line)
