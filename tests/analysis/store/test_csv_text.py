import csv
import io

import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from pqtls.analysis.store.csv_text import read_csv, to_csv


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1))
@example("=1+1")
@example("'=1+1")
@example("NA")
@example("007")
def test_users_text_is_no_formula_and_reads_back_unchanged(tmp_path_factory, text):
    written = to_csv(pd.DataFrame({"n": [1], "link": [text]}))
    assert list(csv.reader(io.StringIO(written)))[1][1][0] not in "=+-@"
    (path := tmp_path_factory.getbasetemp() / "text.csv").write_text(written, encoding="utf-8")
    assert read_csv(path)["link"].tolist() == [text]
