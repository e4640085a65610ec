"""A listing gives the same names however a person or a spreadsheet saved it."""

import csv
import io

import pytest

from slurmpack import SlurmpackError
from slurmpack.names import Association
from slurmpack.names.files import is_listing, read_names

ROWS = [
    ["Cluster", "ID", "Account", "QOS", "Partition", "User"],
    ["Lab", "4", "physics", "normal,high", "", ""],
    ["lab", "5", "physics", "normal,high", "gpu", "josé"],
    ["lab", "6", "biology", "", "", "host$"],
]
EXPECTED = [
    ("lab", 4, Association("physics", "")),
    ("lab", 5, Association("physics", "josé")),
    ("lab", 6, Association("biology", "host$")),
]


def table(delimiter, quoting=csv.QUOTE_MINIMAL):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(ROWS)
    return text.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "names.csv"


def names_in(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_names([str(path)], pytest.fail)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", "|,;\t")
@pytest.mark.parametrize(
    "frame", ["{0}", "Associations of lab{1}{1}\nExported: 10:30:15\n{1}{1}\n{0}{1}{1}{1}\n"]
)
def test_delimiters_quotes_titles_and_empty_rows(path, delimiter, quoting, frame):
    names = names_in(path, frame.format(table(delimiter, quoting), delimiter), "utf-16")
    assert list(names.associations()) == EXPECTED
    assert (names.gids, names.partitions["lab", 5]) == ({0: "root"}, "gpu")
    assert is_listing(str(path))


def test_each_listing_of_a_file_has_its_own_form_and_title(path):
    text = f'QOS\nID|Name|Descr\n1|normal|"the usual\n\nAll associations\n{table(";")}```'
    names = names_in(path, text)
    assert (names.qos, list(names.associations())) == ({1: "normal"}, EXPECTED)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ID,QOS,Account,User\n5,normal,high,physics,\n", "line 2: 5 cells under 4 headings"),
        ('ID,Name\n1,"nor\nmal"\n', "line 2: a quoted cell doesn't end"),
        ("ID;Name\n1.001;normal\n", "line 2: the ID is not a number"),
        ("1|normal\nID|Account|User\n5|physics|ann\n", "does not start with the header"),
        ("ID,Name,Priority\n1,nor\nID,Account,User\n", "line 2: 2 cells under 3 headings"),
    ],
)
def test_what_is_ambiguous_is_refused(path, text, complaint):
    with pytest.raises(SlurmpackError, match=complaint):
        names_in(path, text)


@pytest.mark.parametrize(
    "text", ["job_id,cluster,user,wckey\n7,lab,ann,\n", '{"format_list":["x","id","name","y"]}\n']
)
def test_other_files_are_not_taken_for_listings(path, text):
    path.write_text(text)
    assert not is_listing(str(path))
