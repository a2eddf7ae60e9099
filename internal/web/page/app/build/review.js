// The bar that says what is not applied yet, and the review before it is.
import { api, Refusal } from "../lib/api.js";
import { div, fill, find, h, icon, span } from "../lib/dom.js";
import { catchUp, config, isChanged, reset, settled, tryOut } from "../lib/draft.js";
import { eventTable, fieldsOf, valueIn } from "../lib/events.js";
import { counted, messageOf, shown, whole } from "../lib/format.js";
import { live, look } from "../lib/status.js";
import { ask, button, dialog, difference, go, href, notice, toast, waiting } from "../lib/ui.js";
import { at, mapOf, namesIn } from "../lib/value.js";

/** @type {Section[]} */
const sections = ["sources", "pipelines", "sinks"];

const longestNote = 200;

/** The parts and general settings in which the draft differs from its base. */
function changes() {
	/** @param {string[]} path */
	const differing = (...path) => {
		const [before, after] = [config.base.outline, config.draft.outline].map((outline) => mapOf(at(outline, ...path)));
		return Object.keys({ ...before, ...after }).filter((key) => JSON.stringify(at(before, key)) !== JSON.stringify(at(after, key)));
	};
	if (!config.base.outline !== !config.draft.outline && config.base.text && config.draft.text) return [];
	return [...sections.flatMap((section) => differing(section)), ...differing().filter((key) => !sections.some((section) => section === key))];
}

/** @param {string[]} names */
const inWords = (names) => (names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${names.length - 2} more` : names.join(", "));

const usualNote = () => (changes().length ? `Changed ${inWords(changes())}`.slice(0, longestNote) : "");

const summary = div("grow");
const discard = button("Discard", () => ask("Discard your changes?", "What runs stays as it is.", "Discard them", reset), "quiet");

export function showPending() {
	const bar = find("#pending");
	const { mistakes } = config.draft;
	const fileDiffers = config.stored.running.hash !== "" && config.stored.running.hash !== config.stored.hash;
	if (!bar.firstChild) fill(bar, summary, discard, button("Review and apply", review, "primary"));
	bar.hidden = !isChanged() && !fileDiffers;
	discard.hidden = !isChanged();
	fill(summary, h("strong", {}, isChanged() ? "Not applied yet" : "The file on the box differs from what runs"),
		span("muted", inWords(changes())), mistakes.length > 0 && span("tag warn", `${whole(mistakes.length)} to mend`));
}

/** @param {Mistake} mistake */
function mistakeRow({ path: [section, name] = [], line, message }) {
	const inForm = name !== undefined && sections.some((one) => one === section);
	const target = inForm ? href(section, name) : href("yaml", String(line));
	return notice("warn", [h("a", { href: target, onclick: () => document.querySelector("dialog")?.close() }, inForm ? name : `Line ${line}`), ": ", message]);
}

/** A changed value shows as both. @param {Comparison["examples"]} examples */
function exampleTable(examples) {
	const marked = new Set();
	const rows = examples.map(({ before, after }) => {
		const row = /** @type {Reading} */ ({ ...before, ...after });
		if (!before || !after) return { " ": after ? "new" : "gone", ...row };
		for (const name of fieldsOf([row])) {
			const [was, now] = [before, after].map((event) => valueIn(event, name));
			if (JSON.stringify(was) === JSON.stringify(now)) continue;
			marked.add(name);
			row[name] = `${shown(was) || "–"} → ${shown(now) || "–"}`;
		}
		return row;
	});
	return eventTable(rows, [...(rows.some((row) => " " in row) ? [" "] : []), ...marked]);
}

/** @param {Comparison} result */
function comparison({ pipeline, before, after, different, examples }) {
	const isNew = !at(config.stored.running_outline, "pipelines", pipeline);
	const results = counted(after, "result");
	const change = before === after ? `, of which ${whole(different)} would change` : `, where it gave ${whole(before)}`;
	const outcome = isNew ? `is new, and gives ${results}` : different ? `gives ${results}${change}` : `gives the same ${results} as before`;
	return [div("", h("strong", {}, pipeline), ` ${outcome}.`), examples.length > 0 && (isNew ? eventTable(examples.flatMap((e) => e.after ?? [])) : exampleTable(examples))];
}

/** @param {Plan} plan */
function planView({ difference: text, resets, results, notes }) {
	const stranded = live.status?.sinks.filter((sink) => sink.backlog > 0 && !namesIn(config.draft.outline, "sinks").includes(sink.name)) ?? [];
	const moves = JSON.stringify(at(config.draft.outline, "web")) !== JSON.stringify(at(config.stored.running_outline, "web")) && config.stored.running.hash !== "";
	return [
		resets.length > 0 && notice("warn", `These steps forget what they hold, such as open windows: ${resets.slice(0, 10).join("; ")}${resets.length > 10 ? `; and ${resets.length - 10} more` : ""}.`),
		stranded.map((sink) => notice("warn", `The sink ${sink.name} has yet to deliver ${counted(sink.backlog, "event")}, and will not once it is gone.`)),
		moves && notice("warn", "The page's own address or certificate changes, so you may have to open it anew."),
		results.length > 0 && h("h3", {}, "On recent events"), ...results.map(comparison), notes.map((note) => notice("info", note)),
		h("h3", {}, "In the file"), text ? difference(text) : div("muted", "Nothing changes."),
	];
}

export async function review() {
	const body = div("stack", waiting("Trying the change on recent events…"));
	const note = h("input", { placeholder: "A note for the history (optional)", "aria-label": "Note", maxlength: longestNote });
	const apply = button([icon("good"), "Apply"], async () => {
		try {
			const version = await api("PUT", "config", { text: config.draft.text, base: config.base.hash, note: note.value || usualNote() });
			element.close();
			toast("good", `Applied, as version ${version.number}.`);
			if (!location.hash.startsWith(href("yaml"))) go("overview");
			await Promise.all([reset(), look()]);
		} catch (error) {
			if (error instanceof Refusal && error.status === 409) return prepare();
			if (element.open) body.prepend(notice("bad", messageOf(error)));
			body.scrollIntoView();
		}
	}, "primary");
	const element = dialog("Review and apply", body, note, apply);

	async function prepare(overrule = false) {
		apply.disabled = true;
		await settled();
		const seen = config.base.text;
		try {
			await catchUp(overrule);
			const plan = await tryOut("plan");
			fill(body, seen !== config.base.text && notice("info", overrule ? "This replaces what somebody else has applied meanwhile." : "Somebody else has changed the configuration meanwhile. Their changes stay, and yours are added."), ...planView(plan));
			apply.disabled = false;
		} catch (error) {
			if (error instanceof Refusal && error.mistakes.length) return fill(body, h("h3", {}, "Mend these first"), error.mistakes.slice(0, 50).map(mistakeRow));
			const clash = error instanceof Refusal && error.status === 409;
			fill(body, notice("bad", clash ? `Somebody else has changed the configuration meanwhile, and ${error.message}.` : messageOf(error)),
				clash && div("row", button("Take theirs, and discard mine", () => [element.close(), reset()][1]), button("Compare mine with theirs", () => prepare(true))));
		}
	}
	await prepare();
}
