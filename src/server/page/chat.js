import { request, streamChat } from "./api.js";
import { button, copyButton, element } from "./elements.js";
import { showMarkdown } from "./markdown.js";

const $ = (id) => document.getElementById(id);
const NUMBERS = ["temperature", "top_p", "top_k", "min_p", "max_tokens", "seed"];
const CHAT_KEY = "hearth.chat.";  // each conversation has a key of its own, so tabs do not undo each other

const settings = { system: "You are a helpful assistant.", ...load("hearth.settings") };
let chat;     // {id, updated, messages: [{role, content, reasoning, timings, cut, error}]}
let running;  // the AbortController of the reply in progress

function load(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function save(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    $("notice").textContent = "This could not be saved. The browser's storage is full or turned off.";
  }
}

// Conversations

function saveChat(saved) {
  if (saved.deleted) return;
  save(CHAT_KEY + saved.id, Object.assign(saved, { updated: Date.now() }));
  showChats();
}

function openChat(id) {
  running?.abort();
  chat = load(CHAT_KEY + id) ?? { id: Math.random().toString(36).slice(2), messages: [] };
  history.replaceState(null, "", `#${chat.id}`);
  showMenu(false);
  showChats();
  showMessages();
  $("prompt").focus();
}

function deleteChat(id, title) {
  if (!confirm(`Delete “${title}”?`)) return;
  localStorage.removeItem(CHAT_KEY + id);
  if (id !== chat.id) return showChats();
  chat.deleted = true;
  openChat();
}

function showChats() {
  const chats = Object.keys(localStorage).filter((key) => key.startsWith(CHAT_KEY)).map(load).filter(Boolean);
  $("chats").replaceChildren(...chats.sort((a, b) => b.updated - a.updated).map(({ id, messages }) => {
    const title = messages[0].content.slice(0, 80);
    return element("li", {},
      button(title, () => openChat(id), { className: "title", ariaCurrent: String(id === chat.id) }),
      button("×", () => deleteChat(id, title), { className: "delete", ariaLabel: `Delete ${title}` }));
  }));
}

function showMenu(open) {
  document.body.classList.toggle("menu-open", open);
  $("menu").ariaExpanded = String(open);
}

// Messages

function figures({ timings, cut }) {
  if (!timings) return "Stopped";
  return [
    `${timings.predicted_per_second.toFixed(1)} tokens/s`,
    `${timings.predicted_n} generated`,
    `prompt ${timings.cache_n + timings.prompt_n} (${timings.cache_n} cached) in ` +
      `${(timings.prompt_ms / 1000).toFixed(2)} s`,
    ...(cut ? ["cut off at the limit"] : []),
  ].join(" · ");
}

function userView(message, index) {
  return element("article", { className: "user", ariaLabel: "You" },
    element("div", { className: "body" }, message.content),
    element("footer", {}, copyButton(() => message.content), button("Edit", () => edit(index))));
}

// Its show() brings it up to date; `status` stands in for the figures while the reply is in progress.
function assistantView(message, index) {
  const [summary, thoughts] = [element("summary"), element("div")];
  const reasoning = element("details", {}, summary, thoughts);
  const body = element("div", { className: "body" });
  const error = element("p", { className: "error" });
  const numbers = element("span", { className: "figures" });
  const view = element("article", { className: "assistant", ariaLabel: "Assistant" }, reasoning, body, error,
    element("footer", {}, copyButton(() => message.content), button("Regenerate", () => reply(index)), numbers));
  view.show = (status) => {
    reasoning.hidden = !message.reasoning;
    summary.textContent = status && !message.content ? "Reasoning…" : "Reasoning";
    thoughts.textContent = message.reasoning;
    showMarkdown(body, message.content);
    Object.assign(error, { hidden: !message.error, textContent: `The reply failed: ${message.error}` });
    numbers.textContent = status ?? (message.error ? "" : figures(message));
  };
  view.show();
  return view;
}

function showMessages() {
  $("messages").replaceChildren(...chat.messages.map((message, index) =>
    (message.role === "user" ? userView : assistantView)(message, index)));
  $("scroller").scrollTop = $("scroller").scrollHeight;
}

