// Shows the view that the address names, and keeps it fresh.
// A view has a title, the tab that it is under, perhaps the hint of a filter, and `draw`.
import { get, Refusal, useToken } from "./api.js";
import { h, show } from "./dom.js";
import { noteManagers, whileWatchingOthers } from "./failover.js";
import { address } from "./parts.js";
import { app, apps } from "./views/apps.js";
import { node, nodes } from "./views/nodes.js";
import { drawOverview } from "./views/overview.js";
import { plan } from "./views/plan.js";
import { policies } from "./views/policies.js";
import { queues } from "./views/queues.js";
import { services } from "./views/services.js";

const VIEWS = new Map(Object.entries({ queues, nodes, node, apps, app, plan, services, policies }));

// An update that is slow is also rare, so that no reader takes much of the manager's time.
const SHORTEST_REST_MS = 2000;
const REST_FOR_EACH_MS = 8;
const TYPING_MS = 200;

const element = (id) => document.getElementById(id);

let timer;
let latestUpdate = 0;
let paused = false;
let shownTitle;

function whereAmI() {
  const [asked, query] = location.hash.slice(2).split("?");
  const name = VIEWS.has(asked) ? asked : "queues";
  return { name, view: VIEWS.get(name), parameters: Object.fromEntries(new URLSearchParams(query)) };
}

function alertOf(messages) {
  show(element("alerts"), messages.map((message) => h("p.alert", {}, message)));
}

function report(error, isSignedIn) {
  const refused = error instanceof Refusal;
  const wantsToken = refused && !isSignedIn && [401, 403].includes(error.status);
  // A token that is sent without HTTPS is revoked.
  const mayAsk = location.protocol === "https:";
  element("sign-in").hidden = !(wantsToken && mayAsk);
  alertOf([
    refused ? error.message : `The manager does not answer, so this may be stale. ${error.message}`,
    ...(wantsToken && !mayAsk ? ["To sign in with a token, open the console over HTTPS."] : []),
  ]);
}

async function update() {
  clearTimeout(timer);
  const number = ++latestUpdate;
  const started = performance.now();
  const { view, parameters } = whereAmI();
  let overview;
  try {
    overview = await whileWatchingOthers(get("view/overview"));
    noteManagers(overview.managers);
    const content = await view.draw(parameters, overview);
    if (number === latestUpdate) {
      element("sign-in").hidden = true;
      alertOf(overview.failures);
      show(element("overview"), drawOverview(overview));
      show(element("view"), content);
    }
  } catch (error) {
    if (number === latestUpdate) {
      report(error, overview !== undefined);
    }
  }
  if (number === latestUpdate && !paused && !document.hidden) {
    const rest = REST_FOR_EACH_MS * (performance.now() - started);
    timer = setTimeout(update, Math.max(rest, SHORTEST_REST_MS));
  }
}

function navigate() {
  const { view, parameters } = whereAmI();
  const title = view.title(parameters);
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.hash === address(view.tab) ? "page" : null;
  }
  Object.assign(element("filter"), {
    hidden: !view.filter,
    placeholder: view.filter ?? "",
    value: parameters.filter ?? "",
  });
  if (title !== shownTitle) {
    document.title = `${title} · Heddle`;
    element("title").textContent = title;
    element("view").replaceChildren();
    if (shownTitle) {
      element("title").focus();
    }
    shownTitle = title;
  }
  update();
}

element("filter").addEventListener("input", (event) => {
  const { name, parameters } = whereAmI();
  history.replaceState(null, "", address(name, { ...parameters, filter: event.target.value }));
  clearTimeout(timer);
  timer = setTimeout(update, TYPING_MS);
});

element("pause").addEventListener("click", (event) => {
  paused = !paused;
  event.target.ariaPressed = paused;
  update();
});

element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(element("token").value.trim());
  element("token").value = "";
  update();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    element("filter").focus();
  }
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused) {
    update();
  }
});

window.addEventListener("hashchange", navigate);
navigate();
