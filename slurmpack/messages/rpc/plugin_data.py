"""What the select, switch and topology plugins add to a job or a step.

Where Slurm sends a length, the plugin's part stays as bytes. Where it sends none, each plugin's
layout has to be known in order to read what follows.
"""

from __future__ import annotations

from slurmpack.wire import (
    NO_VAL,
    REST,
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    Bytes,
    Enum,
    HexBitmap,
    M,
    Maybe,
    Sized,
    SizedOrNone,
    Str,
    V,
    When,
    gated,
    record,
    wire,
)
from slurmpack.wire.declare import varying

_SELECT_PLUGINS = {
    101: "cons_res",
    102: "linear",
    107: "cray_aries+linear",
    108: "cray_aries+cons_res",
    109: "cons_tres",
    110: "cray_aries+cons_tres",
}
_CRAY_SELECT_PLUGINS = (107, 108, 110)
_CRAY, _SLINGSHOT, _IMEX = 102, 104, 105
_SWITCH_PLUGINS = {
    100: "none",
    _CRAY: "cray_aries",
    _SLINGSHOT: "hpe_slingshot",
    _IMEX: "nvidia_imex",
}
_NO_SWITCH_DATA = bytes.fromhex("deafdeaf")


@record
class PluginData:
    """dynamic_plugin_data_pack. A switch plugin's bytes can grant access to a network."""

    plugin_id: int = wire(U32)
    data: bytes = wire(Bytes(REST), secret=True)


@record
class CraySelectJobinfo:
    """_select_jobinfo_pack of select/cray_aries."""

    blade_map: Bitmap | None = wire(HexBitmap)
    cleaning: int = wire(U16)
    npc: int = wire(U8)
    used_blades: Bitmap | None = wire(HexBitmap)


@record
class SelectJobinfo:
    """select_g_select_jobinfo_pack."""

    plugin_id: int = wire(U32, means=Enum(_SELECT_PLUGINS))
    cray: CraySelectJobinfo | None = gated(
        When("plugin_id", CraySelectJobinfo, among=_CRAY_SELECT_PLUGINS), until=V.v24_05
    )


@record
class CraySwitchStepinfo:
    """switch_p_pack_jobinfo of switch/cray_aries."""

    magic: int = wire(U32)
    num_cookies: int = wire(U32)
    cookies: list[str | None] = wire(Array(Str), secret=True)
    cookie_ids: list[int] = wire(Array(U32))
    apid: int = wire(U64)
    access: int | None = gated(U16, since=V.v23_02)


@record
class SlingshotLimits:
    """_pack_slingshot_limits. `default` is Slurm's `def`."""

    max: int = wire(U16)
    res: int = wire(U16)
    default: int = wire(U16)


@record
class SlingshotLimitsSet:
    """A step's share of each resource of a network card."""

    txqs: SlingshotLimits = wire(SlingshotLimits)
    tgqs: SlingshotLimits = wire(SlingshotLimits)
    eqs: SlingshotLimits = wire(SlingshotLimits)
    cts: SlingshotLimits = wire(SlingshotLimits)
    tles: SlingshotLimits = wire(SlingshotLimits)
    ptes: SlingshotLimits = wire(SlingshotLimits)
    les: SlingshotLimits = wire(SlingshotLimits)
    acs: SlingshotLimits = wire(SlingshotLimits)


@record
class SlingshotCommProfile:
    """_pack_comm_profile."""

    svc_id: int = wire(U32)
    vnis: list[int] = wire(Array(U16, count=4))
    tcs: int = wire(U32)
    device_name: str | None = wire(Str, means=M.free_text)


@record
class SlingshotHsnNic:
    """_pack_hsn_nic."""

    nodeidx: int = wire(U32)
    address_type: int = wire(U32)
    address: str | None = wire(Str, means=M.name)
    numa_node: int = wire(U16)
    device_name: str | None = wire(Str, means=M.free_text)


@record
class SlingshotHwcoll:
    """_pack_hwcoll: what hardware collectives need."""

    job_id: int = wire(U32, means=M.job_id)
    step_id: int = wire(U32)
    mcast_token: str | None = wire(Str, secret=True)
    fm_url: str | None = wire(Str, means=M.free_text)
    addrs_per_job: int = wire(U32)
    num_nodes: int = wire(U32)


@record
class SlingshotStepinfo:
    """switch_p_pack_stepinfo of switch/hpe_slingshot."""

    version: int = wire(U32)
    vnis: list[int] = wire(Array(U16))
    tcs: int = wire(U32)
    limits: SlingshotLimitsSet = wire(SlingshotLimitsSet)
    depth: int = wire(U32)
    profiles: list[SlingshotCommProfile] = wire(Array(SlingshotCommProfile))
    vni_pids: Bitmap | None = gated(HexBitmap, since=V.v23_02, until=V.v23_11)
    flags: int | None = gated(U32, since=V.v23_02)
    nics: list[SlingshotHsnNic] | None = gated(Array(SlingshotHsnNic), since=V.v23_02)
    hwcoll: SlingshotHwcoll | None = gated(Maybe(SlingshotHwcoll), since=V.v23_11)


@record
class SwitchStepinfo:
    """switch_g_pack_stepinfo. From 24.11 it has a length, and the plugin's part is `data`."""

    plugin_id: int = wire(U32, means=Enum(_SWITCH_PLUGINS))
    cray: CraySwitchStepinfo | None = gated(
        When(
            "plugin_id",
            Maybe(CraySwitchStepinfo, absent=_NO_SWITCH_DATA, present=b""),
            among=(_CRAY,),
        ),
        until=V.v24_05,
    )
    slingshot: SlingshotStepinfo | None = gated(
        When(
            "plugin_id",
            Maybe(SlingshotStepinfo, absent=_NO_SWITCH_DATA, present=b""),
            among=(_SLINGSHOT,),
        ),
        until=V.v24_11,
    )
    imex_channel: int | None = gated(
        When(
            "plugin_id", Maybe(U32, absent=NO_VAL.to_bytes(4, "big"), present=b""), among=(_IMEX,)
        ),
        since=V.v24_05,
        until=V.v24_11,
    )
    data: bytes | None = gated(Bytes(REST), since=V.v24_11, secret=True)


PLUGIN_DATA = SizedOrNone(PluginData)
"""A job's switch data, from 24.05, and its topology data."""
SWITCH_STEPINFO = varying(Sized(SwitchStepinfo), before={V.v24_11: SwitchStepinfo})
"""As sent by a cluster that has a switch plugin. With none, 23.11 and 24.05 send no bytes at all,
and later releases send the length 0."""
