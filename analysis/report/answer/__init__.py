"""The first screen: which pair to use, what it costs against a baseline, and why.

docs/guides/answer.md has the rules.
"""
