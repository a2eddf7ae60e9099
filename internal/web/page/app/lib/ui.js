// The pieces that all views are made of.
import { path } from "./api.js";
import { div, fill, find, h, icon, span, uniqueID } from "./dom.js";
import { capital, messageOf } from "./format.js";

/** @typedef {import("./icons.js").Icon} Icon */
/** @typedef {"good" | "warn" | "bad" | "info"} Tone */

/** @param {string[]} parts */
export const href = (...parts) => `#/${path(...parts)}`;

/** @param {string[]} parts */
export const go = (...parts) => location.assign(href(...parts));

/** A button that is busy while its action runs, and shows why that failed. @param {Child} label @param {() => unknown} action */
export function button(label, action, classes = "") {
	const element = h("button", { type: "button", class: classes || undefined }, label);
	element.addEventListener("click", async () => {
		if (element.ariaBusy) return;
		element.ariaBusy = "true";
		try {
			await action();
		} catch (error) {
			complain(error);
		}
		element.ariaBusy = null;
	});
	return element;
}

/** @param {Icon} name @param {string} label @param {() => unknown} action */
export const iconButton = (name, label, action, disabled = false) => Object.assign(button(icon(name), action, "quiet"), { title: label, ariaLabel: label, disabled });

/** @param {string} target @param {Child} label */
export const linkButton = (target, label, classes = "") => h("a", { class: `button ${classes}`, href: target }, label);

/** @param {Child} title @param {Child} about @param {Child[]} actions */
export const heading = (title, about, ...actions) => h("header", { class: "heading" }, div("", h("h1", {}, title), div("muted", about)), div("row", ...actions));

/** @param {Child} title @param {Child} body @param {Child[]} actions */
export const card = (title, body, ...actions) => h("section", { class: "card" }, h("header", {}, h("h2", {}, title), div("row", ...actions)), body);

/** @param {Icon} name @param {string} title @param {Child} text @param {Child[]} actions */
export const empty = (name, title, text, ...actions) => div("empty", span("badge", icon(name)), h("h2", {}, title), h("p", { class: "muted" }, text), ...actions);

/** @param {Tone} tone @param {Child} text @param {Child[]} actions */
export const notice = (tone, text, ...actions) => div(`notice ${tone}`, icon(tone), div("grow", typeof text === "string" ? capital(text) : text), ...actions);

/** @type {[RegExp, string][]} */
const networkFaults = [
	[/connection refused/, "Nothing listens at that address. Check the port, and that the server is running."],
	[/no such host|server misbehaving/, "This box cannot find that host name. Check its spelling, or use the IP address."],
	[/i\/o timeout|deadline exceeded|no route to host|network is unreachable/, "The server does not answer. Check the address, the cable and any firewall on the way."],
];

/** The usual faults of a network in plain words, above the system's own. @param {string} text */
export function explained(text) {
	const advice = networkFaults.find(([sign]) => sign.test(text))?.[1];
	return [advice && div("", advice), div(advice ? "hint" : "", capital(text))];
}

/** @param {string} text */
export const waiting = (text) => div("waiting muted", text);

/** A description, whose `code` is set apart. @param {string} text */
export const prose = (text) => text.split("`").map((piece, i) => (i % 2 ? h("code", {}, piece) : piece));

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const labelled = (label, control, hint) => h("label", { class: "setting" }, span("label", label), control, span("hint", hint));

/** @param {(string | [string, string])[]} choices values, or values with their labels @param {string} chosen @param {(value: string) => unknown} onChange */
export function select(choices, chosen, onChange, label = "") {
	const options = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
	if (!options.some(([value]) => value === chosen)) options.push([chosen, chosen]);
	return h("select", { "aria-label": label || undefined, onchange: (event) => onChange(event.target.value) },
		options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/** @param {boolean} checked @param {(checked: boolean) => unknown} onChange */
export const checkbox = (checked, onChange) => h("input", { type: "checkbox", checked, onchange: (event) => onChange(event.target.checked) });

/** @param {string} label @param {(matches: (text: string) => boolean, searching: boolean) => void} onSearch */
export function search(label, onSearch) {
	/** @param {string[]} words */
	const look = (words) => onSearch((text) => words.every((word) => text.toLowerCase().includes(word)), words.length > 0);
	return h("input", { type: "search", placeholder: label, "aria-label": label, oninput: (event) => look(event.target.value.toLowerCase().split(" ").filter(Boolean)) });
}

/** Titles that start with # are those of numbers. @param {string[]} titles @param {Child[][]} rows */
export function table(titles, rows) {
	const classes = titles.map((title) => (title.startsWith("#") ? "number" : undefined));
	return div("scroll", h("table", {},
		h("thead", {}, h("tr", {}, titles.map((title, i) => h("th", { class: classes[i] }, title.replace(/^#/, ""))))),
		h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { class: classes[i] }, cell)))))));
}

/** @param {Tone} tone @param {string} text @param {() => unknown} [undo] */
export function toast(tone, text, undo) {
	const element = notice(tone, text, undo && button("Undo", () => [element.remove(), undo()], "quiet"));
	fill(find("#toasts"), element);
	setTimeout(() => element.remove(), tone === "good" && !undo ? 4000 : 10_000);
}

/** @param {unknown} error */
export const complain = (error) => toast("bad", messageOf(error));

/** @param {string} title @param {Child} body @param {Child[]} actions */
export function dialog(title, body, ...actions) {
	const id = uniqueID();
	const element = h("dialog", { class: "card", "aria-labelledby": id, onclose: (event) => event.target.remove() });
	element.append(h("header", {}, h("h2", { id }, title), iconButton("close", "Close", () => element.close())), div("body", body));
	if (actions.length) element.append(h("footer", { class: "row" }, ...actions));
	document.body.append(element);
	element.showModal();
	/** @type {HTMLElement | null} */ (element.querySelector(".body :is(input, button), footer .primary"))?.focus();
	return element;
}

/** Asks before an action, and stays open to say why it failed. @param {string} title @param {Child} body @param {string} verb @param {() => unknown} action */
export function ask(title, body, verb, action) {
	const problem = h("p", { class: "problem", role: "alert" });
	const agree = button(verb, async () => {
		try {
			await action();
			element.close();
		} catch (error) {
			problem.textContent = messageOf(error);
		}
	}, "primary");
	const element = dialog(title, [div("stack", body), problem], button("Cancel", () => element.close()), agree);
	element.classList.add("small");
	element.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof HTMLInputElement && [event.preventDefault(), agree.click()]);
}

/** @param {string} label @param {(file: File, onProgress: (share: number) => void) => Promise<unknown>} send */
export function uploadButton(label, send) {
	const text = span("", label);
	const chooser = h("input", { type: "file", hidden: true });
	const element = button([icon("upload"), text], () => chooser.click());
	chooser.addEventListener("change", async () => {
		const file = chooser.files?.[0];
		if (!file) return;
		element.disabled = true;
		await send(file, (share) => fill(text, `${Math.round(100 * share)}%`)).catch(complain);
		[element.disabled, chooser.value, text.textContent] = [false, "", label];
	});
	return span("", element, chooser);
}

/** The hunks of a unified diff. @param {string} text */
export function difference(text) {
	/** @type {Record<string, string>} */
	const classes = { "+": "good", "-": "bad", "@": "hunk" };
	const lines = text.split("\n").filter((line) => line && !line.startsWith("\\"));
	return h("pre", { class: "difference", tabindex: 0 }, lines.map((line) => div(classes[line[0]] ?? "", line[0] === "@" ? `Line ${Math.max(1, Number(line.match(/\+(\d+)/)?.[1]))}` : line)));
}
