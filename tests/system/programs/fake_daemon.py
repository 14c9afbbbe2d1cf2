"""Takes the place of perdured, and misbehaves: fake_daemon.py FAULT --for-library SOCKET."""

import os
import socket
import struct
import sys

NOBODY = 65534


def greeting(version):
    return b"PRDRHELO" + struct.pack("<I", version)


def serve(listener, fault):
    connections = []
    while True:
        connection, _ = listener.accept()
        connections.append(connection)
        is_mute = fault == "mute" or (fault == "stalling" and len(connections) > 1)
        hello = connection.recv(1 << 16)
        if not hello or is_mute:
            continue
        connection.send({"newer": greeting(99), "foreign": b"hello"}.get(fault, hello))
        if fault == "nonsense":
            connection.send(b"\xff" * 9)


def main(fault, _flag, name):
    if fault == "stranger":
        os.setuid(NOBODY)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind("\0" + name)
    listener.listen()
    # As with the real one, the exit of the first process says that the socket is ready.
    if os.fork() == 0:
        serve(listener, fault)


if __name__ == "__main__":
    main(*sys.argv[1:])
