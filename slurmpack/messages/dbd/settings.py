"""slurmdbd's configuration, and the orders to read it again or to stop."""

from __future__ import annotations

import re

from slurmpack.messages.catalog import message
from slurmpack.messages.passwords import holds_password, if_password_in
from slurmpack.wire import U16, U32, List, M, Str, V, gated, record, wire

# AuthInfo is slurmdbd's half of AccountingStoragePass.
_SECRET_NAME = re.compile("pass|secret|token|authinfo", re.IGNORECASE)


def _holds_password(pair: ConfigKeyPair) -> bool:
    return bool(_SECRET_NAME.search(pair.name or "")) or holds_password(pair.value)


@record
class ConfigKeyPair:
    """One setting of a daemon. In Slurm: pack_config_key_pair."""

    name: str | None = wire(Str, means=M.plain)
    value: str | None = wire(Str, secret=_holds_password, means=M.free_text)


@message("DBD_GET_CONFIG", since=V.v22_05)
class DbdGetConfig:
    """Asks for slurmdbd's configuration."""

    config_name: str | None = gated(Str, until=V.v26_05, means=M.plain)


@message("DBD_GOT_CONFIG", since=V.v22_05)
class DbdGotConfig:
    """slurmdbd's configuration.

    In Slurm: slurmdbd_pack_list_msg, and from 26.05 _pack_slurmdbd_conf.
    """

    my_list: list[ConfigKeyPair] | None = gated(List(ConfigKeyPair), until=V.v26_05)
    return_code: int | None = gated(U32, until=V.v26_05, means=M.return_code)
    archive_dir: str | None = gated(Str, since=V.v26_05, means=M.path)
    archive_script: str | None = gated(Str, since=V.v26_05, means=M.path)
    commit_delay: int | None = gated(U16, since=V.v26_05)
    dbd_addr: str | None = gated(Str, since=V.v26_05, means=M.hosts)
    dbd_backup: str | None = gated(Str, since=V.v26_05, means=M.hosts)
    dbd_host: str | None = gated(Str, since=V.v26_05, means=M.hosts)
    dbd_port: int | None = gated(U16, since=V.v26_05)
    debug_level: int | None = gated(U16, since=V.v26_05)
    default_qos: str | None = gated(Str, since=V.v26_05, means=M.qos)
    flags: int | None = gated(U32, since=V.v26_05)
    log_file: str | None = gated(Str, since=V.v26_05, means=M.path)
    max_purge_limit: int | None = gated(U32, since=V.v26_05)
    max_time_range: int | None = gated(U32, since=V.v26_05)
    parameters: str | None = gated(
        Str, since=V.v26_05, secret=if_password_in("parameters"), means=M.free_text
    )
    persist_conn_rc_flags: int | None = gated(U16, since=V.v26_05)
    pid_file: str | None = gated(Str, since=V.v26_05, means=M.path)
    purge_event: int | None = gated(U32, since=V.v26_05)
    purge_job: int | None = gated(U32, since=V.v26_05)
    purge_resv: int | None = gated(U32, since=V.v26_05)
    purge_step: int | None = gated(U32, since=V.v26_05)
    purge_suspend: int | None = gated(U32, since=V.v26_05)
    purge_txn: int | None = gated(U32, since=V.v26_05)
    purge_usage: int | None = gated(U32, since=V.v26_05)
    purge_jobscript: int | None = gated(U32, since=V.v26_05)
    purge_jobenv: int | None = gated(U32, since=V.v26_05)
    storage_loc: str | None = gated(Str, since=V.v26_05, means=M.name)
    storage_pass_script: str | None = gated(Str, since=V.v26_05, secret=True)
    storage_user: str | None = gated(Str, since=V.v26_05, means=M.user)
    syslog_debug: int | None = gated(U16, since=V.v26_05)
    track_wckey: int | None = gated(U16, since=V.v26_05)
    track_ctld: int | None = gated(U16, since=V.v26_05)


@message("DBD_GOT_CONFIG_KEYPAIRS")
class DbdGotConfigKeypairs:
    """What DBD_GOT_CONFIG was before 26.05. In Slurm: slurmdbd_pack_list_msg."""

    my_list: list[ConfigKeyPair] | None = wire(List(ConfigKeyPair))
    return_code: int = wire(U32, means=M.return_code)


@message("DBD_RECONFIG", since=V.v22_05)
class DbdReconfig:
    """Tells slurmdbd to read its configuration again."""


@message("DBD_SHUTDOWN", since=V.v22_05)
class DbdShutdown:
    """Tells slurmdbd to stop."""
