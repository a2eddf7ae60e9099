// The editor of a source or sink: its settings, a test, and values to tick.
import { api, path, Refusal } from "../lib/api.js";
import { div, fill, h, icon } from "../lib/dom.js";
import { config, edit, onDraft, settled, tryOut } from "../lib/draft.js";
import { namesAfter } from "../lib/events.js";
import { counted, messageOf, titleOf } from "../lib/format.js";
import { live, onStatus } from "../lib/status.js";
import { ask, button, card, complain, empty, explained, href, linkButton, notice, prose, waiting } from "../lib/ui.js";
import { at, freeName, isBlank, listOf, mapOf, namesIn, textOf, textsOf } from "../lib/value.js";
import { browser } from "./browse.js";
import { assign, nameList, picker } from "./controls.js";
import { form, setting, showMistakes } from "./form.js";
import { addPipeline, missingPart, partHeading, save } from "./parts.js";
import { review } from "./review.js";
import { fieldList, messageList, patternsOf } from "./sample.js";

class Editor {
	/** @param {AbortSignal} signal @param {"sources" | "sinks"} section @param {string} name @param {Kind} kind */
	constructor(signal, section, name, kind) {
		this.signal = signal;
		this.section = section;
		this.name = name;
		this.kind = kind;
		this.settings = structuredClone(mapOf(at(config.draft.outline, section, name)));
		this.fields = kind.form.fields ?? [];
		/** The setting that ticks go into. */
		this.ticked = kind.browsable ? this.fields.find((field) => field.name === "fields") : undefined;
		/** For a sink, the fields that reach it. */
		this.names = nameList();
		/** @type {Set<string>} */
		this.unwanted = new Set();
		/** @type {string[]} */
		this.sampled = [];
		this.syncTicks = () => {};
		this.form = div("");
		this.chosen = div("body ticked");
		this.todo = div("stack");
		this.result = div("body");
		this.result.ariaLive = "polite";
		this.root = div("columns");
	}

	save = () => save(this.section, this.name, this.settings);

	/** Changes a setting from outside its form. @param {string} name @param {Value} value */
	set(name, value) {
		assign(this.settings, name, value);
		this.save();
		if (name === this.ticked?.name) this.drawChosen();
		else this.drawForm();
	}

	drawForm() {
		fill(this.form, form(this.fields.filter((field) => field !== this.ticked), this.settings, this.save, {}, this.kind.example));
	}

	drawChosen() {
		const context = this.section === "sinks" ? { names: this.names } : {};
		if (this.ticked) fill(this.chosen, setting({ ...this.ticked, required: false }, this.settings, () => [this.save(), this.syncTicks()], context, this.kind.example));
	}

	showMistakes = () => showMistakes(this.root, this.todo, [this.section, this.name]);

	/** @param {string} action @param {Edit[]} edits */
	try = (action, edits = []) => tryOut(path(this.section, this.name, action), edits, this.signal);

	test = async () => {
		fill(this.result, waiting(this.kind.name === "mqtt" && this.section === "sources" ? "Connecting, and listening for messages…" : "Connecting…"));
		try {
			fill(this.result, await this.findings());
		} catch (error) {
			const own = error instanceof Refusal ? error.mistakes.filter((m) => m.path?.[0] === this.section && m.path[1] === this.name) : [];
			fill(this.result, notice("bad", own.map((m) => m.message).join("\n") || explained(messageOf(error))));
		}
		this.result.scrollIntoView({ block: "nearest" });
	};

	async findings() {
		if (this.ticked) return this.listing(await this.try("browse"));
		if (this.section === "sinks") return [await this.try("test"), notice("good", "Connected. The test wrote nothing.")][1];
		const exploring = this.kind.name === "mqtt" && isBlank(this.settings.topics);
		/** @type {Sample} */
		const sample = await this.try("test", exploring ? [{ path: [this.section, this.name, "topics"], value: "#" }] : []);
		if (sample.count + sample.messages.length + sample.rejects.length === 0) return notice("warn", "Connected, but nothing came while the gateway listened. Check the settings, or test again.");
		return exploring ? this.topics(sample) : this.values(sample);
	}

