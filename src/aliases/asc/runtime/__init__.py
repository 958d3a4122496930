from asc.runtime import config

__all__ = ["config"]
