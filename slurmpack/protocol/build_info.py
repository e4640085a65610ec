"""A controller's report of its configuration, from which seff learns the cluster's name."""

from __future__ import annotations

from typing import Any

from slurmpack.messages.blank import blank
from slurmpack.messages.catalog import codec_for
from slurmpack.wire.releases import Release

_NULL_LISTS = (
    "cgroup_conf", "ext_sensors_conf", "job_defaults_list", "mpi_conf", "node_features_conf",
    "select_conf_key_pairs", "slurmctld_plugstack_conf",
)  # fmt: skip
"""Given an empty list in place of NULL, Slurm's Perl module frees it twice."""


def build_info(release: Release, **values: Any) -> object:
    cls = codec_for("RESPONSE_BUILD_INFO", release).cls
    return blank(cls, release, **dict.fromkeys(_NULL_LISTS), **values)
