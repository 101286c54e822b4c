// Shows a statement's Markdown, and code and patches in colour.
"use strict";

const KEYWORDS =
  "and|as|assert|async|await|break|case|catch|class|const|continue|def|elif|else|enum|except|export|false|False|" +
  "finally|fn|for|from|func|function|if|impl|import|in|is|lambda|let|match|mut|new|nil|None|not|null|or|pub|" +
  "raise|return|self|struct|switch|this|throw|true|True|try|type|use|var|while|with|yield";
const TOKEN = new RegExp(
  String.raw`("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(^\s*//.*|#\s.*)|\b(\d[\w.]*)|\b(${KEYWORDS})\b`,
);
/** A longer line is generated text, and is shown plain. */
const COLOURED_LENGTH = 500;

function coloured(line) {
  if (line.length > COLOURED_LENGTH) return [line];
  const kinds = [null, "string", "comment", "literal", "keyword"];
  return line.split(TOKEN).map((text, at) => (text && kinds[at % 5] ? el(`span.${kinds[at % 5]}`, text) : text));
}

const codeBlock = (text) => el("pre", text.split("\n").map((line, at) => [at ? "\n" : "", ...coloured(line)]));

/** `line`, with the part in which it differs from `other` marked. */
function marked(line, other) {
  const most = Math.min(line.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && line[head] === other[head]) head++;
  while (head + tail < most && line.at(-1 - tail) === other.at(-1 - tail)) tail++;
  if (line.slice(0, head).trim().length + tail < 3) return coloured(line);
  const end = line.length - tail;
  return [...coloured(line.slice(0, head)), el("mark", coloured(line.slice(head, end))), ...coloured(line.slice(end))];
}

function diff(patch) {
  const [node, lines] = [el("div.diff"), patch.replace(/\n$/, "").split("\n")];
  const row = (kind, old, now, content) => node.append(el(`div.${kind}`, el("i", old), el("i", now), el("code", content)));
  let [old, now, inHunk] = [0, 0, false];
  lines.forEach((line, at) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const signs = [-2, -1, 0, 1, 2].map((step) => lines[at + step]?.[0] ?? " ").join("");
    if (line.startsWith("diff --git ")) {
      inHunk = false;
      node.append(el("div.file", line.replace(/^diff --git .* "?b\/(.*?)"?$/, "$1")));
    } else if (hunk) {
      [old, now, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      row("hunk", "", "", line);
    } else if (!inHunk) {
      if (/^(GIT binary|new file|deleted file|new mode|\[\.\.\.)/.test(line)) row("hunk", "", "", line);
    } else if (line[0] === "-") {
      const isPaired = /^.[^-]-\+[^+]$/.test(signs);
      row("removed", old++, "", ["-", ...(isPaired ? marked(line.slice(1), lines[at + 1].slice(1)) : coloured(line.slice(1)))]);
    } else if (line[0] === "+") {
      const isPaired = /^[^-]-\+[^+].$/.test(signs);
      row("added", "", now++, ["+", ...(isPaired ? marked(line.slice(1), lines[at - 1].slice(1)) : coloured(line.slice(1)))]);
    } else if (line[0] === " ") {
      row("same", old++, now++, coloured(line));
    } else {
      row("hunk", "", "", line);
    }
  });
  return node;
}

function inline(text) {
  const kinds = [null, "code", "b"];
  return text.split(/`([^`\n]+)`|\*\*([^*\n]+)\*\*/).map((part, at) => (part && kinds[at % 3] ? el(kinds[at % 3], part) : part));
}

/** Fences, headings, paragraphs, code and bold. Links, images and HTML stay as they were typed. */
function prose(text) {
  const node = el("div.prose");
  let [fence, lines] = [null, []];
  const flush = () => {
    if (lines.length) node.append(fence ? codeBlock(lines.join("\n")) : el("p", inline(lines.join("\n"))));
    lines = [];
  };
  for (const line of text.split(/\r?\n/)) {
    const marks = /^\s*(`{3,})[^`]*$/.exec(line)?.[1];
    if (fence ? marks?.length >= fence.length && line.trim() === marks : marks) {
      flush();
      fence = fence ? null : marks;
    } else if (!fence && /^#{1,6} /.test(line)) {
      flush();
      node.append(el("h3", inline(line.replace(/^#+ /, ""))));
    } else if (!fence && !line.trim()) {
      flush();
    } else {
      lines.push(line);
    }
  }
  flush();
  return node;
}
