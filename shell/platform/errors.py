"""The words for each error that a script can meet, as Linux has them."""

import errno
import os

#: Those that another system's C library words differently, or lacks.
_WORDS = {
    errno.EAGAIN: "Resource temporarily unavailable",
    errno.EBUSY: "Device or resource busy",
    errno.EDQUOT: "Disk quota exceeded",
    errno.EILSEQ: "Invalid or incomplete multibyte or wide character",
    errno.EINTR: "Interrupted system call",
    errno.EIO: "Input/output error",
    errno.ELOOP: "Too many levels of symbolic links",
    errno.EMFILE: "Too many open files",
    errno.ENAMETOOLONG: "File name too long",
    errno.ENETUNREACH: "Network is unreachable",
    errno.ENOMEM: "Cannot allocate memory",
    errno.ENXIO: "No such device or address",
    errno.ESPIPE: "Illegal seek",
    errno.EXDEV: "Invalid cross-device link",
}


def strerror(code: int) -> str:
    return _WORDS.get(code) or os.strerror(code)


def reword(error: OSError) -> None:
    """Give these words to an error that the system raised."""
    if error.errno and error.strerror == os.strerror(error.errno):
        error.strerror = strerror(error.errno)