// Follows the end of the conversation, unless the reader has scrolled away from it.
function keepingPlace(change) {
  const scroller = $("scroller");
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

// A touch keyboard has no Shift+Enter, so there Enter adds a line.
const sends = (event) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;

function edit(index) {
  const message = chat.messages[index];
  const view = $("messages").children[index];
  const field = element("textarea", { value: message.content, rows: 4, ariaLabel: "Edited message" });
  const cancel = () => {
    view.replaceWith(userView(message, index));
    $("prompt").focus();
  };
  const submit = () => field.value.trim() && reply(index, field.value);
  field.onkeydown = (event) => {
    if (event.key === "Escape") cancel();
    if (!sends(event)) return;
    event.preventDefault();
    submit();
  };
  view.replaceChildren(field, element("footer", {}, button("Cancel", cancel), button("Save and send", submit)));
  field.focus();
}

// Replies

function requestBody() {
  const system = settings.system ? [{ role: "system", content: settings.system }] : [];
  const said = chat.messages.filter(({ content }) => content)
    .map(({ role, content, reasoning }) => ({ role, content, reasoning_content: reasoning }));
  const body = { model: $("model").value, messages: [...system, ...said], return_progress: true };
  for (const name of NUMBERS) if (settings[name]) body[name] = Number(settings[name]);
  if (settings.thinking) body.chat_template_kwargs = { enable_thinking: settings.thinking === "on" };
  return body;
}

function setRunning(controller) {
  running = controller;
  $("send").hidden = Boolean(running);
  $("stop").hidden = !running;
  $("messages").ariaBusy = String(Boolean(running));
}

// Keeps the first `kept` messages, adds the user's text if there is any, and gets a reply.
async function reply(kept, text) {
  if (running) return;
  const own = chat;
  own.messages.splice(kept, Infinity, ...(text ? [{ role: "user", content: text }] : []));
  const body = requestBody();
  const message = { role: "assistant", content: "", reasoning: "" };
  own.messages.push(message);
  saveChat(own);
  showMessages();
  setRunning(new AbortController());
  $("prompt").focus();

  const view = $("messages").lastChild;
  let status = "Waiting…";
  let frame = 0;
  view.show(status);
  try {
    for await (const chunk of streamChat(body, settings.key, running.signal)) {
      const { delta, finish_reason: reason } = chunk.choices[0];
      const progress = chunk.prompt_progress;
      message.content += delta.content ?? "";
      message.reasoning += delta.reasoning_content ?? "";
      if (reason) Object.assign(message, { timings: chunk.timings, cut: reason === "length" });
      if (progress) status = `Reading ${progress.processed} of ${progress.total} tokens…`;
      if (message.content || message.reasoning) status = "Writing…";
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        keepingPlace(() => view.show(status));
      });
    }
  } catch (error) {
    if (error.name !== "AbortError") message.error = error.message;
    if (error.status === 401) $("settings").showModal();
  }
  cancelAnimationFrame(frame);
  setRunning(undefined);
  keepingPlace(() => view.show());
  saveChat(own);
}

// Settings and models

function applyTheme() {
  document.documentElement.dataset.theme = settings.theme ?? "";
}

function changeSetting(name, value) {
  settings[name] = value;
  save("hearth.settings", settings);
  applyTheme();
}

async function showModels() {
  try {
    await request("health");
    const { data } = await (await request("v1/models")).json();
    const ids = data.filter((model) => model.generates !== false).map((model) => model.id);
    $("model").replaceChildren(...ids.map((id) => new Option(id, id, false, id === settings.model)));
    $("notice").textContent = ids.length ? "" : "This server has no chat model.";
  } catch (error) {
    $("notice").textContent = error.status === 503 ? "The model is loading…" : error.message;
    setTimeout(showModels, 1000);
  }
}

// The server's defaults show in the empty fields. Asking must not load a model.
async function showDefaults() {
  const { data } = await (await request("v1/models")).json();
  if (!data.find(({ id }) => id === $("model").value)?.meta) return;
  const response = await request(`props?model=${encodeURIComponent($("model").value)}`, settings.key);
  const defaults = (await response.json()).default_generation_settings.params;
  for (const name of ["temperature", "top_p", "top_k", "min_p"]) {
    $("settings").querySelector(`[name=${name}]`).placeholder = Number(defaults[name].toPrecision(4));
  }
}

function fitPrompt() {
  $("prompt").style.height = "auto";
  $("prompt").style.height = `${$("prompt").scrollHeight}px`;
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const text = $("prompt").value;
  if (running || !text.trim()) return;
  $("prompt").value = "";
  fitPrompt();
  reply(chat.messages.length, text);
};
$("prompt").oninput = fitPrompt;
$("prompt").onkeydown = (event) => {
  const last = chat.messages.findLastIndex(({ role }) => role === "user");
  const edits = event.key === "ArrowUp" && !$("prompt").value && last >= 0 && !running;
  if (!edits && !sends(event)) return;
  event.preventDefault();
  edits ? edit(last) : $("composer").requestSubmit();
};
document.onkeydown = (event) => {
  if (event.key !== "Escape" || $("settings").open) return;
  running?.abort();
  showMenu(false);
};
$("stop").onclick = () => running?.abort();
$("new").onclick = () => openChat();
$("menu").onclick = () => {
  showMenu(true);
  $("new").focus();
};
$("shade").onclick = () => showMenu(false);
$("model").onchange = () => changeSetting("model", $("model").value);
$("settings").oninput = ({ target }) => changeSetting(target.name, target.value);
$("open-settings").onclick = () => {
  $("settings").showModal();
  showDefaults().catch(() => {});  // they are only hints
};
window.onstorage = showChats;
window.onpagehide = () => running && saveChat(chat);

for (const field of $("settings").querySelectorAll("[name]")) field.value = settings[field.name] ?? "";
applyTheme();
openChat(location.hash.slice(1));
showModels();
