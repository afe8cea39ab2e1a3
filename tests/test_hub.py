"""Finding and downloading models, against a mock hub."""

import os
import subprocess
from pathlib import Path

import pytest

# By name, so that the library reads its settings now, and not while a test points them at the mock.
from huggingface_hub import hf_hub_download, scan_cache_dir

from support.mock_hub import REPOSITORY, MockHub
from support.program import PATIENCE, ROOT, Terminal, command, hearth, output, refusal
from support.scripted_model import write_scripted_model

FILE = "m-Q4_K_M.gguf"
RUN = ("run", "hi", "-m", REPOSITORY)


@pytest.fixture
def hub(monkeypatch, scripted):
    server = MockHub()
    server.files = {"README.md": b"#", "m-BF16.gguf": scripted("brain").read_bytes(), "mmproj-F16.gguf": b"?"}
    server.files |= {
        FILE: scripted("four").read_bytes(),
        "sub folder/m#-F16.gguf": scripted("half").read_bytes(),
    }
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    yield server
    server.stop()


@pytest.fixture
def cache():
    return Path(os.environ["HF_HOME"], "hub")


def blobs(cache):
    return sorted(path.name for path in cache.glob("models--owner--repo/blobs/*"))


def test_downloads_the_chosen_file_once(hub):
    assert output(*RUN) == "four\n"
    assert output("run", "hi", "-hf", REPOSITORY + ":f16") == "half\n"
    assert output("run", "hi", "-hf", REPOSITORY + ":f16", "-hff", "m-BF16.gguf") == "brain\n"
    assert len(hub.downloads()) == 3

    hub.requests.clear()
    assert output(*RUN) == "four\n"
    assert output("run", "hi", "-m", REPOSITORY + ":F16") == "half\n"
    assert hub.requests == []


def test_a_cached_quant_stands_in_for_the_default_only_without_the_hub(hub):
    output("run", "hi", "-m", REPOSITORY + ":BF16")
    assert output(*RUN, "--offline") == "brain\n"
    assert output(*RUN) == "four\n"


def test_falls_back_to_the_cache_when_the_hub_refuses(hub):
    output("run", "hi", "-m", REPOSITORY + ":BF16")
    hub.token = "now private"
    status, out, err = hearth(*RUN)
    assert (status, out) == (0, "brain\n")
    assert "using the cached" in err


def test_offline_asks_nobody(hub, monkeypatch):
    assert "not in the cache" in refusal(*RUN, "--offline")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "offline" in refusal(*RUN)
    assert hub.requests == []


def test_removing_the_ref_updates_the_model(hub, cache, scripted):
    output(*RUN)
    hub.files[FILE] = scripted("newer").read_bytes()
    assert output(*RUN) == "four\n"
    (cache / "models--owner--repo/refs/main").unlink()
    assert output(*RUN) == "newer\n"
    assert output(*RUN, "--offline") == "newer\n"


def test_huggingface_hub_reads_what_hearth_wrote(hub, cache):
    output(*RUN)
    path = hf_hub_download(REPOSITORY, FILE, cache_dir=cache, local_files_only=True)
    assert Path(path).read_bytes() == hub.files[FILE]
    scan = scan_cache_dir(cache)
    assert scan.warnings == []
    assert [repo.refs["main"].commit_hash for repo in scan.repos] == [hub.commit]


def test_hearth_reads_what_huggingface_hub_wrote(hub, cache):
    hf_hub_download(REPOSITORY, FILE, cache_dir=cache, endpoint=hub.url, token=False)
    hub.requests.clear()
    assert output(*RUN) == "four\n"
    assert hub.requests == []


def test_the_first_cache_variable_wins(hub, monkeypatch, tmp_path):
    for name in ("HUGGINGFACE_HUB_CACHE", "HF_HUB_CACHE", "LLAMA_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name))
        output(*RUN)
        assert blobs(tmp_path / name) == [hub.oid(FILE)]


def test_fetches_every_shard_and_mends_a_lost_one(hub, cache, tmp_path):
    write_scripted_model(tmp_path / "s-Q6_K.gguf", ["shards"], shard_tensors=5)
    shards = {f"Q6_K/{path.name}": path.read_bytes() for path in sorted(tmp_path.glob("s-*"))}
    hub.files |= shards
    assert output("run", "hi", "-m", REPOSITORY + ":Q6_K") == "shards\n"
    (cache / "models--owner--repo/blobs" / hub.oid(list(shards)[1])).unlink()
    assert output("run", "hi", "-m", REPOSITORY + ":Q6_K") == "shards\n"
    assert len(hub.downloads()) == len(shards) + 1 == 4


def test_a_checkpoint_loads_with_its_quant_and_tokenizes_without_weights(hub):
    folder = ROOT / "tests/fixtures/models/llama"
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()} | {"pytorch_model.bin": b"?"}
    assert output("tokenize", "-m", REPOSITORY, "--ids", "hi") == output(
        "tokenize", "-m", folder, "--ids", "hi"
    )
    assert "Q8_0" in refusal("run", "hi", "-m", REPOSITORY + ":Q9")
    assert not any(request.path.endswith(".safetensors") for request in hub.downloads())

    flags = ("run", "--raw", "hi", "-n", 30, "--temp", 0, "--ignore-eos", "-m")
    assert output(*flags, REPOSITORY + ":Q4_0") == output(*flags, folder, "--quant", "Q4_0")
    assert not any(request.path.endswith(".bin") for request in hub.downloads())


