// Forms, made from the gateway's own description of each setting.
import { div, fill, h, span, uniqueID } from "../lib/dom.js";
import { mistakesAt } from "../lib/draft.js";
import { titleOf } from "../lib/format.js";
import { notice, prose } from "../lib/ui.js";
import { at, mapOf } from "../lib/value.js";
import { assign, control, named } from "./controls.js";

const aboutLogin = /^(username|password|token|oauth2|headers|tls|cert|key|security.*|policy|trust.*)$/;

/** @param {Field} field @param {Settings} settings @param {() => void} onChange @param {FormContext} context @param {Value} example @param {string[]} path @returns {HTMLElement} */
export function setting(field, settings, onChange, context, example, path = []) {
	const here = [...path, field.name];
	/** @param {Value} value */
	const set = (value) => [assign(settings, field.name, value), onChange()];
	const hint = h("span", { class: "hint", id: uniqueID() }, prose(field.doc ?? ""));
	let element;
	if (field.type === "group") {
		const inner = { ...mapOf(at(settings, field.name)) };
		element = h("fieldset", {}, h("legend", { class: "label" }, titleOf(field.name)), hint, h("p", { class: "problem" }),
			div("fields", field.fields?.map((one) => setting({ ...one, required: false }, inner, () => set(inner), context, at(example, field.name), here))));
	} else {
		const held = control(field, at(settings, field.name), set, context, at(example, field.name));
		const first = held.matches("input, select") ? held : held.querySelector("input, select");
		const label = h("label", { class: "label", title: field.name }, titleOf(field.name), field.required && span("muted", " · required"));
		if (first) {
			label.htmlFor = first.id = uniqueID();
			first.setAttribute("aria-describedby", hint.id);
		}
		element = div("setting", held.matches("[type=checkbox]") ? div("row", held, label) : [label, held], h("p", { class: "problem" }), hint);
	}
	element.classList.toggle("wide", /^(group|map|file|path|expression)$/.test(field.type) || /^(url|topics?|inputs|match)$/.test(field.name));
	element.dataset.setting = here.join(".");
	return element;
}

/**
 * Changes settings in place. What is required, set or in the example comes first, and the rest is folded away.
 * @param {Field[]} fields @param {Settings} settings @param {() => void} onChange @param {FormContext} context @param {Value} example
 */
export function form(fields, settings, onChange, context, example) {
	/** @param {Field[]} some */
	const grid = (some) => div("fields", some.map((field) => setting(field, settings, onChange, context, example)));
	/** @param {string} title @param {Field[]} some */
	const folded = (title, some) => some.length > 0 && h("details", {}, h("summary", {}, title), grid(some));
	const few = 4;
	const first = fields.filter((f) => fields.length <= few || f.required || f.name === "database" || at(example, f.name) || at(settings, f.name));
	const rest = fields.filter((field) => !first.includes(field));
	return div("form", grid(first),
		folded("Login and security", rest.filter((field) => aboutLogin.test(field.name))),
		folded("More settings", rest.filter((field) => !aboutLogin.test(field.name))));
}

/** The form of a step, whose settings may be a single expression, list or map. @param {Kind} kind @param {Value} value @param {(value: Value) => void} onChange @param {FormContext} context */
export function stepForm({ form: field, name, example }, value, onChange, context) {
	if (field.type !== "group") return div("form", named(control({ ...field, name: "" }, value, onChange, context, at(example, name)), titleOf(name)));
	const settings = { ...mapOf(value) };
	const required = Object.fromEntries(field.fields?.filter((one) => one.required && !at(value, one.name)).map((one) => [one.name, undefined]) ?? []);
	// What is required comes first in the file, whenever it was typed.
	return form(field.fields ?? [], settings, () => onChange({ ...required, ...settings }), context, at(example, name));
}

/** Puts each mistake below a path beside its setting, and the others in one place. @param {HTMLElement} root @param {HTMLElement} others @param {string[]} path */
export function showMistakes(root, others, path, mistakes = mistakesAt(...path)) {
	const rows = [...root.querySelectorAll("[data-setting]")].filter((row) => row instanceof HTMLElement).reverse();
	const messages = new Map(rows.map((row) => [row, ""]));
	const unplaced = mistakes.filter((mistake) => {
		const within = `${mistake.path?.slice(path.length).join(".")}.`;
		const row = rows.find((row) => within.startsWith(`${row.dataset.setting}.`));
		if (row) messages.set(row, `${messages.get(row)}${mistake.message}\n`);
		return !row;
	});
	for (const [row, message] of messages) {
		const problem = /** @type {HTMLElement} */ (row.querySelector(":scope > .problem"));
		if (message && !problem.textContent) row.closest("details")?.setAttribute("open", "");
		problem.textContent = message.trim();
		row.classList.toggle("wrong", message !== "");
	}
	fill(others, unplaced.map((mistake) => notice("warn", mistake.message)));
}
