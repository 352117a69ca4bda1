"""A list of names loads as people really save it, and no name is dropped without a message."""

import unicodedata
from string import ascii_lowercase

import pytest

from grader.base.errors import UserError
from grader.data.names import NamesError, load_names, split_names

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
    "all at once": "\ufeff "
    + unicodedata.normalize("NFD", TEXT.upper()).replace("\n", " \r\n\r\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_names(load, form):
    assert load(SAVED[form]) == NAMES


def test_repeats_digits_and_other_scripts_are_all_kept(load):
    names = ["ada", "r2-d2", "ada", "#1", "x", "иван", "山田", "علی\u200cرضا"]
    assert load("\n".join(names)) == names


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bob,12", "a comma"),
        ("bob;12", "a semicolon"),
        ("bob\t12", "a tab"),
        ('"bob"', "a double quote"),
        ("b\u200bob", r"U\+200B"),
        ("zo\ufffd", "another encoding"),
    ],
)
def test_a_line_that_is_not_one_name_stops_the_loading_and_is_named(load, line, cause):
    with pytest.raises(NamesError, match=rf"Line 3 of .*my names\.txt.*{cause}"):
        load(f"ada\n\n{line}\neve\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", ["zoë\nada\n", "ada\nrené"])
def test_another_encoding_is_refused_with_the_cure(load, encoding, text):
    with pytest.raises(NamesError, match="encoding UTF-8"):
        load(text.encode(encoding))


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


@pytest.mark.parametrize("count", [2, 3, 20, 1318])
def test_a_split_loses_no_name_and_shares_none(count):
    names = load_names()[:count] * 2
    training, held_out = split_names(names)
    assert training
    assert held_out
    assert sorted(training + held_out) == sorted(names)
    assert not set(training) & set(held_out)
    assert split_names(names[::-1]) == (training[::-1], held_out[::-1])


def test_one_name_cannot_be_split():
    with pytest.raises(NamesError, match="two different names"):
        split_names(["ada", "ada"])
