// A configuration's outline may have any shape, and any name in it, so it is read through these.

/** @param {Value} value @returns {Settings} */
export const mapOf = (value) => (value && typeof value === "object" && !Array.isArray(value) ? value : {});

/** One item may stand without brackets. @param {Value} value @returns {Value[]} */
export const listOf = (value) => (Array.isArray(value) ? value : value ? [value] : []);

/** @param {Value} value */
export const textOf = (value) => (typeof value === "string" ? value : "");

/** @param {Value} value */
export const textsOf = (value) => listOf(value).map(textOf);

/** @param {Value} value @param {string[]} keys @returns {Value} */
export const at = (value, ...keys) => keys.reduce((within, key) => (Object.hasOwn(mapOf(within), key) ? mapOf(within)[key] : undefined), value);

/** @param {Value} value */
export const isBlank = (value) => !value || Object.keys(value).length === 0;

/** @param {Value} outline @param {Section} section */
export const namesIn = (outline, section) => Object.keys(mapOf(at(outline, section)));

/** A step's kind and settings. @param {Value} step @returns {[string, Value]} */
export const splitStep = (step) => Object.entries(mapOf(step))[0] ?? [textOf(step), undefined];

/** The setting by which each kind of step names a second stream. */
export const sideSettings = new Map([["lookup", "from"], ["join", "with"]]);

/** The streams that a pipeline's steps read. @param {Value} pipeline */
export function sidesOf(pipeline) {
	return listOf(at(pipeline, "steps")).map(splitStep).flatMap(([kind, settings]) => (sideSettings.has(kind) ? textsOf(at(settings, sideSettings.get(kind) ?? "")) : []));
}

/** @param {string} wanted @param {string[]} taken */
export function freeName(wanted, taken) {
	let name = wanted;
	for (let n = 2; taken.includes(name); n++) name = `${wanted}_${n}`;
	return name;
}

/** @template T @param {T[]} items @param {number} from @param {number} to */
export const move = (items, from, to) => items.splice(to, 0, ...items.splice(from, 1));
