"""`pqtls plot` and `pqtls table`: any columns of any runs, as a paper wants them."""
