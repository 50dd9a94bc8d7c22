import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from yrep.errors import YrepError
from yrep.inputs.delimited import read_delimited

CLEAN = "site,dose,n\nZürich,0.5,3\nSão Paulo,-1.25,12\nBern,2,7\n"
R_TABLE = '"site" "dose" "n"\n"1" "Zürich" 0.5 3\n"2" "São Paulo" -1.25 12\n"3" "Bern" 2 7\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_delimited(path)

    return read


def values(table):
    return {name: table.column(name).tolist() for name in table.names}


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces round cells": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no final line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "comments": '# a 5" pipe, wet, cold\n\n#more\n' + CLEAN,
    "commented header": "# made today\n# " + CLEAN,
    "title": "Trial 2\n\n" + CLEAN,
    "padded title": "Trial,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "spanning names": "Place,,Count\n" + CLEAN,
    "empty rows": CLEAN.replace("Bern", "\n  \n,,\nBern") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "pandas index": ",site,dose,n\n0,Zürich,0.5,3\n1,São Paulo,-1.25,12\n2,Bern,2,7\n",
    "write.csv": '"","site","dose","n"\n"1","Zürich",0.5,3\n"2","São Paulo",-1.25,12\n"3","Bern",2,7\n',
    "write.table": R_TABLE,
    "write.table with decimal commas": R_TABLE.replace(".", ","),
    "write.table with tabs": "site\tdose\tn\n1\tZürich\t0.5\t3\n2\tSão Paulo\t-1.25\t12\n3\tBern\t2\t7\n",
    "aligned": '  site   dose  n\n  Zürich  0.5  3 \n "São Paulo" -1.25 12\n  Bern      2  7\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table(read, spelling):
    expected = {"site": ["Zürich", "São Paulo", "Bern"], "dose": [0.5, -1.25, 2], "n": [3, 12, 7]}
    assert values(read(SPELLINGS[spelling])) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("treatment\ntest\nstate\n", {"treatment": ["test", "state"]}),
        ("city name\nNew York\nLos Angeles\n", {"city name": ["New York", "Los Angeles"]}),
        ("dose\n10 mg\n20 mg\n", {"dose": ["10 mg", "20 mg"]}),
        ("dose\n1 mg\n2 mg\n", {"dose": ["1 mg", "2 mg"]}),
        ("body mass\n1.5\n2\n", {"body mass": [1.5, 2]}),
        ("y\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ('who\n"Lee, A"\n"Roy, B"\n', {"who": ["Lee, A", "Roy, B"]}),
        ('"y"\n"1" 0.5\n"2" 0.7\n', {"y": [0.5, 0.7]}),
        ("y\n1 0.5\n2 0.7\n", {"y": [0.5, 0.7]}),
        ('"g"\n"Fiat" "a"\n"Ford" "b"\n', {"rownames": ["Fiat", "Ford"], "g": ["a", "b"]}),
        ("a,,b\n1,x,2\n", {"a": [1], "column_2": ["x"], "b": [2]}),
        ("land,2019,2020\nPeru,1,2\n", {"land": ["Peru"], "2019": [1], "2020": [2]}),
        ("#,y\n1,5\n2,6\n", {"#": [1, 2], "y": [5, 6]}),
        ("g,y\n#1,5\n#2,6\n", {"g": ["#1", "#2"], "y": [5, 6]}),
        ("BMI,MZ\n21,1\n", {"BMI": [21], "MZ": [1]}),
        ("MZ,DZ\n21,1\n", {"MZ": [21], "DZ": [1]}),
        ("g,y\n'a,1\nb',2\n", {"g": ["'a", "b'"], "y": [1, 2]}),
        ("a;b\n1,340;0,5\n", {"a": [1.34], "b": [0.5]}),
        ("a;b\n1.340;0,5\n", {"a": [1340], "b": [0.5]}),
        ("a;b\n1.340;0.5\n", {"a": [1.34], "b": [0.5]}),
        ('a,b\n"1,340",0.5\n', {"a": [1340], "b": [0.5]}),
        ("a,b\n1.340,5\n", {"a": [1.34], "b": [5]}),
        ('"c","y"\n"NA",1\nNA,2\n"ZA",3\n', {"c": ["NA", "", "ZA"], "y": [1, 2, 3]}),
        ('"c","y"\nNA,2\n"ZA",3\n', {"c": ["", "ZA"], "y": [2, 3]}),
        ('c,y\n"say ""NA""",2\n', {"c": ['say "NA"'], "y": [2]}),
    ],
)
def test_values(read, text, expected):
    assert values(read(text)) == expected


