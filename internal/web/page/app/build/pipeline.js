// The editor of a pipeline: each step's form, and beside it what the step makes of recent events.
import { path, Refusal } from "../lib/api.js";
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { config, mistakesAt, onDraft, settled, tryOut } from "../lib/draft.js";
import { eventTable, losses, namesAfter, rejection } from "../lib/events.js";
import { counted, messageOf, shown, titleOf, whole } from "../lib/format.js";
import { button, href, iconButton, linkButton, notice, prose, waiting } from "../lib/ui.js";
import { at, listOf, mapOf, move, namesIn, splitStep } from "../lib/value.js";
import { assign, nameList, picker } from "./controls.js";
import { showMistakes, stepForm } from "./form.js";
import { addPart, addPipeline, chooseKind, missingPart, partHeading, save, undoably } from "./parts.js";
import { controlsOf } from "./special.js";

const shownEvents = 5;

const rules = ["trend", "model", "alarm", "filter", "sequence", "silence", "forecast"];
const calculations = ["set", "window", "rolling", "delta", "reduce", "lookup", "join", "pivot"];

/** @returns {[string, Kind[]][]} */
function stepGroups() {
	/** @param {string[]} names */
	const kinds = (names) => names.flatMap((name) => config.catalog.steps.filter((kind) => kind.name === name));
	const others = config.catalog.steps.filter(({ name }) => !rules.includes(name) && !calculations.includes(name));
	return [["Rules and models", kinds(rules)], ["Calculate and combine", kinds(calculations)], ["Clean and prepare", others]];
}

/** @param {Kind} kind @returns {Value} */
const startOf = (kind) => (kind.name === "trend" ? { events: "10" } : kind.form.type === "list" ? [] : kind.form.type === "expression" ? "" : {});

/** The last few events may not show what a new field does. @param {Stage["fields"][number]} field */
function summaryOf({ name, count, range, true: trues = 0, type }) {
	const words = type === "boolean" ? `is true in ${whole(trues)} of ${counted(count, "event")}` : range && (range[0] < range[1] ? `lies between ${shown(range[0])} and ${shown(range[1])}` : `is always ${shown(range[0])}`);
	return words && count > 1 ? div("muted", h("strong", {}, name), ` ${words}.`) : null;
}

/** @param {Stage} stage @param {Stage} [before] */
function stageView(stage, before) {
	const known = new Set((before ?? stage).fields.map((field) => field.name));
	const added = stage.fields.filter((field) => !known.has(field.name));
	return [
		div("row", h("strong", {}, before ? `${whole(before.count)} in, ${whole(stage.count)} out` : counted(stage.count, "recent event")), losses(stage.counts)),
		stage.count > 0 && eventTable(stage.events.slice(-shownEvents), added.map((field) => field.name)),
		added.slice(0, shownEvents).map(summaryOf),
		stage.rejects.length > 0 && rejection(stage.rejects[0]),
	];
}

/** One link of the chain. @param {Child} title @param {Child} body @param {Child} actions */
function link(title, body, actions = null) {
	const preview = div("preview");
	const todo = div("stack");
	return { preview, todo, element: h("section", { class: "card step" }, div("", h("header", {}, h("h2", {}, title), div("row tight", actions)), div("body", body, todo)), preview) };
}

class Editor {
	/** @param {AbortSignal} signal @param {string} name */
	constructor(signal, name) {
		this.signal = signal;
		this.name = name;
		this.settings = structuredClone(mapOf(at(config.draft.outline, "pipelines", name)));
		this.steps = listOf(this.settings.steps).map((step) => this.step(step));
		this.chain = div("chain");
		this.asked = 0;
		const streams = [...namesIn(config.draft.outline, "sources"), ...namesIn(config.draft.outline, "pipelines")].filter((other) => other !== name);
		this.input = link([span("badge sources", icon("sources")), "Reads from"],
			streams.length ? picker(streams, this.settings.from, (value) => this.set("from", value), "Reads from") : div("row", button([icon("add"), "Add a source"], () => addPart("sources"))));
		this.output = link([span("badge sinks", icon("sinks")), "Writes to"],
			div("row", picker(namesIn(config.draft.outline, "sinks"), this.settings.to, (value) => this.set("to", value), "Writes to"),
				button([icon("add"), "New sink"], () => addPart("sinks", name)), button([icon("add"), "New pipeline on these results"], () => addPipeline(name))));
		this.output.preview.remove();
	}

	/** @param {string} key @param {Value} value */
	set(key, value) {
		const { from = [], steps, to, ...others } = assign(this.settings, key, value);
		save("pipelines", this.name, { from, steps, to, ...others });
	}

	saveSteps = () => this.set("steps", this.steps.map((step) => step.value));

