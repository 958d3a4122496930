"""Upstream's enumerations, apart from those that the graph defines."""

from enum import Enum, IntEnum


class RunMode(IntEnum):
    NPU = 0
    SIM = 1


TileOpFormat = Enum("TileOpFormat", "TILEOP_ND TILEOP_NZ", start=0)
PrecisionType = Enum("PrecisionType", "INTRINSIC HIGH_PRECISION", start=0)
SaturationMode = Enum("SaturationMode", "ON OFF", start=0)
CachePolicy = Enum("CachePolicy", "PREFETCH NONE_CACHEABLE", start=0)
ReLuType = Enum("ReLuType", "NO_RELU RELU", start=0)
ConvReLuType = Enum("ConvReLuType", "NO_RELU RELU", start=0)
LogBaseType = Enum("LogBaseType", "LOG_E LOG_2 LOG_10", start=0)
TransMode = Enum("TransMode", "CAST_NONE CAST_RINT CAST_ROUND", start=0)
OpType = Enum("OpType", "EQ NE LT LE GT GE", start=0)
OutType = Enum("OutType", "BOOL BIT", start=0)
TopKAlgo = Enum("TopKAlgo", "MERGE_SORT RADIX_SELECT", start=0)
ScatterMode = Enum("ScatterMode", "NONE ADD MULTIPLY", start=0)
ReduceMode = Enum("ReduceMode", "ATOMIC_ADD", start=0)
AtomicType = Enum("AtomicType", "SET ADD", start=0)
AtomicRMWMode = Enum("AtomicRMWMode", "ADD MIN MAX", start=0)
DequantScaleRoundingMode = Enum("DequantScaleRoundingMode", "ROUND_UP ROUND_DOWN", start=0)
PassConfigKey = Enum("PassConfigKey", "KEY_DUMP_GRAPH", start=0)
SatStatus = Enum("SatStatus", "SAT UNSAT UNKNOWN", start=0)
CompStage = Enum(
    "CompStage",
    "ALL_COMPLETE TENSOR_GRAPH TILE_GRAPH EXECUTE_GRAPH CODEGEN_INSTRUCTION CODEGEN_BINARY",
    start=0,
)


class StatusType(Enum):
    """Marks an axis in a tensor annotation."""

    DYNAMIC = "dynamic"
    DYN = "dynamic"
    STATIC = "static"
