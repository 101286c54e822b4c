// A reviewer's decisions. The server stores each at once. Without one, the browser keeps them until they are saved as a file.
"use strict";

const KEPT = "kept";
const LABEL = /^[\p{L}\p{N}_-]{1,40}$/u;

class Marks {
  constructor(overview) {
    this.tasks = new Map(overview.tasks.map((it) => [it.id, it]));
    this.isServed = overview.data.stores_marks;
    this.key = `marks ${location.pathname}`;
    this.pending().forEach((it) => this.apply(it));
    this.tell();
  }

  pending() {
    return this.isServed ? [] : (stored.get(this.key) ?? []).filter((it) => this.tasks.has(it.instance_id));
  }

  apply({ instance_id: id, action, text }) {
    const task = this.tasks.get(id);
    const without = (name) => task.labels.filter((it) => it.toLowerCase() !== name.toLowerCase());
    if (action === "drop") [task.dropped, task.labels] = [text, without(KEPT)];
    if (action === "keep") [task.dropped, task.labels] = [null, [...without(KEPT), KEPT]];
    if (action === "label") task.labels = [...without(text), text];
    if (action === "unlabel") task.labels = without(text);
    task.text = null;
  }

  /** It throws unless the mark is stored. */
  async add(task, action, text = "") {
    const mark = { instance_id: task.id, action, text: action === "drop" ? text.trim() : text.trim().toLowerCase() };
    if (action === "drop" && !mark.text) throw new Error("Say why the task is dropped");
    if (action.endsWith("label") && !LABEL.test(mark.text)) throw new Error("A label is one word of up to 40 letters, digits, _ and -");
    if (this.isServed) {
      const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(mark) };
      const reply = await fetch(`${location.origin}${location.pathname.replace(/[^/]*$/, "marks")}`, request).catch(() => null);
      if (!reply?.ok) throw new Error(`It was not stored: ${(await reply?.json().catch(() => null))?.error ?? "the server cannot be reached"}`);
    } else {
      stored.set(this.key, [...(stored.get(this.key) ?? []), mark]);
    }
    this.apply(mark);
    this.tell();
  }

  tell() {
    const marks = this.pending();
    const save = () => {
      const file = new Blob(marks.map((it) => `${JSON.stringify(it)}\n`));
      el("a", { href: URL.createObjectURL(file), download: "marks.jsonl" }).click();
    };
    const forget = () => {
      if (!confirm("Forget the marks in this browser? Save and apply them first.")) return;
      stored.set(this.key, []);
      location.reload();
    };
    const controls = [
      el("button", { onclick: save }, `Save ${counted(marks.length, "mark")}`),
      el("small", inline(" for `swemill task apply marks.jsonl` ")),
      el("button.link", { onclick: forget }, "Forget"),
    ];
    redraw(document.getElementById("marks"), ...(marks.length ? controls : []));
  }

  /** The controls of one task's page. */
  panel(task) {
    const [root, complaint] = [el("div.review"), el("span.hard.complaint", { role: "alert" })];
    const mark = (action, text) =>
      this.add(task, action, text).then(
        () => draw(),
        (error) => (complaint.textContent = error.message),
      );
    const field = (action, title, hint, maxLength) => {
      const input = el("input", { name: action, placeholder: hint, ariaLabel: hint, maxLength });
      input.onkeydown = (event) => {
        if (event.key === "Enter") mark(action, input.value).then(() => complaint.textContent || document.activeElement.blur());
        if (event.key === "Escape") input.blur();
      };
      return el("span.field", input, el("button", { onclick: () => mark(action, input.value) }, title));
    };
    const label = (name) => el("button.chip.medium", { title: `Take away ${name}, if you gave it`, onclick: () => mark("unlabel", name) }, `${name} ×`);
    const draw = () => {
      complaint.textContent = "";
      const state = task.dropped ? chip(`dropped: ${task.dropped}`, "hard") : null;
      const keep = el("button", { name: "keep", onclick: () => mark("keep") }, "Keep");
      redraw(root, keep, field("drop", "Drop", "Reason to drop", 1000), field("label", "Label", "New label", 40), state, ...task.labels.map(label), complaint);
    };
    draw();
    return root;
  }
}
