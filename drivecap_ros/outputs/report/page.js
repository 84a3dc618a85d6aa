// Keeps the page in step with its video. All text comes from the markup, and is copied as nodes.
"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const spanOf = (node) => ({ node, start: Number(node.dataset.seek), end: Number(node.dataset.end) });

const NUDGE = 0.002; // seconds; browsers round a position down, which would show the frame before
const video = one("video");
const chart = one("#chart");
const list = one("#events ol");
const duration = Number(chart.getAttribute("aria-valuemax"));
const events = all("#events button").map(spanOf);
const sentences = all("#story a").map(spanOf);
const wordings = {
  speed: (kmh) => `${Math.abs(kmh)} km/h${kmh < 0 ? " in reverse" : ""}`,
  heading: (degrees) => `${Math.abs(degrees)}°${degrees > 0 ? " left" : degrees < 0 ? " right" : ""}`,
};
const plots = all(".plot").map((plot) => ({
  wording: wordings[plot.id],
  reading: plot.querySelector(".reading"),
  lines: [...plot.querySelectorAll("polyline")].map((line) => Array.from(line.points, ({ x, y }) => [x, y])),
}));
const view = { start: 0, length: duration };
// Kept apart from the video's, which may end sooner than the signals or be unplayable.
let time = 0;
let event = events[0];
let sentence;
let followed = 0; // the video's position when we last looked

function loadVideo() {
  // Safari cannot seek in a data: address, and all browsers limit its length.
  const parts = all('script[type="application/octet-stream"]').map((chunk) => {
    const text = atob(chunk.textContent);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    chunk.remove();
    return new Blob([bytes]);
  });
  video.src = URL.createObjectURL(new Blob(parts, { type: "video/mp4" }));
}

function clock(seconds) {
  const text = new Date(1000 * seconds).toISOString().slice(11, 19);
  return text.replace(/^00:0?|^0/, "");
}

function drawView() {
  for (const svg of chart.querySelectorAll("svg")) {
    Object.assign(svg.viewBox.baseVal, { x: view.start, width: view.length });
  }
  const wanted = (view.length * 60) / one("#axis").clientWidth;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].find((each) => each >= wanted) ?? 3600;
  const labels = [];
  for (let t = Math.ceil(view.start / step) * step; t <= view.start + view.length; t += step) {
    const label = Object.assign(document.createElement("span"), { textContent: clock(t) });
    label.style.left = position(t);
    labels.push(label);
  }
  one("#axis").replaceChildren(...labels);
}

function position(t) {
  return `${(100 * (t - view.start)) / view.length}%`;
}

function zoom(button) {
  for (const each of all("#zoom button")) each.setAttribute("aria-pressed", each === button);
  moveView(Number(button.value), 0.5);
  show(time);
}

function moveView(length, playheadShare) {
  Object.assign(view, { length, start: clamp(time - playheadShare * length, 0, duration - length) });
  drawView();
}

function valueAt(lines, t) {
  const line = lines.find((each) => each[0][0] - 0.2 <= t && t <= each.at(-1)[0] + 0.2);
  if (!line) return undefined;
  const index = line.findIndex(([x]) => x > t);
  if (index <= 0) return line.at(index)[1]; // just outside its first or last point
  const [[x0, y0], [x1, y1]] = line.slice(index - 1, index + 1);
  return y0 + ((y1 - y0) * (t - x0)) / (x1 - x0);
}

// Marks the span that holds the time, in place of the one marked before.
function mark(spans, before) {
  const found = spans.findLast(({ start }) => start <= time);
  const current = found && time <= found.end + NUDGE ? found : undefined;
  if (current !== before) before?.node.removeAttribute("aria-current");
  current?.node.setAttribute("aria-current", "true");
  return current;
}

function show(t) {
  time = clamp(t, 0, duration);
  if (time < view.start || time > view.start + view.length) moveView(view.length, 0.1);
  one("#playhead").style.left = position(time);
  chart.setAttribute("aria-valuenow", time.toFixed(1));
  chart.setAttribute("aria-valuetext", clock(time));
  for (const { wording, reading, lines } of plots) {
    const value = valueAt(lines, time);
    reading.textContent = value === undefined ? "not measured" : wording(Math.round(value));
  }
  sentence = mark(sentences, sentence);
  const before = event;
  event = mark(events, event);
  if (event === before) return;
  one("#now").replaceChildren(event?.node.querySelector(".words").cloneNode(true) ?? "No caption here");
  if (!event) return;
  // The list is one stop for the Tab key.
  list.querySelector('[tabindex="0"]').tabIndex = -1;
  event.node.tabIndex = 0;
  // scrollIntoView would move the page too.
  const { offsetTop, offsetHeight } = event.node;
  if (offsetTop < list.scrollTop || offsetTop + offsetHeight > list.scrollTop + list.clientHeight) {
    list.scrollTop = offsetTop - list.clientHeight / 3;
  }
}

function seek(t) {
  show(t + NUDGE);
  video.currentTime = time;
  followed = video.currentTime;
}

function follow() {
  if (video.currentTime === followed) return;
  followed = video.currentTime;
  show(followed);
}

function followFrames() {
  follow();
  if (!video.paused) requestAnimationFrame(followFrames);
}

function step(direction) {
  const index = events.findLastIndex(({ start }) => start <= time);
  const target = events[event || direction > 0 ? index + direction : index];
  if (target) seek(target.start);
}

function timeAt({ clientX }) {
  const { left, width } = one("#track").getBoundingClientRect();
  return view.start + clamp((clientX - left) / width, 0, 1) * view.length;
}

function onKeys(node, actions, after = () => {}) {
  node.addEventListener("keydown", (press) => {
    if (!(press.key in actions) || press.altKey || press.ctrlKey || press.metaKey) return;
    press.preventDefault();
    actions[press.key]();
    after();
  });
}

const eventKeys = { ArrowUp: () => step(-1), ArrowDown: () => step(1), Home: () => seek(0) };
onKeys(list, { ...eventKeys, End: () => seek(events.at(-1).start) }, () => event?.node.focus());
onKeys(chart, {
  ...eventKeys,
  End: () => seek(duration),
  ArrowLeft: () => seek(time - Math.max(1, view.length / 60)),
  ArrowRight: () => seek(time + Math.max(1, view.length / 60)),
  " ": () => (video.paused ? video.play() : video.pause()),
});

document.addEventListener("click", (click) => {
  const target = click.target.closest("[data-seek]");
  if (target) seek(Number(target.dataset.seek));
  else if (chart.contains(click.target)) seek(timeAt(click));
  if (target?.matches("a")) {
    click.preventDefault();
    one("#player").scrollIntoView({ block: "nearest" });
  }
});
chart.addEventListener("pointermove", (move) => {
  if (move.buttons === 1 && !move.target.matches("[data-seek]")) seek(timeAt(move));
});
one("#previous").addEventListener("click", () => step(-1));
one("#next").addEventListener("click", () => step(1));
for (const button of all("#zoom button")) button.addEventListener("click", () => zoom(button));

video.addEventListener("timeupdate", follow);
video.addEventListener("play", followFrames);
video.addEventListener("error", () => (one("#fault").hidden = false));
new ResizeObserver(drawView).observe(chart);
window.addEventListener("beforeprint", () => {
  video.controls = false;
  one("#zoom button")?.click();
});
window.addEventListener("afterprint", () => (video.controls = true));

show(0);
loadVideo();
