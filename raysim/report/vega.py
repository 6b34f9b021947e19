"""Calls of vl-convert, and the library that it bundles to draw charts in a page.

vl-convert's JavaScript engine reserves a huge range of addresses, and aborts its process if it
can't have them. So each call has a process of its own. This module stays light, so that bundling
can begin before anything else is imported.
"""

import hashlib
import json
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from platformdirs import user_cache_path

from raysim.errors import RaysimError

_CALL = """
import json, sys, altair, vl_convert
if sys.platform != "win32":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
version = altair.SCHEMA_VERSION.rpartition(".")[0]
result = getattr(vl_convert, sys.argv[1])(vl_version=version, **json.load(sys.stdin))
sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
"""


class DrawingError(RaysimError):
    """vl-convert failed."""


@cache
def drawing_library() -> Future[str]:
    """Vega, Vega-Lite and Vega-Embed as one script. Call this early, and take the result late."""
    return ThreadPoolExecutor(1).submit(_bundle)


def _bundle() -> str:
    """This takes over a second, so the user's cache keeps the script, behind its digest.

    A file that is damaged, or still being written, is a miss.
    """
    name = f"vega-{version('altair')}-{version('vl-convert-python')}"
    file = user_cache_path("raysim") / name
    with suppress(OSError):
        kept = file.read_bytes()
        if kept[:32] == hashlib.sha256(kept[32:]).digest():
            return kept[32:].decode()
    script = vl_convert("javascript_bundle")
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(hashlib.sha256(script).digest() + script)
    return script.decode()


def vl_convert(function: str, **arguments: object) -> bytes:
    # -P keeps the user's own modules in the working folder from standing in for these.
    call = subprocess.run(
        [sys.executable, "-P", "-c", _CALL, function],
        input=json.dumps(arguments).encode(),
        capture_output=True,
        check=False,
    )
    if not call.returncode:
        return call.stdout
    if call.returncode < 0 and (limit := _address_space()):
        raise DrawingError(
            f"vl-convert, which draws figures, can't start within {limit / 2**30:.0f} GB of "
            "address space (ulimit -v). For figures, raise that limit or use another machine."
        )
    lines = call.stderr.decode(errors="replace").strip().splitlines()
    reason = lines[-1] if lines and call.returncode > 0 else f"exit status {call.returncode}"
    raise DrawingError(f"vl-convert, which draws figures, failed ({reason}).")


def _address_space() -> int | None:
    """The limit of `ulimit -v` in bytes, if there is one."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit
