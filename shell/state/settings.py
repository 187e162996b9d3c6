"""The options of `set` and `shopt`. A shell's options are one frozen set of the names that are on."""

#: In the order that `$-` shows them.
SET_LETTERS = {
    "a": "allexport",
    "b": "notify",
    "e": "errexit",
    "f": "noglob",
    "h": "hashall",
    "k": "keyword",
    "m": "monitor",
    "n": "noexec",
    "p": "privileged",
    "t": "onecmd",
    "u": "nounset",
    "v": "verbose",
    "x": "xtrace",
    "B": "braceexpand",
    "C": "noclobber",
    "E": "errtrace",
    "H": "histexpand",
    "P": "physical",
    "T": "functrace",
}
SET_OPTIONS = sorted(
    [*SET_LETTERS.values(), "emacs", "history", "ignoreeof", "interactive-comments", "nolog", "pipefail", "posix", "vi"]
)

_SHOPT_ON = """checkwinsize cmdhist complete_fullquote extquote force_fignore globasciiranges globskipdots hostcomplete
    interactive_comments patsub_replacement progcomp promptvars sourcepath"""
_SHOPT_OFF = """assoc_expand_once autocd cdable_vars cdspell checkhash checkjobs compat31 compat32 compat40 compat41
    compat42 compat43 compat44 direxpand dirspell dotglob execfail expand_aliases extdebug extglob failglob globstar
    gnu_errfmt histappend histreedit histverify huponexit inherit_errexit lastpipe lithist localvar_inherit
    localvar_unset login_shell mailwarn no_empty_cmd_completion nocaseglob nocasematch noexpand_translation nullglob
    progcomp_alias restricted_shell shift_verbose varredir_close xpg_echo"""
SHOPT_OPTIONS = sorted([*_SHOPT_ON.split(), *_SHOPT_OFF.split()], key=lambda name: (name != "autocd", name))

DEFAULT_OPTIONS = frozenset(["braceexpand", "hashall", "interactive-comments", *_SHOPT_ON.split()])

_UNSUPPORTED = """cdable_vars checkhash compat31 compat32 compat40 compat41 compat42 compat43 compat44 extdebug
    history keyword localvar_inherit localvar_unset onecmd posix varredir_close xpg_echo"""
#: These would change what a script does and are not built, so turning one on fails. The interactive ones are inert.
UNSUPPORTED_OPTIONS = frozenset(_UNSUPPORTED.split())
#: These only report how the shell was started.
FIXED_OPTIONS = ("login_shell", "restricted_shell")
#: Turning on one editing mode turns off the other.
RIVAL_OPTIONS = {"emacs": "vi", "vi": "emacs"}
