"""Calls a port of a test's own job, and prints how many bytes it was sent.

    caller.py HOST PORT silence|request|SECRET

With a secret, in hexadecimal, it answers the challenge as a peer does.
"""

import contextlib
import hmac
import socket
import sys

CHALLENGE_BYTES = 40


def reply_to(challenge, address, manner):
    if manner == "silence":
        return b""
    if manner == "request":
        return b"GET /state HTTP/1.0\r\n\r\n".ljust(66)
    nonce_and_offer = bytes(32 + 2)
    said = f"caller {address}\n".encode() + challenge + nonce_and_offer
    return nonce_and_offer + hmac.digest(bytes.fromhex(manner), said, "sha256")


def main():
    host, port, manner = sys.argv[1:]
    with socket.create_connection((host, int(port))) as connection:
        heard = connection.recv(CHALLENGE_BYTES, socket.MSG_WAITALL)
        connection.sendall(reply_to(heard, f"{host}:{port}", manner))
        with contextlib.suppress(ConnectionResetError):
            while more := connection.recv(1 << 16):
                heard += more
    print(len(heard))


if __name__ == "__main__":
    main()
