import { div, h, span } from "./dom.js";
import { counted, moment, shown } from "./format.js";
import { at, mapOf, splitStep, textOf } from "./value.js";

const mostColumns = 40;

/** @param {Reading[]} events */
export function fieldsOf(events) {
	const names = new Set();
	for (const event of events) for (const name in event) names.add(name);
	names.delete("time");
	return /** @type {string[]} */ ([...names]);
}

/** @param {Reading} event @param {string} name */
export const valueIn = (event, name) => (Object.hasOwn(event, name) ? event[name] : undefined);

/** @param {unknown} value */
const cell = (value) => (typeof value === "boolean" ? span(`flag ${value}`, shown(value)) : value === undefined ? span("muted", "–") : shown(value).slice(0, 200));

/** @param {Reading[]} events @param {string[]} marked fields that come first, and stand out */
export function eventTable(events, marked = []) {
	const all = [...new Set([...marked, ...fieldsOf(events)])];
	const names = all.slice(0, mostColumns);
	const classes = names.map((name) => `${marked.includes(name) ? "marked" : ""} ${events.some((e) => typeof e[name] === "number") ? "number" : ""}`);
	return h("div", { class: "scroll events", tabindex: 0 }, h("table", {},
		h("thead", {}, h("tr", {}, h("th", {}, "time"), names.map((name, i) => h("th", { class: classes[i] }, name)),
			all.length > names.length && h("th", {}, `and ${counted(all.length - names.length, "other")}`))),
		h("tbody", {}, events.map((event) => h("tr", {}, h("td", { class: "muted" }, moment(event.time, true)),
			names.map((name, i) => h("td", { class: classes[i] }, cell(valueIn(event, name)))))))));
}

/** The counters that say why events or values went no further. @param {Counts} counts */
export function losses(counts) {
	return Object.entries(counts).filter(([outcome]) => outcome.includes(": ") || outcome === "repeated")
		.map(([outcome, n]) => span(`tag ${/^(dropped|repeated)/.test(outcome) ? "" : "warn"}`, `${n.toLocaleString("en")} ${outcome}`));
}

/** @param {Reject} reject */
export const rejection = (reject) => div("rejection", div("", reject.detail || reject.reason), reject.evidence && h("pre", { class: "muted" }, reject.evidence));

/**
 * The fields after each stage of a preview. A step that let nothing through, as an alarm mostly does, is taken to add what it names.
 * @param {Stage[]} stages @param {Value[]} steps @param {Kind[]} kinds
 */
export function namesAfter(stages, steps, kinds) {
	/** @type {string[]} */
	let names = [];
	return stages.map((stage, i) => {
		const [name, settings] = splitStep(steps[i - 1]);
		const usual = kinds.find((kind) => kind.name === name)?.form.fields?.find((field) => field.name === "as")?.default;
		const made = [name === "set" ? settings : at(settings, "set"), at(settings, "select")].flatMap((map) => Object.keys(mapOf(map)));
		names = stage.count ? stage.fields.map((field) => field.name) : [...new Set([...names, ...made, textOf(at(settings, "as")) || usual || []].flat())];
		return names;
	});
}
