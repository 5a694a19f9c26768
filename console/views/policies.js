// The generations of policy: their scripts, errors, hooks and sources.
import { get, orRefusal, Refusal } from "../api.js";
import { h } from "../dom.js";
import { count, duration, moment, whole } from "../format.js";
import { address, badge, choices, link, meter, note, nothing, table } from "../parts.js";

function drawErrors(scripts) {
  return scripts
    .filter((script) => script.errors > 0)
    .map((script) =>
      h("pre.alert", {}, `${count(script.errors, "error")} in ${script.file}\n${script.last_error}`),
    );
}

function drawHooks(generation, scripts) {
  const rows = scripts.flatMap((script) =>
    script.hooks?.length > 0
      ? script.hooks.map((hook) => ({ script, hook, ...script.times[hook] }))
      : [{ script, calls: 0, seconds: 0 }],
  );
  // Those of the scheduler's many hooks that have not been called would only be in the way.
  const shown = rows.filter((row) => row.calls > 0 || !row.script.hooks?.includes("next"));
  shown.sort((a, b) => b.seconds - a.seconds);
  const longest = Math.max(...rows.map((row) => row.seconds));
  const nameOf = ({ script }) => [
    link("policies", { generation, module: script.name }, script.name),
    script.mode && script.mode !== "enforce" && badge(script.mode),
  ];
  const columns = [
    ["Script", nameOf],
    ["Hook", (row) => h("code", {}, row.hook)],
    ["Time in it", (row) => meter(row.seconds, longest), ".wide.extra"],
    ["In all", (row) => row.calls > 0 && duration(row.seconds), ".number"],
    ["Each call", (row) => row.calls > 0 && duration(row.seconds / row.calls), ".number.extra"],
    ["Calls", (row) => row.hook && whole(row.calls), ".number"],
    ["Objections", (row) => row.script.objections?.[row.hook], ".number.extra"],
  ];
  return table(columns, shown);
}

async function drawSource(generation, module) {
  const source = await orRefusal(get("view/source", { generation, module }));
  if (source instanceof Refusal) {
    return nothing(source.message);
  }
  const lines = source.text.trimEnd().split("\n");
  return [
    h("h2", {}, source.file),
    h("ol.card.source", { tabindex: 0 }, lines.map((line) => h("li", {}, line))),
  ];
}

export const policies = {
  tab: "policies",
  title: () => "Policies",

  async draw(parameters, overview) {
    const answer = await get("view/policies", { generation: parameters.generation });
    const { chosen: generation, scripts, refusal } = answer;
    if (!generation) {
      return nothing("No policy is running. Mend the scripts, and run: heddle reload");
    }
    const module = parameters.module ?? scripts.at(-1).name;
    const { loaded, cause } = answer.generations.find(({ number }) => number === generation);
    const generations = answer.generations.map(({ number }) => ({
      text: number === overview.generation ? `Generation ${number}, in force` : number,
      href: address("policies", { generation: number }),
      chosen: number === generation,
    }));
    const modules = answer.modules.map(({ name }) => ({
      text: name,
      href: address("policies", { generation, module: name }),
      chosen: name === module,
    }));
    return [
      refusal && h("pre.alert", {}, `The reload of ${moment(refusal.at)} was refused.\n${refusal.why}`),
      choices("Generations", generations),
      loaded && note(`It was ${cause} on ${moment(loaded)}.`),
      drawErrors(scripts),
      drawHooks(generation, scripts),
      await drawSource(generation, module),
      h("h2", {}, "All of its modules"),
      choices("Modules", modules),
    ];
  },
};
