// A request or a task, with exactly what is to be decided, and the buttons that decide it.

import { h } from "../shared/dom.js";
import { drafts } from "../shared/drafts.js";
import { counted, duration, sentence, words } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import {
  announce,
  button,
  facts,
  loaded,
  notice,
  problem,
  section,
  status,
  tag,
  warnings,
  when,
} from "../shared/parts.js";
import { Actions, Query } from "../shared/state.js";
import { exact, hasUnseen, ticked, visible } from "../shared/text.js";
import { output, properties, reference } from "./layout.js";
import { call, poke } from "./runtime.js";

const NAME = "decide";
const RISKS = { high: "bad", medium: "warn", low: "quiet" };
const LABELS = { cwd: "Folder", before: "Digest before", after: "Digest after" };

export function riskTag(request) {
  return request.kind === "task_review" ? tag("task") : tag(`${request.risk} risk`, RISKS[request.risk]);
}

export class Review extends Query {
  #actions = new Actions(() => this.refresh());
  #version = null;
  #reviewer = null;
  #doubts = [];

  constructor(id) {
    super(() => this.#read());
    this.id = id;
  }

  // The version is read first: were the task to change in between, the decision would be refused.
  async #read() {
    const { id } = this;
    const isRequest = id.startsWith("approval");
    const request = await call("approval_show", { id }).catch((error) => {
      if (isRequest || error.code !== "ORACLE_NOT_FOUND") throw error;
    });
    const task = isRequest ? null : await call("task_get", { id, max_chars: 0 });
    if (request?.status === "pending") this.#version ??= request.version;
    return { request, task };
  }

  get title() {
    const shown = this.data?.task ?? this.data?.request;
    return shown ? visible(shown.title) : this.id;
  }

  draw() {
    return loaded(this, ({ request, task }) => [
      task ? taskDetails(task) : requestDetails(request),
      warnings(this.#doubts),
      problem(this.#actions.error(NAME)),
      request?.status === "pending" && this.#decision(request, task),
    ]);
  }

  #decide(decision, by, done) {
    const { id } = this;
    this.#actions.run(NAME, async () => {
      const result = await call(`approval_${decision}`, {
        id,
        by,
        note: drafts.get(id) ?? "",
        version: this.#version,
      });
      this.#doubts = result.warnings;
      this.#reviewer = result.status === "pending" ? "" : null;
      drafts.delete(id);
      announce(result.status === "pending" ? "Your vote is in. It needs more." : done);
      poke();
    });
  }

  #decision(request, task) {
    if (request.local_only) {
      return notice(
        "quiet",
        "This can be decided only at the command line: ",
        h("code", `oracle approval approve ${request.id}`),
      );
    }
    const spent = [...request.votes.map((vote) => vote.reviewer), !task && request.requested_by];
    const waiting = request.reviewers.filter((name) => !spent.includes(name));
    // After a vote the next reviewer has to be chosen, so a double click never casts two.
    const chosen = this.#reviewer ?? waiting[0];
    const by = waiting.includes(chosen) ? chosen : "";
    const changed = request.version !== this.#version;
    const off = changed || !by || this.#actions.busy(NAME);
    const box = {
      rows: 2,
      maxlength: 2000,
      "aria-label": "Note",
      placeholder: task ? "A note for the assignee" : "A note on why (optional)",
      value: drafts.get(this.id) ?? "",
      oninput: (event) => drafts.set(this.id, event.target.value),
    };
    const choice = { value: by, onchange: (event) => (this.#reviewer = event.target.value) };
    return h(
      ".decision",
      changed &&
        h(
          "div",
          { role: "alert" },
          notice(
            "warn",
            "This changed while you had it open. ",
            h(
              "button.link",
              { type: "button", onclick: () => (this.#version = request.version) },
              "I have read it again",
            ),
          ),
        ),
      h("textarea", box),
      drafts.warning(this.id),
      h(
        ".decision-row",
        waiting.length > 1 || !by
          ? h(
              "label.muted",
              "Decide as ",
              h(
                "select",
                choice,
                !by && h("option", { value: "" }, "Choose…"),
                waiting.map((name) => h("option", { value: name, key: name }, name)),
              ),
            )
          : h("span.muted", `Recorded as ${by}`),
        button("Reject", () => this.#decide("reject", by, task ? "Sent back to its assignee" : "Rejected"), {
          icon: "cross",
          kind: "danger",
          off,
        }),
        button("Approve", () => this.#decide("approve", by, "Approved"), {
          icon: "check",
          kind: "primary",
          off,
        }),
      ),
    );
  }
}

