import { get, poll } from "../lib/api.js";
import { div, refresh, span } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { heading, search, select, waiting } from "../lib/ui.js";

const tones = new Map([["warn", "warn"], ["error", "bad"]]);

/** @type {View} */
export function logView(signal) {
	const rows = div("card list", waiting("Asking the gateway…"));
	/** @type {{time: string, level: string, text: string}[]} */
	let lines = [];
	let matches = (/** @type {string} */ _) => true;
	let onlyTrouble = false;
	function draw() {
		const found = lines.filter((line) => matches(line.text) && (!onlyTrouble || tones.has(line.level))).reverse();
		refresh(rows, found.map(({ time, level, text }) => div("log", span("hint", moment(time)), span(`tag ${tones.get(level) ?? ""}`, level), span("code", text))), found.length === 0 && div("body muted", "No line matches."));
	}
	poll(signal, 2000, async () => {
		const latest = await get("logs");
		if (JSON.stringify(latest) === JSON.stringify(lines) && lines.length) return;
		lines = latest;
		draw();
	});
	const finder = search("Find", (now) => {
		matches = now;
		draw();
	});
	const levels = select([["", "Everything"], ["trouble", "Warnings and errors"]], "", (choice) => {
		onlyTrouble = choice !== "";
		draw();
	}, "Level");
	return [heading("Log", "The latest lines since the gateway started, newest first.", finder, levels), rows];
}
