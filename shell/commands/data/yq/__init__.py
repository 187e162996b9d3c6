"""`yq`, as the Go program has it: the expression becomes a jq program, which runs on the documents as JSON."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from shell.commands.data.yq.arguments import VERSION, Request, parse_arguments
from shell.commands.data.yq.documents import Document, Node
from shell.commands.data.yq.readers import Reader
from shell.commands.data.yq.syntax import Expression, parse
from shell.commands.data.yq.translation import UPDATES, Translator, keeps_root
from shell.commands.data.yq.values import DATE, Spellings, to_json
from shell.commands.data.yq.yaml_writer import YamlWriter, spelled
from shell.commands.helpers.inplace import replacing
from shell.context import Context
from shell.costs import JSON_CHARACTER_COST, text_size
from shell.errors import CommandError, describe
from shell.failures import failed_at_last
from shell.streams import Capture, Text

Result = tuple[Document, Node | None, Any]


def run_yq(context: Context, args: list[str]) -> int:
    try:
        if (request := parse_arguments(context, args)) is None:
            context.stdout.write(f"{VERSION}\n")
            return 0
        with context.budget.holding() as hold:
            return _Run(context, request, hold).to_end()
    except RecursionError:
        problem = "the data or the expression nests too deeply"
    except OSError as error:
        problem = describe(error)
    except CommandError as error:
        problem = error.message
    # Like jq's, an error counts even if it goes to /dev/null, since the output is short.
    context.inform(message := f"yq: {problem}\n")
    return failed_at_last(context.fail_midway(message), 1, 1)


class _Run:
    def __init__(self, context: Context, request: Request, hold: Callable[[int], None]) -> None:
        self.context = context
        self.request = request
        self.hold = hold
        self.reader = Reader(context, hold, request.separator)
        self.expression = parse(request.expression, context.budget)
        self.kinds = {part.kind for part in self.expression.walk()}
        self.literals = {part.value for part in self.expression.walk() if part.kind == "literal"}
        self.spellings = Spellings()
        self.has_match = False
        #: How null reads as text. An empty cell or element is null.
        self.null = "" if request.input_format in ("csv", "tsv", "xml") else "null"

    def to_end(self) -> int:
        context, request = self.context, self.request
        translator = Translator(self._constant)
        separator = {"csv": request.separator, "tsv": "\t"}.get(request.output_format, "")
        program = translator.program(self.expression, all_at_once=request.all_at_once, separator=separator)
        documents = self._documents()
        self._check(documents)
        pieces = self._texts(self._results(program, translator.constants, documents))
        if request.in_place:
            text = "".join(pieces)
            if self.has_match or not request.exit_status:
                with replacing(context, context.fs.real_path(context.path(request.files[0])), "") as draft:
                    draft.write(text)
        else:
            for piece in pieces:
                context.stdout.write(piece)
        if request.exit_status and not self.has_match:
            context.inform("Error: no matches found\n")
            return 1
        return 0

    def _constant(self, expression: Expression) -> Any:
        if expression.kind == "load()":
            names = [part.value if part.kind == "literal" else self._constant(part) for part in expression.parts]
            if len(names) != 1 or not isinstance(names[0], str):
                raise CommandError('load is supported only as load("FILE") or load(strenv(NAME))')
            values = [document.value for document in self.reader.read_file(names[0], "yaml")]
            return values[0] if len(values) == 1 else values
        if expression.kind not in ("env", "strenv"):
            return None
        text = self.context.getenv(expression.value) or ""
        self.literals.add(text)
        if expression.kind == "strenv":
            return text
        if not text:
            raise CommandError(f"env({expression.value}): it is empty or not exported")
        return self.reader.read(text, "yaml", f"env({expression.value}) is not YAML, as strenv() need not be")[0].value

    def _documents(self) -> list[Document]:
        documents = []
        for file_index, name in enumerate(self.request.files):
            for index, document in enumerate(self.reader.read_file(name, self.request.input_format)):
                document.filename, document.file_index, document.index = name, file_index, index
                documents.append(document)
        return documents or [Document(None)]

    def _check(self, documents: list[Document]) -> None:
        nodes = [node for document in documents for node in document.nodes]
        if self.kinds & {"tag()", "type()"} and (
            tag := next((n.tag for n in nodes if n.tag and n.tag[1:2] != "!"), "")
        ):
            raise CommandError(f"tag and type are not supported on a document with a tag such as {tag}; use kind")
        writes_aliases = self.request.output_format == "yaml" and keeps_root(self.expression)
        changes_shared = self.kinds.intersection(UPDATES) and "explode()" not in self.kinds and not writes_aliases
        if changes_shared and any(node.target for node in nodes):
            raise CommandError(
                "a change reaches aliases in yq and not in jq; begin with explode(.) | or use two commands"
            )

    def _results(self, program: str, constants: list[Any], documents: list[Document]) -> Iterator[Result]:
        context, budget = self.context, self.context.budget
        described = [
            {"value": each.value, "index": each.index, "file_index": each.file_index, "filename": each.filename}
            for each in documents
        ]
        dates = {node.text: True for each in documents for node in each.nodes if not node.style and DATE(node.text)}
        data = {"documents": described, "constants": constants, "dates": dates, "null": self.null}
        # The spellings are known only once the rest is written.
        text = to_json(data, budget, self.spellings.literal)
        text = f'{text[:-1]},"spellings":{json.dumps(self.spellings.by_literal)}}}\n'
        self.hold(text_size(text))
        output = Capture(context.scheduler)
        with output:
            child = context.start(["/usr/bin/jq", "-c", program], stdin=Text(text), stdout=output)
            status = context.finish(child)
        lines = output.result()
        if status:
            raise CommandError(f"jq failed with status {int(status)}")
        self.hold(len(lines) * JSON_CHARACTER_COST)
        decoder = json.JSONDecoder(parse_float=self.spellings.number)
        for line in lines.split("\n")[:-1]:
            budget.checkpoint()
            try:
                result = decoder.decode(line)
            except ValueError:
                raise CommandError("a result nests too deeply, or has a number that is too long") from None
            if isinstance(result, str):
                raise CommandError(result)
            number, path, value = result
            self.has_match |= value is not None and value is not False
            yield documents[number], documents[number].node_at(path), value

    def _texts(self, results: Iterator[Result]) -> Iterator[str]:
        request, writer = self.request, None
        for document, node, value in results:
            if writer is None or writer.document is not document:
                if writer is not None and request.output_format == "yaml" and request.separates_documents:
                    yield "" if document.head.startswith("---") and node is document.root else "---\n"
                writer = YamlWriter(
                    document,
                    self.context.budget,
                    indent=max(2, request.indent),
                    is_pretty=request.is_pretty,
                    is_exploded="explode()" in self.kinds,
                    literals=self.literals,
                )
            yield self._text(value, node, writer)

    def _text(self, value: Any, node: Node | None, writer: YamlWriter) -> str:
        request = self.request
        if not isinstance(value, dict | list) and request.unwraps_scalars:
            head = writer.document.head if node is not None and node is writer.document.root else ""
            return f"{head}{self.null if value is None and node is None else spelled(value, node)}\n"
        if request.output_format == "json":
            return to_json(value, self.context.budget, indent=request.indent) + "\n"
        if request.output_format != "yaml":
            raise CommandError(f"{request.output_format.upper()} output is not supported; add -o yaml or -o json")
        return writer.write(value, node)
