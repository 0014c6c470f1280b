"""The part of a report that shows `pqtls bench`: what a device pays, and advice."""
