"""`pqtls`, waiting longer for every answer. Nothing else differs.

The emulated CPU is tens of times slower than a Raspberry Pi's, and pqtls would now and then take a
host that runs on it for one that has dropped out.
"""

import select
import subprocess

from pqtls.testbed.cli.main import main

FACTOR = 20
_select, _communicate = select.select, subprocess.Popen.communicate


def patient_select(readers, writers, others, timeout=None):
    return _select(readers, writers, others, timeout and FACTOR * timeout)


def patient_communicate(process, input=None, timeout=None):
    return _communicate(process, input, timeout and FACTOR * timeout)


if __name__ == "__main__":
    select.select, subprocess.Popen.communicate = patient_select, patient_communicate
    main()
