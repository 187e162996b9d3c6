"""uuidgen: identifiers, from the run's randomness or from a name."""

import hashlib
import uuid  # noqa: TID251  Only to format: the bits are the run's own.

from shell.commands.helpers.filters import natural, without_operands
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import to_bytes

_OPTIONS = Options("r|random 7|time-v7 n|namespace= N|name= m|md5 s|sha1 C|count=")
_NAMESPACES = {
    "@dns": uuid.NAMESPACE_DNS,
    "@url": uuid.NAMESPACE_URL,
    "@oid": uuid.NAMESPACE_OID,
    "@x500": uuid.NAMESPACE_X500,
}


def run_uuidgen(context: Context, args: list[str]) -> int:
    options = without_operands(_OPTIONS, args)
    if options.keys() & {"n", "N", "m", "s"}:
        context.stdout.write(f"{_from_name(options)}\n")
        return 0
    for _ in range(natural(options.get("C", "1"), "invalid count argument")):
        context.budget.checkpoint()
        number = uuid.UUID(bytes=context.random.bytes(16), version=4).int
        if "7" in options:
            number = (context.clock.now_ns() // 10**6) << 80 | 7 << 76 | number % (1 << 76)
        context.stdout.write(f"{uuid.UUID(int=number)}\n")
    return 0


def _from_name(options: Parsed) -> uuid.UUID:
    if options.keys() not in ({"n", "N", "m"}, {"n", "N", "s"}):
        raise CommandError("an identifier from a name takes --namespace, --name, and either --md5 or --sha1")
    try:
        namespace = _NAMESPACES.get(options["n"]) or uuid.UUID(options["n"])
    except ValueError:
        raise CommandError(f"invalid uuid for namespace: '{options['n']}'") from None
    algorithm, version = ("md5", 3) if "m" in options else ("sha1", 5)
    digest = hashlib.new(algorithm, namespace.bytes + to_bytes(options["N"]), usedforsecurity=False).digest()
    return uuid.UUID(bytes=digest[:16], version=version)
