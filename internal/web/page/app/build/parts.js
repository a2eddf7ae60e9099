// What sources, pipelines and sinks have in common: their lists, and adding, renaming and deleting one.
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { config, edit, mistakesAt, setText, settled, soon } from "../lib/draft.js";
import { capital, rate, titleOf } from "../lib/format.js";
import { conditionOf, onStatus, rateOf, state, warningsOf } from "../lib/status.js";
import { ask, button, complain, dialog, empty, explained, go, heading, href, iconButton, labelled, linkButton, notice, prose, search, toast } from "../lib/ui.js";
import { at, freeName, listOf, mapOf, namesIn, sideSettings, splitStep, textOf, textsOf } from "../lib/value.js";

const about = {
	sources: "Where data comes from: a broker, a PLC, a digital twin or a sensor.",
	pipelines: "What is done with the data: cleaning, rules and models, step by step.",
	sinks: "Where results go. Whatever a sink cannot take yet waits on disk.",
};

/** @param {Section} section */
const singular = (section) => section.slice(0, -1);

/** Sources and pipelines share their names. @param {Section} section */
const takenNames = (section) => (section === "sinks" ? namesIn(config.draft.outline, section) : [...namesIn(config.draft.outline, "sources"), ...namesIn(config.draft.outline, "pipelines")]);

/** @param {Section} section @param {string} name @param {Value} settings */
export const save = (section, name, settings) => soon(`${section} ${name}`, () => edit([{ path: [section, name], value: settings }]).catch(complain));

