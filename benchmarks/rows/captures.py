"""Packet captures."""

from functools import partial

from benchmarks import inputs, measure, peers
from benchmarks.harness import Figure, row
from slurmpack import messages
from slurmpack.protocol.rpc import rpc_of
from tests.sources.capture.building import Wire, pcap


@row
def capture(bench):
    peers.require("tshark")
    path = bench.made(inputs.write_capture, bench.scaled(100_000_000))
    limits = {"stats": 1, "decode --format jsonl": 3}
    theirs, *ours = bench.medians(
        lambda: measure.run("tshark", "-r", path).seconds,
        *(partial(_seconds, *command.split(), path) for command in limits),
    )
    for (command, most), seconds in zip(limits.items(), ours, strict=True):
        work = f"{command}, a busy {path.stat().st_size / 1e6:.0f} MB capture"
        measured = f"{seconds:.1f} s; tshark -r {theirs:.1f} s"
        yield Figure(work, measured, seconds / theirs, "× its time", most)


@row
def reordering(bench):
    sizes = bench.scaled(5_000), bench.scaled(50_000)
    paths = [bench.made(write_reordered, size) for size in sizes]
    small, large = bench.medians(*(partial(_seconds, "stats", path) for path in paths))
    measured = f"{large:.2f} s for {sizes[1]:,}; {small:.2f} s for {sizes[0]:,}"
    work = "stats, ten times the connections with reordered segments"
    yield Figure(work, measured, large / small, "× the time", 11)


def write_reordered(path, connections):
    """All are open at once. Each request's second half comes long before its first."""
    request = rpc_of(messages.RequestStatsInfo(command_id=1), inputs.RELEASE).frame()
    reply = rpc_of(messages.ResponseSlurmRc(return_code=0), inputs.RELEASE).frame()
    wires = [
        Wire(client=(f"10.1.{number // 250}.{number % 250}", 40000))
        .open()
        .ask(request[:10], request[10:])
        .answer(reply)
        .close()
        for number in range(connections)
    ]
    packets = [wire.packets[index] for index in (0, 1, 2, 4, 3, 5, 6, 7, 8) for wire in wires]
    start = packets[0].microseconds
    path.write_bytes(pcap(p._replace(microseconds=start + 50 * n) for n, p in enumerate(packets)))


def _seconds(*arguments):
    return measure.slurmpack(*arguments).seconds
