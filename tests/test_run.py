"""`hearth run` with a prompt. The cases are model-written."""

import subprocess

import pytest

from support.program import Terminal, command, hearth, output, refusal
from support.scripted_model import FIRST_PIECE, THINKING

# Refuses every conversation but the probes, and quotes it: a test can then read what the model would get.
QUOTING = (
    "{% if 'QUOTE' in messages[-1].content %}"
    "{{ raise_exception([messages | map(attribute='content') | list, mood | default(none)] | tojson) }}"
    "{% endif %}{% for m in messages %}{{ m.role }}:{{ m.content }}<|im_end|>{% endfor %}"
)


def test_stdout_holds_the_reply_and_nothing_else(scripted):
    model = scripted("Hello", " wörld")
    assert hearth("run", "-m", model, "two", "words") == (0, "Hello wörld\n", "")
    assert hearth("run", "-m", model, piped=b"hi\n") == (0, "Hello wörld\n", "")
    assert hearth("run", "-m", model, "--raw", "-p", "hi") == (0, "Hello wörld\n", "")


def test_the_prompt_joins_pipe_file_and_arguments_however_they_were_saved(scripted, tmp_path):
    (tmp_path / "a file").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    (tmp_path / "system").write_bytes(b"be brief\r\n")
    flags = ("-f", tmp_path / "a file", "-sysf", tmp_path / "system", "--chat-template-kwargs", '{"mood": 3}')
    message = refusal("run", "-m", scripted("ok", template=QUOTING), *flags, "QUOTE", "me", piped=b"piped\n")
    assert r'[["be brief", "piped\n\none\ntwo\n\nQUOTE me"], 3]' in message


def test_limits_and_stop_strings_end_the_reply(scripted):
    run = ("run", "hi", "-m", scripted("42 E", "ND", " xx"))
    assert output(*run, "-n", 2) == "42 END\n"
    assert output(*run, "-n", 0) == ""
    assert output(*run, "-r", "never", "--stop", "END") == "42 \n"
    assert output(*run, "--stop", "xxx") == "42 END xx\n"
    assert output(*run, "--ignore-eos", "-n", 5, "--temp", 0).startswith("42 END xx42")


def test_reasoning_goes_to_stderr_and_ignores_stop_strings(scripted):
    model = scripted("<think>", "finish with END", "</think>", "42 END x", template=THINKING)
    status, out, err = hearth("run", "hi", "-m", model, "--stop", "END")
    assert (status, out) == (0, "42 \n")
    assert "finish with END" in err and "\x1b" not in err
    assert hearth("run", "hi", "-m", model, "--reasoning", "off") == (0, "42 END x\n", "")


def test_a_seed_fixes_the_reply(scripted):
    run = (
        "run",
        "hi",
        "-m",
        scripted("ok"),
        "--temp",
        100,
        "--min-p",
        0,
        "--top-p",
        1,
        "-n",
        30,
        "--ignore-eos",
    )
    assert output(*run, "--seed", 1, "-t", 1) == output(*run, "-s", 1, "-t", 2) != output(*run, "--seed", 2)
    assert output(*run) != output(*run)


def test_flags_beat_the_models_own_sampling(scripted):
    def chaos(out):
        out.add_sampling_temp(100)
        out.add_sampling_top_p(1)
        out.add_sampling_min_p(0)

    run = ("run", "hi", "-m", scripted("calm", " reply", edit=chaos), "--seed", 1, "-n", 9)
    assert output(*run) != "calm reply\n"
    for flag in (("--temp", 0), ("--top_k", 1), ("--top-p", 0.5), ("--min-p", 0.5)):
        assert output(*run, *flag) == "calm reply\n"


def test_logit_bias_and_penalties(scripted):
    run = ("run", "--raw", "A", "-m", scripted("ok"), "--temp", 0, "-n", 3)
    assert output(*run, "-l", "66+100") == "BBB\n"
    assert output(*run, "-l", f"{FIRST_PIECE}-inf", "-l", "67+1") == "CCC\n"
    assert output(*run, "-l", "65+100", "-l", "66+99", "--frequency-penalty", 50) == "BAB\n"