	/** @param {Sample} sample */
	topics(sample) {
		const topics = new Set();
		const next = button(["Show their values", icon("next")], this.test, "primary");
		next.disabled = true;
		return [
			notice("good", `Connected, and heard ${counted(sample.messages.length, "topic")}. Tick those to subscribe to.`),
			messageList(sample, (topic, ticked) => {
				if (!topics.delete(topic) && ticked) topics.add(topic);
				next.disabled = topics.size === 0;
				this.set("topics", patternsOf([...topics]));
			}),
			div("row", next),
		];
	}

	/** @param {Sample} sample */
	values(sample) {
		const untimed = this.fields.some((field) => field.name === "time") && !this.settings.time;
		this.sampled = sample.fields.map((field) => field.name);
		return [
			notice("good", `Connected, and read ${counted(sample.count, "event")}.`),
			fieldList(sample, this.unwanted, untimed ? (field) => [this.set("time", field), this.test()][1] : undefined),
			sample.messages.length > 0 && h("details", {}, h("summary", {}, "The messages as they came"), messageList(sample, undefined)),
		];
	}

	/** @param {Listing} listing */
	listing({ offers, places }) {
		if (places.length) {
			return [notice("good", "Connected. Choose what to open."), div("kinds", places.slice(0, 200).map((place) =>
				button([h("strong", {}, place.name || place.id), div("hint", place.id)], () => [this.set("url", place.url), this.test()][1], "kind")))];
		}
		if (offers.length === 0) return notice("warn", "Connected, but there are no values at this address.");
		let addresses = new Set();
		const noteTicks = () => {
			addresses = new Set(Object.values(mapOf(this.settings.fields)));
		};
		noteTicks();
		const { element, sync } = browser(offers, {
			has: (offer) => addresses.has(offer.address),
			set: (some, ticked) => [this.tick(some, ticked), noteTicks()],
			usable: (offer) => this.section === "sources" || offer.writable,
		});
		this.syncTicks = () => [noteTicks(), sync()];
		return [notice("good", `Connected. Tick the values to ${this.section === "sources" ? "read" : "write"}.`), element];
	}

	/** @param {Offer[]} offers @param {boolean} ticked */
	tick(offers, ticked) {
		const addresses = new Set(offers.map((offer) => offer.address));
		const fields = new Map(Object.entries(mapOf(this.settings.fields)).filter(([, address]) => ticked || !addresses.has(textOf(address))));
		for (const address of fields.values()) addresses.delete(textOf(address));
		for (const offer of ticked ? offers.filter((one) => addresses.has(one.address)) : []) {
			const short = this.fieldFor(offer);
			fields.set(freeName(fields.has(short) ? offer.name : short, [...fields.keys()]), offer.address);
		}
		this.set("fields", Object.fromEntries(fields));
	}

	/** The field that reaches a sink and is named most like an element, or else the element's own name. @param {Offer} offer */
	fieldFor(offer) {
		/** @param {string} name */
		const plain = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
		const own = offer.path.at(-1) ?? offer.name;
		return this.names.all.find((name) => plain(name) === plain(own)) ?? this.names.all.find((name) => name.length > 2 && plain(own).endsWith(plain(name))) ?? (/^\p{L}/u.test(own) && own !== "time" ? own : offer.name);
	}

	feeders = () => namesIn(config.draft.outline, "pipelines").filter((name) => textsOf(at(config.draft.outline, "pipelines", name, "to")).includes(this.name));

	async learnFields() {
		const names = [];
		for (const pipeline of this.feeders().slice(0, 5)) {
			/** @type {Preview | undefined} */
			const preview = await tryOut(path("pipelines", pipeline, "preview"), [], this.signal).catch(() => undefined);
			names.push(...(namesAfter(preview?.stages ?? [], listOf(at(config.draft.outline, "pipelines", pipeline, "steps")), config.catalog.steps).at(-1) ?? []));
		}
		this.names.offer([...new Set(names)]);
	}

