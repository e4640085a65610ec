"""Slurm's pack primitives as construct objects, and the vocabulary that declares messages."""

from slurmpack.wire.addresses import Address, AddressArray
from slurmpack.wire.bitmaps import Bitmap, HexBitmap, RangeBitmap, SizedRangeBitmap
from slurmpack.wire.declare import filler, formerly, gated, inherited, record, wire
from slurmpack.wire.meanings import Enum, Flags, M, Naming
from slurmpack.wire.primitives import (
    I32,
    REST,
    U8,
    U16,
    U32,
    U64,
    Array,
    BareStr,
    Bool,
    Bytes,
    Double,
    Float,
    List,
    LongDouble,
    Maybe,
    Mem,
    Packed,
    Sized,
    SizedOrNone,
    Str,
    Switch,
    Time,
    Until,
    When,
    host,
)
from slurmpack.wire.releases import V
from slurmpack.wire.sentinels import (
    BATCH_STEP,
    EXTERN_STEP,
    INFINITE,
    INFINITE16,
    INFINITE64,
    INTERACTIVE_STEP,
    NO_VAL,
    NO_VAL16,
    NO_VAL64,
    PENDING_STEP,
)
from slurmpack.wire.step_ids import StepId, StepNumber

__all__ = [
    "BATCH_STEP", "EXTERN_STEP", "I32", "INFINITE", "INFINITE16", "INFINITE64", "INTERACTIVE_STEP",
    "NO_VAL", "NO_VAL16", "NO_VAL64", "PENDING_STEP", "REST", "U8", "U16", "U32", "U64", "Address",
    "AddressArray", "Array", "BareStr", "Bitmap", "Bool", "Bytes", "Double", "Enum", "Flags",
    "Float", "HexBitmap", "List", "LongDouble", "M", "Maybe", "Mem", "Naming", "Packed",
    "RangeBitmap", "Sized", "SizedOrNone", "SizedRangeBitmap", "StepId", "StepNumber", "Str",
    "Switch", "Time", "Until", "V", "When", "filler", "formerly", "gated", "host", "inherited",
    "record", "wire",
]  # fmt: skip
