"""A gate's cases, as the revision and the working tree have them. No file is read twice."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput
from sluicegate_cli.against.revision import Revision
from sluicegate_cli.requests.case_files import CaseFile, files_in_spec, import_options
from sluicegate_cli.requests.flags import CaseFlags, FileFlags
from sluicegate_cli.requests.parts import parts_in
from sluicegate_cli.requests.specs import Draft


class CaseVersions:
    """`drafts` are the revision's spec and the working tree's."""

    def __init__(
        self, revision: Revision, drafts: tuple[Draft, Draft], flags: CaseFlags, reading: FileFlags
    ) -> None:
        self._revision, self._drafts, self._flags, self._reading = revision, drafts, flags, reading
        self.old_files, self.files = (self._files_of(draft) for draft in drafts)
        self._read: dict[tuple[Path, str], list[Case]] = {}

    def of_changed_files(self) -> Iterator[tuple[str, list[Case], list[Case]]]:
        """Each one's name, with its cases before and after."""
        for file in self.files:
            if (name := self._revision.name_of(file.path)) and name in self._revision.changed:
                yield name, self._at_revision(file), self._cases_in(file)

    def before(self) -> list[Case]:
        """Of every part, from files or from the spec itself."""
        in_files = (case for file in self.old_files for case in self._at_revision(file))
        return [*self._in_spec(self._drafts[0]), *in_files]

    def after(self) -> list[Case]:
        in_files = (case for file in self.files for case in self._cases_in(file))
        return [*self._in_spec(self._drafts[1]), *in_files]

    def _given(self, draft: Draft) -> list[object]:
        """What the spec and its parts have as `cases`, unless a flag replaces it."""
        holders = [*([] if self._flags.cases or self._flags.suite else [draft.body]), *parts_in(draft.body)]
        return [holder.get("cases") for holder in holders]

    def _files_of(self, draft: Draft) -> list[CaseFile]:
        flagged = (CaseFile(path, {}) for path in self._flags.cases or ())
        listed = (files_in_spec(cases, lambda name: draft.folder / name) for cases in self._given(draft))
        return [*flagged, *(file for each in listed for file in each)]

    def _in_spec(self, draft: Draft) -> Iterator[Case]:
        for cases in self._given(draft):
            for case in cases if isinstance(cases, list) else ():
                with suppress(ValidationError):  # It names a file, or the gate says what is wrong.
                    yield Case.model_validate(case)

    def _at_revision(self, file: CaseFile) -> list[Case]:
        return self._cases_in(file._replace(path=self._revision.moved(file.path)))

    def _cases_in(self, file: CaseFile) -> list[Case]:
        from sluicegate.files.cases import read_cases

        options = import_options(self._reading, file.options)
        whole = options.model_copy(update={"min_cases": None, "max_cases": None})
        if (key := (file.path, whole.model_dump_json())) not in self._read:
            try:
                self._read[key] = read_cases(file.path, whole).cases
            except InvalidInput:  # For the working tree's, the gate says what is wrong.
                self._read[key] = []
        return self._read[key]
