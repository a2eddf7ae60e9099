/** An answer that is no success. Status 0 is no answer at all. */
export class Refusal extends Error {
	/** @param {number} status @param {{error: string, mistakes?: Mistake[]}} problem */
	constructor(status, { error, mistakes = [] }) {
		super(error);
		this.status = status;
		this.mistakes = mistakes;
	}
}

const silence = () => new Refusal(0, { error: "the gateway does not answer" });

/** Integers that a number cannot hold stay text. @param {string} text */
function parse(text) {
	/** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
	const exact = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value);
	return JSON.parse(text, /[:,[]-?\d{16,}[,}\]]/.test(text) ? exact : undefined);
}

/** @param {number} status @param {string} text */
function outcome(status, text) {
	if (status === 401) location.replace(`/login${location.hash}`);
	if (status === 200) return parse(text);
	throw new Refusal(status, text.startsWith("{") ? parse(text) : { error: `the gateway answers with status ${status}` });
}

/** A new password brings a new session. What was refused with the old one meanwhile is sent again. @type {Promise<unknown> | undefined} */
let renewal;

/** @param {string} present @param {string} password */
export function changePassword(present, password) {
	const change = api("PUT", "password", { present, password });
	renewal = change.catch(() => {});
	return change;
}

/** @param {string} method @param {string} path @param {unknown} [body] @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function api(method, path, body, signal) {
	const send = () => fetch(`/api/${path}`, { method, body: JSON.stringify(body), signal });
	let answer;
	let text;
	try {
		answer = await send();
		if (answer.status === 401 && renewal && path !== "password") answer = await renewal.then(send);
		text = await answer.text();
	} catch {
		throw silence();
	}
	return outcome(answer.status, text);
}

/** A reading gives up soon, so that a pulled cable shows. @param {string} path */
export const get = (path) => api("GET", path, undefined, AbortSignal.timeout(15_000));

/** @param {string} method @param {string} path @param {File} file @param {(share: number) => void} onProgress @returns {Promise<any>} */
export async function upload(method, path, file, onProgress) {
	const request = new XMLHttpRequest();
	request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
	request.open(method, `/api/${path}`);
	await new Promise((resolve) => {
		request.onloadend = resolve;
		request.send(file);
	});
	if (request.status === 0) throw new Refusal(0, { error: "the upload broke off; the file may be too large" });
	return outcome(request.status, request.responseText);
}

/** @param {string[]} parts */
export const path = (...parts) => parts.map(encodeURIComponent).join("/");

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Repeats work while the page can be seen. A failure is left to the status, which shows an outage once for all.
 * @param {AbortSignal | undefined} signal @param {number} every @param {() => Promise<unknown>} work
 */
export async function poll(signal, every, work) {
	while (!signal?.aborted) {
		await work().catch((error) => error instanceof Refusal || reportError(error));
		do await pause(every);
		while (document.hidden && !signal?.aborted);
	}
}
