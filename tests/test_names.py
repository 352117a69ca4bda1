"""A list of names loads as people really save it, and no name is dropped without a message."""

import csv
import io
import unicodedata
from string import ascii_lowercase

import pytest

from grader.base.errors import UserError
from grader.data.names import NamesError, load_names, split_names
from grader.data.split import is_held_out

NAMES = ["zoë", "mary ann", "o'neil", "josé-luis"]
TEXT = "\n".join(NAMES) + "\n"


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        file = tmp_path / "my names.txt"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_names(file)

    return from_content


SAVED = {
    "plain": TEXT,
    "no last newline": TEXT.rstrip(),
    "capitals": TEXT.upper(),
    "title case": TEXT.title(),
    "blank lines": "\n\n" + TEXT.replace("\n", "\n \t\n\n"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "stray spaces": "\t" + TEXT.replace(" ", "   ").replace("\n", " \t\n  "),
    "no-break spaces": TEXT.replace(" ", "\xa0").replace("\n", "\xa0\n"),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "soft hyphens": TEXT.replace("ar", "a\xadr"),
    "zero-width and direction marks": TEXT.replace("\n", "\u200b\n\u200e"),
    "two files joined": "\ufeff" + TEXT.replace("\nm", "\n\ufeffm"),
    "Windows-1252": TEXT.encode("cp1252"),
    "UTF-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "Excel's sep line": "sep=,\n" + TEXT,
    "comments": "# Exported today\n" + TEXT,
    "a Markdown fence": f"```csv\n{TEXT}```\n",
    "all at once": "\ufeff "
    + unicodedata.normalize("NFD", TEXT.upper()).replace("\n", " \r\n\r\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_names(load, form):
    assert load(SAVED[form]) == NAMES


def test_repeats_digits_and_other_scripts_are_all_kept(load):
    names = ["ada", "r2-d2", "ada", "#1", "x", "иван", "山田", "علی\u200cرضا"]
    assert load("\n".join(names)) == names


BANDS = ["abba", "earth, wind & fire", '"weird al" yankovic', "10,000 maniacs", "ox; dog"]


def test_commas_and_quotes_in_a_plain_list_belong_to_the_names(load):
    assert load("\n".join(BANDS)) == BANDS
    assert load("Earth, Wind & Fire\nCrosby, Stills & Nash\nABBA")[0] == "earth, wind & fire"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("gap", ",;\t")
@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 2), (1, 0)])
def test_one_column_of_a_spreadsheet_is_a_list(load, quoting, gap, before, after):
    saved = io.StringIO()
    rows = [[""] * before + [name] + [""] * after for name in [*BANDS, ""]]
    csv.writer(saved, delimiter=gap, quoting=quoting).writerows(rows)
    assert load(saved.getvalue()) == BANDS


def test_quotes_keep_a_comma_that_every_name_has(load):
    assert load('"Paris, Texas"\n"Rome, Ohio"\n') == ["paris, texas", "rome, ohio"]


@pytest.mark.parametrize(
    ("row", "called"),
    [("{},12", "commas"), ("{}, 12", "commas"), ('"{}";"12"', "semicolons"), ("{}\t12", "tabs")],
)
def test_a_table_of_several_columns_gets_one_error_with_the_cause(load, row, called):
    with pytest.raises(
        NamesError, match=f"is a table, with {called} .* line 1, .* only the column"
    ):
        load("\n".join(map(row.format, NAMES)))


def test_a_title_or_empty_cells_do_not_hide_a_table(load):
    with pytest.raises(NamesError, match=r"is a table.* line 3"):
        load("My pets\nada,\nbob,12\neve,\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bob\t12", "a tab"),
        ('"bob', "a double quote that it does not close"),
        ("b\x1bob", r"U\+001B"),
        ("zo\ufffd", "another encoding"),
    ],
)
def test_a_line_that_is_not_one_name_stops_the_loading_and_is_named(load, line, cause):
    with pytest.raises(NamesError, match=rf"Line 3 of .*my names\.txt.*{cause}"):
        load(f"ada\n\n{line}\neve\n")


@pytest.mark.parametrize("content", [b"PK\3\4\x14\0\0\0", rb"{\rtf1\ansi ada}", b"%PDF-1.7"])
def test_a_document_that_is_not_plain_text_is_refused_with_the_cure(load, content):
    with pytest.raises(NamesError, match=r"not plain text.*encoding UTF-8"):
        load(content)


@pytest.mark.parametrize("content", ["", "\ufeff", " \r\n\r\n"])
def test_a_file_without_names_says_so(load, content):
    with pytest.raises(NamesError, match="no names in it"):
        load(content)


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_path_that_cannot_be_read_gets_a_plain_message(tmp_path, name):
    with pytest.raises(UserError, match="Cannot read"):
        load_names(tmp_path / name)


def test_the_dinosaurs_are_distinct_and_use_the_whole_alphabet():
    names = load_names()
    assert len(names) == len(set(names)) == 1318
    assert set("".join(names)) == set(ascii_lowercase)


@pytest.mark.parametrize("final", [False, True])
@pytest.mark.parametrize("count", [2, 3, 20, 1318])
def test_a_split_loses_no_name_and_shares_none(count, final):
    names = load_names()[:count] * 2
    training, held_out = split_names(names, final=final)
    assert training
    assert held_out
    assert sorted(training + held_out) == sorted(names)
    assert not set(training) & set(held_out)
    assert split_names(names[::-1], final=final) == (training[::-1], held_out[::-1])


def test_one_name_cannot_be_split():
    with pytest.raises(NamesError, match="two different names"):
        split_names(["ada", "ada"])


def test_the_final_split_holds_out_other_names_and_the_default_stays():
    names = load_names()
    (_, tuned_on), (training, final) = split_names(names), split_names(names, final=True)
    assert tuned_on == [name for name in names if is_held_out(name, 10)]
    assert set(tuned_on) <= set(training)
    assert (len(tuned_on), len(final)) == (133, 146)
