// Controls that know more than a setting's description says: conditions, models and second streams.
import { get } from "../lib/api.js";
import { div, fill } from "../lib/dom.js";
import { config } from "../lib/draft.js";
import { messageOf } from "../lib/format.js";
import { button, notice, prose, select } from "../lib/ui.js";
import { at, listOf, namesIn, sideSettings, textOf } from "../lib/value.js";
import { expression, file, input, list, spellField } from "./controls.js";

/** @type {[string, string][]} */
const operators = [[">", "is above"], [">=", "is at least"], ["<", "is below"], ["<=", "is at most"], ["==", "is"], ["!=", "is not"]];
const literal = /^(-?\d+(\.\d+)?(e-?\d+)?|true|false)$/;
const comparison = /^(?:([\p{L}_][\p{L}\p{N}_.]*)|field\("([^"\\]*)"\)) *([<>]=?|[=!]=) *(?:(-?\d+(?:\.\d+)?|true|false)|"([^"\\]*)")$/u;

/** A field, an operator and a value, or on request any expression. @type {Control} */
function condition(field, value, onChange, context, example) {
	let text = textOf(value);
	const element = div("condition");
	/** @param {Value} now */
	const set = (now) => {
		text = textOf(now);
		onChange(now);
	};
	const formula = () => fill(element, expression(field, text, set, context, example));
	const [matched, bare, quoted, operator = ">", plain, words] = text.match(comparison) ?? [];
	// The simple form could not tell the text "5" from the number.
	if ((text && !matched) || literal.test(words ?? "")) {
		formula();
		return element;
	}
	const parts = { name: bare ?? quoted ?? "", operator, operand: plain ?? words ?? "" };
	/** @param {Partial<typeof parts>} change */
	const compose = (change) => {
		const { name, operator, operand } = Object.assign(parts, change);
		const number = operand.replace(/^(-?\d+),(\d\d?)$/, "$1.$2");
		const spelled = literal.test(number) ? number : context.names?.all.includes(operand) ? spellField(operand) : JSON.stringify(operand);
		set(name && operand && `${spellField(name)} ${operator} ${spelled}`);
	};
	fill(element,
		div("comparison",
			input(parts.name, (name) => compose({ name }), { list: context.names?.id, placeholder: "Field", "aria-label": "Field" }),
			select(operators, parts.operator, (operator) => compose({ operator }), "Operator"),
			input(parts.operand, (operand) => compose({ operand }), { placeholder: "Value", "aria-label": "Value" })),
		button("Write a formula instead", () => [formula(), element.querySelector("input")?.focus()], "link"));
	return element;
}

/** The model is asked what it takes, and `inputs` gets a row for each. @param {() => Value} settings @returns {Record<string, Control>} */
function modelControls(settings) {
	const mostRows = 200;
	const about = div("");
	const inputs = div("");
	/** @type {(count: number) => void} */
	let drawInputs = () => {};
	async function describe() {
		const asked = () => String(new URLSearchParams(["file", "events", "output", "class"].map((name) => [name, textOf(at(settings(), name))])));
		const query = asked();
		const model = at(settings(), "file") ? await get(`model?${query}`).catch(messageOf) : undefined;
		if (query !== asked()) return;
		// The step's own check says what is wrong with the file.
		if (typeof model !== "object") return fill(about);
		fill(about, notice("good", prose(`${model.format}. It takes ${model.takes}, and gives ${model.gives}.`)));
		if (!model.names && !at(settings(), "lists") && !at(settings(), "order")) drawInputs(Math.min(model.features, mostRows));
	}
	let timer = 0;
	return {
		file(field, value, onChange, context) {
			describe();
			return div("rows", file(field, value, (now) => {
				onChange(now);
				clearTimeout(timer);
				timer = setTimeout(describe, 300);
			}, context), about);
		},
		inputs(field, _, onChange, context) {
			drawInputs = (count) => {
				if (inputs.querySelectorAll("input").length < count) fill(inputs, list(field, listOf(at(settings(), "inputs")), onChange, context, undefined, count));
			};
			drawInputs(1);
			return inputs;
		},
	};
}

/** @type {Control} */
const stream = (_, value, onChange) => select([["", "Choose…"], ...namesIn(config.draft.outline, "sources"), ...namesIn(config.draft.outline, "pipelines")], textOf(value), onChange);

/** @param {string} kind @param {() => Value} settings @returns {Record<string, Control>} */
export function controlsOf(kind, settings) {
	if (kind === "model") return modelControls(settings);
	if (kind === "filter") return { "": condition };
	const side = sideSettings.get(kind);
	return side ? { [side]: stream } : { when: condition, raise: condition, clear: condition, while: condition };
}
