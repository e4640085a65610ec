"""The socket's bytes packed without slurmpack's exchange, and a peer that follows a script."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

from slurmpack.wire.releases import as_release

CREDENTIAL = b"\0\0\0\x0bauth/munge\0\0\0\0\x0a\0\0\0\x0dMUNGE:token:\0"


def ints(*values, order="<"):
    return struct.pack(f"{order}{len(values)}i", *values)


def version(release):
    return as_release(release).protocol_version


def greeting(release, order="<"):
    if release >= "19.05":
        return [ints(version(release), order=order)]
    return [ints(0, order=order), ints(len(CREDENTIAL), order=order), CREDENTIAL]


def welcome(release, order="<"):
    return ints(0 if release == "14.03" else version(release), order=order)


def usage(release, user_seconds=7):
    """7.5 s of user time, 2 s of system time, and nothing else."""
    times = struct.pack(">QIQI" if release >= "21.08" else ">4I", user_seconds, 500_000, 2, 0)
    rest = 76 if release >= "18.08" else 140 if release >= "15.08" else 132
    return b"\1" + times + bytes(rest)


def completion(release, first=1, last=2, rc=256, order="<", packed=None):
    """In the pieces that Slurm writes."""
    packed = usage(release) if packed is None else packed
    numbers = [18, *[version(release)] * (release == "14.03"), first, last, rc]
    extra = [ints(5, order=order), b"\0"] if release >= "24.05" else []
    return [
        *(ints(n, order=order) for n in numbers),
        *extra,
        ints(len(packed), order=order),
        packed,
    ]


def conversation(release, order="<"):
    """A handshake, a stat and a completion, as (sender, bytes)."""
    stat = ints(len(usage(release, 3)), order=order) + usage(release, 3) + ints(4, order=order)
    return [
        *(("client", piece) for piece in greeting(release, order)),
        ("stepd", welcome(release, order)),
        ("client", ints(17, order=order)),
        ("stepd", stat),
        *(("client", piece) for piece in completion(release, order=order)),
        ("stepd", ints(0, 0, order=order)),
    ]


def receive(peer, size):
    data = b""
    while len(data) < size and (more := peer.recv(size - len(data))):
        data += more
    return data


@contextmanager
def connection(path):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(10)
        peer.connect(str(path))
        yield peer


@contextmanager
def scripted_peer(path, *script):
    """Serves one client: an int is that many bytes to take, and bytes are sent.

    Yields all that it got, which is complete once the block ends.
    """
    received = bytearray()

    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            client.settimeout(10)
            for step in script:
                if isinstance(step, int):
                    received.extend(receive(client, step))
                elif callable(step):
                    step()
                else:
                    client.sendall(step)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(10)
        listener.bind(str(path))
        listener.listen()
        thread = threading.Thread(target=serve)
        thread.start()
        yield received
        thread.join()
