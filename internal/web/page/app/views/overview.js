import { addPart } from "../build/parts.js";
import { review } from "../build/review.js";
import { get, poll } from "../lib/api.js";
import { div, fill, h, icon, refresh, span, svg } from "../lib/dom.js";
import { config } from "../lib/draft.js";
import { bytes, capital, counted, duration, moment, rate, shown, whole } from "../lib/format.js";
import { forHowLong, live, onStatus, placeOf, rateOf, ratesOf, warningsOf } from "../lib/status.js";
import { button, card, empty, explained, heading, href, linkButton, notice, search, waiting } from "../lib/ui.js";
import { namesIn } from "../lib/value.js";
import { graph, linksOf } from "./graph.js";
import { ledger } from "./ledger.js";

/** So many parts of each kind, warnings and alarms are shown until all are asked for. */
const few = 8;

/** @param {number[]} values */
function sparkline(values) {
	const top = 1.15 * Math.max(...values) || 1;
	const line = values.map((value, i) => `${(100 * i) / (values.length - 1)} ${(29 - (28 * value) / top).toFixed(1)}`).join("L");
	return svg("svg", { class: "spark", viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
		values.length > 1 && [svg("path", { class: "area", d: `M0 30L${line}V30z` }), svg("path", { d: `M${line}` })]);
}

/** @param {string} classes @param {string} title @param {Child} figure @param {Child[]} rest */
const tile = (classes, title, figure, ...rest) => div(`card tile ${classes}`, span("muted", title), h("strong", {}, figure), ...rest);

/** @param {Status} status */
function tiles({ sinks, disk, paused }) {
	const backlog = sinks.reduce((sum, sink) => sum + sink.backlog, 0);
	const behind = sinks.filter((sink) => sink.backlog > 0 && !sink.connected);
	const lasts = paused ? "Full" : disk.lasts ? `Lasts ${disk.lasts > 3e8 ? "for years" : `about ${duration(disk.lasts)}`}` : "Not filling up";
	return [
		tile("sources", "Coming in", rate(rateOf("sources")), sparkline(ratesOf("sources"))),
		tile("sinks", "Delivered", rate(rateOf("sinks")), sparkline(ratesOf("sinks"))),
		tile("", "Backlog", whole(backlog), span("hint", behind.length ? `Safe on disk, for ${behind.length > 2 ? counted(behind.length, "sink") : behind.map((sink) => sink.name).join(" and ")}` : backlog ? "Events on their way" : "Nothing is waiting")),
		tile(paused ? "bad" : "", "Buffer", [bytes(disk.used), " ", span("hint", `of ${bytes(disk.quota)}`)], h("progress", { value: disk.used, max: disk.quota || 1, "aria-label": "Share of the buffer in use" }), span("hint", lasts)),
	];
}

/** @param {Status} status @param {number} most */
function warnings(status, most) {
	const rows = status.warnings.toSorted((a, b) => Number(b.code === "down") - Number(a.code === "down")).slice(0, most).map(({ part, code, text, since }) => {
		const place = placeOf(part);
		return notice(/^(down|full)$/.test(code) ? "bad" : "warn",
			[h("strong", {}, place ? h("a", { href: href(...place) }, capital(part)) : capital(part)), " ", span("hint", forHowLong(since)), explained(text)]);
	});
	const gaps = status.gaps.filter((gap) => gap.until).slice(-2).map((gap) => notice("info", `Nothing was taken in from ${moment(gap.from)} to ${moment(gap.until ?? "")}, because ${gap.cause}.`));
	return [...rows, status.warnings.length > most && div("muted", `And ${counted(status.warnings.length - most, "other warning")}.`), ...gaps];
}

/** @param {Alarms} on @param {number} most */
function alarms(on, most) {
	if (on.count === 0) return div("body muted", "No alarm is on.");
	return div("list", on.alarms.slice(0, most).map(({ pipeline, name, key, since }) => h("a", { class: "part bad", href: href("live", pipeline) },
		span("badge", icon("alarm")),
		div("grow", h("strong", {}, name), div("hint", [...Object.entries(key).map(([field, value]) => `${field} ${shown(value)}`), `in ${pipeline}`].join(" · "))),
		since && span("hint", `since ${moment(since)}`))), on.count > most && div("body muted", `And ${whole(on.count - most)} more.`));
}

/** The parts that match with those linked to them, and of each kind no more than most, the troubled first. @param {Status} status @param {(text: string) => boolean} matches @param {number} most @returns {Status} */
function selection(status, matches, most) {
	const links = linksOf(status);
	/** @param {string} part */
	const found = (part) => matches(part.slice(part.indexOf(" ") + 1));
	const linked = new Set(links.filter(({ from, to }) => found(from) || found(to)).flatMap(({ from, to }) => [from, to]));
	/** @template {{name: string}} T @param {Section} section @param {T[]} all */
	const some = (section, all) => {
		const wanted = all.filter(({ name }) => matches(name) || linked.has(`${section} ${name}`));
		const troubled = wanted.length > most ? wanted.filter(({ name }) => warningsOf(section, name).length) : [];
		return [...new Set([...troubled, ...wanted])].slice(0, most);
	};
	return { ...status, sources: some("sources", status.sources), pipelines: some("pipelines", status.pipelines), sinks: some("sinks", status.sinks) };
}

function welcome() {
	/** @type {[Section, string, string][]} */
	const steps = [
		["sources", "Add a source", "Connect to a broker, a PLC or a digital twin, and tick the values that you need."],
		["pipelines", "Build a pipeline", "Add trends, alarms and models, and see what each makes of your real data."],
		["sinks", "Add a sink", "Send the results to a database, a digital twin or a broker."],
	];
	const next = steps.findIndex(([section]) => namesIn(config.draft.outline, section).length === 0);
	return div("card welcome", h("h2", {}, "Three steps to a running pipeline"), h("p", { class: "muted" }, "Nothing runs until you have reviewed and applied it."),
		h("ol", {}, steps.map(([section, title, text], i) => {
			const done = namesIn(config.draft.outline, section).length > 0;
			return h("li", { class: done ? "good" : section }, span("badge", icon(done ? "good" : section)), h("h3", {}, `${i + 1}. ${title}`), h("p", { class: "muted" }, text),
				done ? linkButton(href(section), `Show ${section}`) : button(title, () => addPart(section), i === next ? "primary" : ""));
		})),
		next < 0 && button("Review and apply", review, "primary"));
}

/** @type {View} */
export function overview(signal) {
	const about = span("");
	const flagged = span("");
	const problems = div("stack");
	const figures = div("tiles");
	const raised = div("");
	const accounts = div("");
	const picture = graph(signal);
	const content = div("stack loose", waiting("Asking the gateway…"));
	let most = few;
	let matches = (/** @type {string} */ _) => true;
	const all = button("Show all", () => {
		most = most === few ? Number.POSITIVE_INFINITY : few;
		show();
	});
	const finder = search("Find a part", (now) => {
		matches = now;
		show();
	});
	const alarmCard = card("Alarms", raised);
	const layouts = {
		broken: [div("card", empty("warn", "Nothing is running", "The configuration holds mistakes. The gateway starts as soon as they are mended.", linkButton(href("yaml"), "Show the mistakes", "primary")))],
		blank: [problems, welcome()],
		running: [problems, figures, card("Data flow", picture.element, finder, all), alarmCard, card("Ledger", accounts, span("hint", "Every event is counted, across restarts"))],
	};
	/** @type {HTMLElement[] | undefined} */
	let layout;

	function show() {
		const { status } = live;
		if (!status && !live.refusal?.status) return;
		const largest = status ? Math.max(status.sources.length, status.pipelines.length, status.sinks.length) : 0;
		const wanted = layouts[!status || live.refusal?.status ? "broken" : largest ? "running" : "blank"];
		if (wanted !== layout) fill(content, wanted);
		layout = wanted;
		if (!status) return;
		refresh(about, largest ? [counted(status.sources.length, "source"), counted(status.pipelines.length, "pipeline"), counted(status.sinks.length, "sink"), `up ${forHowLong(status.started)}`].join(" · ") : "This gateway is ready to be set up.");
		refresh(problems, ...warnings(status, most === few ? few / 2 : most));
		refresh(figures, tiles(status));
		all.hidden = finder.hidden = largest <= few && status.warnings.length <= few / 2;
		all.textContent = most === few ? `Show all ${largest > few ? largest : ""}` : "Show fewer";
		alarmCard.hidden = !status.pipelines.some((pipeline) => pipeline.steps.some((step) => step.type === "alarm"));
		const chosen = selection(status, matches, most);
		picture.show(chosen);
		refresh(accounts, ledger(chosen));
	}
	onStatus(signal, show);
	poll(signal, 2000, async () => {
		/** @type {Alarms} */
		const on = await get("alarms");
		refresh(raised, alarms(on, Math.min(most, on.alarms.length)));
		refresh(flagged, on.count > 0 && span("tag bad", `${counted(on.count, "alarm")} on`));
	});
	return [heading("Overview", div("row", about, flagged)), content];
}
