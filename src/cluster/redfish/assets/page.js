// Whatever comes from the service goes into the page as text, never as markup.
"use strict";

const ROOT = "/redfish/v1";
const BLOCKS = `${ROOT}/CompositionService/ResourceBlocks`;
const MOST_ROWS = 200;
const $ = (selector) => document.querySelector(selector);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let session = JSON.parse(sessionStorage.getItem("session"));
let overview = null;
let isStale = false;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function say(text, severity = "Critical") {
  Object.assign($("#message"), { textContent: text, className: severity, hidden: !text });
}

async function request(method, path, body, more = {}) {
  const headers = { "X-Requested-With": "page", "Content-Type": "application/json", ...more };
  if (session) headers["X-Auth-Token"] = session.token;
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  if (response.status === 401) setSession(null);
  throw new Error((await response.json()).error.message);
}

// Follows the task, if it becomes one.
async function change(method, path, body) {
  say("");
  let response = await request(method, path, body);
  while (response.status === 202) {
    const task = await response.json();
    say(task.Description ?? "Working…", "Warning");
    await pause(500);
    response = await request("GET", task.TaskMonitor);
  }
  say("");
  await refresh();
}

function handler(action) {
  return (event) => {
    event.preventDefault();
    action(event.target).catch((error) => say(error.message));
  };
}

function button(label, action) {
  return Object.assign(element("button", "", label), { onclick: handler(action) });
}

function bar(share) {
  const filled = element("span", "");
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return element("span", "bar", filled);
}

