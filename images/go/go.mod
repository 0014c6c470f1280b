module pqtls/module

go 1.27
