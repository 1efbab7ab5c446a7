// Draws the elements with `data-chart`, and keeps those with `data-live` up to date from that address or the page's own.

const REFRESH_MS = 2000;
let plotly;

function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    script.onerror = reject;
    document.head.append(script);
  });
  return plotly;
}

export async function draw(element, { data, layout }) {
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  await (await loadPlotly()).react(element, data, layout, config);
}

export async function get(address) {
  const reply = await fetch(address, { headers: { "X-Refresh": "1" } });
  // The session has ended, or the project is gone.
  if (reply.redirected || reply.status === 404) location.reload();
  if (!reply.ok || reply.redirected) throw new Error(`${address} gave ${reply.status}`);
  return reply;
}

export async function fetchElement(address, id) {
  return new DOMParser().parseFromString(await (await get(address)).text(), "text/html").getElementById(id);
}

function enliven(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  for (const element of root.querySelectorAll("[data-chart]")) draw(element, JSON.parse(element.dataset.chart));
}

async function keepFresh(element) {
  const offline = document.querySelector(".offline");
  let shown = element.innerHTML;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    const fresh = await fetchElement(element.dataset.live || location.href, element.id).catch(() => null);
    offline.hidden = fresh !== null;
    // Swapping would swallow a click that has begun.
    if (fresh === null || fresh.innerHTML === shown || element.matches(":active")) continue;
    shown = fresh.innerHTML;
    const focused = element.contains(document.activeElement) && document.activeElement.outerHTML;
    for (const chart of element.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(chart);
    element.replaceChildren(...fresh.childNodes);
    [...element.querySelectorAll("a, button")].find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
    enliven(element);
  }
}

document.querySelectorAll("[data-live]").forEach(keepFresh);
enliven(document);
document.querySelector("[data-submits]")?.addEventListener("change", ({ target }) => target.form.submit());
