"""python -m tests.support.hosts [COMMAND..]: the test hosts by hand, as root.

With a command, they last as long as it does. Without, this prints a line for a shell to evaluate,
and they last until it is ended. Either way these commands then work:

    ssh pi-server docker ps
    on-pi-server ip route       as root, not through ssh
    cut-off pi-server
    reconnect pi-server
"""

import contextlib
import signal
import subprocess
import sys

from .rig import obstacle, two_hosts

if reason := obstacle():
    sys.exit(f"Cannot start: {reason}.")
signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt), two_hosts() as rig:
    if sys.argv[1:]:
        sys.exit(subprocess.run(sys.argv[1:], env=rig.env).returncode)
    print(f'export PATH="{rig.folder}/bin:$PATH"', flush=True)
    signal.pause()