function fill(table, items, cellsOf, whenEmpty) {
  const cell = (value) => element("td", typeof value === "number" ? "number" : "", value);
  const rows = items.slice(0, MOST_ROWS).map((item) => element("tr", "", ...cellsOf(item).map(cell)));
  const rest = items.length > MOST_ROWS ? `and ${items.length - MOST_ROWS} more` : whenEmpty;
  if (items.length === 0 || items.length > MOST_ROWS) {
    rows.push(element("tr", "", Object.assign(element("td", "quiet", rest), { colSpan: 9 })));
  }
  $(`${table} tbody`).replaceChildren(...rows);
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const isAdministrator = () => overview.role === "Administrator" && !overview.read_only;
const mayCompose = () => overview.role !== "ReadOnly" && !overview.read_only;

function showTotals() {
  const { pools, systems, enclosures, fabrics } = overview;
  const failed = sum(pools, (pool) => pool.failed);
  const troubled = fabrics.filter((fabric) => fabric.trouble);
  const watts = sum(enclosures, (enclosure) => enclosure.watts);
  const total = (label, value, className = "") => element("div", "", element("strong", className, value), label);
  $("#totals").replaceChildren(
    total("systems", systems.length),
    total("free blocks", sum(pools, (pool) => pool.free)),
    total("stranded blocks", sum(pools, (pool) => pool.stranded)),
    total("failed blocks", failed, failed ? "Critical" : "OK"),
    total("power, as rated", `${(watts / 1000).toFixed(1)} kW`),
    ...troubled.map((fabric) => total(fabric.trouble, "No answer", "Critical")),
  );
}

function systemCells(system) {
  const path = `${ROOT}/Systems/${system.id}`;
  const work = [system.occupant, ...system.jobs.map((job) => `${job.name} (${job.state})`)];
  let action = "";
  if (!system.managed && isAdministrator()) {
    action = button("Import", () => change("POST", `${path}/Actions/Oem/Perdure.Import`, {}));
  } else if (isAdministrator() || (mayCompose() && system.owner === overview.user)) {
    action = button("Decompose", async () => {
      if (confirm(`Decompose ${system.name}?`)) await change("DELETE", path);
    });
  }
  return [
    system.name === system.id ? system.id : `${system.name} (${system.id})`,
    system.managed ? system.owner : element("span", "quiet", "found"),
    Object.entries(system.kinds).map(([kind, count]) => `${count} ${kind}`).join(", "),
    element("span", system.health, system.health),
    work.filter(Boolean).join(", "),
    action,
  ];
}

function blockCells(block) {
  const act = (name, body) => change("POST", `${BLOCKS}/${block.id}/Actions/Oem/Perdure.${name}`, body);
  const state = [block.state, block.draining && "draining", block.note].filter(Boolean).join(", ");
  const action = block.in_service
    ? button("Drain", () => act("Drain", { Force: $("#force").checked }))
    : button("Undrain", () => act("Undrain", {}));
  const severity = block.health !== "OK" ? block.health : block.in_service ? "" : "Warning";
  return [block.id, block.model || block.kind, element("span", severity, state), block.system, isAdministrator() ? action : ""];
}

function showBlocks() {
  const words = $("#search").value.toLowerCase().split(/\s+/);
  const textOf = (block) => [block.id, block.kind, block.model, block.state, block.system].join(" ").toLowerCase();
  const rank = (block) => (block.health !== "OK" || !block.in_service ? 0 : block.system ? 1 : 2);
  const found = overview.blocks.filter((block) => words.every((word) => textOf(block).includes(word)));
  $("#shown").textContent = `${found.length} of ${overview.blocks.length}`;
  fill("#blocks", found.sort((a, b) => rank(a) - rank(b)), blockCells, "No block matches.");
}

function showComposer() {
  $("#compose").hidden = !mayCompose();
  const shown = [...document.querySelectorAll("#counts input")].map((input) => input.dataset.kind);
  for (const { kind } of overview.pools.filter((pool) => !shown.includes(pool.kind))) {
    const input = Object.assign(element("input", ""), { type: "number", min: 0, value: kind === "compute" ? 1 : 0 });
    input.dataset.kind = kind;
    $("#counts").append(element("label", "", kind, input));
  }
}

async function refresh() {
  isStale = false;
  const text = await (await request("GET", "/overview")).text();
  // Rebuilding the same rows would only take the focus away.
  if (!session || text === JSON.stringify(overview)) return;
  overview = JSON.parse(text);
  $("#who").textContent = `${overview.user}, ${overview.role}${overview.read_only ? "; this service only observes" : ""}`;
  $("#force").parentElement.hidden = !isAdministrator();
  showTotals();
  fill("#pools", overview.pools, (pool) => {
    const counts = [pool.composed, pool.reserved, pool.free, pool.drained, pool.failed];
    return [pool.kind, bar(pool.composed / sum(counts, Number)), ...counts, pool.stranded];
  }, "No fabric has reported a block.");
  fill("#systems", overview.systems, systemCells, "None is composed.");
  fill("#enclosures", overview.enclosures.toSorted((a, b) => b.watts - a.watts), (one) => [
    one.id,
    one.on && one.budget_watts ? bar(one.watts / one.budget_watts) : element("span", "quiet", one.on ? "no budget" : "off"),
    Math.round(one.watts),
  ], "None.");
  showBlocks();
  showComposer();
}

function showEvent(event) {
  const time = element("time", "", new Date(event.EventTimestamp).toLocaleTimeString());
  $("#events").prepend(element("li", event.MessageSeverity === "OK" ? "" : event.MessageSeverity, time, event.Message));
  $("#events").children[MOST_ROWS]?.remove();
  isStale = true;
}

// EventSource can't send the token.
async function followEvents(own) {
  let resume = {};
  while (session === own) {
    try {
      const response = await request("GET", `${ROOT}/EventService/SSE`, undefined, resume);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      document.body.dataset.live = "yes";
      for (let unread = "", part; !(part = await reader.read()).done; ) {
        const lines = (unread + part.value).split("\n");
        unread = lines.pop();
        for (const line of lines) {
          if (line.startsWith("id: ")) resume = { "Last-Event-ID": line.slice(4) };
          if (line.startsWith("data: ")) JSON.parse(line.slice(6)).Events.forEach(showEvent);
        }
      }
    } catch {
      // The next refresh says what is wrong.
    }
    await pause(2000);
  }
}

async function keepFresh(own) {
  for (let round = 0, hasFailed = false; session === own; round++) {
    try {
      if (isStale || round % 10 === 0) {
        await refresh();
        if (hasFailed) say("");
        hasFailed = false;
      }
    } catch (error) {
      hasFailed = true;
      say(session ? `The service doesn't answer: ${error.message}` : "The session has ended.");
    }
    await pause(500);
  }
}

function setSession(value) {
  session = value;
  overview = null;
  sessionStorage.setItem("session", JSON.stringify(value));
  $("#login").hidden = Boolean(value);
  $("main").hidden = $("#log-out").hidden = !value;
  $("#who").textContent = "";
  if (!value) return;
  followEvents(value);
  keepFresh(value);
}

$("#login").onsubmit = handler(async (form) => {
  const { user, password } = form.elements;
  const response = await request("POST", `${ROOT}/SessionService/Sessions`, { UserName: user.value, Password: password.value });
  form.reset();
  say("");
  setSession({ token: response.headers.get("X-Auth-Token"), path: response.headers.get("Location") });
});

$("#log-out").onclick = handler(async () => {
  await request("DELETE", session.path);
  $("#events").replaceChildren();
  setSession(null);
});

$("#compose").onsubmit = handler(async (form) => {
  const inputs = [...form.querySelectorAll("#counts input")].filter((input) => input.valueAsNumber > 0);
  if (inputs.length === 0) throw new Error("Choose at least one block.");
  const Needs = inputs.map((input) => ({ Kind: input.dataset.kind, Count: input.valueAsNumber }));
  await change("POST", `${ROOT}/Systems`, { Name: form.elements.name.value, Oem: { Perdure: { Needs } } });
  form.elements.name.value = "";
});

$("#search").oninput = showBlocks;
setSession(session);
