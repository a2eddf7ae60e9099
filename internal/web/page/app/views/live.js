// The events of one source or pipeline, as they come.
import { get, path, pause, poll, Refusal } from "../lib/api.js";
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { config } from "../lib/draft.js";
import { eventTable, fieldsOf, valueIn } from "../lib/events.js";
import { counted, rate, shown } from "../lib/format.js";
import { rateOf } from "../lib/status.js";
import { button, empty, go, heading, href, labelled, linkButton, select, waiting } from "../lib/ui.js";
import { namesIn } from "../lib/value.js";
import { plot } from "./plot.js";

const keptEvents = 6000;
const tableRows = 100;
const mostPlots = 6;
const mostChips = 16;
/** The last colour is for all further values. */
const colours = 8;

/** @typedef {{mode: string, fields: string[], x: string, y: string, colour: string, seconds: string}} Choices */

/** What was chosen for each stream, while the page is open. @type {Map<string, Choices>} */
const remembered = new Map();

/** @param {unknown} value */
const isPlottable = (value) => typeof value === "number" || typeof value === "boolean";

/** Leaves out the odd wild time, which would squeeze all else into one pixel. @param {{event: Reading, at: number}[]} seen */
function inOrder(seen) {
	const ordered = seen.toSorted((a, b) => a.at - b.at);
	const odd = Math.floor(ordered.length / 20);
	const [early, late] = [ordered[odd].at, ordered[ordered.length - 1 - odd].at];
	const reach = 20 * Math.max(1000, late - early);
	return ordered.filter(({ at }) => at >= early - reach && at <= late + reach);
}

class Watch {
	/** @param {string} name @param {Section} section */
	constructor(name, section) {
		this.name = name;
		this.section = section;
		/** @type {{event: Reading, at: number}[]} */
		this.seen = [];
		this.next = "";
		this.thinned = false;
		this.paused = false;
		/** @type {string[]} */
		this.fields = [];
		/** @type {string[]} */
		this.numeric = [];
		this.choices = remembered.get(name);
		/** Each value keeps its colour. @type {Map<string, number>} */
		this.palette = new Map();
		this.plots = Array.from({ length: mostPlots }, plot);
		this.about = span("");
		this.toolbar = div("card toolbar");
		this.table = div("card");
		this.content = div("stack", waiting("Fetching recent events…"));
	}

	fetch = async () => {
		if (this.paused) return;
		try {
			this.take(await get(`${path("events", this.name)}?after=${encodeURIComponent(this.next)}`));
		} catch (error) {
			if (!(error instanceof Refusal) || error.status === 0) throw error;
			fill(this.content, div("card", empty("live", "This is not running", "Only what has been applied can be watched.")));
		}
	};

	/** @param {{events: Reading[], next: string, thinned: boolean}} answer */
	take({ events, next, thinned }) {
		this.next = next;
		if (events.length) this.thinned = thinned;
		this.seen = [...this.seen, ...events.map((event) => ({ event, at: Date.parse(event.time) }))].slice(-keptEvents);
		refresh(this.about, `${rate(rateOf(`${this.section} ${this.name}`))} · the latest ${counted(this.seen.length, "event")}`, this.thinned && ", sampled because the stream is fast");
		if (this.seen.length === 0) return refresh(this.content, div("card", empty("live", "No events yet", "They show here as soon as they come.")));
		const fresh = fieldsOf(events).filter((name) => !this.fields.includes(name));
		this.fields.push(...fresh);
		this.numeric.push(...fresh.filter((name) => events.some((event) => isPlottable(valueIn(event, name)))));
		this.choices ??= this.guess();
		remembered.set(this.name, this.choices);
		if (fresh.length || !this.toolbar.isConnected) this.layOut(this.choices);
		else if (events.length) this.draw();
	}

	/** A pipeline's own results come last among the fields, and are what people look for. @returns {Choices} */
	guess() {
		/** @param {string} name */
		const isKey = (name) => !this.numeric.includes(name) && new Set(this.seen.map(({ event }) => valueIn(event, name))).size < colours;
		const fields = this.section === "pipelines" && this.numeric.length > 3 ? [this.numeric[0], ...this.numeric.slice(-2)] : this.numeric.slice(0, 3);
		return { mode: fields.length ? "Lines" : "Table", fields, x: this.numeric[0] ?? "", y: this.numeric[1] ?? this.numeric[0] ?? "", colour: this.fields.find(isKey) ?? "", seconds: "" };
	}

