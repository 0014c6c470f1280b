"""The dashboard and its exports: runs -> model -> page, charts and tables."""
