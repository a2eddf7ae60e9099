import { api, get, poll, Refusal } from "../lib/api.js";
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { rejection } from "../lib/events.js";
import { capital, counted, moment } from "../lib/format.js";
import { placeOf } from "../lib/status.js";
import { button, empty, heading, href, search, toast, waiting } from "../lib/ui.js";

const shownRejects = 200;

/** @param {Reject} reject */
function row(reject) {
	const place = placeOf(reject.part);
	return div("reject",
		div("row", span("tag warn", reject.reason), h("strong", { class: "grow" }, place ? h("a", { href: href(...place) }, capital(reject.part)) : capital(reject.part)), span("hint", moment(Number(reject.time) / 1e6))),
		rejection(reject));
}

/** @type {View} */
export function rejectedView(signal) {
	const rows = div("card list", waiting("Asking the gateway…"));
	/** @type {Reject[]} */
	let rejects = [];
	let matches = (/** @type {string} */ _) => true;
	let paused = false;
	const resend = button("Send the sinks' rejects again", async () => {
		toast("good", `${counted(await api("POST", "resend"), "event")} queued again.`);
		await load();
	});
	const hold = button([icon("pause"), "Pause"], () => {
		paused = !paused;
		fill(hold, paused ? [icon("play"), "Go on"] : [icon("pause"), "Pause"]);
	});
	const finder = search("Find", (now) => {
		matches = now;
		draw();
	});
	function draw() {
		const found = rejects.filter((r) => matches(`${r.part} ${r.reason} ${r.detail} ${r.evidence}`)).slice(-shownRejects).reverse();
		resend.hidden = !rejects.some((reject) => reject.resendable);
		hold.hidden = finder.hidden = rejects.length === 0;
		refresh(rows, found.length ? found.map(row) : rejects.length ? div("body muted", "Nothing matches.")
			: empty("good", "Nothing was rejected", "Messages and events that cannot be used are kept here, each with its reason."));
	}
	async function load() {
		rejects = await get("rejects?last=25").catch((error) => (error instanceof Refusal && error.status === 503 ? [] : Promise.reject(error)));
		draw();
	}
	resend.hidden = hold.hidden = finder.hidden = true;
	poll(signal, 3000, async () => paused || load());
	return [heading("Rejected", "The latest that each part could not use, and why.", finder, hold, resend), rows];
}
