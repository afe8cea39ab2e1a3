"""The flags for drafts and the cache, and `hearth bench --replay`. The cases are model-written."""

import json

import pytest

from support.program import ROOT, hearth, output, refusal
from support.server import Server

MODELS = ROOT / "tests" / "fixtures" / "models"
HYBRID = MODELS / "qwen35" / "model.gguf"
RUN = ("run", "-m", HYBRID, "--raw", "-p", "one two three " * 20, "-n", 200, "--seed", 1, "--ignore-eos")


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--spec-type", "ngram-mod,ngram-map-k4v", "--draft-max", 4, "--draft-min", 2),
        ("--spec-type", "draft-mtp"),
        ("-md", MODELS / "llama"),
        ("--spec-default", "--cache-ram", 0),
    ],
)
def test_no_way_of_drafting_changes_the_reply(flags):
    assert output(*RUN, *flags) == output(*RUN, "--spec-type", "none")


def test_the_server_reports_each_source():
    # The one token that may be drawn soon repeats, so the map is always right.
    body = {"prompt": "hello", "n_predict": 300, "logit_bias": [[70, 100]]}
    with Server("-m", MODELS / "llama") as server:
        timings = server.ok("/completion", body)["timings"]
        counts = timings["draft_sources"]["ngram-map"]
        assert counts["drafted"] == counts["accepted"] == timings["draft_n_accepted"] > 0
        assert f'accepted_total{{source="ngram-map"}} {counts["accepted"]}' in server.ok("/metrics")


def test_bad_values_are_refused_by_name(tmp_path):
    (tmp_path / "file").touch()
    assert "--spec-type" in refusal(*RUN, "--spec-type", "eagle")
    assert "--spec-draft-n-max" in refusal(*RUN, "--draft-max", -1)
    assert "--cache-ram" in refusal(*RUN, "--cache-ram", -2)
    assert "cannot write" in refusal(*RUN, "--cache-dir", tmp_path / "file" / "cache")


def test_a_cache_folder_serves_the_next_run_but_not_other_weights(tmp_path):
    flags = ("--cache-dir", tmp_path / "my cache")
    first = hearth(*RUN, *flags)
    second = hearth(*RUN, *flags)
    assert second[:2] == first[:2] == (0, output(*RUN))
    assert ["restored" in run[2] for run in (first, second)] == [False, True]
    assert "restored" not in hearth(*RUN, *flags, "--quant", "Q8_0")[2]


def test_a_replay_drafts_a_copy_but_cannot_foresee_new_text(tmp_path):
    traces = [
        {"name": "copy", "prompt": list(range(100)), "reply": list(range(100))},
        {"name": "new", "prompt": "hello", "reply": list(range(100, 200))},
    ]
    path = tmp_path / "traces.jsonl"
    path.write_text("\ufeff" + "".join(json.dumps(trace) + "\r\n\r\n" for trace in traces))
    lines = output("bench", "-m", HYBRID, "--replay", path, "-o", "jsonl").splitlines()
    copy, new, total = map(json.loads, lines)
    assert copy["draft_n"] == copy["draft_n_accepted"] > 0
    assert new["draft_n"] == 0
    assert (total["test"], total["n_gen"]) == ("replay", 198)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no replies"),
        ("[1]", "needs `prompt`"),
        ('{"prompt": [1], "reply": [-1]}', "not a token id"),
        ('{"prompt": [1], "reply": [9999, 1]}', "outside the model's vocabulary"),
    ],
)
def test_a_bad_replay_file_is_refused(tmp_path, text, words):
    (tmp_path / "traces.jsonl").write_text(text)
    assert words in refusal("bench", "-m", HYBRID, "--replay", tmp_path / "traces.jsonl")
