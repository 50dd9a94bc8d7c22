"""Tables and JSON as people save them give the clean file's values, or a message that names the cause."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import yrep
from fits import fit_of, refused, sides
from yrep.inputs.dates import parse_dates
from yrep.inputs.tables import read_table
from yrep.results.table import Table

CLEAN = "site,n\nNorth Field,3\nBern,5\nNorth Field,4\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def values(path):
    return {name: column.values.tolist() for name, column in read_table(path).columns.items()}


SPELLINGS = {
    "no-break space": CLEAN.replace(" ", "\u00a0", 1),
    "marks of no width": CLEAN.replace("site", "site\u200b").replace("5", "\u202a5\u202c"),
    "Ctrl-Z": CLEAN + "\x1a",
    "files joined": "\ufeff" + CLEAN.replace("Bern", "\ufeffsite,n\nBern"),
    "comment below": CLEAN + "# end\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "markdown": "| site | n |\n|:---|---:|\n| North Field | 3 |\n| Bern | 5 |\n| North Field | 4 |\n",
    **{
        f"markdown {rule}": f"|site|n|\n{rule}\n|North Field|3|\n|Bern|5|\n|North Field|4|\n"
        for rule in ("|---|--:|", "|:-:|:-|", "| - | - |")
    },
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "json with a mark": '\ufeff{"site": ["North Field", "Bern", "North Field"], "n": [3, 5, 4]}',
    "json rows": '[\n {"site": "North Field", "n": 3}, {"site": "Bern", "n": 5}, {"site": "North Field", "n": 4}]',
    "json lines": '{"site": "North Field", "n": 3}\r\n{"site": "Bern", "n": 5}\r\n{"site": "North Field", "n": 4}',
    "pandas json": '{"site": {"0": "North Field", "1": "Bern", "2": "North Field"}, "n": {"0": 3, "1": 5, "2": 4}}',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(saved, spelling):
    assert values(saved(SPELLINGS[spelling])) == {
        "site": ["North Field", "Bern", "North Field"],
        "n": [3, 5, 4],
    }


WESTERN = (
    "Köln|São Paulo|Málaga|5 µg|20 °C|Århus|Tromsø|Größe|élève|Ñuble|España|m²|O’Neil|Île|€|Jyväskylä|“a”"
)


OTHERS = ["Łódź Kraków", "Москва", "İstanbul Muğla", "東京 さっぽろ", "서울 부산", "北京 广州市"]


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        *(("cp1252", label) for label in WESTERN.split("|")),
        *((encoding, label) for encoding in ("utf-8", "utf-16") for label in OTHERS),
    ],
)
@pytest.mark.parametrize("n_before", [0, 20_000])
def test_one_label_among_numbers_tells_the_encoding(saved, encoding, label, n_before):
    text = "site,y\n" + "a,0.142857142857\n" * n_before + f"{label},0\n" + "a,1\n" * 50
    assert values(saved(text.encode(encoding)))["site"][n_before] == label


@pytest.mark.parametrize(("encoding", "n_messages"), [("cp1251", 1), ("utf-8", 0), ("utf-16", 0)])
def test_an_assumed_code_page_is_named(saved, caplog, encoding, n_messages):
    assert values(saved("site,y\nМосква,1.5\nОмск,2\n".encode(encoding)))["y"] == [1.5, 2]
    assert caplog.text.count("t.csv is not Unicode, so it is read as Windows-1252") == n_messages


def test_bytes_that_windows_1252_lacks_are_refused(saved):
    with refused("(?s)not valid Windows-1252.*UTF-8"):
        read_table(saved("site,y\n東京,1\n大阪,2\nさっぽろ,3\n".encode("shift_jis")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Sum,12\n", "line 5: the last row is a row of totals"),
        (CLEAN + "Average,4.00\n", "row of totals"),
        (CLEAN + ",12\n", "row of totals"),
        (CLEAN + "TOTAL:,\n", "row of totals"),
        (CLEAN + ",\nSource: the survey,\n", "line 6: the last row is a note"),
        (CLEAN + "Exported today\n", "(?s)line 5: found 1 field.*notes below the table"),
        ('"site,n"\n"Bern,5"\n', "each whole line is in quotes"),
        ("N <- 2\ny <- c(1, 2)\n", "R's dump format"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "an old workbook"),
        ("{\\rtf1\\ansi site,n}", "rich text"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip file is damaged"),
        ('{"y": [1], "y": [2]}', "`y` is given twice"),
    ],
)
def test_what_is_refused(saved, content, message):
    with refused(message):
        read_table(saved(content))


@pytest.mark.parametrize("row", ["Sum,11", "Mean,12.5", ",4", "Bern,12"])
def test_a_record_that_only_resembles_totals_stays(saved, row):
    assert len(values(saved(f"{CLEAN}{row}\n"))["n"]) == 4


def test_missing_values_of_other_programs(saved):
    cells = ["1", "#NV", "\\N", "n.a.", "..", "#NULL!", "missing"]
    assert_array_equal(values(saved("y\n" + "\n".join(cells)))["y"], [1] + [np.nan] * 6)
    found = values(saved('{"y": [1, "NA", "-Inf"], "land": ["NA", "Inf"], "id": [18446744073709551616, 2]}'))
    assert_array_equal(found["y"], [1, np.nan, -np.inf])
    assert (found["land"], found["id"]) == (["NA", "Inf"], ["18446744073709551616", "2"])
    with refused('it has "1.5", in quotes'):
        yrep.posterior(fit_of(None, [[1.0, 2]]), data=saved('{"y": ["1.5", "2"]}'))


@pytest.mark.parametrize(
    "cell",
    [
        "31JAN2024:13:05:00",
        "Wednesday, January 31, 2024 1:05 PM",
        "Wed 31st Jan. 2024 13:05",
        "1/31/2024, 1:05\u202fPM",
        "31. 1. 2024 13:05",
        "2024-Jan-31 13:05",
        "2024年1月31日 13:05",
    ],
)
def test_spellings_of_one_time(cell):
    assert parse_dates([cell]) == np.datetime64("2024-01-31T13:05")


@pytest.mark.parametrize(
    "months", ["Oct 2024|Feb 2024|Apr 2024", "10/2024|2/2024|4/2024", "2024M10|2024M2|2024M4"]
)
def test_months_order_the_records_and_stay_labels(saved, months):
    path = saved("month\n" + months.replace("|", "\n"))
    assert values(path)["month"] == months.split("|")
    assert sides(fit_of([9.0, 1, 2], [[0.0, 0, 1]]), "sum(diff(y))", path, order="month")[0] == 8


@given(st.lists(st.text("'=+-@a1", min_size=1, max_size=4), max_size=4))
def test_the_apostrophe_that_yrep_writes_is_removed(saved, labels):
    labels = ["=SUM(A1)", "+", *labels]
    text = Table.of_columns({"group": labels, "n": 1}).to_csv()
    assert "'=SUM" in text
    assert values(saved(text))["group"] == labels
