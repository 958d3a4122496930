from support.cann.fixtures import cann, machine_without_cann  # noqa: F401
