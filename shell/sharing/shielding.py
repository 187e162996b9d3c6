"""Calls that must not be cut short, such as taking a lock or giving it up. They are made on a thread of the pool."""

import threading
from collections.abc import Callable
from typing import TypeVar

from shell.sharing.errands import OWN_THREADS, Errand
from shell.sharing.threads import NoThread

T = TypeVar("T")


def shielded(function: Callable[[], T]) -> T:
    """Call it where Ctrl-C cannot land, and block until it returns. Ctrl-C stops it only before it begins."""
    if threading.get_ident() != threading.main_thread().ident:
        return function()
    errand = Errand(function, OWN_THREADS)
    try:
        errand.start().block()
    except BaseException:
        errand.cancel()
        errand.block()
        raise
    return result_or_call_here(errand, function)


async def ashielded(function: Callable[[], T]) -> T:
    """Call it off the event loop. It is made even if the caller is cancelled first."""
    import asyncio

    errand, cancellation = Errand(function, OWN_THREADS).start(), None
    while not errand.done():
        try:
            await errand.settled()
        except asyncio.CancelledError as error:
            cancellation = error
    try:
        return result_or_call_here(errand, function)
    finally:
        if cancellation is not None:
            raise cancellation


def result_or_call_here(errand: Errand[T], function: Callable[[], T]) -> T:
    """For an errand that is done, and that can do without a thread if the host has none."""
    try:
        return errand.result()
    except NoThread:
        errand.cancel()
        return function()
