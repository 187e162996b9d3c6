"""patch: applies differences to files. Its questions get their default answers, as with no terminal."""

import re
from contextlib import suppress

from shell.commands.diff.styles import first_and_length
from shell.commands.helpers.filters import at_most, natural, open_or_fail
from shell.commands.helpers.inplace import replacing
from shell.commands.helpers.trees import Report, base_name, directory_name, joined
from shell.commands.patch.placing import Draft, context_sizes
from shell.commands.patch.reading import FilePatch, Hunk, Reader
from shell.context import Context
from shell.costs import SLOT_COST, STRING_COST, text_size, texts_size
from shell.errors import CommandError
from shell.fs import File
from shell.options import Options, Parsed
from shell.text.quoting import quoted_if_needed

_TROUBLE = 2
_OPTIONS = Options(
    "p|strip= i|input= o|output= d|directory= R|reverse N|forward f|force t|batch s|silent|quiet F|fuzz= b|backup "
    "z|suffix= r|reject-file= E|remove-empty-files u|unified c|context n|normal dry-run binary no-backup-if-mismatch",
    status=_TROUBLE,
)


def run_patch(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    at_most(2, options.operands, _TROUBLE)
    with Report(context) as report, context.budget.holding() as hold:
        patcher = _Patcher(report, options)
        lines = patcher.read([*options.operands[1:], options.get("i", "-")][0])
        hold(2 * (texts_size(lines) + SLOT_COST * len(lines)))
        if lines:
            lines[0] = lines[0].removeprefix("\ufeff")
            lines[-1] = lines[-1].removesuffix("\n") + "\n"
        # All is read first, so that a malformed patch changes nothing.
        patches = list(Reader(lines, context.budget, keeps_cr="binary" in options).patches())
        if lines and not patches:
            raise CommandError("**** Only garbage was found in the patch input.", _TROUBLE)
        for patch in patches:
            try:
                patcher.apply(patch)
            except OSError as error:
                raise CommandError(f"**** {error.filename}: {error.strerror}", _TROUBLE) from None
    return report.status


class _Patcher:
    def __init__(self, report: Report, options: Parsed) -> None:
        self.report = report
        self.context = report.context
        self.options = options
        self.strip = natural(options["p"], "invalid strip count", 0, _TROUBLE) if "p" in options else None
        self.fuzz = natural(options.get("F", "2"), "invalid fuzz factor", 0, _TROUBLE)
        self.written: set[str] = set()

    def read(self, name: str) -> list[str]:
        budget = self.context.budget
        with open_or_fail(self.context, self._within(name), _TROUBLE) as stream:
            text = stream.read_all(budget)
        budget.charge(2 * text_size(text) + text.count("\n") * STRING_COST)
        return re.findall(".*\n|.+", text)

    def apply(self, patch: FilePatch) -> None:
        options, is_reversed = self.options, "R" in self.options
        if patch.facts.keys() & {"GIT binary patch", "Binary files"} or "120000" in patch.facts.values():
            raise CommandError(f"{patch.names[-1]}: changes to binary files and links are not supported", _TROUBLE)
        if patch.has_crlf:
            self._say("(Stripping trailing CRs from patch; use --binary to disable.)", is_routine=True)
        hunks = [hunk.reversed() for hunk in patch.hunks] if is_reversed else patch.hunks
        creates, deletes = patch.lacks(is_reversed), patch.lacks(not is_reversed)
        creates = creates and not any(hunk.side("-") for hunk in hunks)
        may_create = creates or (bool(hunks) and not hunks[0].old_start and not hunks[0].side("-"))
        if (chosen := self._choose(patch, may_create=may_create)) is None:
            return
        source, name = chosen
        node = self.context.fs.find(self.context.path(self._within(source)), follow=False)
        if node is not None and (not isinstance(node, File) or (creates and node.size())):
            why = "the patch would create it, and it exists" if isinstance(node, File) else "it is not a regular file"
            self.report.fail(f"{source}: {why}; skipping patch")
            return
        origin = "read" if "o" in options else "renamed" if "rename to" in patch.facts else "copied"
        name = options.get("o", name)
        told = quoted_if_needed(name) + (f" ({origin} from {source})" if source != name else "")
        self._say(f"{'checking' if 'dry-run' in options else 'patching'} file {told}", is_routine=True)

        old = [] if node is None else self.read(source)
        draft = Draft(old, self.context.budget)
        rejects, is_exact, is_skipped = self._place(hunks, draft)
        text = draft.text()
        if deletes and text and not rejects and "o" not in options:
            self._say(f"Not deleting file {name} as content differs from patch")
            self.report.status = 1
        if not is_skipped and "dry-run" not in options:
            if "b" in options or not (is_exact or "no-backup-if-mismatch" in options or "o" in options):
                self._write_once(name + options.get("z", ".orig"), "".join(old))
            if not text and (deletes or "E" in options) and "o" not in options:
                self._remove(name)
            else:
                self._write(name, text, patch, node.mode if source != name and node else None)
            if origin == "renamed" and source != name:
                self._remove(source)
        if rejects:
            self._reject(
                name, patch, rejects, f"{len(rejects)} out of {len(hunks)} hunk{'s' * (len(hunks) > 1)}", is_skipped
            )

    def _choose(self, patch: FilePatch, *, may_create: bool) -> tuple[str, str] | None:
        """The file to read and the file to write."""
        if operands := self.options.operands:
            names = operands[:1]
        else:
            names = [name for name in map(self._stripped, patch.names) if name]
        found = [name for name in names if self.context.fs.find(self.context.path(self._within(name)), follow=False)]
        if len(names) == 2 and patch.facts.keys() & {"rename to", "copy to"}:
            source, target = names[::-1] if "R" in self.options else names
            if found == [source]:
                return source, target
        elif found or (names and may_create):
            best = min(found or names, key=lambda name: (name.count("/"), len(base_name(name)), len(name)))
            return best, best
        named = " or ".join(dict.fromkeys(operands[:1] or patch.names)) or "(none is named)"
        self.report.fail(f"can't find file to patch: {named}; name it, or use the right -p")
        return None

    def _stripped(self, name: str) -> str | None:
        """A name that leads out of the directory is not used."""
        parts = re.split("/+", name)[-1 if self.strip is None else self.strip :]
        return "/".join(parts) if name != "/dev/null" and parts and parts[0] and ".." not in parts else None

    def _place(self, hunks: list[Hunk], draft: Draft) -> tuple[list[Hunk], bool, bool]:
        """Gives the hunks that do not fit, whether all fitted exactly, and whether the patch was skipped."""
        rejects, is_exact, is_turned = [], True, False
        for number, hunk in enumerate(hunks, 1):
            hunk = hunk.reversed() if is_turned else hunk
            for fuzz in range(min(self.fuzz, max(context_sizes(hunk))) + 1):
                place = draft.locate(hunk, fuzz)
                may_be_reversed = place is None and number == 1 and "f" not in self.options
                if may_be_reversed and (place := draft.locate(hunk.reversed(), fuzz)) is not None:
                    if not (is_turned := self._may_turn()):
                        return hunks, False, True
                    hunk, is_exact = hunk.reversed(), False
                if place is not None:
                    break
            growth = draft.growth
            if place is None:
                why = " (different line endings)" if draft.has_other_line_ends(hunk) else ""
                self._say(f"Hunk #{number} FAILED at {hunk.old_start + growth + 1}{why}.", is_routine=True)
                rejects.append(hunk._replace(old_start=hunk.old_start + growth, new_start=hunk.new_start + growth))
            else:
                draft.apply(hunk, place)
                how = f" with fuzz {fuzz}" * bool(fuzz)
                how += f" (offset {draft.offset} line{'s' * (draft.offset != 1)})" * bool(draft.offset)
                if how:
                    self._say(f"Hunk #{number} succeeded at {place + growth + 1}{how}.", is_routine=True)
            is_exact = is_exact and place is not None and not how
        return rejects, is_exact, False

    def _may_turn(self) -> bool:
        """For a patch that fits only the other way round."""
        is_reversed, may = "R" in self.options, "t" in self.options and "N" not in self.options
        if may:
            outcome = "Ignoring -R." if is_reversed else "Assuming -R."
        else:
            questions = f"{'Ignore' if is_reversed else 'Assume'} -R? [n] \nApply anyway? [n] \n"
            outcome = f"{'' if 'N' in self.options else questions}Skipping patch."
        self._say(f"{'Unreversed' if is_reversed else 'Reversed (or previously applied)'} patch detected!  {outcome}")
        return may

    def _reject(self, name: str, patch: FilePatch, rejects: list[Hunk], count: str, is_skipped: bool) -> None:
        file, summary = self.options.get("r", f"{name}.rej"), f"{count} {'ignored' if is_skipped else 'FAILED'}"
        if file != "-" and "dry-run" not in self.options:
            summary += f" -- saving rejects to file {quoted_if_needed(file)}"
            names = [self._stripped(each) or "/dev/null" for each in patch.names] or [name, name]
            before, after = names[::-1] if "R" in self.options else names
            self._write_once(file, f"--- {before}\n+++ {after}\n{''.join(map(_as_unified, rejects))}", appends=True)
        self._say(summary)
        self.report.status = 1
        self.context.complain_quietly(f"patch: {name}: {summary}\n")

    def _write(self, name: str, text: str, patch: FilePatch, mode: int | None) -> None:
        context, path = self.context, self._within(name)
        if name == "-" or "o" in self.options:
            self._write_once(name, text, appends=True)
            return
        context.fs.make_directories(directory_name(context.path(path)))
        with replacing(context, path, "") if context.fs.find(context.path(path)) else context.open(path, "w") as stream:
            stream.write(text)
        stated = patch.facts.get("old mode" if "R" in self.options else "new mode") or patch.facts.get("new file mode")
        if mode := int(stated, 8) & 0o777 if stated and re.fullmatch("[0-7]{6}", stated) else mode:
            context.fs.stat(context.path(path)).set_mode(mode)

    def _write_once(self, name: str, text: str, *, appends: bool = False) -> None:
        """A later part of the same patch does not replace what an earlier one wrote."""
        if name == "-":
            self.report.write(text)
        elif appends or name not in self.written:
            with self.context.open(self._within(name), "a" if name in self.written else "w") as stream:
                stream.write(text)
        self.written.add(name)

    def _remove(self, name: str) -> None:
        """And the directories that this leaves empty."""
        self.context.fs.remove(self.context.path(self._within(name)))
        with suppress(OSError):
            while (name := directory_name(name)) not in (".", "/"):
                self.context.fs.remove(self.context.path(self._within(name)))

    def _within(self, name: str) -> str:
        folder = self.options.get("d")
        return joined(folder, name) if folder and name != "-" and not name.startswith("/") else name

    def _say(self, message: str, *, is_routine: bool = False) -> None:
        if not (is_routine and "s" in self.options):
            (self.context.inform if self.options.get("o") == "-" else self.report.write)(f"{message}\n")


def _as_unified(hunk: Hunk) -> str:
    starts = {"-": hunk.old_start, "+": hunk.new_start}
    spans = " ".join(mark + first_and_length(range(at, at + len(hunk.side(mark)))) for mark, at in starts.items())
    lines = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunk.lines)
    return f"@@ {spans} @@{hunk.heading}\n{''.join(lines)}"
