"""Starts ArduCopter SITL in a network namespace of its own, and hands its parent the sockets that reach it there.

SITL listens on every interface with no password, and a process with threads cannot enter a user namespace.
So the runner starts this file as a program: `sitl_launcher.py FD ARDUCOPTER ARGUMENTS...`.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_SET_PDEATHSIG = 1


def _isolate(libc: ctypes.CDLL) -> None:
    if libc.unshare(CLONE_NEWNET) == 0 or libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _loopback(kind: socket.SocketKind) -> socket.socket:
    bound = socket.socket(type=kind)
    bound.bind(("127.0.0.1", 0))
    return bound


def main() -> None:
    parent_fd, *command = sys.argv[1:]
    libc = ctypes.CDLL(None)
    _isolate(libc)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # even a runner that is killed leaves no SITL behind
    physics, radio = _loopback(socket.SOCK_DGRAM), _loopback(socket.SOCK_DGRAM)
    companion, console = _loopback(socket.SOCK_STREAM), _loopback(socket.SOCK_STREAM)
    companion.listen()
    console.listen()
    with _loopback(socket.SOCK_DGRAM) as free:
        receiver = free.getsockname()
    radio.connect(receiver)
    sockets = {"physics": physics, "radio": radio, "companion": companion, "console": console}
    ports = {name: each.getsockname()[1] for name, each in sockets.items()} | {"receiver": receiver[1]}
    with socket.socket(fileno=int(parent_fd)) as parent:
        socket.send_fds(parent, [b"sockets"], [each.fileno() for each in sockets.values()])
    os.execv(command[0], [command[0], *(argument.format_map(ports) for argument in command[1:])])


if __name__ == "__main__":
    main()
