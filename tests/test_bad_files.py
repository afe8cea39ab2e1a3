"""Damaged and unsupported models each give one message that names the cause. The cases are model-written."""

import json
import re
import resource
import shutil

import gguf
import numpy as np
import pytest

from support.program import ROOT, refusal
from support.scripted_model import write_scripted_model

CUT = "truncated|incomplete|too short|cut off"


def assert_refused(model, cause, *flags, **options):
    message = refusal("run", "--raw", "hi", "-n", 2, "-m", model, *flags, **options)
    assert re.search(cause, message.replace(str(model), ""), re.IGNORECASE), message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!doctype html><title>Sign in</title>", "web page|HTML"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "LFS"),
        (b"PK\x03\x04" + bytes(100), "GGUF"),
        (b"GGUF\x07\0\0\0" + bytes(100), "version"),
    ],
)
def test_a_file_of_another_kind(tmp_path, content, cause):
    (tmp_path / "m.gguf").write_bytes(content)
    assert_refused(tmp_path / "m.gguf", cause)


def test_a_download_that_stopped_anywhere(scripted):
    model = scripted("ok")
    whole = model.read_bytes()
    for length in (6, 20, 100, 1000, 5000, len(whole) // 2, len(whole) - 1):
        model.write_bytes(whole[:length])
        assert_refused(model, CUT)


def test_a_missing_shard(tmp_path):
    write_scripted_model(tmp_path / "m.gguf", ["ok"], shard_tensors=5)
    (tmp_path / "m-00003-of-00003.gguf").unlink()
    assert_refused(tmp_path / "m-00001-of-00003.gguf", "00003-of-00003.gguf is missing")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("general.architecture", "othernet", "othernet"),
        ("llama.block_count", 2, r"blk\.1\."),
        ("llama.block_count", 5000, "block_count|layers"),
        ("llama.embedding_length", "wide", "embedding_length"),
        ("llama.feed_forward_length", 64, "ffn_"),
        ("llama.attention.head_count_kv", 0, "head"),
        ("tokenizer.ggml.pre", "unheard-of", "unheard-of"),
        ("general.sampling.temp", "warm", "general.sampling.temp"),
    ],
)
def test_a_wrong_key(scripted, key, value, cause):
    def edit(out):
        (out.add_string if isinstance(value, str) else out.add_uint32)(key, value)

    assert_refused(scripted("ok", edit=edit), cause)


@pytest.mark.parametrize("name", ["token_embd", "blk.0.ffn_down", "output_norm", "output"])
def test_weights_that_are_not_numbers(scripted, name):
    model = scripted("ok")
    data = next(t for t in gguf.GGUFReader(model, "r+").tensors if t.name == f"{name}.weight").data
    data[..., 0] = np.nan
    data.flush()
    assert_refused(model, "NaN")


def test_too_little_memory(scripted):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))

    assert_refused(scripted("ok", context=10**8), "memory", "-c", 10**8, preexec_fn=limit)


@pytest.fixture
def checkpoint(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/models/llama", tmp_path / "a checkpoint")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_checkpoint_with_a_file_cut_or_missing(checkpoint, name):
    file = checkpoint / name
    file.write_bytes(file.read_bytes()[:-20])
    assert_refused(checkpoint, name)
    file.unlink()
    assert_refused(checkpoint, name.removeprefix("model."))


def test_a_checkpoint_of_an_unknown_architecture(checkpoint):
    file = checkpoint / "config.json"
    unknown = {"model_type": "othernet", "architectures": ["OtherNetForCausalLM"]}
    file.write_text(json.dumps(json.loads(file.read_text()) | unknown))
    assert_refused(checkpoint, "othernet")
