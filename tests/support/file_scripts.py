"""Random scripts that read and change lasting files, and the tree that they leave."""

import random

from scripted_tool import ScriptedTool

FILES = {"a": "one\ntwo\nthree\n", "b": "bee\n", "d/c": "sea\n" * 5, "raw": b"\xff\xfe\n"}
_PATHS = ["a", "b", "new", "raw", "d/c", "d/a", "e/c", "link"]
_STEPS = [
    "echo {n} > {p}",
    "echo {n} >> {p}",
    "echo same >> {p}",
    "cat {p}",
    "wc -c < {p}",
    "cat {p} {q} > /tmp/t; cp /tmp/t {q}",
    "sed -i s/e/{n}/ {p}",
    "sort -r {p} -o {p}",
    "mv {p} {q}",
    "cp -p {p} {q}",
    "rm {p}",
    "rm -r e",
    "mkdir e",
    "mv d e",
    "mv e d",
    "ln -s {p} link",
    "chmod 6{m}0 {p}; stat -c %a {p}",
    "touch -d @{n} {p}; stat -c %Y {p}",
    "ls -R",
    "grep -rc e . | sort",
    "exec 3< {p}",
    "read -r line <&3; echo $line",
    "cat <&3",
    "exec 4>> {p}",
    "exec 4> {p}",
    "exec 4<> {p}",
    "echo {n} >&4",
    "exec 4>&-",
]


def random_steps(seed, count=14):
    """Each step's failure is tested, so that the guard lets the script go on."""
    choose = random.Random(seed).choice
    steps = [
        choose(_STEPS).format(n=number, p=choose(_PATHS), q=choose(_PATHS), m=choose("04")) for number in range(count)
    ]
    return [f"{{ {step.replace('; ', ' && ')}; }} || echo failed" for step in steps]


def tree(workspace):

    script = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs -r md5sum"
    return ScriptedTool.builder("look").build().execute(script, workspace=workspace).text()