	/** @param {Choices} choices */
	layOut(choices) {
		/** @param {Partial<Choices>} change */
		const choose = (change) => {
			const controls = () => [...this.toolbar.querySelectorAll("button, select")].filter((one) => one instanceof HTMLElement);
			const focused = controls().findIndex((one) => one.matches(":focus"));
			if ("colour" in change) this.palette.clear();
			this.layOut(Object.assign(choices, change));
			controls()[focused]?.focus();
		};
		/** @param {string} label @param {boolean} pressed @param {Partial<Choices>} change */
		const toggle = (label, pressed, change, classes = "") => Object.assign(button(label, () => choose(change), classes), { ariaPressed: String(pressed) });
		const { mode, fields } = choices;
		/** @param {string} name */
		const toggled = (name) => ({ fields: fields.includes(name) ? fields.filter((other) => other !== name) : [...fields, name].slice(-mostPlots) });
		const chips = [...new Set([...this.numeric.slice(0, mostChips), ...fields])];
		fill(this.toolbar,
			div("segments", ["Lines", "Scatter", "Table"].map((name) => toggle(name, name === mode, { mode: name }))),
			mode === "Scatter" && [labelled("Across", select(this.numeric, choices.x, (x) => choose({ x }))), labelled("Up", select(this.numeric, choices.y, (y) => choose({ y })))],
			mode !== "Table" && [
				labelled("Colour by", select([["", "Nothing"], ...this.fields], choices.colour, (colour) => choose({ colour }))),
				labelled("Span", select([["", "All"], ["10", "10 seconds"], ["60", "1 minute"], ["300", "5 minutes"], ["3600", "1 hour"]], choices.seconds, (seconds) => choose({ seconds }))),
			],
			mode === "Lines" && div("row whole", chips.map((name) => toggle(name, fields.includes(name), toggled(name), "chip")),
				this.numeric.length > chips.length && select([["", "More fields…"], ...this.numeric.filter((name) => !chips.includes(name))], "", (name) => choose(toggled(name)), "More fields")));
		const plots = this.plots.slice(0, mode === "Scatter" ? 1 : fields.length).map((one) => one.element);
		if (!this.toolbar.isConnected) fill(this.content, this.toolbar);
		while (this.toolbar.nextSibling) this.toolbar.nextSibling.remove();
		this.content.append(...(mode === "Table" ? [this.table] : plots.length ? plots : [div("card", empty("live", "Nothing to plot", "Choose a field that holds numbers."))]));
		this.draw();
	}

	/** @param {Reading} event @param {string} field */
	groupOf(event, field) {
		const value = field ? shown(valueIn(event, field)) || "missing" : "";
		if (!this.palette.has(value) && this.palette.size < colours - 1) this.palette.set(value, this.palette.size);
		return this.palette.has(value) ? value : "others";
	}

	draw = () => {
		if (!this.choices || this.seen.length === 0) return;
		const { mode, fields, x, y, colour, seconds } = this.choices;
		if (mode === "Table") return refresh(this.table, eventTable(this.seen.slice(-tableRows).map(({ event }) => event).reverse()));
		const ordered = inOrder(this.seen);
		const end = ordered[ordered.length - 1].at;
		const start = seconds ? end - 1000 * Number(seconds) : Math.min(ordered[0].at, end - 1000);
		const groups = [...Map.groupBy(ordered.filter(({ at }) => at >= start), ({ event }) => this.groupOf(event, colour))].sort(([a], [b]) => a.localeCompare(b));
		/** @param {string | undefined} across @param {string} up */
		const seriesOf = (across, up) => groups.map(([name, all]) => ({
			name, colour: this.palette.get(name) ?? colours - 1,
			points: all.flatMap(({ event, at }) => {
				const [a, b] = [across === undefined ? at : valueIn(event, across), valueIn(event, up)];
				return isPlottable(a) && isPlottable(b) ? [/** @type {[number, number]} */ ([Number(a), Number(b)])] : [];
			}),
		}));
		/** @param {string} name */
		const isFlag = (name) => ordered.some(({ event }) => typeof event[name] === "boolean");
		if (mode === "Scatter") this.plots[0].show({ title: y, xTitle: x, series: seriesOf(x, y), flags: isFlag(y) });
		else for (const [i, name] of fields.entries()) this.plots[i].show({ title: name, span: [start, end], series: seriesOf(undefined, name), flags: isFlag(name) });
	};
}

/** @type {View} */
export function liveView(signal, wanted) {
	const [sources, pipelines] = [namesIn(config.stored.running_outline, "sources"), namesIn(config.stored.running_outline, "pipelines")];
	const name = wanted || (pipelines[0] ?? sources[0]);
	if (!name) return [heading("Live data", ""), div("card", empty("live", "Nothing is running yet", "Once a source is applied, its values show here as plots and as a table.", linkButton(href("sources"), "Go to the sources", "primary")))];
	const watch = new Watch(name, sources.includes(name) ? "sources" : "pipelines");
	/** @param {string} label @param {string[]} names */
	const group = (label, names) => h("optgroup", { label }, names.map((value) => h("option", { value, selected: value === name }, value)));
	const streams = h("select", { "aria-label": "Source or pipeline", onchange: (event) => go("live", event.target.value) }, group("Sources", sources), group("Pipelines", pipelines));
	const hold = button([icon("pause"), "Pause"], () => {
		watch.paused = !watch.paused;
		fill(hold, watch.paused ? [icon("play"), "Go on"] : [icon("pause"), "Pause"]);
	});
	addEventListener("resize", watch.draw, { signal });
	poll(signal, 500, async () => {
		await watch.fetch();
		// A fast stream fills the plot anyway, and its gateway has other things to do.
		if (watch.thinned) await pause(500);
	});
	return [heading("Live data", watch.about, streams, hold), watch.content];
}
