"""`handshakes.csv` and `summary.csv`, from the evidence of a run."""
