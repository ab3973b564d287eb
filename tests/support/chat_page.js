// The stand-in chat page. It is awkward in the ways that the real one is reported to be.
const quirks = JSON.parse(document.body.dataset.quirks);
const make = (tag, attributes = {}, ...children) => {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
};
const id = (name) => ({ "data-testid": quirks.renamed?.includes(name) ? `new-${name.length}` : name });
const button = (attributes, label, action) => {
  const element = make("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
};
const post = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) });
const notify = (text) => document.body.append(make("div", { role: "alert", class: "toast" }, text));

let chat = location.pathname.match(/\/c\/([\w-]+)$/)?.[1];
let text = quirks.draft ?? "";
let files = (quirks.draft_files ?? []).map((name) => ({ name, id: "old" }));
let tools = quirks.draft_tools ?? [];
let model = "5.4 Instant";
let working = false;

const thread = make("main");
const editor = make("div", quirks.new_composer
  ? { class: "editor-2", contenteditable: "true" }
  : { id: "prompt-textarea", class: "ProseMirror", contenteditable: "true" });
const extras = make("div");
const actions = make("span");
const input = make("input", { type: "file", multiple: "", hidden: "" });
const plus = make("button", { type: "button", ...id("composer-plus-btn") }, "+");
const picker = make("button", id("model-switcher-dropdown-button"), `ChatGPT ${model}`);
const sidebar = make("nav", {}, make("div", { class: "__menu-item" }, "Search"));
sidebar.append(...quirks.history.map((name) => make("a", { href: `/c/${name}` }, "A chat")));
if (quirks.guest && !quirks.plain_guest) sidebar.append(make("button", id("login-button"), "Log in"));
if (!quirks.guest) sidebar.append(make("button", id("accounts-profile-button"), "Me"));
// The real page keeps a hidden textarea beside its editor.
const decoy = make("textarea", { name: "prompt-textarea", hidden: "" });
const dictate = make("button", { type: "button", "aria-label": "Stop dictation" }, "mic");
document.body.append(sidebar, picker, thread, make("form", {}, extras, decoy, editor, input, plus, dictate, actions));
if (quirks.notice) notify(quirks.notice);

// Like ProseMirror, the editor keeps its own document, and draws one paragraph for each line.
function drawEditor() {
  editor.replaceChildren(...text.split("\n").map((line) => make("p", {}, line || make("br"))));
  getSelection().selectAllChildren(editor);
  getSelection().collapseToEnd();
  drawControls();
}
editor.addEventListener("beforeinput", (event) => {
  event.preventDefault();
  if (!getSelection().isCollapsed) text = "";
  else if (event.inputType.startsWith("delete")) text = text.slice(0, -1);
  if (event.data) text = (text + event.data).slice(0, quirks.composer_limit ?? Infinity);
  // Editing switches a tool off, except one that came with a draft.
  tools = tools.filter((tool) => quirks.draft_tools?.includes(tool));
  drawEditor();
});

function drawControls() {
  const without = (list, item) => list.filter((other) => other !== item);
  extras.replaceChildren(
    ...files.map((file) => make("span", file.id ? {} : { "data-state": "uploading" }, file.name,
      button({ "aria-label": "Remove file" }, "x", () => { files = without(files, file); drawControls(); }))),
    ...tools.map((tool) => button({ class: "__composer-pill" }, tool, () => { tools = without(tools, tool); drawControls(); })),
  );
  // Send can be pressed while an upload is under way, and the file is then lost.
  const control = working ? button(id("stop-button"), "Stop", () => post("/stop", { chat })) : text && button(id("send-button"), "Send", send);
  if (actions.textContent !== (control.textContent ?? "")) actions.replaceChildren(control);
}

input.addEventListener("change", () => {
  for (const chosen of input.files) {
    const file = { name: chosen.name };
    files.push(file);
    fetch("/backend-api/files", { method: "POST", body: chosen }).then(async (response) => {
      if (response.ok) file.id = await response.json();
      else {
        files = files.filter((other) => other !== file);
        notify(`Unable to upload ${file.name}`);
      }
      drawControls();
    });
  }
  drawControls();
});

function openMenu(labels, choose) {
  const menu = make("div", { role: "menu" });
  for (const label of labels) {
    const item = make("div", { class: "__menu-item" }, make("div", {}, label), make("small", {}, "More about it"));
    item.addEventListener("pointerup", (event) => {
      if (!event.isTrusted) return;
      if (label === "More") return openMenu(["Deep research"], (chosen) => { menu.remove(); choose(chosen); });
      menu.remove();
      choose(label);
    });
    menu.append(item);
  }
  document.body.append(menu);
}
const onRealPress = (element, action) => element.addEventListener("pointerdown", (event) => event.isTrusted && action());
onRealPress(plus, () => openMenu(quirks.tool_labels ?? ["Create image", "Web search", "More"], (label) => {
  if (!quirks.dead_tools) tools.push(label);
  drawControls();
}));
onRealPress(picker, () => openMenu(["GPT-5.4 Instant", "GPT-5.4 Pro"], (label) => {
  model = label.slice(4);
  picker.textContent = `ChatGPT ${model}`;
}));

function drawTurn(turn, index) {
  const article = make("article", { "data-testid": `conversation-turn-${index}` });
  const message = make("div", { "data-message-author-role": turn.role });
  article.append(message);
  if (turn.role === "user") message.append(turn.text);
  else {
    message.dataset.messageModelSlug = turn.model;
    message.append(make("div", { class: "markdown" }));
    message.firstChild.innerHTML = turn.html;
    if (turn.thinking) message.append(make("div", { class: "loading-shimmer" }, "Thinking"));
    if (turn.error) message.append(make("div", { class: "text-token-text-error" }, turn.error));
    // Each picture is drawn twice, beside an icon.
    for (const src of turn.images) message.append(make("div", { class: "group/imagegen-image" }, make("img", { src }), make("img", { src })));
    if (turn.frame) message.append(make("iframe", { src: turn.frame }));
    const item = () => new ClipboardItem({ "text/plain": new Blob([turn.text], { type: "text/plain" }) });
    if (turn.bar && !quirks.no_copy) article.append(button(id("copy-turn-action-button"), "Copy", () => navigator.clipboard.write([item()])));
    if (turn.bar) article.append(button(id("good-response-turn-action-button"), "Good", () => {}));
  }
  return article;
}

let drawn;
async function follow() {
  const response = await fetch(`/turns/${chat}`);
  if (!response.ok) return history.replaceState(null, "", "/");
  const state = await response.text();
  const turns = JSON.parse(state);
  if (state !== drawn) {
    drawn = state;
    working = turns.at(-1).stop;
    thread.replaceChildren(...turns.map(drawTurn));
    drawControls();
  }
  if (turns.at(-1).pending) setTimeout(follow, 40);
}

async function send(event) {
  if (!event.isTrusted || quirks.dead_send) return;
  const prompt = { chat, text, tools, model, files: files.filter((file) => file.id) };
  thread.append(drawTurn({ role: "user", text }, thread.children.length));
  [text, files, tools, working] = ["", [], [], true];
  if (!chat) history.replaceState(null, "", "/c/WEB:provisional");
  drawEditor();
  const response = await post("/backend-api/conversation", prompt);
  if (!response.ok) {
    working = false;
    drawControls();
    return notify(await response.json());
  }
  chat = await response.json();
  history.replaceState(null, "", `/c/${chat}`);
  follow();
}

drawEditor();
if (chat) follow();
