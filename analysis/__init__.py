"""Capture decoding, the result format, statistics and reports. Starts no lab."""
