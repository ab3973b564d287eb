// A follow-up, to every lane or to one. It is no form: a host's sandbox may forbid those.

import { h } from "../shared/dom.js";
import { button, problem } from "../shared/parts.js";

const NAME = "follow up";
// The consultation whose box takes over the focus, once it is drawn.
let writingIn = null;

function newKey() {
  return `popover-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`;
}

export class Composer {
  #box = null;
  #chat = "";
  // Sending the same draft again, after a lost reply, must not pay twice.
  #requestKey = newKey();

  constructor(popover) {
    this.popover = popover;
  }

  aimAt(lane) {
    this.#aim(this.popover.view.oracle_count > 1 ? lane.chat_id : "");
    this.#box.focus();
  }

  #aim(chat) {
    this.#chat = chat;
    this.#requestKey = newKey();
  }

  #send(message) {
    const { popover } = this;
    const { id, host } = popover;
    popover.actions.run(NAME, async () => {
      const terms = {
        chat_id: this.#chat || id,
        request_key: this.#requestKey,
        wait_seconds: 0,
        max_chars: 1,
      };
      const sent = await host.call("send", { message, ...terms });
      // What was typed while it was being sent is the start of the next one.
      const typed = popover.drafts.get(id) ?? "";
      popover.drafts.set(sent.id, typed.startsWith(message) ? typed.slice(message.length).trimStart() : typed);
      popover.drafts.delete(id);
      host.tell?.(
        `In Oracle's view, the user followed up on ${id}. oracle_wait with id ${sent.id} gives the answers.`,
      );
      if (!popover.isOpen) return;
      writingIn = document.activeElement === this.#box ? sent.id : null;
      host.show(sent.id);
    });
  }

  draw() {
    const { id, view, drafts, actions } = this.popover;
    const lanes = view.oracle_results;
    const message = drafts.get(id) ?? "";
    const off = !message.trim() || actions.busy(NAME);
    const box = {
      rows: 1,
      value: message,
      placeholder: "Ask a follow-up…",
      "aria-label": "Follow-up question",
      oncreate: (element) => {
        this.#box = element;
        if (writingIn === id) element.focus();
        writingIn = null;
      },
      oninput: (event) => {
        drafts.set(id, event.target.value);
        this.#requestKey = newKey();
      },
      onkeydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !off) this.#send(message);
      },
    };
    const target = h(
      "select",
      { "aria-label": "Send to", value: this.#chat, onchange: (event) => this.#aim(event.target.value) },
      h("option", { value: "" }, `All ${lanes.length} lanes`),
      lanes.map((lane) => h("option", { value: lane.chat_id }, `${lane.lane_index} · ${lane.model_id}`)),
    );
    return h(
      ".composer",
      problem(actions.error(NAME)),
      h(
        ".composer-box",
        h("textarea", box),
        lanes.length > 1 && target,
        button("Send", () => this.#send(message), {
          icon: "send",
          kind: "primary",
          off,
          title: "Ctrl+Enter",
        }),
      ),
    );
  }
}
