// The configuration that this tab is working on. Forms and the YAML view change the same text, and nothing runs until it is applied.
import { api, get, poll } from "./api.js";

const storageKey = "draft";
const typingPause = 250;
const news = new EventTarget();

/**
 * stored is the gateway's file, base the one that the draft was made from, and draft the text with all changes.
 * @type {{catalog: Catalog, stored: Stored, base: Draft & {hash: string}, draft: Draft}}
 */
export const config = /** @type {any} */ ({});

/** "changed" follows every change, and "replaced" those that open forms know nothing of. @param {"changed" | "replaced"} type @param {AbortSignal | undefined} signal @param {() => void} listener */
export const onDraft = (type, signal, listener) => news.addEventListener(type, listener, { signal });

export const isChanged = () => config.draft.text !== config.base.text;

/** @param {Draft} draft */
function adopt(draft, replaced = false) {
	config.draft = draft;
	try {
		if (isChanged()) sessionStorage.setItem(storageKey, JSON.stringify({ base: config.base, draft }));
		else forgetDraft();
	} catch {
		// A draft that is too large to store lasts until the page is left.
	}
	news.dispatchEvent(new Event("changed"));
	if (replaced) news.dispatchEvent(new Event("replaced"));
}

export const forgetDraft = () => sessionStorage.removeItem(storageKey);

/** Changes are made one after another, each to the text that the last one left. @type {Promise<unknown>} */
let queue = Promise.resolve();

/** @param {() => Promise<unknown>} work */
function inTurn(work) {
	const done = queue.then(work);
	queue = done.catch(() => {});
	return done;
}

/** @type {{key: string, timer: number, run: () => void} | undefined} */
let postponed;

/** Resolves once the draft holds all that was typed. */
export function settled() {
	postponed?.run();
	return queue;
}

/** Makes a change once typing pauses. A later one with the same key takes its place. @param {string} key @param {() => unknown} change */
export function soon(key, change) {
	if (postponed?.key === key) clearTimeout(postponed.timer);
	else settled();
	const run = () => {
		clearTimeout(postponed?.timer);
		postponed = undefined;
		change();
	};
	postponed = { key, run, timer: setTimeout(run, typingPause) };
}

/** @param {Edit[]} edits */
export function edit(edits, replaces = false) {
	settled();
	return inTurn(async () => adopt(await api("POST", "draft", { text: config.draft.text, edits }), replaces));
}

/** @param {string} text */
export function setText(text, replaces = false) {
	settled();
	return inTurn(async () => adopt(await api("POST", "draft", { text }), replaces));
}

/** Asks a question about the draft. @param {string} path @param {Edit[]} edits @param {AbortSignal} [signal] */
export async function tryOut(path, edits = [], signal) {
	await settled();
	return api("POST", `draft/${path}`, { text: config.draft.text, edits }, signal);
}

/** Takes the gateway's file in place of the draft. */
export function reset() {
	settled();
	return inTurn(async () => {
		config.base = config.stored = await get("config");
		adopt(config.stored, true);
	});
}

/** Carries the draft over to what somebody else has stored meanwhile, or throws if both change the same part. Overruling drops their changes. */
export function catchUp(overrule = false) {
	return inTurn(async () => {
		config.stored = await get("config");
		const same = overrule || config.stored.text === config.base.text;
		const draft = same ? config.draft : await api("POST", "draft/merge", { text: config.draft.text, original: config.base.text });
		config.base = config.stored;
		adopt(draft, !same);
	});
}

async function follow() {
	const { hash, running } = await get("config/version");
	if (hash === config.stored.hash && running.number === config.stored.running.number) return;
	await inTurn(async () => {
		config.stored = await get("config");
		const untouched = !isChanged() && !postponed;
		if (untouched) config.base = config.stored;
		adopt(untouched ? config.stored : config.draft, untouched);
	});
}

export async function loadDraft() {
	[config.catalog, config.stored] = await Promise.all([get("catalog"), get("config")]);
	Object.assign(config, { base: config.stored, draft: config.stored }, JSON.parse(sessionStorage.getItem(storageKey) ?? "{}"));
	poll(undefined, 3000, follow);
}

/** @param {string[]} path */
export const mistakesAt = (...path) => config.draft.mistakes.filter((mistake) => path.every((key, i) => mistake.path?.[i] === key));
