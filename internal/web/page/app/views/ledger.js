import { h, span } from "../lib/dom.js";
import { losses } from "../lib/events.js";
import { counted, whole } from "../lib/format.js";
import { href, table } from "../lib/ui.js";

/** @param {Counts} counts @param {number} [waiting] */
function remainder(counts, waiting) {
	return span("row",
		losses(counts).map((tag) => (tag.matches(".warn") && !tag.textContent?.includes(" lost") ? h("a", { href: href("rejected") }, tag) : tag)),
		counts.folded ? span("tag", `${whole(counts.folded)} folded into results`) : null,
		counts.made ? span("tag", `${whole(counts.made)} made here`) : null,
		waiting ? span("tag info", `${whole(waiting)} waiting`) : null);
}

/** What each part took in and gave out, and what became of the rest. @param {Status} status */
export function ledger({ sources, pipelines, sinks }) {
	/** @param {Section} section @param {string} name */
	const part = (section, name, step = "") => span("row nowrap", span(`dot ${section}`), name, span("muted", step));
	return table(["Part", "#In", "#Out", "The rest"], [
		...sources.map(({ name, counts }) => [part("sources", name), whole(counts.received ?? 0), whole(counts.emitted ?? 0), remainder(counts)]),
		...pipelines.flatMap(({ name, emitted, steps }) => (steps.length === 0 ? [[part("pipelines", name), whole(emitted), whole(emitted), ""]]
			: steps.map(({ type, counts, held }, i) => [part("pipelines", name, `${i + 1}. ${type}`), whole(counts.received ?? 0), whole(counts.emitted ?? 0), remainder(counts, held?.events)]))),
		...sinks.map(({ name, counts, backlog, outages }) => [part("sinks", name, outages ? counted(outages, "outage") : ""), whole(counts.queued ?? 0), whole(counts.delivered ?? 0), remainder(counts, backlog)]),
	]);
}
