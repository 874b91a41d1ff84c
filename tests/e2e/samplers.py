"""The samplers under test."""

import functools
import os
import re

from support import takibi

# In the order in which `record` prefers them.
ALL = ["bpf", "perf", "ptrace"]


@functools.cache
def usable():
    """Root must be able to use each, so only another user's are taken on takibi's word."""
    if os.geteuid() == 0:
        return ALL
    verdict = takibi("doctor", status=None).stdout
    return [name for name in ALL if name == "ptrace" or re.search(f"^{name} +works", verdict, re.M)]