	/** @param {Value} chosen */
	feedFrom = async (chosen) => {
		await settled();
		const [before, after] = [this.feeders(), textsOf(chosen)];
		await edit([...before, ...after].filter((name) => before.includes(name) !== after.includes(name)).map((name) => {
			const others = textsOf(at(config.draft.outline, "pipelines", name, "to")).filter((sink) => sink !== this.name);
			const sinks = after.includes(name) ? [...others, this.name] : others;
			return { path: ["pipelines", name, "to"], value: sinks.length ? sinks : null };
		})).catch(complain);
		await this.learnFields();
	};

	backlog() {
		const element = div("stack");
		const text = div("");
		const discard = () => ask("Discard the backlog?", `The events that wait for ${this.name} are deleted for good, and counted as lost.`, "Discard them",
			() => api("POST", `discard?sink=${encodeURIComponent(this.name)}`));
		const shown = notice("info", text, button("Discard…", discard));
		onStatus(this.signal, () => {
			const sink = live.status?.sinks.find((one) => one.name === this.name);
			text.textContent = `${counted(sink?.backlog ?? 0, "event")} on disk will be sent once it is back.`;
			if (!sink?.backlog || sink.connected) shown.remove();
			else if (!shown.isConnected) element.append(shown);
		});
		return element;
	}

	nextStep() {
		if (this.section === "sinks") return button(["Review and apply", icon("next")], review);
		const kept = () => this.sampled.filter((name) => !this.unwanted.has(name));
		return button(["Build a pipeline on it", icon("next")], () => addPipeline(this.name, this.unwanted.size && kept().length ? [{ keep: kept() }] : []));
	}

	draw() {
		const isSink = this.section === "sinks";
		const testable = !isSink || this.fields.some((field) => field.name === "url");
		const pipelines = namesIn(config.draft.outline, "pipelines");
		const promise = this.ticked ? "Enter the address and test it, then tick values from what the server has." : isSink ? "A test connects, and writes nothing." : "Test the source to see what it sends.";
		const test = button([icon("test"), this.ticked ? "Test and browse" : "Test"], this.test, "primary");
		this.form.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof HTMLInputElement && testable && test.click());
		fill(this.result, empty("test", "Not tested yet", this.kind.name === "mqtt" && !isSink ? `${promise} With no topic, the test lists those that it hears.` : promise));
		const feeders = isSink && card("Gets the results of", div("body", pipelines.length ? picker(pipelines, this.feeders(), this.feedFrom, "Pipelines") : div("muted", "There is no pipeline yet.")));
		fill(this.root,
			div("stack",
				card("Settings", div("body", h("p", { class: "muted" }, prose(this.kind.doc)), this.form, this.todo, testable && div("row", test))),
				testable && feeders),
			div("stack", testable ? card("Test", this.result) : feeders, this.ticked && card(isSink ? "Fields to write" : "Values to read", this.chosen), div("row end", this.nextStep())),
			this.names.element);
		this.drawForm();
		this.drawChosen();
		// A form that is still blank has nothing to be reproached for.
		if (Object.keys(this.settings).length > 1) this.showMistakes();
		else queueMicrotask(() => this.form.querySelector("input")?.focus());
		onDraft("changed", this.signal, this.showMistakes);
		if (isSink && this.ticked) this.learnFields();
		return [...partHeading(this.signal, this.section, this.name, titleOf(this.kind.name)), isSink && this.backlog(), this.root];
	}
}

/** @param {AbortSignal} signal @param {"sources" | "sinks"} section @param {string} name */
export function connectorView(signal, section, name) {
	if (!namesIn(config.draft.outline, section).includes(name)) return missingPart(section, name);
	const kind = config.catalog[section].find((one) => one.name === at(config.draft.outline, section, name, "type"));
	if (kind) return new Editor(signal, section, name, kind).draw();
	return [...partHeading(signal, section, name, "Unknown type"), notice("warn", "This has no type that the gateway knows, and so no form.", linkButton(href("yaml"), "Open the YAML"))];
}
