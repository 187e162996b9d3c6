"""With this folder on PYTHONPATH, a Python on Linux lacks what one on macOS lacks, and so do the workers it starts."""

import errno
import fcntl
import os
import resource
import select
import signal
import sys

LINUX_ONLY = {
    os: "O_PATH O_TMPFILE O_DIRECT O_NOATIME copy_file_range eventfd fdatasync getrandom getresuid getxattr listxattr "
    "memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate removexattr sched_getaffinity sched_setaffinity "
    "setxattr splice",
    fcntl: "F_GETPIPE_SZ F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_SETPIPE_SZ F_SETSIG",
    resource: "RUSAGE_THREAD prlimit",
    select: "epoll",
    signal: "SIGPWR SIGRTMAX SIGRTMIN pidfd_send_signal sigtimedwait sigwaitinfo",
}
#: All that may be called in the C library, each of which is in POSIX.
C_FUNCTIONS = (
    "fclose fflush flockfile fmemopen free ftell funlockfile fwrite malloc mprotect putc_unlocked rewind tzset"
)
LIBJQ_PREFIXES = ("jq_", "jv_", "block_", "locfile_")
ERROR_TEXTS = {errno.EBUSY: "Resource busy", errno.EDQUOT: "Disc quota exceeded", errno.EXDEV: "Cross-device link"}
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))


def replace(owner, name):
    """The decorated function takes the original, and then its arguments."""
    original = getattr(owner, name)
    return lambda function: setattr(owner, name, lambda *given, **named: function(original, *given, **named))


def is_called_by_a_test():
    frame = sys._getframe()
    while frame and (frame.f_code.co_filename == __file__ or not frame.f_code.co_filename.startswith(ROOT)):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(f"{ROOT}/tests/")


def refuse_proc(path):
    if str(path).startswith(("/proc/", "/sys/")) and not is_called_by_a_test():
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)


def take_away():
    for module, names in LINUX_ONLY.items():
        for name in names.split():
            vars(module).pop(name, None)
    sys.addaudithook(lambda event, given: event in ("open", "os.listdir", "os.scandir") and refuse_proc(given[0]))

    @replace(os, "readlink")
    def _(readlink, path, **named):
        refuse_proc(path)
        return readlink(path, **named)

    @replace(os, "confstr")
    def _(confstr, name):
        if "GNU" in str(name):
            raise ValueError("unrecognized configuration name")
        return confstr(name)

    @replace(os, "strerror")
    def _(strerror, code):
        return ERROR_TEXTS.get(code) or strerror(code)

    @replace(os, "pwrite")
    def _(pwrite, descriptor, data, offset):
        """As POSIX has it, the offset holds even under O_APPEND."""
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags & ~os.O_APPEND)
        try:
            return pwrite(descriptor, data, offset)
        finally:
            fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)

    @replace(os, "putenv")
    def _(putenv, name, value):
        """The C library may be unable to read `tzdata`'s files."""
        putenv(name, "UTC0" if name == "TZ" and value.startswith(":") else value)

    @replace(resource, "setrlimit")
    def _(setrlimit, kind, limits):
        if kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            raise ValueError("current limit exceeds maximum limit")
        setrlimit(kind, limits)


def reach_workers():
    """A worker ignores PYTHONPATH, so its program is made to run this file first."""
    import subprocess

    @replace(subprocess.Popen, "__init__")
    def _(start, process, args, *given, **named):
        if not isinstance(args, str) and "-I" in args and "-c" in args:
            args, place = list(args), args.index("-c") + 1
            names = {"__file__": __file__, "__name__": "worker"}
            args[place] = f"exec(compile(open({__file__!r}).read(), {__file__!r}, 'exec'), {names})\n{args[place]}"
        start(process, args, *given, **named)


def start_peak_afresh(status):
    """Linux hands a process's peak on to the program that it starts, and macOS does not."""

    @replace(resource, "getrusage")
    def _(getrusage, who):
        usage = list(getrusage(who))
        usage[2] = int(os.pread(status, 4096, 0).split(b"VmHWM:")[1].split()[0])
        return resource.struct_rusage(usage)


class PosixLibrary:
    def __init__(self, library):
        self._library = library

    def load_function(self, signature, name):
        if not name.startswith(LIBJQ_PREFIXES) and name not in C_FUNCTIONS.split():
            raise AttributeError(f"function '{name}' not found")
        return self._library.load_function(signature, name)


def hide_glibc():
    before = sys.path[:]
    sys.path += sys.argv[1:]
    import _cffi_backend

    sys.path[:] = before
    replace(_cffi_backend, "load_library")(lambda load, *given: PosixLibrary(load(*given)))


if __name__ == "worker":
    start_peak_afresh(os.open("/proc/self/status", os.O_RDONLY))
    hide_glibc()
    take_away()
else:
    take_away()
    reach_workers()
