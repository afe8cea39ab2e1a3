"""`hearth run` on a terminal. The scripted model reads a token for each byte, so counts show what it got."""

import re
from contextlib import ExitStack

import pytest

from support.program import PATIENCE, Terminal
from support.scripted_model import THINKING

CTRL_C, CTRL_D, UP, LEFT = "\x03", "\x04", "\x1b[A", "\x1b[D"
TURN = len("[user\n]\n[assistant\n")  # the tokens that the template puts around a first message


@pytest.fixture
def chat():
    with ExitStack() as stack:

        def start(model, *flags):
            terminal = stack.enter_context(Terminal("run", "-m", model, *flags))
            terminal.until_prompt()
            return terminal

        yield start


def counts(screen):
    """Of the speed line: the prompt tokens that were read, and all tokens in the context."""
    return tuple(map(int, re.search(r"\[prompt (\d+) .* context (\d+)/", screen).groups()))


def test_a_turn_reads_only_what_is_new_and_clear_forgets(chat, scripted):
    terminal = chat(scripted("Hello"))
    first = terminal.say("hi")
    assert "Hello" in first and counts(first) == (TURN + 2, TURN + 4)
    read, context = counts(terminal.say("more"))
    assert (read, context) == (len("Hello]\n") + TURN + 4, TURN + 2 + read + 2)
    assert counts(terminal.say("/regen")) == (1, context)
    terminal.say("/clear")
    assert "no reply to draw again" in terminal.say("/regen")
    assert counts(terminal.say("hi"))[1] == TURN + 4
    terminal.type("/exit\r")
    assert terminal.process.wait(PATIENCE) == 0


def test_regen_draws_another_reply_even_with_a_seed(chat, scripted):
    terminal = chat(scripted("ok"), "--seed", 1, "--temp", 100, "--min-p", 0, "--top-p", 1, "-n", 30)
    replies = [terminal.say(line).split("\x1b[?2004l")[1].split("[prompt")[0] for line in ("hi", "/regen")]
    assert replies[0] != replies[1]


def test_editing_history_pastes_and_continued_lines(chat, scripted, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    terminal = chat(scripted("ok"))

    def message_bytes(keys):
        terminal.say("/clear")
        return counts(terminal.say(keys))[1] - TURN - 2

    assert message_bytes("ü€" + LEFT + "\x7fx") == len("x€".encode())
    assert message_bytes(UP * 2) == len("x€".encode())
    assert message_bytes("\x1b[200~one\r\ttwo\r/exit\x1b[201~!") == len("one\n\ttwo\n/exit!")
    terminal.say("/clear")
    terminal.type("one\\\r")
    terminal.until(r"\x1b\[\?2004h\. ")
    assert counts(terminal.say("two"))[1] - TURN - 2 == len("one\ntwo")


def test_commands_and_messages_that_look_like_them(chat, scripted):
    terminal = chat(scripted("Hello"))
    assert "/regen" in terminal.say("/help")
    assert "no command /halp" in terminal.say("/halp")
    assert "Hello" in terminal.say("/etc/hosts is what?")


def test_read_adds_a_file_and_a_failure_loses_nothing(chat, scripted, tmp_path):
    (tmp_path / "my notes").write_text("12345\n")
    (tmp_path / "long").write_text("x" * 1000)
    terminal = chat(scripted("ok"))
    assert "No such file" in terminal.say("/read absent")
    terminal.say(f"/read '{tmp_path}/my notes' ")
    read, context = counts(terminal.say("hi"))
    assert read == TURN + len("File my notes:\n12345\n\nhi")

    terminal.say(f"/read {tmp_path}/long")
    assert "exceeds the available context size" in terminal.say("hi")
    assert counts(terminal.say("/regen")) == (1, context)
    assert "ok" in terminal.say("hi")


def test_ctrl_c_stops_a_reply_then_a_line_then_the_chat(chat, scripted):
    terminal = chat(scripted("again", context=1_000_000), "--ignore-eos", "--temp", 0)
    terminal.type("hi\r")
    terminal.until("again")
    terminal.type(CTRL_C)
    assert "[stopped]" in terminal.until_prompt()

    terminal.type("unsent")
    terminal.until("unsent")
    terminal.wait_until_idle()
    terminal.type(CTRL_C)
    assert "again, or Ctrl-D" not in terminal.until_prompt()
    terminal.type(CTRL_C)
    assert "again, or Ctrl-D" in terminal.until_prompt()
    terminal.type(CTRL_C)
    assert terminal.process.wait(PATIENCE) == 0


def test_reasoning_is_dimmed_unless_colour_is_off(chat, scripted, monkeypatch):
    model = scripted("<think>", "hm\x1b[1m", "</think>", "Done", template=THINKING)
    assert "\x1b[2mhm␛[1m\x1b[0m\r\n\r\nDone" in chat(model).say("hi")
    monkeypatch.setenv("NO_COLOR", "1")
    terminal = chat(model)
    screen = terminal.say("hi")
    assert "[reasoning]\r\nhm␛[1m\r\n[end of reasoning]\r\nDone" in screen and "\x1b[2m" not in screen
    terminal.type(CTRL_D)
    assert terminal.process.wait(PATIENCE) == 0
