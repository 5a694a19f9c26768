// Services, with their roles and endpoints.
import { get } from "../api.js";
import { h } from "../dom.js";
import { byName, whole } from "../format.js";
import { badge, leftOut, link, note, nothing, table } from "../parts.js";

const MOST_MEMBERS = 50;

function endpoints({ host, ports }) {
  const listed = Object.keys(ports)
    .sort(byName)
    .map((name) => h("div", {}, h("code", {}, `${host}:${ports[name]}`), h("small", {}, ` ${name}`)));
  return listed.length > 0 ? listed : host;
}

function roles(members) {
  const counts = [...Map.groupBy(members, (member) => member.role)].map(([role, all]) => {
    const ready = all.filter((member) => member.state === "READY");
    return `${role}: ${whole(ready.length)} of ${whole(all.length)} ready`;
  });
  return counts.join(" · ");
}

function drawMembers({ app, members }) {
  const nameOf = ({ name, container }) =>
    container && app ? link("app", { id: app, container }, name) : name;
  const columns = [
    ["Member", nameOf],
    ["Role", (member) => member.role, ".extra"],
    ["State", (member) => [badge(member.state), member.why && h("small", {}, ` ${member.why}`)]],
    ["Endpoints", endpoints],
  ];
  return [
    note(roles(members)),
    table(columns, members.slice(0, MOST_MEMBERS)),
    leftOut(MOST_MEMBERS, members.length),
  ];
}

function drawService(service) {
  const about = ` ${service.provider}, of ${service.user}, in ${service.queue}`;
  const readiness = `${whole(service.ready)} of ${whole(service.wanted)} ready.`;
  return h(
    "section",
    {},
    h("h2", {}, service.name, badge(service.state), h("small", {}, about)),
    service.note && note(service.note),
    service.members ? drawMembers(service) : note(`${readiness} Only its owner sees more.`),
  );
}

export const services = {
  tab: "services",
  filter: "Filter by name or user",
  title: () => "Services",

  async draw({ filter }) {
    const { rows, count } = await get("view/services", { filter });
    if (count === 0) {
      return nothing(filter ? "No service matches." : "There are none. See: heddle service --help");
    }
    return [rows.map(drawService), leftOut(rows.length, count)];
  },
};
