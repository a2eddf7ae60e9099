import { api, get, poll, Refusal } from "../lib/api.js";
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { rejection } from "../lib/events.js";
import { capital, counted, moment } from "../lib/format.js";
import { placeOf } from "../lib/status.js";
import { button, card, empty, heading, href, search, toast, waiting } from "../lib/ui.js";

/** So many of each reason are shown, and with a search so many in all. */
const fewOfEach = 3;
const shownRejects = 200;

/** @param {Reject[]} alike with one part and reason, newest first @param {number} most */
function group(alike, most) {
	const { part, reason } = alike[0];
	const place = placeOf(part);
	return card([place ? h("a", { href: href(...place) }, capital(part)) : capital(part), " ", span("tag warn", reason)],
		div("list", alike.slice(0, most).map((reject) => div("reject", rejection(reject), span("hint", moment(Number(reject.time) / 1e6))))),
		alike.length > most && span("hint", `The latest ${most}. Search to see more`));
}

/** @type {View} */
export function rejectedView(signal) {
	const rows = div("stack", waiting("Asking the gateway…"));
	/** @type {Reject[]} */
	let rejects = [];
	let matches = (/** @type {string} */ _) => true;
	let searching = false;
	let paused = false;
	const resend = button("Send the sinks' rejects again", async () => {
		toast("good", `${counted(await api("POST", "resend"), "event")} queued again.`);
		await load();
	});
	const hold = button([icon("pause"), "Pause"], () => {
		paused = !paused;
		fill(hold, paused ? [icon("play"), "Go on"] : [icon("pause"), "Pause"]);
	});
	const finder = search("Find", (...now) => {
		[matches, searching] = now;
		draw();
	});
	function draw() {
		const found = rejects.filter((r) => matches(`${r.part} ${r.reason} ${r.detail} ${r.evidence}`)).slice(searching ? -shownRejects : 0).reverse();
		resend.hidden = !rejects.some((reject) => reject.resendable);
		hold.hidden = finder.hidden = rejects.length === 0;
		const groups = [...Map.groupBy(found, (reject) => `${reject.part}: ${reject.reason}`)].sort(([a], [b]) => a.localeCompare(b));
		refresh(rows, groups.map(([, alike]) => group(alike, searching ? shownRejects : fewOfEach)), found.length === 0 && div("card",
			rejects.length ? div("body muted", "Nothing matches.") : empty("good", "Nothing was rejected", "Messages and events that cannot be used are kept here, each with its reason.")));
	}
	async function load() {
		rejects = await get("rejects?last=25").catch((error) => (error instanceof Refusal && error.status === 503 ? [] : Promise.reject(error)));
		draw();
	}
	resend.hidden = hold.hidden = finder.hidden = true;
	poll(signal, 3000, async () => paused || load());
	return [heading("Rejected", "The latest that each part could not use, and why.", finder, hold, resend), rows];
}
