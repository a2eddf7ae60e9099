// A server's values as a tree to tick. Only open folders are drawn, a page at a time, so its size does not matter.
import { div, fill, h, span } from "../lib/dom.js";
import { counted, whole } from "../lib/format.js";
import { button, checkbox, search } from "../lib/ui.js";

const pageSize = 100;
/** A tree this small starts open, and a folder this small can be ticked whole. */
const small = 60;
const largestTick = 1000;

/** @typedef {{has: (offer: Offer) => boolean, set: (offers: Offer[], ticked: boolean) => void, usable: (offer: Offer) => boolean}} Ticks */

/** @template T @param {T[]} items @param {(item: T) => HTMLElement} draw @returns {HTMLElement[]} */
function paged(items, draw) {
	const rest = items.slice(pageSize);
	const more = button(`Show more (${whole(rest.length)} left)`, () => {
		const rows = paged(rest, draw);
		more.replaceWith(...rows);
		rows[0].querySelector("input")?.focus();
	}, "link");
	return [...items.slice(0, pageSize).map(draw), ...(rest.length ? [more] : [])];
}

/** @param {Offer[]} offers @param {Ticks} ticks */
export function browser(offers, ticks) {
	const tree = div("tree");
	/** @type {WeakMap<Element, Offer[]>} */
	const covered = new WeakMap();
	const sync = () => {
		for (const box of tree.querySelectorAll("input")) {
			const all = covered.get(box) ?? [];
			const ticked = all.filter(ticks.has).length;
			[box.checked, box.indeterminate] = [ticked > 0 && ticked === all.length, ticked > 0 && ticked < all.length];
		}
	};
	/** @param {Offer[]} all */
	const tick = (all) => {
		const usable = all.filter(ticks.usable);
		const box = checkbox(usable.length > 0 && usable.every(ticks.has), (ticked) => [ticks.set(usable, ticked), sync()]);
		covered.set(box, usable);
		return Object.assign(box, { disabled: usable.length === 0 || usable.length > largestTick });
	};
	/** @param {Offer} offer @param {string} label */
	const leaf = (offer, label) => h("label", { class: "leaf", title: offer.address }, tick([offer]), span("grow", label),
		span("code", offer.value), span("hint", ticks.usable(offer) ? offer.type : "read-only"));
	/** @param {string} name @param {Offer[]} within @param {number} depth @param {boolean} open */
	const folder = (name, within, depth, open) => {
		const content = div("branch");
		const box = Object.assign(tick(within), { ariaLabel: `All of ${name}` });
		const element = h("details", { open }, h("summary", {}, box, span("grow", name), span("hint", counted(within.length, "value"))), content);
		const expand = () => element.open && !content.firstChild && fill(content, level(within, depth + 1));
		element.addEventListener("toggle", () => [expand(), sync()]);
		expand();
		return element;
	};
	/** @param {Offer[]} within @param {number} depth @returns {HTMLElement[]} */
	const level = (within, depth) => {
		const groups = Map.groupBy(within, (offer) => (offer.path.length > depth + 1 ? offer.path[depth] : offer));
		return paged([...groups], ([key, all]) => (typeof key === "string" ? folder(key, all, depth, offers.length <= small || groups.size === 1) : leaf(key, key.path[depth] ?? key.name)));
	};
	const finder = search(`Search ${counted(offers.length, "value")}`, (matches, searching) => {
		const found = offers.filter((offer) => matches(`${offer.path.join(" ")} ${offer.address}`));
		fill(tree, searching ? paged(found, (offer) => leaf(offer, offer.path.join(" › "))) : level(offers, 0), found.length === 0 && div("leaf muted", "Nothing matches."));
		sync();
	});
	fill(tree, level(offers, 0));
	sync();
	return { element: div("stack", finder, tree), sync };
}