	/** A fresh step is not reproached for being blank. @param {Value} value */
	step(value, fresh = false) {
		const [name, settings] = splitStep(value);
		const kind = config.catalog.steps.find((one) => one.name === name);
		const names = nameList();
		const held = { value, fresh };
		/** @param {Value} now */
		const change = (now) => {
			Object.assign(held, { value: { [name]: now }, fresh: false });
			this.saveSteps();
		};
		const number = span("badge pipelines");
		const actions = span("row tight");
		const body = kind && Object.keys(mapOf(value)).length === 1
			? [h("p", { class: "hint" }, prose(kind.doc)), stepForm(kind, settings, change, { names, controls: controlsOf(name, () => splitStep(held.value)[1]) }), names.element]
			: div("row", linkButton(href("yaml"), "Mend it in the YAML"));
		return Object.assign(held, link([number, titleOf(name)], body, actions), { name, names, number, actions });
	}

	/** @param {number} index */
	add(index) {
		chooseKind("Add a step", stepGroups(), (kind) => {
			const step = this.step({ [kind.name]: startOf(kind) }, true);
			this.rearrange(() => this.steps.splice(index, 0, step));
			step.element.querySelector("input")?.focus();
		});
	}

	/** @param {() => unknown} change */
	rearrange(change) {
		change();
		this.drawChain();
		this.saveSteps();
		return settled();
	}

	drawChain() {
		const last = this.steps.length - 1;
		this.steps.forEach((step, i) => {
			/** @param {number} to */
			const moveTo = (to) => [this.rearrange(() => move(this.steps, i, to)), step.actions.querySelectorAll("button")[to === 0 || (to > i && to < last) ? 1 : 0].focus()];
			fill(step.number, i + 1);
			fill(step.actions,
				iconButton("up", "Move the step up", () => moveTo(i - 1), i === 0),
				iconButton("down", "Move the step down", () => moveTo(i + 1), i === last),
				iconButton("remove", "Delete the step", () => undoably(`Deleted the ${step.name} step.`, () => this.rearrange(() => this.steps.splice(i, 1)))));
		});
		fill(this.chain, this.input.element,
			this.steps.map((step, i) => [div("joint", iconButton("add", "Insert a step here", () => this.add(i))), step.element]),
			div("joint last", button([icon("add"), "Add a step"], () => this.add(last + 1))), this.output.element);
	}

	showMistakes() {
		const here = ["pipelines", this.name];
		for (const [i, step] of this.steps.entries()) showMistakes(step.element, step.todo, [...here, "steps", String(i), step.name], step.fresh ? [] : mistakesAt(...here, "steps", String(i)));
		showMistakes(this.output.element, this.output.todo, [...here, "to"]);
		showMistakes(this.input.element, this.input.todo, here, mistakesAt(...here).filter(({ path = [] }) => path[2] !== "to" && !(path[2] === "steps" && path[3])));
	}

	/** One at a time, and none is cut short: the first may be sampling a slow source, which typing would start afresh. */
	preview = async () => {
		if (this.asked++ > 0) return;
		this.chain.ariaBusy = "true";
		while (this.asked > 0 && !this.signal.aborted) {
			this.asked = 1;
			await this.fetchPreview();
			this.asked--;
		}
		this.chain.ariaBusy = null;
	};

	async fetchPreview() {
		try {
			const result = await tryOut(path("pipelines", this.name, "preview"), [], this.signal);
			if (this.asked === 1) this.showPreview(result);
		} catch (error) {
			if (this.signal.aborted || this.asked > 1) return;
			const mistake = error instanceof Refusal ? error.mistakes[0] : undefined;
			const [section, name] = mistake?.path ?? [];
			const cause = name && name !== this.name ? ["A preview needs ", h("a", { href: href(section, name) }, name), " to be finished."] : "A preview needs something to read from.";
			refresh(this.input.preview, mistake ? div("muted", cause) : notice("bad", messageOf(error)));
			for (const step of this.steps) refresh(step.preview);
		}
	}

	/** @param {Preview} preview */
	showPreview({ stages, warnings, notes }) {
		refresh(this.input.preview, stageView(stages[0]), notes.map((note) => notice("info", note)));
		const names = namesAfter(stages, this.steps.map((step) => step.value), config.catalog.steps);
		this.steps.forEach((step, i) => {
			const [before, after] = [stages[Math.min(i, stages.length - 1)], stages[i + 1]];
			const own = warnings.filter((warning) => warning.part.startsWith(`pipeline ${this.name}, step ${i + 1} `));
			step.names.offer(names[Math.min(i, names.length - 1)]);
			refresh(step.preview, after ? [...stageView(after, before), ...own.map((warning) => notice("warn", warning.text))]
				: div("muted", i < stages.length ? "Finish this step to see what it makes of the events." : "This waits for the steps above."));
		});
	}

	draw() {
		const update = () => [this.showMistakes(), this.preview()];
		fill(this.input.preview, waiting("Fetching recent events…"));
		this.input.element.querySelector("header > .row")?.append(iconButton("history", "Preview on the newest events", this.preview));
		this.drawChain();
		onDraft("changed", this.signal, update);
		update();
		return [...partHeading(this.signal, "pipelines", this.name, "Pipeline"), this.chain];
	}
}

/** @param {AbortSignal} signal @param {string} name */
export const pipelineView = (signal, name) => (namesIn(config.draft.outline, "pipelines").includes(name) ? new Editor(signal, name).draw() : missingPart("pipelines", name));
