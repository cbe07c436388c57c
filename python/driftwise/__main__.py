"""The `driftwise` command."""

import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path

from . import _native


def main() -> int:
    page = Path(__file__).with_name("page")
    if page.is_dir():
        os.environ.setdefault("DRIFTWISE_PAGE", str(page))
    # Python's handler would only set a flag, which nothing reads until the command ends.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # `bench` and `speed` start this command again, and `python -m` is no script.
    script = shutil.which(sys.argv[0]) or shutil.which("driftwise", path=sysconfig.get_path("scripts"))
    return _native.main(os.path.abspath(script) if script else "driftwise", sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