def test_the_context_holds_all_but_one_token_of_prompt(scripted):
    run = ("run", "--raw", "-m", scripted("one", " two", " three"), "-c", 256)
    assert "256 tokens, which with a reply exceeds the available context size" in refusal(*run, "x" * 256)
    for length, reply in ((255, "one\n"), (254, "one two\n")):
        status, out, err = hearth(*run, "x" * length)
        assert (status, out) == (0, reply)
        assert "cut off" in err
    assert hearth(*run, "x" * 252) == (0, "one two three\n", "")


def test_a_tokenizers_own_leading_space_is_not_part_of_an_answer(scripted):
    def sentencepiece(out):
        out.add_tokenizer_model("llama")
        out.add_add_space_prefix(True)
        out.add_unk_token_id(0)
        tokens = out.kv_data[0]["tokenizer.ggml.tokens"].value
        out.add_token_list([token.replace("Ġ", "▁") for token in tokens])
        out.add_token_scores([0.0] * len(tokens))

    run = ("run", "hi", "-m", scripted(" Hello", " there", edit=sentencepiece))
    assert output(*run) == "Hello there\n"
    assert output(*run, "--raw") == " Hello there\n"


def test_a_prompt_longer_than_a_step(scripted):
    assert output("run", "-m", scripted("ok", context=4096), piped=b"word " * 500) == "ok\n"


def test_a_model_without_a_template(scripted, tmp_path):
    model = scripted("ok", template=None)
    status, out, err = hearth("run", "hi", "-m", model)
    assert (status, out) == (0, "ok\n")
    assert "no chat template" in err
    assert "--chat-template-file" in refusal("run", "hi", "-m", model, "-sys", "be brief")
    (tmp_path / "t.jinja").write_text(QUOTING)
    assert '"QUOTE"' in refusal("run", "QUOTE", "-m", model, "--chat-template-file", tmp_path / "t.jinja")


def test_raw_needs_no_working_template(scripted):
    model = scripted("ok", template="{% if %}")
    assert "line 1" in refusal("run", "hi", "-m", model)
    assert output("run", "hi", "-m", model, "--raw") == "ok\n"


def test_only_a_pipe_gets_the_models_control_characters(scripted):
    text = "a\x1b]0;title\x07b\x9b2Jc\rd"
    run = ("run", "hi", "-m", scripted(text))
    assert output(*run) == text + "\n"
    with Terminal(*run) as terminal:
        assert terminal.until("\n") == "a␛]0;title␇b\ufffd2Jcd\r\n"


def test_a_full_disk_is_an_error(scripted):
    with open("/dev/full", "w") as full:
        run = command("run", "hi", "-m", scripted("ok"))
        result = subprocess.run(run, input=b"", stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "piped", "cause"),
    [
        ((), b" \n", "the prompt is empty"),
        (("--raw", "-p", ""), b"", "the prompt is empty"),
        ((), "hi".encode("utf-16"), "not UTF-8"),
        ((), "a\ncafé".encode("latin-1"), "line 2 has the byte 0xE9"),
        (("-f", "absent.txt"), b"", "absent.txt: No such file"),
        (("-sysf", "/dev/null"), b"hi", "/dev/null is empty"),
        (("--chat-template-file", "/dev/null"), b"hi", "/dev/null is empty"),
        (("-f", "/dev/zero"), b"", "longer than the limit"),
        (("--top-p", 95), b"hi", "top_p"),
        (("-l", "5"), b"hi", "--logit-bias"),
        (("-l", "9999+1"), b"hi", "token 9999"),
        (("-n", -5), b"hi", "-n must"),
        (("-c", -5), b"hi", "-c must"),
        (("--quant", "Q9"), b"hi", "Q8_0"),
        (("--reasoning", "maybe"), b"hi", "on, off or auto"),
        (("--chat-template-kwargs", "[]"), b"hi", "JSON object"),
        (("--raw", "-sys", "be brief"), b"hi", "--raw"),
        (("--stop", "x" * 4097), b"hi", "4096"),
        (("--stop", "x") * 257, b"hi", "256"),
    ],
)
def test_bad_input_is_one_message(scripted, arguments, piped, cause):
    assert cause in refusal("run", "-m", scripted("ok"), *arguments, piped=piped)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(5))
def test_the_default_model_knows_the_capital_of_france(seed):
    assert "Paris" in output("run", "What is the capital of France?", "--seed", seed, timeout=1800)
