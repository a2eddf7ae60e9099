// The shell: navigation, the health in the corner, and the view that the address names.
import { connectorView } from "./build/connector.js";
import { partsView } from "./build/parts.js";
import { pipelineView } from "./build/pipeline.js";
import { showPending } from "./build/review.js";
import { api, pause } from "./lib/api.js";
import { fill, find, h, icon, refresh, span } from "./lib/dom.js";
import { forgetDraft, loadDraft, onDraft, settled } from "./lib/draft.js";
import { counted, messageOf } from "./lib/format.js";
import { live, onStatus, watchStatus } from "./lib/status.js";
import { button, empty, href, linkButton, notice } from "./lib/ui.js";
import { historyView } from "./views/history.js";
import { liveView } from "./views/live.js";
import { logView } from "./views/log.js";
import { overview } from "./views/overview.js";
import { rejectedView } from "./views/rejected.js";
import { settingsView } from "./views/settings.js";
import { yamlView } from "./views/yaml.js";

/** @type {{name: import("./lib/icons.js").Icon, title: string, group?: string, view: View}[]} */
const routes = [
	{ name: "overview", title: "Overview", view: overview },
	{ name: "sources", title: "Sources", group: "Build", view: (signal, name) => (name ? connectorView(signal, "sources", name) : partsView(signal, "sources")) },
	{ name: "pipelines", title: "Pipelines", view: (signal, name) => (name ? pipelineView(signal, name) : partsView(signal, "pipelines")) },
	{ name: "sinks", title: "Sinks", view: (signal, name) => (name ? connectorView(signal, "sinks", name) : partsView(signal, "sinks")) },
	{ name: "live", title: "Live data", group: "Watch", view: liveView },
	{ name: "rejected", title: "Rejected", view: rejectedView },
	{ name: "log", title: "Log", view: logView },
	{ name: "yaml", title: "YAML", group: "Manage", view: yamlView },
	{ name: "history", title: "History", view: historyView },
	{ name: "settings", title: "Settings", view: settingsView },
];

const main = find("main");
const menu = find("#menu");
let shown = new AbortController();

function locate() {
	try {
		const [name, ...parameters] = location.hash.slice("#/".length).split("/").map(decodeURIComponent);
		return { route: routes.find((route) => route.name === (name || "overview")), parameters };
	} catch {
		return { parameters: [] };
	}
}

function show() {
	shown.abort();
	shown = new AbortController();
	const { route, parameters } = locate();
	for (const link of find("nav").querySelectorAll("a")) link.ariaCurrent = link.hash === `#/${route?.name}` ? "page" : null;
	fill(main, route ? route.view(shown.signal, ...parameters) : empty("info", "There is no such view", "", linkButton(href("overview"), "Go to the overview")));
	showHealth();
}

async function navigate() {
	await settled();
	for (const dialog of document.querySelectorAll("dialog")) dialog.close();
	menu.ariaExpanded = "false";
	main.focus();
	show();
	scrollTo(0, 0);
}

/** @returns {[string, string]} */
function health() {
	if (live.refusal) return ["bad", live.refusal.status ? "Not running" : "Out of reach"];
	if (!live.status) return ["", "Connecting"];
	if (live.status.paused) return ["bad", "Intake paused"];
	return live.status.warnings.length ? ["warn", counted(live.status.warnings.length, "warning")] : ["good", "Healthy"];
}

function showHealth() {
	const [tone, text] = health();
	const name = live.status?.name ?? "Gateway";
	document.title = `${locate().route?.title ?? "Not found"} · ${name}`;
	refresh(find("#name"), name);
	refresh(find("#health"), text);
	find("#health").className = `state ${tone}`;
	document.body.classList.toggle("stale", live.refusal?.status === 0);
	refresh(find("#outage"), live.refusal && (live.refusal.status
		? notice("bad", "Nothing is being collected, because the configuration cannot run.", locate().route?.name !== "yaml" && linkButton(href("yaml"), "Mend it"))
		: notice("bad", "The gateway does not answer. What you see may be out of date, and the page keeps trying.")));
}

async function logOut() {
	await api("POST", "logout");
	forgetDraft();
	location.replace("/login");
}

fill(menu, icon("menu"));
menu.addEventListener("click", () => menu.setAttribute("aria-expanded", String(menu.ariaExpanded !== "true")));
fill(find("nav"),
	routes.map(({ name, title, group }) => [group && span("group", group), h("a", { href: href(name) }, icon(name), title)]),
	button([icon("leave"), "Log out"], logOut, "quiet"));
onStatus(undefined, showHealth);
watchStatus();

for (;;) {
	try {
		await loadDraft();
		break;
	} catch (error) {
		fill(main, notice("bad", `the configuration cannot be read: ${messageOf(error)}`));
		await pause(3000);
	}
}
addEventListener("hashchange", navigate);
onDraft("replaced", undefined, show);
onDraft("changed", undefined, showPending);
showPending();
show();
