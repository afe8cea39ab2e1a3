"""hearth bench and hearth info, and weights that do not fit in memory."""

import csv
import json
import resource

import gguf
import numpy as np
import pytest

from support.program import ROOT, hearth, output, refusal

MODELS = ROOT / "tests/fixtures/models"
LLAMA = MODELS / "llama/model.gguf"


def test_bench_runs_the_cross_product_under_llama_benchs_keys():
    text = output("bench", "-m", LLAMA, "-p", "8-32*2", "-n", 4, "-d", "0,40", "-r", 2, "-o", "json")
    results = json.loads(text)
    sizes = [(8, 0), (16, 0), (32, 0), (0, 4)]
    assert [(r["n_prompt"], r["n_gen"], r["n_depth"]) for r in results] == [
        (*s, d) for d in (0, 40) for s in sizes
    ]
    keys = (
        "build_commit model_filename model_type model_size model_n_params n_threads n_batch n_ubatch type_k"
    )
    keys += " type_v n_gpu_layers avg_ns stddev_ns avg_ts stddev_ts"
    assert set(keys.split()) <= set(results[0])


@pytest.mark.parametrize("model", ["gemma3", "qwen35moe"])
def test_the_rate_of_parallel_streams_is_their_total(model):
    text = output(
        "bench", "-m", MODELS / model, "-p", 0, "-n", 3, "-d", 33, "--parallel", 70, "-r", 1, "-o", "csv"
    )
    (result,) = csv.DictReader(text.splitlines())
    assert float(result["avg_ts"]) * float(result["avg_ns"]) / 1e9 == pytest.approx(3 * 70, rel=1e-3)


def test_bench_prints_a_table_and_a_profile():
    _, table, profile = hearth(
        "bench", "-m", LLAMA, "-p", 0, "-n", 0, "-pg", "5,2", "-d", 3, "-r", 1, "--profile"
    )
    assert "pp5+tg2 @ d3" in table.splitlines()[2]
    assert "attention" in profile


@pytest.mark.parametrize(
    "flag, value",
    [
        ("-p", "x"),
        ("-n", "4-2"),
        ("-d", "0-8*2"),
        ("--parallel", "0"),
        ("-r", "0"),
        ("-o", "sql"),
        ("-ctk", "q3"),
    ],
)
def test_bench_names_the_flag_that_is_wrong(flag, value):
    assert f"error: {flag} " in refusal("bench", "-m", LLAMA, flag, value)


def test_info_follows_the_flags():
    def info(*flags):
        return {
            line[:14].strip(): line[14:]
            for line in output("info", "-m", MODELS / "qwen3", *flags).splitlines()
        }

    stored, changed = info(), info("--quant", "q8_0", "-c", 64, "-ctk", "q4_0")
    assert stored["architecture"].startswith("qwen3,")
    assert stored["types"].startswith("BF16")
    assert changed["types"].startswith("Q8_0")
    assert changed["context"].startswith("64 tokens")
    assert changed["parameters"] == stored["parameters"]


def test_an_unknown_instruction_set_lists_the_known_ones(monkeypatch):
    monkeypatch.setenv("HEARTH_ISA", "mmx")
    assert "portable" in refusal("info", "-m", LLAMA)


def write_deep_llama(path, seed):
    """The tiny llama's first layer 64 times, with feed-forward layers of 200 MB in all."""
    source = gguf.GGUFReader(LLAMA)
    changes = {"llama.block_count": 64, "llama.feed_forward_length": 4096}
    out = gguf.GGUFWriter(path, "llama")
    for key, field in source.fields.items():
        if not key.startswith(("GGUF.", "general.")):
            out.add_key_value(key, changes.get(key, field.contents()), field.types[0])
    values = (np.random.default_rng(seed).random(4096 * 64, np.float32) - 0.5) / 8
    wide = {"ffn_gate": (4096, 64), "ffn_up": (4096, 64), "ffn_down": (64, 4096)}
    for tensor in source.tensors:
        if not tensor.name.startswith("blk."):
            out.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
        for layer in range(64 if tensor.name.startswith("blk.0.") else 0):
            name, kind = tensor.name.replace("0", str(layer)), tensor.name.split(".")[2]
            if kind in wide:
                out.add_tensor(name, values.reshape(wide[kind]))
            else:
                out.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def test_weights_larger_than_memory_run_from_a_file(tmp_path, monkeypatch):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (200 * 2**20, 200 * 2**20))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = tmp_path / "deep.gguf"
    run = ("run", "-m", model, "-t", 2, "--raw", "--temp", 0, "--ignore-eos", "-n", 16, "Hello")
    replies = []
    for seed in (1, 2):  # a changed model must not run from the old file
        write_deep_llama(model, seed)
        replies.append(output(*run))
        for packs in (True, False):
            status, reply, log = hearth(*run, preexec_fn=limit)
            assert (status, reply) == (0, replies[-1]), log
            assert "do not fit in memory" in log
            assert ("packing" in log) == packs
        assert len(list(tmp_path.glob("cache/hearth/packed/*/*.weights"))) == 1
    assert replies[0] != replies[1]