def test_blank_lines_inside_one_column_are_missing_values(read):
    table = read('y\n1\n\n3\n""\n\n\n')
    assert_array_equal(table.column("y"), [1, np.nan, 3, np.nan])
    assert list(table.lines) == [2, 3, 4, 5]


def test_lines_count_comments_blank_lines_and_line_breaks_in_cells(read):
    table = read('sep=,\n# note\ng,y\n"a\nb",1\n\nc, 02 \n')
    assert list(table.lines) == [4, 7]
    assert table.cells("g") == ["a\nb", "c"]
    assert table.cells("y") == ["1", "02"]


def test_lines_are_counted_through_a_long_file(read):
    text = "g,y\n" + "a,1\n" * 150 + '"b\nc",2\n,\n' + "a,1\n" * 150
    assert list(read(text).lines) == [*range(2, 153), *range(155, 305)]
    with pytest.raises(YrepError, match="line 305: a quote is not closed"):
        read(text + '"d,3\n' + "a,1\n" * 50_000)


def test_long_file_with_its_only_accent_at_the_end(read):
    table = read("g,y\n" + "".join(f"plot,{row}\n" for row in range(30_000)) + "é,30000\n")
    assert_array_equal(table.column("y"), np.arange(30_001))
    assert (table.column("g")[-1], table.lines[-1]) == ("é", 30_002)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("# only a comment\n", "holds no table"),
        ("a,b\n", "no data rows"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "binary"),
        (b"CDF\x01\0\0\0\0\0\0\0\n\0\0\0\x01", "binary"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: found 1 field, but the header has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: found 3 fields"),
        ("a b\n1 2\n3\n4 5\n6 7\n", "line 3: found 1 field"),
        ("a,b,c\n1,2\n3,4\n", "line 2: found 2 fields"),
        ("id,y\n1,2,5\n2,3,5\n", "line 2: found 3 fields"),
        ("a\tb\n1.5\t2\tx\n2.5\t3\ty\n", "line 2: found 3 fields"),
        ("a,b\n1,2\nx,y,z\n", "line 3: found 3 fields"),
        ("a,b\nu,v\nw,x,1\ny,z,2\nq,r,3\n", "line 3: found 3 fields"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2: a quote is not closed"),
        ('a,b\n1,x\n2,"\n3,"\n', "line 3: a quote is not closed"),
        ("1.5,2\n3,4\n", "line 1: expected a header"),
        ("a,1.5\nb,2\n", "line 1: expected a header"),
        ("0\n1\n1\n", "line 1: expected a header"),
        ("g,y\na,1\nb,2\nTotal,3\n", "line 4: the last row is a row of totals"),
    ],
)
def test_refused_files(read, content, message):
    with pytest.raises(YrepError, match=message):
        read(content)


def test_workbook_and_absent_file(read, tmp_path):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(YrepError, match="a workbook"):
        read(workbook.getvalue())
    with pytest.raises(YrepError, match=r"absent\.csv: cannot read"):
        read_delimited(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,a,y\n1,2,3\n1,2,4\n", "2 columns are named `a`"),
        ("b,y\n1,3\n2,4\n", "no column `a`"),
        ('a,y\n12,3\n"1,340",4\n', "line 3, column `a`: `1,340` can have a decimal mark"),
        ("a;y\n1.340;3\n12;4\n", "line 2, column `a`: `1.340` can have a decimal mark"),
        ("a;version;y\n1,340;1.2;3\n12;1.3;4\n", "`1,340` can have a decimal mark"),
        ("a,y\n,3\n01/02/2024,4\n", "line 3, column `a`: `01/02/2024` can be day first"),
    ],
)
def test_a_bad_column_fails_only_when_used(read, text, message):
    table = read(text)
    assert table.column("y").tolist() == [3, 4]
    with pytest.raises(YrepError, match=message):
        table.column("a")


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text("abé ,;|\t\"'", max_size=6).map(lambda text: f"x{text}x"),
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_nan=False).map("{:.17e}".format),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_comes_back(read, rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("g", "n", "y"), *rows])
    g, n, y = zip(*rows, strict=True)
    assert values(read(text.getvalue())) == {"g": list(g), "n": list(n), "y": list(map(float, y))}
