const grouped = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const whole = (n) => grouped.format(n);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | undefined} perSecond */
export function rate(perSecond) {
	if (perSecond === undefined) return "…";
	if (perSecond === 0) return "0/s";
	return perSecond < 0.9 ? `${Math.round(perSecond * 60)}/min` : `${compact.format(perSecond < 10 ? +perSecond.toFixed(1) : Math.round(perSecond))}/s`;
}

/** @param {number} n */
export function bytes(n) {
	const power = Math.min(4, Math.floor(Math.log10(Math.max(1, n)) / 3));
	return `${+(n / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @type {[number, string][]} */
const units = [[31_557_600, "year"], [86_400, "day"], [3600, "hour"], [60, "minute"]];

/** @param {number} seconds */
export function duration(seconds) {
	const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "second"];
	return counted(Math.max(0, Math.round(seconds / size)), unit);
}

const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const exactTime = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });
const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

/** A time in the browser's zone, with its date unless that is today's. @param {string | number} time */
export function moment(time, exact = false) {
	const date = new Date(time);
	if (Number.isNaN(date.getTime())) return String(time);
	const clock = (exact ? exactTime : timeOfDay).format(date);
	return date.toDateString() === new Date().toDateString() ? clock : `${day.format(date)}, ${clock}`;
}

/** An event's value. @param {unknown} value @returns {string} */
export function shown(value) {
	if (typeof value === "number") return Number.isInteger(value) ? String(value) : String(Math.abs(value) < 1 ? +value.toPrecision(4) : +value.toFixed(4));
	if (Array.isArray(value)) return `[${value.slice(0, 8).map(shown).join(", ")}${value.length > 8 ? `, … ${value.length} in all` : ""}]`;
	return String(value ?? "");
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

const spellings = new Map(Object.entries({
	mqtt: "MQTT", aas: "AAS", aas_server: "AAS server", opcua: "OPC UA", influxdb: "InfluxDB", http: "HTTP", gpio: "GPIO", i2c: "I²C", spi: "SPI",
	url: "Address", tls: "TLS", ca: "Authorities", cert: "Certificate", oauth2: "OAuth 2", client_id: "Client id", as: "Name of the result", by: "Separately for each",
}));

/** How a type or a setting is called on the page. @param {string} name */
export const titleOf = (name) => spellings.get(name) ?? capital(name.replaceAll("_", " "));
