// A control for each type of setting.
import { path, upload } from "../lib/api.js";
import { div, fill, h, icon, span, uniqueID } from "../lib/dom.js";
import { titleOf } from "../lib/format.js";
import { button, checkbox, iconButton, select, uploadButton } from "../lib/ui.js";
import { at, isBlank, listOf, mapOf, move, textOf, textsOf } from "../lib/value.js";

const mask = "***";
const plainText = { name: "", type: "text" };

/** Settings of steps that name no field. */
const notFields = /^(as|score|size|every|starts|from|until|with|class|output|separator|columns|signals)$/;

/** Names to offer, which can change while a form is open. */
export function nameList() {
	const element = h("datalist", { id: uniqueID() });
	/** @type {string[]} */
	const all = [];
	/** @param {string[]} names */
	const offer = (names) => {
		if (names.join("\n") === all.join("\n")) return;
		all.splice(0, all.length, ...names);
		fill(element, names.map((value) => h("option", { value })));
	};
	return { id: element.id, all, element, offer };
}

/** @param {string} name */
export const spellField = (name) => (/^[\p{L}_][\p{L}\p{N}_]*(\.[\p{L}_][\p{L}\p{N}_]*)*$/u.test(name) && !/^(and|or|not|in|true|false|nil|let|if|else|matches|contains)$/.test(name) ? name : `field(${JSON.stringify(name)})`);

