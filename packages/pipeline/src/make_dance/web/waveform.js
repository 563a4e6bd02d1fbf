// Gradio runs this with `element`, `props` and `watch` in scope. The chosen span lives in `props.value`.
const SHORTEST_S = 0.5, HANDLE_PX = 10, SNAP_S = 0.6, CLOSE_MARGIN = 0.2, CLOSEST_BEATS_PX = 5;
const part = (name) => element.querySelector(name);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
let outline = null, span = [0, 0], closeView = [0, 1], drag = null;

const viewOf = (canvas) => (canvas.matches(".whole") ? [0, outline.seconds] : closeView);

function draw(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, [from, to] = viewOf(canvas);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
  const [accent, muted, ink] = ["--color-accent", "--body-text-color-subdued", "--body-text-color"].map((name) =>
    style.getPropertyValue(name));
  const xOf = (time) => ((time - from) / (to - from)) * width, timeAt = (x) => from + (x / width) * (to - from);
  const peakAt = (x) => Math.floor((timeAt(x) / outline.seconds) * outline.peaks.length);
  const box = (colour, opacity, ...place) => {
    Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(...place);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [left, right] = span.map(xOf);
  box(accent, 0.13, left, 0, right - left, height);
  for (let x = 0; x < width; x++) {
    const peak = Math.max(1, ...outline.peaks.slice(peakAt(x), Math.max(peakAt(x + 1), peakAt(x) + 1)));
    const tall = (peak / 100) * height * 0.8;
    box(x >= left && x <= right ? accent : muted, 0.85, x, (height - tall) / 2, 1, tall);
  }
  const beats = outline.beats.filter((beat) => beat >= from && beat <= to);
  if (beats.length * CLOSEST_BEATS_PX < width) for (const beat of beats) box(ink, 0.35, xOf(beat) - 0.5, 0, 1, height);
  for (const x of [left, right]) box(accent, 1, clamp(x - 1.5, 0, width - 3), 0, 3, height);
  const audio = part("audio");
  if (!audio.paused) box(ink, 1, xOf(audio.currentTime) - 1, 0, 2, height);
  Object.assign(pen, { fillStyle: ink, globalAlpha: 0.8, font: `11px ${style.fontFamily}` });
  pen.fillText(clock(from), 6, 12);
  pen.textAlign = "right";
  pen.fillText(clock(to), width - 6, 12);
}

function redraw() {
  if (outline) element.querySelectorAll("canvas").forEach(draw);
}

function show() {
  part(".span-picker").hidden = !outline;
  if (!outline) return;
  // The close view holds still while it is being dragged in, or the span would run from the pointer.
  if (!drag?.canvas.matches(".close")) {
    const margin = (span[1] - span[0]) * CLOSE_MARGIN;
    closeView = [Math.max(span[0] - margin, 0), Math.min(span[1] + margin, outline.seconds)];
  }
  part(".start").value = +span[0].toFixed(2);
  part(".duration").value = +(span[1] - span[0]).toFixed(2);
  redraw();
}

function choose(start, end) {
  const shortest = Math.min(SHORTEST_S, outline.seconds);
  start = clamp(start, 0, outline.seconds - shortest);
  span = [start, clamp(end, start + shortest, outline.seconds)];
  show();
}

function commit() {
  props.value = { outline, start: +part(".start").value, duration: +part(".duration").value };
}

function snapped(time) {
  const distance = (beat) => Math.abs(beat - time);
  const nearest = outline.beats.reduce((best, beat) => (distance(beat) < distance(best) ? beat : best), Infinity);
  return time > 0 && time < outline.seconds && distance(nearest) < SNAP_S ? nearest : time;
}

function grip(canvas, event) {
  const [from, to] = viewOf(canvas), { left, width } = canvas.getBoundingClientRect();
  const time = from + ((event.clientX - left) / width) * (to - from);
  const reach = Math.min((HANDLE_PX / width) * (to - from), (span[1] - span[0]) / 4);
  return { time, edge: span.findIndex((end) => Math.abs(end - time) < reach) };
}

function follow(event) {
  const { time } = grip(drag.canvas, event), length = drag.span[1] - drag.span[0];
  if (drag.edge === 0) return choose(Math.min(snapped(time), span[1] - SHORTEST_S), span[1]);
  if (drag.edge === 1) return choose(span[0], snapped(time));
  const start = clamp(snapped(time - drag.offset), 0, outline.seconds - length);
  choose(start, start + length);
}

element.addEventListener("pointerdown", (event) => {
  const canvas = event.target;
  if (!canvas.matches("canvas")) return;
  const { time, edge } = grip(canvas, event), isInside = time > span[0] && time < span[1];
  drag = { canvas, edge, span, offset: isInside ? time - span[0] : 0 };
  canvas.setPointerCapture(event.pointerId);
  if (!isInside && edge < 0) follow(event);
});
element.addEventListener("pointermove", (event) => {
  const canvas = event.target;
  if (drag) follow(event);
  else if (canvas.matches("canvas")) canvas.style.cursor = grip(canvas, event).edge < 0 ? "grab" : "ew-resize";
});
element.addEventListener("lostpointercapture", () => {
  drag = null;
  show();
  commit();
});
element.addEventListener("change", () => {
  const start = clamp(+part(".start").value, 0, outline.seconds);
  choose(start, start + +part(".duration").value);
  commit();
});

function followPlayback() {
  const audio = part("audio");
  if (audio.currentTime >= span[1]) audio.pause();
  part(".play").textContent = audio.paused ? "Play" : "Stop";
  redraw();
  if (!audio.paused) requestAnimationFrame(followPlayback);
}

element.addEventListener("click", ({ target }) => {
  const audio = part("audio");
  if (target.matches(".all")) {
    choose(0, outline.seconds);
    commit();
  } else if (target.matches(".play") && audio.paused) {
    Object.assign(audio, { src: outline.url, currentTime: span[0] });
    audio.play().then(followPlayback, (error) => {
      if (error.name === "NotSupportedError") target.textContent = "This browser cannot play it";
    });
  } else if (target.matches(".play")) {
    audio.pause();
  }
});

function receive() {
  const { start = 0, duration = 0 } = props.value || {};
  if (props.value?.outline?.url !== outline?.url) part("audio").pause();
  outline = props.value?.outline ?? null;
  span = [start, start + duration];
  show();
}

watch("value", receive);
new ResizeObserver(redraw).observe(element);
receive();
