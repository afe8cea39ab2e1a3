"""The chat page, in Chromium."""

import shutil

import pytest

from support.server import wait_until, write_agent_model

pytestmark = pytest.mark.full
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CODE = 'print("<b>hi</b>")  # greet'
REPLY = [
    *("<think>", "Let me <i>see</i>.", "</think>"),
    "## Title\n\nSome **bold `code`**, *slanted*, snake_case_name and [a link](https://a.invalid/x).\n\n",
    "1. one\n   - inner\n2. two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n> quoted\n\n",
    f"```python\n{CODE}\n```\n\n",
    '<img src=x onerror="document.title=1"><script>document.title=1</script>\n',
    "[bad](javascript:alert(1)) ![picture](https://a.invalid/p.png)",
]


@pytest.fixture
def page():
    """It must raise no error, and ask only the server for anything."""
    problems = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or problems.append(asked))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()
    assert not problems


def say(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.locator(".figures").last).to_contain_text("tokens/s")


def test_a_reply_is_markdown_and_never_html(page, serve, tmp_path):
    page.goto(serve("-m", write_agent_model(tmp_path / "model.gguf", REPLY)).url)
    say(page, "<b>Hello</b>")
    body = page.locator(".assistant .body")
    found = {"h2": "Title", "strong code": "code", "em": "slanted", "ol ul li": "inner", "td:last-child": "2"}
    for selector, text in (found | {"blockquote": "quoted", "pre": CODE}).items():
        expect(body.locator(selector)).to_have_text(text)
    expect(body).to_contain_text("<script>document.title=1</script>")
    expect(page.locator("#messages :is(img, script, b, i)")).to_have_count(0)
    assert [link.inner_text() for link in body.locator("a").all()] == ["a link", "picture"]
    body.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == CODE

    expect(page.get_by_text("Let me <i>see</i>.")).to_be_hidden()
    page.locator("summary").click()
    expect(page.get_by_text("Let me <i>see</i>.")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#sidebar")).to_be_hidden()
    page.get_by_role("button", name="Chats").click()
    expect(page.locator("#sidebar")).to_be_visible()


def test_conversations_are_edited_regenerated_and_saved(page, serve, scripted):
    page.goto(serve("-m", scripted("Fine.")).url)
    say(page, "first")
    say(page, "second")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Control+A")
    say(page, "changed")
    page.reload()
    expect(page.locator(".body")).to_have_text(["first", "Fine.", "changed", "Fine."])
    page.get_by_role("button", name="Regenerate").first.click()
    expect(page.locator(".body")).to_have_text(["first", "Fine."])
    expect(page.locator(".figures")).not_to_contain_text("(0 cached)")

    page.get_by_role("button", name="New chat").click()
    say(page, "other")
    page.get_by_role("button", name="first", exact=True).click()
    expect(page.locator(".body")).to_have_text(["first", "Fine."])
    page.get_by_role("button", name="Delete first").click()
    expect(page.locator("#chats .title")).to_have_text(["other"])


def test_settings_and_stopping(page, serve, scripted):
    server = serve("-m", scripted("on ", "and on ", context=1 << 20), "--api-key", "k", "--ignore-eos")
    page.goto(server.url)
    page.keyboard.type("go\n")
    page.get_by_label("API key").fill("k")  # the refusal has opened the settings
    page.get_by_label("Theme").select_option("dark")
    page.get_by_role("button", name="Done").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Regenerate").click()
    expect(page.locator(".assistant .body")).to_contain_text("on and on")
    page.keyboard.press("Escape")
    expect(page.locator(".figures")).to_have_text("Stopped")
    wait_until(lambda: "cancelled" in server.log)
