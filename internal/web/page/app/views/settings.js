import { setting, showMistakes } from "../build/form.js";
import { api, changePassword, get, path, poll, upload } from "../lib/api.js";
import { div, fill, h, icon, refresh, span } from "../lib/dom.js";
import { config, edit, mistakesAt, onDraft, soon } from "../lib/draft.js";
import { bytes, moment } from "../lib/format.js";
import { ask, button, card, checkbox, complain, dialog, heading, iconButton, labelled, notice, toast, uploadButton } from "../lib/ui.js";
import { at, mapOf } from "../lib/value.js";

/** @param {AbortSignal} signal */
function general(signal) {
	const fields = config.catalog.general.fields ?? [];
	const settings = { ...mapOf(config.draft.outline) };
	/** @param {string} name */
	const save = (name) => soon(name, () => edit([{ path: [name], value: at(settings, name) ?? null }]).catch(complain));
	const others = div("stack");
	const root = div("body", div("fields", fields.map((field) => setting(field, settings, () => save(field.name), {}, undefined))), others);
	const show = () => showMistakes(root, others, [], fields.flatMap((field) => mistakesAt(field.name)));
	onDraft("changed", signal, show);
	show();
	return card("This gateway", root);
}

function password() {
	const { dataset } = document.body;
	const change = () => {
		const [present, next, again] = ["current-password", "new-password", "new-password"].map((autocomplete) => h("input", { type: "password", autocomplete }));
		const fields = [dataset.hasPassword === "true" && labelled("Present password", present), labelled("New password", next, `At least ${dataset.shortestPassword} characters.`), labelled("Once more", again)];
		ask("Set the password", fields, "Set it", async () => {
			if (next.value !== again.value) throw new Error("the two passwords differ");
			await changePassword(present.value, next.value);
			dataset.hasPassword = "true";
			toast("good", "The password is set.");
		});
	};
	return card("Password", div("body muted", "A new password logs every other browser out."), button("Change…", change));
}

/** A list that is fetched again after each change. @template T @param {string} route @param {string} none @param {(item: T, reload: () => unknown) => HTMLElement} row */
function fetchedList(route, none, row) {
	const element = div("list");
	const reload = () => get(route).then((/** @type {T[]} */ items) => fill(element, items.length ? items.map((item) => row(item, reload)) : div("body muted", none)), complain);
	reload();
	return { element, reload };
}

function tokens() {
	const list = fetchedList("tokens", "A token lets a program use the API, or Prometheus read the metrics.", (/** @type {{name: string, created: string, read_only: boolean}} */ token, reload) =>
		div("part", div("grow", h("strong", {}, token.name), div("hint", `${token.read_only ? "Reads" : "Reads and changes"} · made ${moment(token.created)}`)),
			iconButton("remove", `Revoke ${token.name}`, () => ask(`Revoke ${token.name}?`, "Whatever uses it is refused from now on.", "Revoke it", () => api("DELETE", path("tokens", token.name)).then(reload)))));
	const create = () => {
		const name = h("input", { placeholder: "e.g. prometheus" });
		const readOnly = checkbox(true, () => {});
		ask("New token", [labelled("Name", name), h("label", { class: "row" }, readOnly, "It can only read")], "Create it", async () => {
			const token = await api("POST", "tokens", { name: name.value.trim(), read_only: readOnly.checked });
			const secret = h("input", { class: "code", readonly: true, value: token.secret, "aria-label": "The token" });
			dialog(`The token ${token.name}`, div("stack", "Copy it now. It is not shown again.", secret)).classList.add("small");
			secret.select();
			await list.reload();
		});
	};
	return card("API tokens", list.element, button([icon("add"), "New token"], create));
}

function files() {
	const list = fetchedList("files", "Models, tables and certificates that you upload in a form are listed here.", (/** @type {{path: string, size: number, in_use: boolean}} */ file, reload) =>
		div("part", div("grow", h("strong", {}, file.path), div("hint", bytes(file.size))), file.in_use ? span("tag good", "In use")
			: iconButton("remove", `Delete ${file.path}`, () => ask(`Delete ${file.path}?`, "Earlier versions that use it can then no longer be rolled back to.", "Delete it", () => api("DELETE", path(...file.path.split("/"))).then(reload)))));
	return card("Uploaded files", list.element);
}

/** Only an appliance has this card. @param {AbortSignal} signal */
function systemUpdate(signal) {
	const body = div("body");
	/** @param {{version: string, slot: string, on_trial: boolean, last?: {version: string, outcome: string, reason?: string}}} state */
	const show = ({ version, slot, on_trial, last }) => refresh(body,
		div("", h("strong", {}, `Version ${version}`), span("muted", ` in slot ${slot}${on_trial ? ", on trial" : ""}`)),
		last?.outcome === "pending" && notice("info", `Version ${last.version} is installed. The box restarts, and keeps it if the gateway is healthy. You will have to log in again.`),
		last?.outcome === "kept" && notice("good", `The update to version ${last.version} was kept.`),
		last?.outcome === "fell back" && notice("warn", `The box fell back from version ${last.version}: ${last.reason}`),
		div("hint", "Choose a signed .update file. It is written to the spare slot, and the box then restarts."));
	const element = card("System update", body, uploadButton("Install and restart", async (file, onProgress) => show(await upload("PUT", "update", file, onProgress))));
	element.hidden = true;
	get("update").then(() => {
		element.hidden = false;
		poll(signal, 5000, async () => show(await get("update")));
	}, () => {});
	return element;
}

/** @type {View} */
export const settingsView = (signal) => [
	heading("Settings", "The gateway's own settings are part of the configuration, and wait to be applied. The rest takes effect at once."),
	div("columns", general(signal), div("stack", password(), tokens(), files(), systemUpdate(signal))),
];
