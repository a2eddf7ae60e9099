// Line and scatter plots, in SVG.
import { div, h, refresh, span, svg } from "../lib/dom.js";
import { moment, shown } from "../lib/format.js";

/** @typedef {{name: string, colour: number, points: [number, number][]}} Series */
/** @typedef {{title: string, series: Series[], xTitle?: string, span?: [number, number], flags?: boolean}} Data with a span of time for lines, and an xTitle for dots */

const margin = { left: 58, right: 18, top: 10, bottom: 26 };
const timeSteps = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400].map((seconds) => seconds * 1000);
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const date = new Intl.DateTimeFormat("en-GB", { dateStyle: "short" });

/** @param {number} least */
const roundStep = (least) => [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least) ?? least;

/** The multiples of step, less an offset. @param {[number, number]} range @param {number} step */
function ticks([low, high], step, offset = 0) {
	const first = Math.ceil((low + offset) / step);
	return Array.from({ length: Math.max(0, Math.min(50, Math.floor((high + offset) / step) - first + 1)) }, (_, i) => +((first + i) * step - offset).toPrecision(15));
}

/** @param {Series[]} series @param {number} axis @returns {[number, number]} */
function rangeOf(series, axis) {
	let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
	for (const { points } of series) for (const point of points) [low, high] = [Math.min(low, point[axis]), Math.max(high, point[axis])];
	const room = (high - low) * 0.08 || Math.abs(high) * 0.05 || 1;
	return low <= high ? [low - room, high + room] : [0, 1];
}

/** @param {[number, number]} range @param {number} from @param {number} to */
const scale = ([low, high], from, to) => (/** @type {number} */ value) => +(from + ((value - low) / (high - low)) * (to - from)).toFixed(1);

/** @param {number} value */
const tickLabel = (value) => (String(value).length > 12 ? value.toExponential(2) : String(value));

/** A line across a long pause would show values that nobody measured. @param {[number, number][]} points @param {[number, number]} span */
function shortestGap(points, [from, to]) {
	const pauses = points.slice(1).map(([time], i) => time - points[i][0]).filter((pause) => pause > 0).sort((a, b) => a - b);
	return Math.max(20 * (pauses[pauses.length >> 1] ?? 0), (to - from) / 20);
}

/** @param {Data} data @param {number} width @param {number} height */
function drawing({ series, span: time, flags }, width, height) {
	const xRange = time ?? rangeOf(series, 0);
	const yRange = flags ? /** @type {[number, number]} */ ([-0.2, 1.2]) : rangeOf(series, 1);
	const yTicks = ticks(yRange, flags ? 1 : roundStep((yRange[1] - yRange[0]) / (height / 40)));
	const left = Math.max(margin.left, 16 + 7 * Math.max(...yTicks.map((tick) => tickLabel(tick).length)));
	const [x, y] = [scale(xRange, left, width - margin.right), scale(yRange, height - margin.bottom, margin.top)];
	const least = (xRange[1] - xRange[0]) / Math.max(2, width / 100);
	const xStep = time ? (timeSteps.find((step) => step >= least) ?? 86_400_000 * Math.ceil(least / 86_400_000)) : roundStep(least);
	/** @param {number} tick */
	const xLabel = (tick) => (!time ? tickLabel(tick) : xStep < 1000 ? moment(tick, true).slice(-9, -2) : (xStep < 86_400_000 ? clock : date).format(tick));
	/** @param {Series} one */
	const trace = ({ points }) => {
		const gap = time && !flags ? shortestGap(points, time) : Number.POSITIVE_INFINITY;
		return points.map(([a, b], i) => (!time || i === 0 || a - points[i - 1][0] > gap ? `M${x(a)} ${y(b)}h0` : flags ? `H${x(a)}V${y(b)}` : `L${x(a)} ${y(b)}`)).join("");
	};
	const shapes = [
		...yTicks.map((tick) => svg("g", {}, svg("path", { class: "rule", d: `M${left} ${y(tick)}H${width - margin.right}` }),
			svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, flags ? String(tick === 1) : tickLabel(tick)))),
		...ticks(xRange, xStep, time ? -60_000 * new Date(xRange[1]).getTimezoneOffset() : 0).filter((tick) => x(tick) < width - 28)
			.map((tick) => svg("text", { x: x(tick), y: height - 6, "text-anchor": "middle" }, xLabel(tick))),
		...series.map((one) => svg("path", { class: `trace colour-${one.colour} ${time && one.points.length > 1 ? "" : "dots"}`, d: trace(one) })),
	];
	return { shapes, x, y };
}

export function plot() {
	const caption = h("figcaption", { class: "row" });
	const picture = svg("svg", { role: "img" });
	const element = h("figure", { class: "card plot" }, caption, picture);
	/** @type {Data} */
	let data = { title: "", series: [] };
	/** @type {[number, number] | undefined} */
	let pointer;

	function draw() {
		const { width, height } = picture.getBoundingClientRect();
		if (width === 0) return;
		const { shapes, x, y } = drawing(data, width, height);
		/** @param {[number, number]} point */
		const distance = ([a, b]) => (pointer ? Math.hypot(x(a) - pointer[0], data.span ? 0 : y(b) - pointer[1]) : -a);
		const marked = data.series.filter((one) => one.points.length).map((one) => ({ ...one, point: one.points.reduce((a, b) => (distance(b) <= distance(a) ? b : a)) }));
		const nearest = pointer && marked.toSorted((a, b) => distance(a.point) - distance(b.point))[0];
		refresh(picture, shapes, (data.span ? marked : nearest ? [nearest] : []).map(({ colour, point }) => svg("circle", { class: `mark colour-${colour}`, cx: x(point[0]), cy: y(point[1]), r: 4 })));
		refresh(caption,
			div("grow", h("strong", {}, data.title), span("muted", data.xTitle && ` against ${data.xTitle}`, nearest && ` at ${data.span ? moment(nearest.point[0], true) : `${shown(nearest.point[0])}: ${shown(nearest.point[1])}`}`)),
			marked.map(({ name, colour, point }) => span("legend", span(`dot colour-${colour}`), span("muted", name), data.span && h("strong", {}, shown(data.flags ? point[1] === 1 : point[1])))));
	}
	picture.addEventListener("pointermove", (event) => {
		const { left, top } = picture.getBoundingClientRect();
		pointer = [event.clientX - left, event.clientY - top];
		draw();
	});
	picture.addEventListener("pointerleave", () => {
		pointer = undefined;
		draw();
	});

	/** @param {Data} now */
	function show(now) {
		data = now;
		picture.ariaLabel = `A plot of ${data.title}`;
		element.classList.toggle("scatter", !data.span);
		element.classList.toggle("flags", Boolean(data.flags && data.span));
		draw();
	}
	return { element, show };
}
