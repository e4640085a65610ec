"""Write what passes the filters in the input's own format: queue, archive, state file or capture.

Several inputs, a folder or a tarball give a folder. docs/reference/sharing.md says what still
shows in an anonymized file.

examples:
  slurmpack extract slurm.pcap --job 12 --anonymize --annotate -o job12.pcapng
  slurmpack extract /var/spool/slurmctld --anonymize --mapping private.map -o shared
  slurmpack extract answer.txt --reveal --mapping private.map -o -
"""

from __future__ import annotations

import argparse

from slurmpack.cli.common import Run, add_filters, add_force, add_inputs
from slurmpack.cli.main import CLEAN, DAMAGED, complain
from slurmpack.errors import SlurmpackError
from slurmpack.sources.record import Note
from slurmpack.terminal import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="OUT", help="a file, a new folder, or -"
    )
    add_force(parser)
    for flag, meaning in {
        "--anonymize": "replace names by pseudonyms, and remove scripts, environments, credentials",
        "--annotate": "write a capture as pcapng, with each message's summary as a comment",
        "--reveal": "put the mapping's originals back into a text, such as a vendor's answer",
    }.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument(
        "--mapping",
        metavar="FILE",
        help="a private file that keeps the pseudonyms from run to run; it is made if it is new",
    )
    add_filters(parser)


def run(args: argparse.Namespace) -> int:
    reading = Run(args)
    if args.reveal:
        return _reveal(args, reading)
    if args.mapping and not args.anonymize:
        raise SlurmpackError("--mapping needs --anonymize or --reveal")
    from slurmpack.extract.run import Request, extract

    request = Request(
        paths=args.paths,
        output=args.output,
        options=reading.options,
        filters=reading.filters,
        anonymize=args.anonymize,
        annotate=args.annotate,
        mapping=args.mapping,
        force=args.force,
    )
    extract(request, reading.report)
    return reading.status


def _reveal(args: argparse.Namespace, reading: Run) -> int:
    from slurmpack.extract.revealing import revealed
    from slurmpack.output.atomic import atomic_file, refuse_overwriting
    from slurmpack.sources.unwrap.files import single_file
    from slurmpack.sources.unwrap.text import decoded

    if not args.mapping or len(args.paths) > 1:
        raise SlurmpackError("--reveal needs --mapping and one text file")
    if args.anonymize or args.annotate or reading.filters.leaves_out:
        raise SlurmpackError("--reveal takes no filter, --anonymize or --annotate")
    if args.output != "-":
        refuse_overwriting(args.output, inputs=[*args.paths, args.mapping], force=args.force)
    with single_file(args.paths[0]) as source:
        data = b"".join(iter(source.read_some, b""))
        if fault := source.any_fault():
            raise fault
    if b"\0" in data:
        raise SlurmpackError(f"{source.name}: not text; give --reveal what `decode` prints of it")
    text, known, unknown = revealed(decoded(data), args.mapping)
    with atomic_file(args.output, None) as output:
        output.write(text.encode(errors="surrogateescape"))
    if unknown:
        left = f"{counted(len(unknown), 'pseudonym')}, such as {unknown[0]}"
        complain(f"{source.name}: {args.mapping} doesn't tell the original of {left}")
        return DAMAGED
    if not known:
        reading.report(Note("the text holds no pseudonym, so it is unchanged", source.name))
    return CLEAN
