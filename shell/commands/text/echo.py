"""echo: prints its arguments."""

from shell.context import Context
from shell.text.escapes import decode_echo, decoding_cost


def run_echo(context: Context, args: list[str]) -> int:
    if context.budget.has_large_data:
        context.budget.charge_join(args)
    if args and args[0][:1] == "-":
        context.stdout.write(_with_options(context, args))
    else:
        context.descriptors[1].write(" ".join(args) + "\n")
    return 0


def _with_options(context: Context, args: list[str]) -> str:
    # Not getopt: a word with any other letter, even `--`, is text.
    count = 0
    for arg in args:
        if len(arg) < 2 or arg[0] != "-" or arg[1:].strip("neE"):
            break
        count += 1
    letters, text = "".join(args[:count]), " ".join(args[count:])
    stopped = False
    if letters.rfind("e") > letters.rfind("E"):
        context.budget.charge(decoding_cost(text))
        text, stopped = decode_echo(text)
    return text if stopped or "n" in letters else text + "\n"
