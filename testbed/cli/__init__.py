"""The commands behind `pqtls.testbed.cli.main`, each imported only when it is used."""
