"""Measures what docs/benchmarks.md reports. It needs root and an otherwise idle machine."""

import os
import sys
import tempfile
import time
import traceback

import agent
import answers
import conversions
import defaults
import inside
import java
import large_profiles
import memory
import native
import node
import peers
import tenfold
import waiting
from support import Builder

import python
import ruby
import viewer


def main(names):
    known = {
        bench.__name__: bench
        for bench in (
            *peers.BENCHES,
            *native.BENCHES,
            *defaults.BENCHES,
            *waiting.BENCHES,
            *memory.BENCHES,
            *tenfold.BENCHES,
            *ruby.BENCHES,
            *python.BENCHES,
            *node.BENCHES,
            *inside.BENCHES,
            *java.BENCHES,
            *answers.BENCHES,
            *viewer.BENCHES,
            *conversions.BENCHES,
            *large_profiles.BENCHES,
            *agent.BENCHES,
        )
    }
    if not set(names) <= set(known):
        sys.exit(f"The benchmarks are: {' '.join(known)}")
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build = Builder(folder)
        for name in names or known:
            print(f"{name}: {known[name].__doc__}", flush=True)
            began = time.monotonic()
            try:
                known[name](build)
            except AssertionError:
                traceback.print_exc()
                failed.append(name)
            print(f"  (it took {time.monotonic() - began:.0f} s)")
    if failed:
        sys.exit(f"These failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
