// What the API answers, as far as the page reads it. docs/api.md describes it.

type Section = "sources" | "pipelines" | "sinks";
type Value = string | null | undefined | Value[] | Settings;
type Settings = { [key: string]: Value };
type Edit = { path: string[]; value?: Value; rename?: string };
type Mistake = { line: number; column: number; message: string; path?: string[] };
type Draft = { text: string; outline: Value; mistakes: Mistake[] };
type Version = { number: number; time: string; hash: string; origin: string; author?: string; note?: string };
type Stored = Draft & { hash: string; path: string; running: Version; running_outline: Value };

type Field = { name: string; type: string; required?: boolean; default?: string; doc?: string; choices?: string[]; item?: Field; fields?: Field[] };
type Kind = { name: string; doc: string; example: Value; form: Field; browsable?: boolean };
type Catalog = { general: Field; sources: Kind[]; steps: Kind[]; sinks: Kind[] };

type Counts = Record<string, number>;
type Warning = { part: string; code: string; text: string; since: string };
type Connection = { name: string; type: string; connected: boolean; since: string; outages: number; counts: Counts; backlog: number };
type Pipeline = { name: string; emitted: number; steps: { type: string; counts: Counts; held?: { keys: number; events?: number } }[] };
type Status = {
	name: string;
	started: string;
	paused: boolean;
	warnings: Warning[];
	sources: Connection[];
	pipelines: Pipeline[];
	sinks: Connection[];
	disk: { used: number; quota: number; lasts?: number };
	gaps: { from: string; until?: string; cause: string }[];
};
type Alarms = { count: number; alarms: { pipeline: string; name: string; key: Record<string, unknown>; since?: string }[] };
type Reject = { number: number; time: number | string; part: string; reason: string; detail: string; evidence: string; resendable: boolean };

type Reading = { time: string; [field: string]: unknown };
type Stage = { count: number; fields: { name: string; type: string; example: string; count: number; range?: [number, number]; true?: number }[]; events: Reading[]; counts: Counts; rejects: Reject[] };
type Sample = Stage & { messages: { topic: string; payload: string }[] };
type Preview = { stages: Stage[]; warnings: Warning[]; notes: string[] };
type Offer = { path: string[]; name: string; address: string; type: string; value: string; writable: boolean };
type Listing = { offers: Offer[]; places: { name: string; id: string; url: string }[] };
type Comparison = { pipeline: string; before: number; after: number; different: number; examples: { before: Reading | null; after: Reading | null }[] };
type Plan = { difference: string; resets: string[]; results: Comparison[]; notes: string[] };

/** What a form is given beside its settings. */
type FormContext = {
	/** The names to offer, and the datalist that holds them. */
	names?: { id: string; all: string[] };
	/** Controls that take the place of a setting's usual one. */
	controls?: Record<string, Control>;
};
type Control = (field: Field, value: Value, onChange: (value: Value) => void, context: FormContext, example?: Value) => HTMLElement;
type View = (signal: AbortSignal, ...parameters: string[]) => Child;
type Child = Node | string | number | false | null | undefined | Child[];
