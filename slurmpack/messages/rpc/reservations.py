"""Reservations and licenses: what slurmctld sets aside, and requests to change it."""

from __future__ import annotations

from slurmpack.messages.catalog import message
from slurmpack.messages.rpc._flags import RESERVATION_FLAGS, SHOW_FLAGS
from slurmpack.wire import (
    U8,
    U16,
    U32,
    U64,
    Array,
    Bitmap,
    HexBitmap,
    M,
    Str,
    Time,
    V,
    gated,
    record,
    wire,
)


@message("REQUEST_RESERVATION_INFO", since=V.v22_05)
class RequestReservationInfo:
    """Asks for every reservation, unless none changed after `last_update`.

    _pack_resv_info_request_msg.
    """

    last_update: int = wire(Time)


@record
class ResvCoreSpec:
    """The cores that a reservation holds on one node."""

    node_name: str | None = wire(Str, means=M.hosts)
    core_id: str | None = wire(Str, means=M.plain)


@record
class ReserveInfo:
    """One reservation, as `scontrol show reservation` sees it. _pack_resv."""

    accounts: str | None = wire(Str, means=M.account)
    burst_buffer: str | None = wire(Str, means=M.free_text)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    core_cnt: int = wire(U32)
    end_time: int = wire(Time)
    features: str | None = wire(Str, means=M.free_text)
    flags: int = wire(U64, means=RESERVATION_FLAGS)
    licenses: str | None = wire(Str, means=M.tres_names)
    max_start_delay: int = wire(U32)
    name: str | None = wire(Str, means=M.name)
    node_cnt: int = wire(U32)
    node_list: str | None = wire(Str, means=M.hosts)
    partition: str | None = wire(Str, means=M.partition)
    purge_comp_time: int = wire(U32)
    resv_watts: int | None = gated(U32, until=V.v25_11)
    start_time: int = wire(Time)
    tres_str: str | None = wire(Str, means=M.tres_names)
    users: str | None = wire(Str, means=M.user)
    groups: str | None = wire(Str, means=M.group)
    qos: str | None = gated(Str, since=V.v25_11, means=M.qos)
    allowed_parts: str | None = gated(Str, since=V.v25_11, means=M.partition)
    node_inx: Bitmap | None = wire(HexBitmap)
    core_spec: list[ResvCoreSpec] = wire(Array(ResvCoreSpec))


@message("RESPONSE_RESERVATION_INFO", since=V.v22_05)
class ResponseReservationInfo:
    """The reservations that the user may see. show_resv."""

    record_count: int = wire(U32)
    last_update: int = wire(Time)
    reservation_array: list[ReserveInfo] = wire(Array(ReserveInfo, count="record_count"))


@message("REQUEST_CREATE_RESERVATION", since=V.v22_05)
class RequestCreateReservation:
    """`scontrol create reservation`. `duration` is in minutes. _pack_update_resv_msg.

    Before 23.11 the counts of nodes and cores are lists.
    """

    name: str | None = wire(Str, means=M.name)
    start_time: int = wire(Time)
    end_time: int = wire(Time)
    duration: int = wire(U32)
    flags: int = wire(U64, means=RESERVATION_FLAGS)
    node_cnt: int | None = gated(U32, since=V.v23_11)
    core_cnt: int | None = gated(U32, since=V.v23_11)
    node_cnt_array: list[int] | None = gated(Array(U32), until=V.v23_11)
    core_cnt_array: list[int] | None = gated(Array(U32), until=V.v23_11)
    node_list: str | None = wire(Str, means=M.hosts)
    features: str | None = wire(Str, means=M.free_text)
    licenses: str | None = wire(Str, means=M.tres_names)
    max_start_delay: int = wire(U32)
    partition: str | None = wire(Str, means=M.partition)
    purge_comp_time: int = wire(U32)
    resv_watts: int | None = gated(U32, until=V.v25_11)
    allowed_parts: str | None = gated(Str, since=V.v25_11, means=M.partition)
    qos: str | None = gated(Str, since=V.v25_11, means=M.qos)
    users: str | None = wire(Str, means=M.user)
    accounts: str | None = wire(Str, means=M.account)
    burst_buffer: str | None = wire(Str, means=M.free_text)
    groups: str | None = wire(Str, means=M.group)
    comment: str | None = gated(Str, since=V.v23_02, means=M.free_text)
    tres_str: str | None = gated(Str, since=V.v23_11, means=M.tres_names)


@message("REQUEST_UPDATE_RESERVATION", since=V.v22_05)
class RequestUpdateReservation(RequestCreateReservation):
    """`scontrol update reservation=`. NULL and NO_VAL change nothing."""


@message("RESPONSE_CREATE_RESERVATION", since=V.v22_05)
class ResponseCreateReservation:
    """The new reservation's name. _pack_resv_name_msg."""

    name: str | None = wire(Str, means=M.name)


@message("REQUEST_DELETE_RESERVATION", since=V.v22_05)
class RequestDeleteReservation:
    """`scontrol delete reservation=`. _pack_resv_name_msg."""

    name: str | None = wire(Str, means=M.name)


@message("REQUEST_LICENSE_INFO", since=V.v22_05)
class RequestLicenseInfo:
    """Asks for every license, unless none changed after `last_update`.

    _pack_license_info_request_msg.
    """

    last_update: int = wire(Time)
    show_flags: int = wire(U16, means=SHOW_FLAGS)


@record
class LicenseInfo:
    """One license, as `scontrol show license` sees it. _pack_license."""

    name: str | None = wire(Str, means=M.name)
    total: int = wire(U32)
    in_use: int = wire(U32)
    reserved: int = wire(U32)
    remote: int = wire(U8)
    last_consumed: int | None = gated(U32, since=V.v23_02)
    last_deficit: int | None = gated(U32, since=V.v23_02)
    last_update: int | None = gated(Time, since=V.v23_02)
    mode: int | None = gated(U8, since=V.v25_05)
    nodes: str | None = gated(Str, since=V.v25_05, means=M.hosts)


@message("RESPONSE_LICENSE_INFO", since=V.v22_05)
class ResponseLicenseInfo:
    """The cluster's licenses. get_all_license_info."""

    num_lic: int = wire(U32)
    last_update: int = wire(Time)
    lic_array: list[LicenseInfo] = wire(Array(LicenseInfo, count="num_lic"))
