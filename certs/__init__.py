"""Certificate chain profiles and their builder."""
