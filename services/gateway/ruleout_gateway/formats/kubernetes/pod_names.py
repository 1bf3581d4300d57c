"""Infer a pod's workload from the pod's name."""

import re

_RANDOM_CHARACTER_PATTERN = "[bcdfghjklmnpqrstvwxz2456789]"  # the alphabet of generated names
_REPLICA_SUFFIX_PATTERN = re.compile(
    rf"-(?:{_RANDOM_CHARACTER_PATTERN}{{6,10}}|(?=[a-z]*\d)[a-z0-9]{{8,10}})-[a-z0-9]{{5}}$"
)
_POD_SUFFIX_PATTERN = re.compile(rf"-(?:{_RANDOM_CHARACTER_PATTERN}{{5}}|\d+)$")


def strip_replica_suffix(name: str) -> str:
    """Return the Deployment's name if `name` is unambiguously one of its pods, else `name` unchanged."""
    return _REPLICA_SUFFIX_PATTERN.sub("", name) or name


def infer_workload_name(pod: str) -> str:
    """Return the workload of `pod`, which must be a pod name. DaemonSet and StatefulSet suffixes are removed too."""
    owner = strip_replica_suffix(pod)
    return owner if owner != pod else _POD_SUFFIX_PATTERN.sub("", pod) or pod