def test_goes_on_after_broken_connections(hub):
    hub.bytes_per_answer = 20_000
    assert output(*RUN) == "four\n"
    assert [request.first_byte for request in hub.downloads()] == list(range(0, len(hub.files[FILE]), 20_000))


@pytest.mark.parametrize("ignores_ranges", [False, True])
def test_resumes_in_the_next_run(hub, cache, ignores_ranges):
    hub.stop_at = 5000
    assert "again to resume" in refusal(*RUN)
    assert "not in the cache" in refusal(*RUN, "--offline")
    hub.requests.clear()
    hub.stop_at, hub.ignores_ranges = None, ignores_ranges
    assert output(*RUN) == "four\n"
    assert [request.first_byte for request in hub.downloads()] == ([5000, 0] if ignores_ranges else [5000])
    assert blobs(cache) == [hub.oid(FILE)]


def test_replaces_a_damaged_partial_file(hub, cache):
    partial = cache / "models--owner--repo/blobs" / f"{hub.oid(FILE)}.downloadInProgress"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(bytes(5000))
    assert output(*RUN) == "four\n"


def test_keeps_nothing_with_a_wrong_checksum_or_size(hub, cache):
    hub.served[FILE] = hub.files[FILE] + b"!"
    assert "more bytes" in refusal(*RUN)
    hub.served[FILE] = hub.files[FILE][:-1] + b"!"
    assert "checksum" in refusal(*RUN)
    assert blobs(cache) == []


def test_two_processes_share_one_download(hub):
    hub.open.clear()
    reading, writing = os.pipe()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": writing}
    processes = [subprocess.Popen(command(*RUN), **streams) for _ in range(2)]
    os.close(writing)
    with open(reading) as errors:
        assert "waiting for another download" in errors.readline()
        hub.open.set()
        assert [process.communicate(timeout=PATIENCE)[0] for process in processes] == [b"four\n"] * 2
    assert len(hub.downloads()) == 1


def test_the_token_goes_to_the_hub_and_nowhere_else(hub, monkeypatch):
    hub.token, hub.storage = "secret", MockHub()
    hub.storage.files = hub.files
    assert "set HF_TOKEN" in refusal(*RUN)
    assert "wrong" not in refusal(*RUN, "-hft", "wrong")

    stored = Path(os.environ["HF_HOME"], "token")
    stored.parent.mkdir()
    stored.write_bytes(b"secret\r\n")
    assert output(*RUN) == "four\n"
    stored.unlink()
    monkeypatch.setenv("HF_TOKEN", "secret")
    assert output("run", "hi", "-m", REPOSITORY + ":F16") == "half\n"
    hub.storage.stop()
    assert [request.authorization for request in hub.storage.requests] == [None, None]


def test_names_from_the_server_stay_inside_the_cache(hub, tmp_path):
    hub.files = {name: hub.files[FILE] for name in ("../../../../../out.gguf", f"{tmp_path}/out.gguf")}
    assert "neither a GGUF" in refusal(*RUN)
    hub.files, hub.listed_oid = {FILE: b"?"}, "../../../../out.gguf"
    assert "no valid checksum" in refusal(*RUN)
    assert hub.downloads() == []
    assert list(tmp_path.rglob("out.gguf*")) == []


def test_shows_a_bar_only_on_a_terminal(hub):
    hub.files = {name: data + bytes(10**7) for name, data in hub.files.items() if name.startswith("m-")}
    with Terminal(*RUN) as terminal:
        terminal.until(r"downloading m-Q4_K_M.gguf \(10 MB\).*\r\[=+\] 100%.*four")
    assert (
        hearth("run", "hi", "-m", REPOSITORY + ":BF16")[2]
        == "hearth: info: downloading m-BF16.gguf (10 MB)\n"
    )


def test_an_unknown_quant_lists_the_models(hub):
    message = refusal("run", "hi", "-m", REPOSITORY + ":Q2_K")
    assert FILE in message and "mmproj" not in message


@pytest.mark.parametrize(
    "name", ["typo.gguf", "elsewhere/typo.gguf", "models/typo", "./a/b", "/a/b", "a/b/c"]
)
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, name):
    (tmp_path / "models").mkdir()
    assert f"{name}: no such file" in refusal("run", "hi", "-m", name, cwd=tmp_path)
    assert hub.requests == []


def test_a_name_that_is_neither_says_both(hub):
    message = refusal("run", "hi", "-m", "modles/typo")
    assert "no such file" in message and "HTTP 404" in message
