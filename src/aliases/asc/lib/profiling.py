from pypto.asctile.profiling import Profiler, task_time_median

__all__ = ["Profiler", "task_time_median"]