/** @param {string} value @param {(value: string) => void} onChange @param {import("../lib/dom.js").Attributes} attributes */
export const input = (value, onChange, attributes = {}) =>
	h("input", { value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", oninput: (event) => onChange(event.target.value.trim()), ...attributes });

/** @param {Field} field @param {Value} example */
const placeholderOf = (field, example) => field.default ?? (textOf(example) ? `e.g. ${example}` : field.type === "duration" ? "e.g. 10s" : undefined);

/** @type {Control} */
function text(field, value, onChange, { names }, example) {
	const list = field.type === "text" && !notFields.test(field.name) ? names?.id : undefined;
	return input(textOf(value), onChange, { list, placeholder: placeholderOf(field, example), inputmode: field.type === "integer" ? "numeric" : undefined });
}

/** @type {Control} */
function secret(_, value, onChange) {
	const stored = value === mask;
	/** @param {string} typed */
	const typeOf = (typed) => (typed.startsWith("${") ? "text" : "password");
	const element = h("input", {
		type: typeOf(textOf(value)), value: stored ? "" : textOf(value), autocomplete: "new-password", placeholder: stored ? "Stored. Type to replace it" : undefined,
		oninput: () => {
			element.type = typeOf(element.value);
			onChange(element.value || (stored && forget.isConnected ? mask : ""));
		},
	});
	const forget = iconButton("close", "Remove the stored secret", () => {
		forget.remove();
		[element.placeholder, element.value] = ["", ""];
		onChange("");
	});
	return div("row tight", element, stored && forget);
}

/** @type {Control} */
function flag(field, value, onChange) {
	const usual = field.default === "true";
	if (field.doc?.includes("By default") || (value && value !== "true" && value !== "false")) {
		return select([["", "Automatic"], ["true", "Yes"], ["false", "No"]], textOf(value), onChange);
	}
	return checkbox(value ? value === "true" : usual, (checked) => onChange(checked === usual ? "" : String(checked)));
}

/** The fields of real events are offered beneath it, while it is in use. @type {Control} */
export function expression(field, value, onChange, { names }, example) {
	const mostOffered = 12;
	const element = input(textOf(value), onChange, { class: "code", placeholder: placeholderOf(field, example) });
	const offers = div("offers");
	const begun = () => element.value.slice(0, element.selectionStart ?? 0).match(/[\p{L}\p{N}_.]*$/u)?.[0] ?? "";
	/** @param {string} name */
	const insert = (name) => {
		const end = element.selectionStart ?? 0;
		element.setRangeText(spellField(name), end - begun().length, element.selectionEnd ?? end, "end");
		element.focus();
		onChange(element.value.trim());
	};
	const offer = () => {
		const fitting = names?.all.filter((name) => name.toLowerCase().includes(begun().toLowerCase())) ?? [];
		fill(offers, fitting.slice(0, mostOffered).map((name) => Object.assign(button(name, () => insert(name), "chip"), { onmousedown: () => false })));
	};
	for (const type of ["focus", "input"]) element.addEventListener(type, offer);
	return div("expression", element, offers);
}

/** @type {Control} */
export function file(_, value, onChange) {
	const element = input(textOf(value), onChange, { placeholder: "Upload a file" });
	return div("row tight", element, uploadButton("Upload", async (chosen, onProgress) => {
		const name = chosen.name.replace(/[^\p{L}\p{N}_.() +-]|^[.() +-]/gu, "_").slice(-90);
		element.value = (await upload("POST", path("files", name), chosen, onProgress)).path;
		onChange(element.value);
	}));
}

/** Rows that can be put in order. With a count, there are so many at least. @param {Field} field @param {Value} value @param {(value: Value) => void} onChange @param {FormContext} context @param {Value} [example] */
export function list(field, value, onChange, context, example, count = 1) {
	const items = [...listOf(value)];
	const item = { ...(field.item ?? plainText), name: field.name };
	const element = div("rows");
	const changed = () => onChange(items.filter((one) => !isBlank(one)));
	/** @param {() => unknown} change @param {number} focused */
	const rearrange = (change, focused) => {
		change();
		draw();
		changed();
		element.children[Math.min(focused, items.length - 1)]?.querySelector("input")?.focus();
	};
	const ordered = /^(inputs|match|columns)$/.test(field.name);
	/** @param {Value} one @param {number} i */
	const row = (one, i) => div("row tight",
		ordered && span("index", i + 1),
		named(control(item, one, (now) => [items.splice(i, 1, now), changed()], { names: context.names }, listOf(example)[i]), `${titleOf(field.name || "field")} ${i + 1}`),
		ordered && [
			iconButton("up", "Move up", () => rearrange(() => move(items, i, i - 1), i - 1), i === 0),
			iconButton("down", "Move down", () => rearrange(() => move(items, i, i + 1), i + 1), i === items.length - 1),
		],
		items.length > count ? iconButton("close", "Remove", () => rearrange(() => items.splice(i, 1), i)) : null,
		i < items.length - 1 ? span("spacer") : iconButton("add", "Add another", () => rearrange(() => items.push(""), i + 1)));
	function draw() {
		while (items.length < count) items.push("");
		fill(element, items.map(row));
	}
	draw();
	return element;
}

/** @type {Control} */
export function map(field, value, onChange, context, example) {
	const entries = Object.entries(mapOf(value));
	const item = { ...(field.item ?? plainText), name: field.name };
	const [sampleName, sample] = Object.entries(mapOf(example))[0] ?? [];
	const element = div("rows");
	const twice = h("p", { class: "problem" });
	const changed = () => {
		const complete = entries.filter(([name, one]) => name && !isBlank(one));
		const repeated = complete.find(([name], i) => complete.findIndex(([other]) => other === name) < i);
		twice.textContent = repeated ? `The name ${repeated[0]} stands twice, and only the last counts.` : "";
		onChange(Object.fromEntries(complete));
	};
	/** @param {[string, Value]} entry */
	const row = (entry) => {
		const name = input(entry[0], (now) => [entry.splice(0, 1, now), changed()], { list: context.names?.id, "aria-label": "Name", placeholder: sampleName ? `e.g. ${sampleName}` : "Name" });
		const held = control(item, entry[1], (now) => [entry.splice(1, 1, now), changed()], item.type === "text" ? {} : { names: context.names }, sample);
		const line = div(`entry ${item.type === "group" ? "nested" : ""}`, name, named(held, "Value"), iconButton("close", "Remove", () => {
			entries.splice(entries.indexOf(entry), 1);
			line.remove();
			add.focus();
			changed();
		}));
		return line;
	};
	const add = button([icon("add"), "Add"], () => {
		entries.push(["", ""]);
		twice.before(row(entries[entries.length - 1]));
		twice.previousElementSibling?.querySelector("input")?.focus();
	}, "quiet");
	if (entries.length === 0 && (field.required || !field.name)) entries.push(["", ""]);
	fill(element, entries.map(row), twice, add);
	return element;
}

/** Names chosen from a known few. @param {string[]} choices @param {Value} value @param {(value: Value) => void} onChange @param {string} label */
export function picker(choices, value, onChange, label) {
	let chosen = textsOf(value);
	const element = div("row");
	/** @param {string[]} names */
	const choose = (names) => {
		chosen = names;
		draw();
		element.querySelector("select")?.focus();
		onChange(names.length === 1 ? names[0] : names);
	};
	function draw() {
		const others = choices.filter((name) => !chosen.includes(name));
		fill(element,
			chosen.map((name) => span("chip chosen", name, iconButton("close", `Remove ${name}`, () => choose(chosen.filter((other) => other !== name))))),
			others.length > 0 && select([["", chosen.length ? "Add another…" : "Choose…"], ...others], "", (name) => choose([...chosen, name]), label));
	}
	draw();
	return element;
}

/** The few settings within an entry of a list or map, side by side. @type {Control} */
function group(field, value, onChange, context, example) {
	const settings = { ...mapOf(value) };
	const fields = field.fields ?? [];
	/** @param {Field} inner */
	const setting = (inner) => h("label", { class: `setting ${inner.type}-type`, title: inner.doc }, span("hint", titleOf(inner.name)),
		control(inner, at(settings, inner.name), (now) => onChange(assign(settings, inner.name, now)), context, at(example, inner.name)));
	const few = 4;
	const first = fields.filter((one, i) => fields.length <= few || one.required || at(value, one.name) || (isBlank(value) && (i < few || at(example, one.name))));
	const more = button("More…", () => {
		fill(element, fields.map(setting));
		element.querySelector("input")?.focus();
	}, "link");
	const element = div("group", first.map(setting), first.length < fields.length && more);
	return element;
}

/** A blank value removes the setting. @param {Settings} settings @param {string} name @param {Value} value */
export function assign(settings, name, value) {
	if (isBlank(value)) delete settings[name];
	else settings[name] = value;
	return settings;
}

/** Gives a control's input a name for screen readers, unless it has one. @param {HTMLElement} element @param {string} label */
export function named(element, label) {
	const first = element.matches("input, select") ? element : element.querySelector("input, select");
	if (first && !first.closest("label")) first.ariaLabel ??= label;
	return element;
}

/** @type {Record<string, Control>} */
const controls = { secret, bool: flag, expression, file, list, map, group };

/** @type {Control} */
export function control(field, value, onChange, context, example) {
	if (field.choices) return select([["", field.default ? `${field.default} (default)` : field.required ? "Choose…" : "Default"], ...field.choices.filter((c) => c !== field.default || c === value)], textOf(value), onChange);
	return (context.controls?.[field.name] ?? controls[field.type] ?? text)(field, value, onChange, context, example);
}
