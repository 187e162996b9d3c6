"""What to tell a model that reaches for a command that this shell lacks."""

_ADVICE = {
    "curl wget http https nc ncat netcat ssh scp rsync ftp telnet ping dig nslookup mail sendmail": (
        "scripts have no network; use the tools provided"
    ),
    "python python2 python3 node nodejs deno ruby perl php lua go java Rscript": (
        "there are no other languages here; use jq for JSON, awk for text and bc for decimals"
    ),
    "git gh docker kubectl aws gcloud az terraform psql mysql redis-cli make": (
        "no outside programs can run; use the tools provided"
    ),
    "apt apt-get brew yum dnf apk pip pip3 npm npx cargo uv": "nothing can be installed; use the commands at hand",
    "df free uptime stty htop lsof ss ip netstat mount systemctl crontab": "there is no machine to ask about",
    "man info": "use COMMAND --help",
    "clear tput reset": "there is no terminal; leave the command out",
    "watch at": "use a loop with sleep; no job outlives the script",
    "zsh ksh dash ash fish": "use bash",
    "dir vdir": "use ls",
    "rename mmv": "use mv in a loop",
    "sdiff diff3": "compare two files with diff",
    "shasum md5": "use sha256sum, sha1sum or md5sum",
    "sudo su": "there are no other users; run the command directly",
    "gojq jaq jo gron mlr csvcut csvlook xmllint": "use jq for JSON, yq for YAML and XML, awk --csv for CSV",
    "rg ag ack": "use grep -r",
    "fd locate": "use find",
    "less more bat vi vim nano ed": "there is no terminal; use cat, head or sed",
    "parallel": "use xargs -P, or & with wait",
    "bzip2 bunzip2 xz unxz zstd 7z": "use gzip or zip; tar reads and writes .tar.bz2 and .tar.xz",
    "zgrep zless zipinfo": "use zcat in a pipeline, or unzip -l",
    "hexdump": "use od or xxd",
    "fmt": "use fold -s",
    "getopt": "use getopts",
    "strings": "use grep -aoE '[[:print:]]{4,}'",
    "dc": "use bc",
    "dos2unix": "use tr -d '\\r'",
    "ps pgrep pkill top": "only this script's own jobs exist; use jobs and kill",
    "sponge": "write to another file, then mv it",
    "alias unalias": "aliases are not supported; define a function",
    "compgen": "use declare -F for functions, ${!prefix@} for variables, or a glob for files",
    "ulimit nice ionice": "the host sets this run's limits; leave the command out",
    "times time": "put the keyword time at the start of the command",
    "mkfifo mknod": "there are no named pipes; use <(…) or a file, and xargs -P or wait -n to limit jobs",
    "nohup setsid": "use & and wait; no job outlives the script",
    "bind complete compopt enable fc history bg fg suspend logout": "interactive features are not supported",
}
_BY_NAME = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def advice_for(name: str) -> str:
    """What to use in place of a well-known command; "" for any other name."""
    return _BY_NAME.get(name, "")
