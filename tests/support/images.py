"""Builds the images that only the tests need, so that CI can do that beside its other builds."""

from tests.support.vm.machine import GUESTS, tools_image
from tests.support.vm.system import system_image

if __name__ == "__main__":
    for arch in GUESTS:
        tools_image(arch)
    system_image()
