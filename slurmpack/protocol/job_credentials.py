"""What a job credential grants, whichever plugin made it. No signature is checked."""

from __future__ import annotations

from base64 import urlsafe_b64decode
from functools import cache
from typing import TYPE_CHECKING, Any

from slurmpack.protocol.tokens import claims_in
from slurmpack.wire.codec import Codec
from slurmpack.wire.releases import BY_PROTOCOL_VERSION, Release

if TYPE_CHECKING:
    from slurmpack.messages.rpc.credential import JobCredentialArg

SIGNATURE_OF_CRED_NONE = b"fake signature\0"
"""What cred/none sends, and up to 23.02 compares."""


@cache
def _grant_codec(release: Release) -> Codec[JobCredentialArg]:
    from slurmpack.messages.rpc.credential import JobCredentialArg

    return Codec(JobCredentialArg, release, "job credential")


def grant_in(body: Any, release: Release) -> JobCredentialArg | None:
    """What the job credential of a launch grants, also where a token holds that."""
    credential = body.cred
    if credential is None or credential.arg:
        grant: JobCredentialArg | None = credential and credential.arg
        return grant
    maker = BY_PROTOCOL_VERSION.get(getattr(body, "cred_version", 0), release)
    try:
        packed = urlsafe_b64decode(f"{claims_in(credential.signature).get('payload')}==")
    except ValueError:
        return None
    return _grant_codec(maker).attempt(packed)
