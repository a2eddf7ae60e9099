// The configuration as text. A transparent textarea lies over coloured lines.
import { div, h, refresh, span } from "../lib/dom.js";
import { config, onDraft, setText, soon } from "../lib/draft.js";
import { counted } from "../lib/format.js";
import { state } from "../lib/status.js";
import { button, complain, heading } from "../lib/ui.js";

const tokens = /((?:^|\s)#.*)|(\$\{[^{}]*\})|("(?:\\.|[^"\\])*"|'[^']*')|([\p{L}\p{N}_.*-]+(?=:(?:\s|$)))/gu;
const tokenClasses = ["comment", "variable", "quoted", "key"];
const longestColoured = 1000;

/** @param {string} text */
function line(text) {
	const element = div("line");
	let done = 0;
	for (const match of text.length > longestColoured ? [] : text.matchAll(tokens)) {
		element.append(text.slice(done, match.index), span(tokenClasses[match.slice(1).findIndex(Boolean)], match[0]));
		done = match.index + match[0].length;
	}
	element.append(text.slice(done));
	return element;
}

/** @type {View} */
export function yamlView(signal, wantedLine) {
	const area = h("textarea", { "aria-label": "The configuration", wrap: "off", spellcheck: "false", autocapitalize: "off", placeholder: "# Nothing yet. Paste a configuration here, or use the forms." }, config.draft.text);
	const painted = h("div", { class: "painted", "aria-hidden": "true" });
	const verdict = span("");
	const list = h("div", { class: "mistakes", "aria-live": "polite" });
	/** @type {string[]} */
	let lines = [];

	/** Only the lines between the first and the last change are made anew. */
	function paint() {
		const now = area.value.split("\n");
		const shortest = Math.min(now.length, lines.length);
		let [head, tail] = [0, 0];
		while (head < shortest && now[head] === lines[head]) head++;
		while (head + tail < shortest && now.at(-1 - tail) === lines.at(-1 - tail)) tail++;
		for (const old of [...painted.children].slice(head, lines.length - tail)) old.remove();
		const following = painted.children[head] ?? null;
		for (const text of now.slice(head, now.length - tail)) painted.insertBefore(line(text), following);
		lines = now;
	}

	/** @param {number} number */
	function jump(number) {
		const start = lines.slice(0, number - 1).reduce((sum, text) => sum + text.length + 1, 0);
		area.focus({ preventScroll: true });
		area.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
		painted.children[number - 1]?.scrollIntoView({ block: "center" });
	}

	function showMistakes() {
		const { text, mistakes } = config.draft;
		if (text !== area.value) return;
		for (const marked of painted.querySelectorAll("[data-mistake]")) marked.removeAttribute("data-mistake");
		for (const mistake of mistakes.toReversed()) painted.children[mistake.line - 1]?.setAttribute("data-mistake", mistake.message);
		refresh(verdict, state(mistakes.length ? { tone: "bad", text: counted(mistakes.length, "mistake") } : { tone: "good", text: "No mistakes" }));
		list.replaceChildren(...mistakes.slice(0, 100).map((mistake) => button([h("strong", {}, `Line ${mistake.line}`), span("", mistake.message)], () => jump(mistake.line))));
	}

	area.addEventListener("input", () => {
		paint();
		soon("text", () => setText(area.value).catch(complain));
	});
	area.addEventListener("keydown", (event) => {
		if (event.key !== "Enter" || event.isComposing) return;
		const before = area.value.slice(0, area.selectionStart).split("\n").at(-1) ?? "";
		event.preventDefault();
		// Unlike setRangeText, this keeps the browser's undo working.
		document.execCommand("insertText", false, `\n${before.match(/^ */)?.[0]}${before.endsWith(":") ? "  " : ""}`);
	});
	paint();
	showMistakes();
	onDraft("changed", signal, showMistakes);
	if (wantedLine) requestAnimationFrame(() => jump(Number(wantedLine)));
	return [
		heading("YAML", [div("code", config.stored.path), "A stored secret shows as ***, and stays unless you replace it."], verdict),
		div("card", list, div("editor", div("sheet", painted, area))),
	];
}
