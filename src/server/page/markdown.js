// The Markdown that models write, as DOM nodes. HTML stays text, and an image becomes a link, since loading
// one would tell its host what the model put in the address.

import { copyButton, element } from "./elements.js";

const MOST_DEPTH = 12;
const FENCE = /^(\s*)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)$/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^[ |:]*-[- |:]*$/;

// Spans have bounded lengths, so that a marker that never closes costs little.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_{}[\]()#+\-.!|~<>])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>[^]{1,1000}?)\k<ticks>/,
    /!?\[(?<label>[^\][]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"]*")?\)/,
    /(?<address>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?)'"*])/,
    /\*\*(?<strong>\S(?:[^]{0,1000}?\S)??)\*\*(?!\*)/,
    /~~(?<del>\S[^]{0,1000}?)~~/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:[^\n]{0,1000}?[^\s*_])??)\k<mark>(?![\w*])/,
  ].map((part) => part.source).join("|"),
  "g",
);

const KEYWORDS = `and async await break case catch class const continue def elif else enum except export false
  False fn for from func function if impl import in interface let match new nil None not null or package private
  pub public raise return self static struct switch this throw true True try type use var void while with yield`;
const codePattern = (comment) => new RegExp(
  `(?<comment>${comment.source})|(?<string>"(?:\\\\.|[^"\\\\\\n])*"|'(?:\\\\.|[^'\\\\\\n])*')|` +
    `(?<number>\\b\\d[\\w.]*)|(?<keyword>\\b(?:${KEYWORDS.split(/\s+/).join("|")})\\b)`,
  "g",
);
const LANGUAGES = [
  [/^(py(thon)?|(ba|z)?sh|shell|r(uby)?|ya?ml|toml)$/i, codePattern(/(?<!\S)#.*/)],
  [/^(c|cpp|c\+\+|cs(harp)?|go|java|[jt]sx?|(java|type)script|json|kotlin|php|rust|swift)$/i,
    codePattern(/\/\/.*|\/\*[^]*?(?:\*\/|$)/)],
];

// The text between matches, and what `make` gives for each match.
function replaceMatches(text, pattern, make) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    nodes.push(text.slice(end, match.index), make(match.groups, match[0]));
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)];
}

function inline(text, depth) {
  if (depth > MOST_DEPTH) return [text];
  return replaceMatches(text, INLINE, (found, whole) => {
    if (found.escaped) return found.escaped;
    if (found.code) return element("code", {}, found.code);
    const tag = ["strong", "del", "em"].find((name) => found[name]);
    if (tag) return element(tag, {}, inline(found[tag], depth + 1));
    const href = found.target ?? found.address;
    if (!/^(https?|mailto):/i.test(href)) return whole;
    const label = found.label ? inline(found.label, depth + 1) : href;
    return element("a", { href, target: "_blank", rel: "noopener noreferrer" }, label);
  });
}

function codeBlock(language, text) {
  const pattern = LANGUAGES.find(([names]) => names.test(language))?.[1];
  const colour = (found, whole) =>
    element("span", { className: Object.keys(found).find((kind) => found[kind]) }, whole);
  return element("figure", {},
    element("figcaption", {}, element("span", {}, language || "text"), copyButton(() => text)),
    element("pre", {}, element("code", {}, pattern ? replaceMatches(text, pattern, colour) : text)));
}

const indentOf = (line) => line.match(/^\s*/)[0].length;
const unindent = (line, most) => line.slice(Math.min(most, indentOf(line)));
const isBlank = (line) => !line.trim();
const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim());

class Blocks {
  constructor(lines, depth) {
    Object.assign(this, { lines, depth, at: 0 });
  }

  all() {
    const nodes = [];
    while ((this.takeWhile(isBlank), this.at < this.lines.length)) nodes.push(this.next());
    return nodes;
  }

  takeWhile(holds) {
    const begin = this.at;
    while (this.at < this.lines.length && holds(this.lines[this.at])) this.at++;
    return this.lines.slice(begin, this.at);
  }

  inside(lines) {
    return this.depth > MOST_DEPTH ? [lines.join("\n")] : new Blocks(lines, this.depth + 1).all();
  }

  atTable() {
    const rule = this.lines[this.at + 1] ?? "";
    return this.lines[this.at].includes("|") && rule.includes("|") && TABLE_RULE.test(rule);
  }

  next() {
    const line = this.lines[this.at];
    if (FENCE.test(line)) return this.code();
    if (QUOTE.test(line)) {
      const quoted = this.takeWhile((other) => QUOTE.test(other)).map((other) => other.replace(QUOTE, ""));
      return element("blockquote", {}, this.inside(quoted));
    }
    if (ITEM.test(line) && !RULE.test(line)) return this.list();
    if (this.atTable()) return this.table();
    this.at++;
    if (RULE.test(line)) return element("hr");
    const heading = line.match(HEADING);
    if (heading) return element(`h${heading[1].length}`, {}, inline(heading[2], 0));
    const goesOn = (other) =>
      !isBlank(other) && !this.atTable() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(other));
    return element("p", {}, inline([line, ...this.takeWhile(goesOn)].join("\n"), 0));
  }

  code() {
    const [, indent, fence, info] = this.lines[this.at++].match(FENCE);
    const closes = (line) => line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());
    const lines = this.takeWhile((line) => !closes(line)).map((line) => unindent(line, indent.length));
    this.at++;
    return codeBlock(info.trim().split(" ")[0], lines.join("\n"));
  }

  list() {
    const [, indent, number] = this.lines[this.at].match(ITEM);
    const list = number ? element("ol", { start: number }) : element("ul");
    for (let item; (item = this.lines[this.at]?.match(ITEM)) && !item[2] === !number; ) {
      const first = this.lines[this.at++].slice(item[0].length);
      const rest = this.takeWhile((line) => isBlank(line) || indentOf(line) > indent.length + 1);
      list.append(element("li", {}, this.inside([first, ...rest.map((line) => unindent(line, item[0].length))])));
    }
    return list;
  }

  table() {
    const [head, , ...body] = this.takeWhile((line) => line.includes("|"));
    const row = (tag, line) => element("tr", {}, cells(line).map((cell) => element(tag, {}, inline(cell, 0))));
    return element("table", {}, row("th", head), body.map((line) => row("td", line)));
  }
}

// Blocks that have not changed stay in place, with their selection, while a reply grows.
export function showMarkdown(parent, text) {
  const blocks = new Blocks(text.split(/\r?\n/), 0).all();
  let same = 0;
  while (same < blocks.length && blocks[same].isEqualNode(parent.children[same] ?? null)) same++;
  while (parent.children.length > same) parent.lastChild.remove();
  for (const block of blocks.slice(same)) parent.append(block);
}
