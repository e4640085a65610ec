"""Every message that Slurm's own library packed, by the generated code and by the schema."""

import dataclasses

import pytest

import slurmpack
from slurmpack.wire import Bitmap
from tests.recordings import RECORDED, renames, vectors


def member(value, path):
    for step in path.split("."):
        value = value[int(step)] if step.isdigit() else getattr(value, step)
    return dataclasses.asdict(value) if isinstance(value, Bitmap) else value


def cases():
    for release in RECORDED:
        for number, vector in enumerate(vectors(release)):
            yield pytest.param(vector, id=f"{release}-{vector['type']}-{number}")


@pytest.mark.parametrize("release", slurmpack.RELEASES)
def test_every_release_is_recorded(release):
    assert release in RECORDED, "see docs/dev/adding-a-release.md"
    assert vectors(release)


@pytest.mark.parametrize("vector", list(cases()))
def test_vector_decodes_to_its_values_and_encodes_to_its_bytes(vector):
    type_, release = vector["type"], vector["release"]
    body = bytes.fromhex(vector["hex"])[2 if vector["channel"] == "dbd" else 0 :]
    schema = slurmpack.schema(type_, release)
    message = slurmpack.decode(type_, body, release)

    assert schema.parse(body) == message
    assert slurmpack.encode(message, release) == schema.build(message) == body
    for path, expected in vector["fields"].items():
        found = member(message, renames().get(type_, {}).get(path, path))
        if (path, expected, release) == ("jobacct", None, "14.03"):
            assert found.is_absent
        else:
            assert found == expected, path
