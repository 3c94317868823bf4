import contextlib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.config.load import load_config
from mlagents_tf.config.readers.documents import MAX_BYTES, parse_yaml, read_document
from mlagents_tf.core.errors import ConfigError, InputError

TEXT = "# Größe\n迷路 agent:\n  max_steps: 5e5\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_any_encoding_and_line_end_reads_like_the_clean_file(write, encoding, line_end):
    path = write(TEXT.replace("\n", line_end).encode(encoding))

    assert read_document(path) == {"迷路 agent": {"max_steps": "5e5"}}


def test_a_windows_code_page_is_read_with_a_warning(write, caplog):
    assert read_document(write("Bär: 1".encode("cp1252"))) == {"Bär": "1"}
    assert "Windows-1252" in caplog.text


def test_indentation_copied_from_a_web_page_still_nests(write):
    assert read_document(write("a:\n\xa0\xa0b:\xa01\n")) == {"a": {"b": "1"}}


@pytest.mark.parametrize("ending", ["", ","])
def test_json_may_hold_tabs_infinity_and_a_trailing_comma(write, ending):
    path = write('{\n\t"a" :\t[1, Infinity]' + ending + "\n}", "c.json")

    assert read_document(path) == {"a": ["1", "Infinity"]}


@pytest.mark.parametrize("text", ["a: 1\na: 2\n", '{"a": 1, "a": 2}'])
def test_a_duplicate_key_warns_and_the_last_counts(write, caplog, text):
    assert read_document(write(text)) == {"a": "2"}
    assert "The last one counts" in caplog.text


def test_names_that_yaml_would_convert_stay_as_written():
    assert list(parse_yaml("No: 1\n007: 1\n1.10: 1\nnull: 1", "f")) == ["No", "007", "1.10", "null"]


def test_merge_keys_yield_to_own_keys_and_to_earlier_merges(caplog):
    document = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "f")

    assert document["c"] == {"x": "3", "y": "1", "z": "2"}
    assert not caplog.text


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
REFUSED = {
    "larger than": "#" * (MAX_BYTES + 1),
    "levels deep": "[" * 100_000,
    "more than 32 levels": '{"a":' * 100_000,
    "more than 100,000 values": BOMB,
    "more than 1,000 keys": "".join(f"k{n}: 1\n" for n in range(1001)),
    "no finished &a": "a: &a [*a]",
    "has the tag": "a: !!python/name:builtins.len ''",
    "line 2 .* not tabs": "a:\n\tb: 1",
    "2 YAML documents": "a: 1\n---\nb: 1",
    "not a text file": b"\x89PNG\x00\xff\xfe\x01",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(write, message):
    with pytest.raises(ConfigError, match=f"config.yaml: .*{message}"):
        read_document(write(REFUSED[message]))


words = st.text(st.characters(categories=["L", "N", "P"]) | st.just(" "), max_size=8)
trees = st.recursive(words, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=10)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.dictionaries(words, trees, max_size=3))
def test_what_yaml_or_json_writes_is_read_back(tree):
    assert parse_yaml(yaml.safe_dump(tree, allow_unicode=True), "f") == tree
    assert parse_yaml(json.dumps(tree, ensure_ascii=False), "f") == tree


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("a1 \n\t:-[]{},&*!<?|>'\"#%\x00\ud800", max_size=30))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(ConfigError):
        assert isinstance(parse_yaml(text, "f"), dict | list | str | None)


@pytest.mark.parametrize(
    ("argument", "name"), [("path", "a.yaml"), ("sampler", "a.yaml"), ("curriculum", "A.json")]
)
def test_a_git_lfs_pointer_is_named_as_such(write, argument, name):
    pointer = write(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n", name)

    with pytest.raises(InputError, match=f"{name} is a Git LFS pointer"):
        load_config(**{argument: pointer})


def test_tabs_between_values_and_a_reused_anchor_are_valid_yaml():
    assert parse_yaml("a:\t&x 1\t# one\nb: &x 2\nc: *x\n---\n", "f") == {"a": "1", "b": "2", "c": "2"}
