// Sources, pipelines and sinks in three columns. The browser lays the boxes out, and the lines follow them.
import { div, h, icon, refresh, span, svg } from "../lib/dom.js";
import { config } from "../lib/draft.js";
import { capital, counted, rate, titleOf, whole } from "../lib/format.js";
import { conditionOf, rateOf } from "../lib/status.js";
import { href } from "../lib/ui.js";
import { at, sidesOf, textsOf } from "../lib/value.js";

/** @typedef {{from: string, to: string, side?: boolean}} Link between two parts, each named by its section and name */

/** @param {Status} status @returns {Link[]} */
export function linksOf(status) {
	const sources = new Set(status.sources.map((source) => source.name));
	/** @param {string} name */
	const stream = (name) => `${sources.has(name) ? "sources" : "pipelines"} ${name}`;
	return status.pipelines.flatMap(({ name }) => {
		const settings = at(config.stored.running_outline, "pipelines", name);
		return [
			...textsOf(at(settings, "from")).map((from) => ({ from: stream(from), to: stream(name) })),
			...sidesOf(settings).map((from) => ({ from: stream(from), to: stream(name), side: true })),
			...textsOf(at(settings, "to")).map((to) => ({ from: stream(name), to: `sinks ${to}` })),
		];
	});
}

/** Puts each pipeline below the one that feeds it, with its depth. @param {Pipeline[]} pipelines @param {Link[]} links */
function nested(pipelines, links) {
	const parts = new Set(pipelines.map((p) => `pipelines ${p.name}`));
	const parents = new Map(links.filter((link) => parts.has(link.from) && !link.side).map((link) => [link.to, link.from]));
	const children = Map.groupBy(pipelines, (p) => parents.get(`pipelines ${p.name}`));
	/** @param {string | undefined} parent @param {number} depth @returns {{pipeline: Pipeline, depth: number}[]} */
	const below = (parent, depth) => (children.get(parent) ?? []).flatMap((pipeline) => [{ pipeline, depth }, ...below(`pipelines ${pipeline.name}`, depth + 1)]);
	return below(undefined, 0);
}

/** Puts each connector near the pipelines that it is linked to, so that few lines cross. @param {Section} section @param {Connection[]} all @param {Link[]} links @param {Map<string, number>} rows */
function byNeighbours(section, all, links, rows) {
	const places = new Map(all.map(({ name }) => {
		const near = links.flatMap(({ from, to }) => rows.get(from === `${section} ${name}` ? to : to === `${section} ${name}` ? from : "") ?? []);
		return [name, near.length ? near.reduce((a, b) => a + b) / near.length : rows.size];
	}));
	return all.toSorted((a, b) => (places.get(a.name) ?? 0) - (places.get(b.name) ?? 0));
}

/** @param {Section} section @param {string} name @param {string} about */
function node(section, name, about, depth = 0) {
	const { tone, text } = conditionOf(section, name);
	return h("a", { class: `node ${section} is-${tone} depth-${Math.min(depth, 2)}`, href: href(section, name), "data-part": `${section} ${name}`, title: `${name}: ${text}` },
		span("badge", icon(section)),
		div("grow", h("strong", {}, name), div("hint", about)),
		div("figure", rate(rateOf(`${section} ${name}`)), span(`state ${tone}`, tone === "good" ? span("unseen", text) : text)));
}

/** @param {DOMRect} a @param {DOMRect} b @param {DOMRect} frame */
function curve(a, b, frame) {
	const [x2, y1, y2] = [b.left - frame.left, a.top + a.height / 2 - frame.top, b.top + b.height / 2 - frame.top];
	if (b.left > a.right) {
		const x1 = a.right - frame.left;
		return `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
	}
	const x1 = a.left - frame.left;
	return b.left > a.left && b.top > a.top ? `M${x1 + 9} ${y1}V${y2 - 8}q0 8 8 8H${x2}` : `M${x1} ${y1}C${x1 - 24} ${y1} ${x1 - 24} ${y2} ${x2} ${y2}`;
}

/** @param {AbortSignal} signal */
export function graph(signal) {
	const lines = svg("svg", { class: "lines", "aria-hidden": "true" });
	const columns = div("lanes");
	const element = div("graph", lines, columns);
	/** @type {Link[]} */
	let links = [];
	function drawLines() {
		const frame = element.getBoundingClientRect();
		const boxes = new Map([...columns.querySelectorAll("a")].map((box) => [box.dataset.part, box.getBoundingClientRect()]));
		const lit = columns.querySelector("a:hover, a:focus-visible")?.getAttribute("data-part");
		refresh(lines, links.map(({ from, to, side }) => {
			const [a, b] = [boxes.get(from), boxes.get(to)];
			const classes = [side && "side", rateOf(from) && "flowing", (lit === from || lit === to) && "lit", to.startsWith("sinks ") && `is-${conditionOf("sinks", to.slice("sinks ".length)).tone}`];
			return a && b && svg("path", { d: curve(a, b, frame), class: classes.filter(Boolean).join(" ") });
		}));
	}
	const observer = new ResizeObserver(drawLines);
	observer.observe(element);
	signal.addEventListener("abort", () => observer.disconnect());
	for (const type of ["mouseover", "mouseleave", "focusin"]) columns.addEventListener(type, drawLines);

	/** @param {Status} status the parts to draw */
	function show(status) {
		links = linksOf(status);
		const pipelines = nested(status.pipelines, links);
		const rows = new Map(pipelines.map(({ pipeline }, i) => [`pipelines ${pipeline.name}`, i]));
		/** @param {Section} section @param {HTMLElement[]} nodes */
		const lane = (section, nodes) => div("lane", h("h3", { class: "muted" }, capital(section)), div("nodes", nodes.length ? nodes : h("a", { class: "node vacant", href: href(section) }, "None")));
		/** @param {"sources" | "sinks"} section */
		const connectors = (section) => lane(section, byNeighbours(section, status[section], links, rows)
			.map((c) => node(section, c.name, c.backlog && !c.connected ? `${whole(c.backlog)} waiting` : titleOf(c.type))));
		refresh(columns,
			connectors("sources"),
			lane("pipelines", pipelines.map(({ pipeline: p, depth }) => node("pipelines", p.name, p.steps.length > 4 ? counted(p.steps.length, "step") : p.steps.map((step) => step.type).join(" → ") || "No steps", depth))),
			connectors("sinks"));
		drawLines();
	}
	return { element, show };
}