function requestDetails(request) {
  const given = request.votes.filter(
    (vote) => vote.decision === "approve" && vote.reviewer !== request.requested_by,
  ).length;
  const vote = (item) =>
    h(
      "li",
      facts(
        h("strong", item.reviewer),
        status(item.decision === "approve" ? "approved" : "rejected"),
        when(item.created_at),
      ),
      item.note && h("p.verbatim", item.note),
    );
  return [
    facts(
      status(request.status),
      riskTag(request),
      words(request.kind),
      `asked by ${request.requested_by}`,
      when(request.created_at),
    ),
    request.description &&
      h(
        "p.verbatim.lead",
        request.action?.type === "agent" ? ticked(request.description) : visible(request.description),
      ),
    request.action && actionDetails(request),
    properties(
      ["Reviewers", request.reviewers.join(", ")],
      ["Approvals", request.quorum > 1 && `${given} of ${request.quorum}`],
      [
        request.status === "expired" ? "Expired" : "Expires",
        ["pending", "expired"].includes(request.status) && request.expires_at && when(request.expires_at),
      ],
      ["Carried out", request.used_at && when(request.used_at)],
      ["Request", h("span.mono", request.id)],
    ),
    request.votes.length > 0 && section("Votes", h("ul.timeline", request.votes.map(vote))),
  ];
}

// Every field is shown, known or not, since the approval is bound to all of them.
function actionDetails({ action, status: state }) {
  const { type, command, diff, ...rest } = action;
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const fact = ([name, value]) => {
    const isDigest = ["before", "after"].includes(name) && /^[0-9a-f]{64}$/.test(value);
    const shown = isDigest
      ? h("span.mono", { title: value }, `${value.slice(0, 16)}…`)
      : h("span.mono.verbatim", visible(text(value)));
    return [
      Object.hasOwn(LABELS, name) ? LABELS[name] : sentence(name),
      name === "run" ? reference(text(value)) : shown,
    ];
  };
  return section(
    state === "pending" ? "Approving allows exactly this" : "What was asked for",
    Object.values(action).some((value) => hasUnseen(text(value))) &&
      notice("bad", "It holds characters that are normally invisible. Each is shown as its code point."),
    command !== undefined && exact(text(command)),
    diff !== undefined && exact(text(diff), "diff"),
    properties(...Object.entries(rest).map(fact)),
  );
}

function taskDetails(task) {
  const note = (item) =>
    h("li", facts(h("strong", item.agent), when(item.created_at)), h("p.verbatim", item.text));
  const waitingOn = task.waiting_on?.map((other) =>
    h("div", reference(other.id), ` (${words(other.status)})`),
  );
  return [
    facts(
      task.status === "pending" ? status("pending", "To do", "quiet") : status(task.status),
      task.stale && tag("assignee is quiet", "warn"),
      task.assignee ? `assigned to ${task.assignee}` : "unassigned",
      `from ${task.created_by}`,
      when(task.updated_at),
    ),
    task.description && h("p.verbatim.lead", task.description),
    task.summary && section("Summary of the work", h("p.verbatim.lead", task.summary)),
    task.checklist.length > 0 &&
      section(
        `Checklist · ${task.checked} of ${task.checklist_total}`,
        h("ul.checklist", task.checklist.map(checklistItem)),
      ),
    warnings(task.warnings),
    task.notes.length > 0 &&
      section(counted(task.notes_total, "note"), h("ul.timeline", task.notes.map(note))),
    properties(
      ["Waits on", waitingOn],
      ["Part of", task.parent_id && reference(task.parent_id)],
      ["Task", h("span.mono", task.id)],
    ),
  ];
}

function checklistItem(item) {
  const how =
    item.done &&
    !item.evidence &&
    `Checked${item.checked_by ? ` by ${item.checked_by}` : ""}${item.by_operator ? ", through the operator" : ""}. No command proves it.`;
  return h(
    "li",
    { class: item.done ? "good" : "quiet" },
    icon(item.done ? "check" : "ring"),
    h(
      "div",
      h("p", h("span.unseen-label", item.done ? "Done: " : "Not done: "), item.text),
      how && h("p.note", how),
      item.command && exact(item.command),
      item.evidence ? evidence(item.evidence) : item.command && h("p.note", "It has not been run."),
    ),
  );
}

function evidence(run) {
  const passed = run.exit_code === 0 && run.ended === "exited";
  const freshness = {
    fresh: "files unchanged since",
    stale: tag("stale: files have changed since", "warn"),
    unavailable: tag("files could not be compared", "warn"),
  }[run.freshness];
  const ending = run.ended === "exited" ? `Exit code ${run.exit_code}` : sentence(run.ended);
  return h(
    "details.evidence",
    { open: !passed },
    h(
      "summary",
      icon("right"),
      facts(status(passed ? "passed" : "failed", ending), duration(run.seconds), when(run.ran_at), freshness),
    ),
    output(run.output || "It wrote nothing."),
  );
}
