"""The commands behind `pqtls.testbed.cli`, each imported only when it is used."""
