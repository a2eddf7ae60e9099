// Elements are made only here, and text becomes only text nodes, so no data can turn into markup.
import { icons } from "./icons.js";

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
const nodesOf = (child) => (Array.isArray(child) ? child.flatMap(nodesOf) : child instanceof Node ? [child] : child || child === 0 ? [String(child)] : []);

/** @template {Element} T @param {T} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
		else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
	}
	element.append(...nodesOf(children));
	return element;
}

/** @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {Child[]} children */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @template {keyof SVGElementTagNameMap} K @param {K} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} classes @param {Child[]} children */
export const div = (classes, ...children) => h("div", { class: classes || undefined }, ...children);

/** @param {string} classes @param {Child[]} children */
export const span = (classes, ...children) => h("span", { class: classes || undefined }, ...children);

/** @param {import("./icons.js").Icon} name */
export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icons[name] }));

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Element} element @param {Child[]} children */
export const fill = (element, ...children) => element.replaceChildren(...nodesOf(children));

/**
 * Like fill, but keeps the nodes that are there, and with them focus, selection and scrolling.
 * Listeners are not carried over, so the children must have none.
 * @param {Element} element @param {Child[]} children
 */
export const refresh = (element, ...children) => patch(element, h("div", {}, ...children));

/** @param {Node} shown @param {Node} wanted */
function patch(shown, wanted) {
	const nodes = [...wanted.childNodes];
	while (shown.childNodes.length > nodes.length) shown.lastChild?.remove();
	nodes.forEach((node, i) => {
		const old = shown.childNodes[i];
		if (!old) shown.appendChild(node);
		else if (old.nodeName !== node.nodeName) old.replaceWith(node);
		else if (old instanceof Element && node instanceof Element) patchElement(old, node);
		else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
	});
}

/** @param {Element} shown @param {Element} wanted */
function patchElement(shown, wanted) {
	for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
	for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
	patch(shown, wanted);
}

let lastID = 0;
export const uniqueID = () => `id${++lastID}`;
