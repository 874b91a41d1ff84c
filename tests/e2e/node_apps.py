"""Real programs for Node. The benchmarks use this too."""

from needs import prepare
from nodes import SCRIPTS
from support import ROOT, free_port

MODULES = ROOT / "build/node-apps/node_modules"


def express(node, *options):
    """Its command, and a URL."""
    prepare("node_apps")
    port = free_port()
    command = ["env", f"NODE_PATH={MODULES}", node.program, *options, SCRIPTS / "shop.js", port]
    return command, f"http://127.0.0.1:{port}/orders/700"


def tsc(node, *arguments, options=()):
    prepare("node_apps")
    return [node.program, *options, MODULES / "typescript/lib/tsc.js", *arguments]
