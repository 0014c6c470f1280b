"""Peak memory of one liboqs call, as Valgrind's Massif sees it."""

import re

BUILD = "gcc -O2 -Wl,-z,now -o one-call tests/support/bench/one_call.c -loqs"


def massif_peaks(box, kind, liboqs_name):
    """Stack and heap, in bytes: of no call, of key generation, and of the two calls after it."""

    def peak(step, column, *options):
        massif = ("valgrind", "-q", "--tool=massif", "--peak-inaccuracy=0", *options)
        # Or Valgrind takes a frame of megabytes for a change of stack.
        large = ("--max-stackframe=16000000", "--main-stacksize=32000000")
        command = ("./one-call", kind, liboqs_name, step)
        box.run("env", "LD_BIND_NOW=1", *massif, *large, "--massif-out-file=out", *command)
        return max(map(int, re.findall(rf"{column}=(\d+)", box.run("cat", "out").decode())))

    return [
        (peak(step, "mem_stacks_B", "--stacks=yes", "--heap=no"), peak(step, "mem_heap_B"))
        for step in "-012"
    ]
