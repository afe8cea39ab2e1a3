"""hearth tokenize and hearth detokenize."""

import json
import pydoc_data.topics
import random
import subprocess
from pathlib import Path

import pytest

from support.program import ROOT, command, output, refusal

FIXTURES = ROOT / "tests/fixtures/tokenizers"
MODEL = FIXTURES / "sentencepiece.gguf"


def ids(*arguments, model=MODEL, **options):
    return json.loads(output("tokenize", "-m", model, "--ids", *arguments, **options))


def test_text_comes_from_an_argument_a_file_or_a_pipe(tmp_path):
    text, expected = json.loads((FIXTURES / "sentencepiece.json").read_text())["cases"][7]
    (tmp_path / "a text").write_text(text)
    assert ids(text) == ids("-f", tmp_path / "a text") == ids(piped=text.encode()) == expected
    assert ids("--no-bos", text) == expected[1:]
    assert ids("--no-bos", "") == []


def test_control_tokens_are_parsed_unless_that_is_turned_off():
    assert ids("--no-bos", "</s>") == [2]
    assert 2 not in ids("--no-parse-special", "</s>")


def test_the_listing_has_one_line_for_each_token():
    lines = output("tokenize", "-m", MODEL, piped=b"\n\x1b\xff'").splitlines()
    assert [line.split(" -> ")[1] for line in lines] == [
        "'<s>'",
        "' '",
        r"'\n'",
        r"'\x1B'",
        r"'\xFF'",
        r"'\''",
    ]


@pytest.mark.parametrize("form", [[], ["--ids"]])
@pytest.mark.parametrize("model", [MODEL, FIXTURES / "byte_level"])
def test_detokenize_gives_back_every_byte(model, form):
    text = b"\xef\xbb\xbf  the cat 12 -> [3]\r\n\0\xff\\n</s> " + "天气\n".encode()
    tokens = output("tokenize", "-m", model, "--no-bos", *form, piped=text)
    assert subprocess.check_output(command("detokenize", "-m", model), input=tokens.encode()) == text


def test_detokenize_takes_ids_as_arguments():
    tokens = ids("the cat")
    assert output("detokenize", "-m", MODEL, *tokens) == "<s>the cat"
    assert output("detokenize", "-m", MODEL, json.dumps(tokens)) == "<s>the cat"
    assert output("detokenize", "-m", MODEL, "[]") == ""


def test_bad_input_is_refused(tmp_path):
    assert "not both" in refusal("tokenize", "-m", MODEL, "text", "-f", MODEL)
    assert "absent" in refusal("tokenize", "-m", MODEL, "-f", tmp_path / "absent")
    for word in ["450", "-1", "1.5", "cat", "9" * 30]:
        assert f"'{word}' is not a token id" in refusal("detokenize", "-m", MODEL, piped=word.encode())


def mixed_text():
    """5 MB of Python's own code and manual, with random Chinese, Japanese and Korean between."""
    generator = random.Random(1)
    scripts = [*range(0x4E00, 0x5200), *range(0x3041, 0x3097), *range(0xAC00, 0xAC40), *[0x3002] * 100]
    sources = [path.read_text() for path in sorted(Path(json.__file__).parents[1].glob("*.py"))]
    parts = [*pydoc_data.topics.topics.values(), *sources]
    text = "".join(part + "".join(map(chr, generator.choices(scripts, k=2000))) for part in parts)
    return text.encode()[:5_000_000].decode(errors="ignore")


@pytest.mark.full
@pytest.mark.parametrize(
    "repository",
    ["HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small", "google-bert/bert-base-uncased"],
)
def test_ids_equal_hugging_faces_on_mixed_text(repository):
    from tokenizers import Tokenizer

    text = mixed_text()
    assert (
        ids(model=repository, piped=text.encode()) == Tokenizer.from_pretrained(repository).encode(text).ids
    )
