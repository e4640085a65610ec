"""What sacctmgr, sacct and sreport ask of slurmdbd, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from slurmpack.messages import behaviour, numbers
from slurmpack.messages.rpc.codes import error_name
from slurmpack.output.summaries import summary
from slurmpack.output.summaries.conditions import listed, selection, settings
from slurmpack.output.summaries.phrases import at, named
from slurmpack.output.values import word
from slurmpack.sources.record import Record
from slurmpack.wire.declare import sent_in

# By the end of a type's name: the singular and the plural.
_SUBJECTS = {
    "ACCOUNTS": ("account", "accounts"),
    "ASSOCS": ("association", "associations"),
    "CLUSTERS": ("cluster", "clusters"),
    "CONFIG_KEYPAIRS": ("setting", "settings"),
    "EVENTS": ("event", "events"),
    "FEDERATIONS": ("federation", "federations"),
    "INSTANCES": ("instance", "instances"),
    "JOB": ("job", "jobs"),
    "JOBS": ("job", "jobs"),
    "JOBS_COND": ("job", "jobs"),
    "LIST": ("item", "items"),
    "PROBS": ("problem", "problems"),
    "QOS": ("QOS", "QOS"),
    "RES": ("resource", "resources"),
    "RESVS": ("reservation", "reservations"),
    "RUNAWAY_JOB": ("job", "jobs"),
    "TRES": ("TRES", "TRES"),
    "TXN": ("transaction", "transactions"),
    "USERS": ("user", "users"),
    "WCKEYS": ("wckey", "wckeys"),
}
# What names a record that has no `name`, or needs more than that.
_NAMING: dict[str, Callable[[Any], tuple[object, ...]]] = {
    "AssocRec": lambda rec: (
        (rec.cluster, rec.acct, rec.user, rec.partition)
        if rec.acct or rec.user
        else (rec.cluster, f"#{rec.id}")
    ),
    "EventRec": lambda rec: (rec.cluster, rec.node_name),
    "InstanceRec": lambda rec: (rec.node_name, rec.instance_id),
    "JobRec": lambda rec: (rec.jobid,),
    "TresRec": lambda rec: (rec.full_name,),
    "WckeyRec": lambda rec: (rec.cluster, rec.user, rec.name),
}


def _types(*verbs: str) -> set[str]:
    spelled = {f"DBD_{verb}_{subject}" for verb in verbs for subject in _SUBJECTS}
    return spelled & numbers.all_names("dbd_types")


def _subject(record: Record, count: int = 0) -> str:
    return _SUBJECTS[record.type.split("_", 2)[2]][count != 1]


def _name_of(item: Any) -> str:
    if item is None or isinstance(item, str):
        return "NULL" if item is None else word(item)
    naming = _NAMING.get(type(item).__name__)
    parts = naming(item) if naming else (getattr(item, "name", None),)
    name = "/".join(str(part) for part in parts if part)
    return word(name) if name else f"#{getattr(item, 'id', '')}"


def _names(items: list[Any]) -> str:
    return listed(items, map(_name_of, items), ", ")


def _failure(record: Record) -> str | None:
    code = record.body.return_code
    is_set = code and record.release >= behaviour.LISTS_HAVE_RETURN_CODE
    return named("rc", error_name(code, record.release)) if is_set else None


@summary(*_types("GET", "REMOVE"))
def _question(record: Record) -> Iterator[str]:
    yield selection(_subject(record), record.body.cond, record.release)


@summary(*_types("MODIFY"))
def _modification(record: Record) -> Iterator[str | None]:
    yield from _question(record)
    yield f"set {settings(record.body.rec, record.release) or 'nothing'}"


@summary(*_types("ADD", "FIX", "GOT"))
def _records(record: Record) -> Iterator[str | None]:
    items = record.body.my_list or []
    yield f"{len(items)} {_subject(record, len(items))}{':' * bool(items)}"
    is_one_new = len(items) == 1 and record.type.startswith("DBD_ADD")
    yield settings(items[0], record.release) if is_one_new else _names(items)
    yield _failure(record)


@summary("DBD_ADD_ACCOUNTS_COND", "DBD_ADD_USERS_COND")
def _new_with_associations(record: Record) -> Iterator[str]:
    yield settings(record.body, record.release)


@summary("DBD_ADD_ACCOUNT_COORDS", "DBD_REMOVE_ACCOUNT_COORDS")
def _coordinators(record: Record) -> Iterator[str]:
    yield f"coordinators of {_names(record.body.acct_list)}:"
    yield selection("users", record.body.cond, record.release)


@summary("DBD_ARCHIVE_DUMP")
def _archive_request(record: Record) -> Iterator[str]:
    yield selection("records", record.body.cond, record.release)


@summary(
    *(
        f"DBD_{verb}_{owner}_USAGE"
        for verb in ("GET", "GOT")
        for owner in ("ASSOC", "CLUSTER", "QOS", "WCKEY")
    )
)
def _usage(record: Record) -> Iterator[str | None]:
    usage = record.body
    yield f"usage of {_name_of(usage.rec)}"
    yield at("since", usage.start)
    yield at("until", usage.end)
    if usage.rec and record.type.startswith("DBD_GOT"):
        yield named("rows", len(usage.rec.accounting_list or ()))


@summary("DBD_GOT_CONFIG")
def _configuration(record: Record) -> Iterator[str | None]:
    config = record.body
    declaration: type = type(config)
    if record.release in sent_in(declaration, "my_list"):
        yield f"{len(config.my_list or ())} settings"
        yield _failure(record)
    else:
        yield named("host", config.dbd_host)
        yield named("port", config.dbd_port)


@summary("DBD_GOT_STATS")
def _statistics(record: Record) -> Iterator[str | None]:
    stats = record.body
    yield named("requests", sum(rpc.cnt for rpc in stats.rpc_list or ()))
    yield named("users", len(stats.user_list or ()))
    yield at("since", stats.time_start)


@summary("ACCOUNTING_UPDATE_MSG")
def _updates(record: Record) -> Iterator[str]:
    from slurmpack.messages.rpc.accounting_update import update_name

    updates = record.body.update_list
    texts = (
        f"{update_name(update.type, record.release)} {_names(update.objects or [])}".rstrip()
        for update in updates
    )
    yield listed(updates, texts, "; ") or "no changes"
