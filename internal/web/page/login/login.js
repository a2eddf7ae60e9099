// The link's key or code stands after the #, so that it reaches no log.
const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const problem = /** @type {HTMLElement} */ (form.querySelector(".problem"));
const submit = /** @type {HTMLButtonElement} */ (form.querySelector("button"));

/** @param {Record<string, unknown>} credentials */
async function logIn(credentials) {
	submit.disabled = true;
	try {
		const answer = await fetch("/api/login", { method: "POST", body: JSON.stringify(credentials) });
		if (answer.ok) return location.replace(`/${location.hash.startsWith("#/") ? location.hash : ""}`);
		problem.textContent = (await answer.json()).error;
	} catch {
		problem.textContent = "The gateway does not answer.";
	}
	submit.disabled = false;
}

function followLink() {
	const link = new URLSearchParams(location.hash.slice(1));
	if (!link.has("key") && !link.has("code")) return;
	history.replaceState(null, "", "/login");
	if (link.has("key")) {
		logIn({ key: link.get("key") });
	} else if (form.code) {
		form.code.value = link.get("code");
		form.password.focus();
	}
}

form.addEventListener("submit", (event) => {
	event.preventDefault();
	const { again, ...credentials } = Object.fromEntries(new FormData(form));
	if (again === undefined || again === credentials.password) logIn(credentials);
	else problem.textContent = "The two passwords differ.";
});
addEventListener("hashchange", followLink);
followLink();