/** @param {string} title @param {[string, Kind[]][]} groups @param {(kind: Kind) => unknown} onChoice */
export function chooseKind(title, groups, onChoice) {
	const choices = div("stack");
	/** @param {Kind} kind */
	const choice = (kind) => button([h("strong", {}, titleOf(kind.name)), span("hint", prose(kind.doc.split(/(?<=\w\.) (?=[A-Z`])/)[0]))], () => [element.close(), onChoice(kind)][1], "kind");
	/** @param {(text: string) => boolean} matches */
	const draw = (matches) => fill(choices, groups.map(([heading, kinds]) => {
		const found = kinds.filter((kind) => matches(`${kind.name} ${titleOf(kind.name)} ${kind.doc}`));
		return found.length > 0 && [heading && h("h3", { class: "muted" }, heading), div("kinds", found.map(choice))];
	}));
	draw(() => true);
	const element = dialog(title, [groups.length > 1 && search("Search", draw), choices]);
}

/** @param {Section} section @param {string} wanted @param {Value} value @param {(name: string) => Edit[]} more */
async function create(section, wanted, value, more = () => []) {
	await settled();
	const name = freeName(wanted, takenNames(section));
	await edit([{ path: [section, name], value }, ...more(name)]);
	go(section, name);
}

/** @param {string} [from] @param {Value[]} steps */
export const addPipeline = (from = namesIn(config.draft.outline, "sources")[0], steps = []) => create("pipelines", from ? `from_${from}` : "pipeline", { from: from ?? [], ...(steps.length ? { steps } : {}) });

/** A new sink gets the results of a pipeline: the one given, or else the only one. @param {Section} section @param {string} [pipeline] */
export function addPart(section, pipeline) {
	if (section === "pipelines") return addPipeline();
	const pipelines = namesIn(config.draft.outline, "pipelines");
	const feeder = section === "sinks" && (pipeline ?? (pipelines.length === 1 && pipelines[0]));
	/** @param {string} name */
	const connect = (name) => (feeder ? [{ path: ["pipelines", feeder, "to"], value: [...textsOf(at(config.draft.outline, "pipelines", feeder, "to")), name] }] : []);
	return chooseKind(`Add a ${singular(section)}`, [["", config.catalog[section]]], (kind) => create(section, kind.name, { type: kind.name }, connect));
}

/** The edits that make pipelines refer to a part by another name, or not at all. @param {Section} section @param {string} name @param {string[]} replacement */
function references(section, name, replacement) {
	const key = section === "sinks" ? "to" : "from";
	return Object.entries(mapOf(at(config.draft.outline, "pipelines"))).flatMap(([pipeline, settings]) => {
		if (section === "pipelines" && pipeline === name) return [];
		/** @type {Edit[]} */
		const edits = [];
		const names = textsOf(at(settings, key));
		const now = names.flatMap((one) => (one === name ? replacement : one));
		if (names.includes(name)) edits.push({ path: ["pipelines", pipeline, key], value: now.length > 1 ? now : (now[0] ?? null) });
		const steps = listOf(at(settings, "steps")).map((step) => {
			const [kind, held] = splitStep(step);
			const side = sideSettings.get(kind);
			return side && key === "from" && replacement.length && at(held, side) === name ? { [kind]: { ...mapOf(held), [side]: replacement[0] } } : step;
		});
		if (steps.some((step, i) => step !== listOf(at(settings, "steps"))[i])) edits.push({ path: ["pipelines", pipeline, "steps"], value: steps });
		return edits;
	});
}

/** @param {Section} section @param {string} name */
function rename(section, name) {
	const input = h("input", { value: name, autocomplete: "off" });
	const running = at(config.stored.running_outline, section, name);
	ask(`Rename ${name}`, labelled("Name", input, running ? "Under a new name it starts afresh, with new counters." : ""), "Rename", async () => {
		const wanted = input.value.trim();
		if (wanted === name) return;
		if (!/^[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,99}$/u.test(wanted)) throw new Error("use up to 100 letters, digits, dots, dashes and underscores");
		if (takenNames(section).includes(wanted)) throw new Error("that name is taken");
		await settled();
		await edit([{ path: [section, name], rename: wanted }, ...references(section, name, [wanted])]);
		location.replace(href(section, wanted));
	});
	input.select();
}

/** Makes a change that a click takes back. @param {string} done @param {() => Promise<unknown>} change */
export async function undoably(done, change) {
	await settled();
	const before = config.draft.text;
	await change();
	const after = config.draft.text;
	toast("info", done, async () => {
		await settled();
		if (config.draft.text === after) await setText(before, true);
		else complain("there have been other changes since; Discard takes all of them back");
	});
}

/** The top of an editor: the name, how the part is doing, and what can be done with it. @param {AbortSignal} signal @param {Section} section @param {string} name @param {string} kind */
export function partHeading(signal, section, name, kind) {
	const condition = span("row");
	const warnings = div("stack");
	const runs = at(config.stored.running_outline, section, name);
	onStatus(signal, () => {
		refresh(condition, runs ? [state(conditionOf(section, name)), rate(rateOf(`${section} ${name}`))] : state({ tone: "", text: "Not applied yet" }));
		refresh(warnings, warningsOf(section, name).map((w) => notice(w.code === "down" ? "bad" : "warn", explained(w.text))));
	});
	const remove = () => undoably(`Deleted ${name}.`, async () => {
		await edit([...references(section, name, []), { path: [section, name], value: null }]);
		go(section);
	});
	return [
		h("a", { class: "back", href: href(section) }, capital(section)),
		heading([name, iconButton("edit", "Rename", () => rename(section, name))], div("row", span(`tag ${section}`, kind), condition),
			runs && section !== "sinks" ? linkButton(href("live", name), [icon("live"), "Watch"]) : null, button([icon("remove"), "Delete"], remove)),
		warnings,
	];
}

/** @param {Section} section @param {string} name */
export const missingPart = (section, name) => div("card", empty(section, `There is no ${singular(section)} called ${name}`, "It may have been renamed or deleted.", linkButton(href(section), `Show all ${section}`)));

/** @param {Section} section @param {Value} settings */
function summaryOf(section, settings) {
	if (section !== "pipelines") return [titleOf(textOf(at(settings, "type"))), textOf(at(settings, "url") ?? at(settings, "path") ?? at(settings, "listen"))].filter(Boolean).join(" · ");
	const steps = listOf(at(settings, "steps")).map((step) => splitStep(step)[0]);
	return [textsOf(at(settings, "from")).join(", "), ...steps, textsOf(at(settings, "to")).join(", ")].filter(Boolean).join(" → ");
}

/** @param {Section} section @param {string} name */
function partRow(section, name) {
	const settings = at(config.draft.outline, section, name);
	const running = at(config.stored.running_outline, section, name);
	const changed = JSON.stringify(settings) !== JSON.stringify(running);
	return h("a", { class: `part ${section}`, href: href(section, name) },
		span("badge", icon(section)),
		div("grow", h("strong", {}, name), div("hint", summaryOf(section, settings))),
		mistakesAt(section, name).length ? span("tag warn", "Unfinished") : changed && span("tag info", running ? "Changed" : "New"),
		running ? [span("figure muted", rate(rateOf(`${section} ${name}`))), state(conditionOf(section, name))] : null);
}

/** @param {AbortSignal} signal @param {Section} section */
export function partsView(signal, section) {
	const names = namesIn(config.draft.outline, section);
	const add = () => button([icon("add"), `Add a ${singular(section)}`], () => addPart(section), "primary");
	if (config.draft.outline === null && config.draft.mistakes.length) {
		return [heading(capital(section), about[section]), div("card", empty("yaml", "The YAML cannot be read", "Forms work again once it is mended.", linkButton(href("yaml"), "Mend it", "primary")))];
	}
	if (names.length === 0) return [heading(capital(section), ""), div("card", empty(section, `No ${section} yet`, about[section], add()))];
	const rows = div("card list");
	let found = names;
	const draw = () => refresh(rows, found.map((name) => partRow(section, name)), found.length === 0 && div("body muted", "Nothing matches."));
	const finder = search(`Find a ${singular(section)}`, (matches) => {
		found = names.filter((name) => matches(`${name} ${summaryOf(section, at(config.draft.outline, section, name))}`));
		draw();
	});
	draw();
	onStatus(signal, draw);
	return [heading(capital(section), about[section], names.length > 8 && finder, add()), rows];
}
