// How the gateway is doing, asked for once a second for all views.
import { get, poll, Refusal } from "./api.js";
import { span } from "./dom.js";
import { duration } from "./format.js";

/** @type {{status?: Status, refusal?: Refusal}} */
export const live = {};
const news = new EventTarget();

/** Calls show now, if there is anything to show, and after each look. @param {AbortSignal | undefined} signal @param {() => void} show */
export function onStatus(signal, show) {
	news.addEventListener("status", show, { signal });
	if (live.status || live.refusal) show();
}

const keptLooks = 60;
/** The counters at each of the last looks, by part. @type {{at: number, counts: Map<string, number>}[]} */
const looks = [];

/** @param {Status} status */
function count(status) {
	const counts = new Map([["sources", 0], ["sinks", 0]]);
	/** @param {Section} section @param {string} name */
	const note = (section, name, n = 0) => counts.set(`${section} ${name}`, n).set(section, (counts.get(section) ?? 0) + n);
	for (const s of status.sources) note("sources", s.name, s.counts.emitted);
	for (const p of status.pipelines) note("pipelines", p.name, p.emitted);
	for (const s of status.sinks) note("sinks", s.name, s.counts.delivered);
	looks.push({ at: performance.now() / 1000, counts });
	looks.splice(0, looks.length - keptLooks);
}

/** Events a second, measured over as short a time as gives a steady figure. @param {string} part a section, or a section and a name */
export function rateOf(part, last = looks.length - 1) {
	const steady = { seconds: 4, events: 40, longest: 20 };
	let rate;
	for (let i = last - 1; i >= 0; i--) {
		const events = (looks[last].counts.get(part) ?? 0) - (looks[i].counts.get(part) ?? Number.NaN);
		const seconds = looks[last].at - looks[i].at;
		if (!(events >= 0)) break;
		rate = events / seconds;
		if (seconds >= steady.longest || (seconds >= steady.seconds && events >= steady.events)) break;
	}
	return rate;
}

/** @param {string} part */
export const ratesOf = (part) => looks.flatMap((_, i) => rateOf(part, i) ?? []);

export async function look() {
	try {
		[live.status, live.refusal] = [await get("status"), undefined];
		count(/** @type {Status} */ (live.status));
	} catch (error) {
		if (!(error instanceof Refusal)) throw error;
		live.refusal = error;
	}
	news.dispatchEvent(new Event("status"));
}

export const watchStatus = () => poll(undefined, 1000, look);

/** The section and name of a part as the ledger spells it. @param {string} part @returns {[Section, string] | undefined} */
export function placeOf(part) {
	const [, family, name] = part.match(/^(source|pipeline|sink) ([^,]+)/) ?? [];
	return family ? [/** @type {Section} */ (`${family}s`), name] : undefined;
}

/** @param {Section} section @param {string} name */
export const warningsOf = (section, name) => live.status?.warnings.filter((w) => placeOf(w.part)?.join() === `${section},${name}`) ?? [];

/** @param {Section} section @param {string} name @returns {{tone: string, text: string}} */
export function conditionOf(section, name) {
	const part = live.status?.[section].find((p) => p.name === name);
	const warnings = warningsOf(section, name);
	if (!part) return { tone: "", text: "Not running" };
	if (warnings.some((w) => w.code === "down")) return { tone: "bad", text: "Down" };
	if (warnings.length) return { tone: "warn", text: "Warning" };
	if (!("connected" in part)) return { tone: "good", text: "Running" };
	return part.connected ? { tone: "good", text: "Connected" } : { tone: "", text: "Not connected" };
}

/** @param {{tone: string, text: string}} condition */
export const state = ({ tone, text }) => span(`state ${tone}`, text);

/** Nothing, if the box's clock is too far from the browser's to tell. @param {string} time */
export function forHowLong(time) {
	const seconds = (Date.now() - Date.parse(time)) / 1000;
	return seconds > -5 && seconds < 1e9 ? `for ${duration(seconds)}` : "";
}
