import copy

import torch

import pypto


def compiled(function, **options):
    return torch.compile(function, backend="pypto", **options)


def launches_of(function, *calls, **options):
    """Each call must give eager's results and strides, and leave the same in its arguments."""
    ours, launches = compiled(copy.deepcopy(function), **options), []
    for theirs in calls:
        given = copy.deepcopy(theirs)
        with torch.no_grad(), pypto.profile(trace_limit=0) as profile:
            results = ours(*given), function(*theirs)
        torch.testing.assert_close((results[0], given), (results[1], theirs), check_stride=True)
        launches.append(profile.launches)
    return launches


def names(launches):
    return [launch.name for launch in launches]
