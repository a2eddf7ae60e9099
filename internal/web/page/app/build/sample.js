// What a source gave in a test, to tick topics and values from.
import { div, h, span } from "../lib/dom.js";
import { losses, rejection } from "../lib/events.js";
import { counted } from "../lib/format.js";
import { button, checkbox, notice } from "../lib/ui.js";

const listedFields = 300;

/** @param {Sample} sample @param {((topic: string, ticked: boolean) => void) | undefined} onTick */
export function messageList({ messages }, onTick) {
	return div("tree", messages.toSorted((a, b) => a.topic.localeCompare(b.topic)).map(({ topic, payload }) =>
		h(onTick ? "label" : "div", { class: "leaf message" }, onTick && checkbox(false, (ticked) => onTick(topic, ticked)), div("grow", h("strong", {}, topic), div("code muted", payload)))));
}

/** One pattern for topics that differ at a single level, which then becomes a field. @param {string[]} topics */
export function patternsOf(topics) {
	const levels = topics.map((topic) => topic.split("/"));
	const differing = levels[0]?.flatMap((level, i) => (levels.some((other) => other[i] !== level) ? i : [])) ?? [];
	const alike = differing.length === 1 && levels.every((other) => other.length === levels[0].length) && levels[0].length > 2;
	return alike ? [levels[0].with(differing[0], "{device}").join("/")] : topics;
}

/** @param {Stage["fields"][number]} field */
const looksLikeTime = ({ name, example }) => /^(\d{4}-\d\d-\d\d[T ]\d|1\d{9}(\d{3}){0,3}(\.\d+)?$)/.test(example) && /^(.*[._])?(t|ts|.*time.*|.*date.*|at)$/i.test(name);

/** @param {Sample} sample @param {Set<string>} unwanted the fields that are not ticked @param {((field: string) => unknown) | undefined} useAsTime */
export function fieldList(sample, unwanted, useAsTime) {
	const time = useAsTime && sample.fields.find(looksLikeTime);
	return [
		sample.rejects.length > 0 && notice("warn", [div("row", losses(sample.counts)), rejection(sample.rejects[0])]),
		time && notice("info", `the field ${time.name} looks like the time of each reading.`, button("Use it as the time", () => useAsTime(time.name))),
		sample.fields.length > 0 && [
			h("h3", {}, `${counted(sample.fields.length, "value")}. Tick those that a new pipeline should keep`),
			div("tree", sample.fields.slice(0, listedFields).map(({ name, type, example }) => h("label", { class: "leaf" },
				checkbox(!unwanted.has(name), (ticked) => (ticked ? unwanted.delete(name) : unwanted.add(name))), span("grow", name), span("code", example), span("hint", type)))),
		],
	];
}
