"""Lets go of the parent's sockets in a forked child.

A copy in the child would keep a port bound, and keep a name taken after the parent has gone.
"""

import os
import socket
from collections.abc import Collection
from contextlib import suppress


def release(served: Collection[int], dialled: Collection[int]) -> None:
    """Closes the sockets of facilitators on the ports `served`, and of agents on `dialled`."""
    # With a default timeout, looking at a socket would make it non-blocking in the parent too.
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(None)
    try:
        with open(os.devnull) as nothing:
            for descriptor in map(int, os.listdir("/dev/fd")):
                # Most descriptors are not sockets, or are not connected.
                with suppress(OSError):
                    if is_ours(descriptor, served, dialled):
                        # The native objects still hold the number, so it must stay taken.
                        os.dup2(nothing.fileno(), descriptor, inheritable=False)
    finally:
        socket.setdefaulttimeout(timeout)


def is_ours(descriptor: int, served: Collection[int], dialled: Collection[int]) -> bool:
    found = socket.socket(fileno=descriptor)
    try:
        if found.family not in (socket.AF_INET, socket.AF_INET6) or os.get_blocking(descriptor):
            return False
        host, port = found.getsockname()[:2]
        if found.type == socket.SOCK_STREAM and host == "127.0.0.1" and port in served:
            return True
        # The program may have a socket of its own to the same facilitator. Ours have keep-alive.
        keeps_alive = found.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE) != 0
        return keeps_alive and found.getpeername()[1] in dialled
    finally:
        found.detach()
