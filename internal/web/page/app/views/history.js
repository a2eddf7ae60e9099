import { api, get } from "../lib/api.js";
import { div, fill, h, icon, span } from "../lib/dom.js";
import { config, isChanged, reset } from "../lib/draft.js";
import { messageOf, moment } from "../lib/format.js";
import { look } from "../lib/status.js";
import { ask, button, dialog, difference, empty, heading, notice, toast, waiting } from "../lib/ui.js";

/** @param {Version} version */
function whence({ origin, author }) {
	const ways = new Map([["file", "Read from the file"], ["page", `On this page, from ${author}`], ["api", `Through the API${author ? `, with the token ${author}` : ""}`], ["remote", `Over MQTT${author ? `, signed by ${author}` : ""}`]]);
	return ways.get(origin) ?? [origin, author].filter(Boolean).join(", by ");
}

/** @param {number} number */
async function rollBack(number) {
	const version = await api("POST", `history/${number}/rollback`, { base: config.stored.hash });
	toast("good", `Version ${number} runs again, as version ${version.number}.`);
	await Promise.all([reset(), look()]);
}

/** @param {number} number */
async function showVersion(number) {
	const version = await get(`history/${number}`);
	dialog(`Version ${number}`, div("stack", h("h3", {}, "What it changed"), version.difference ? difference(version.difference) : div("muted", "Only secrets or other files, if anything."),
		h("details", {}, h("summary", {}, "The whole file"), h("pre", { class: "difference" }, div("", version.text)))));
}

/** @param {Version} version */
function row(version) {
	const { number, note, time, hash } = version;
	const { running } = config.stored;
	const back = () => (isChanged() ? ask(`Roll back to version ${number}?`, "This also discards your changes that are not applied yet.", "Roll back", () => rollBack(number)) : rollBack(number));
	return div(`part version ${number === running.number ? "good" : "plain"}`,
		span("badge", number),
		div("grow", h("strong", {}, note || `Version ${number}`), div("hint", `${moment(time)} · ${whence(version)}`)),
		div("row", button("Changes", () => showVersion(number), "quiet"),
			number === running.number ? span("tag good", "Running") : Object.assign(button([icon("history"), "Roll back"], back), { title: `Run version ${number} again${hash === running.hash ? "; its text is what runs now" : ""}` })));
}

/** @type {View} */
export function historyView() {
	const rows = div("card list", waiting("Asking the gateway…"));
	get("history").then(
		(/** @type {Version[]} */ versions) => fill(rows, versions.length ? versions.map(row) : empty("history", "No version has run yet", "Each configuration that runs is kept here.")),
		(error) => fill(rows, div("body", notice("bad", messageOf(error)))));
	return [heading("History", "The last 100 configurations that ran. A rollback is a new version, so it can be taken back too."), rows];
}
