import { FileError, Session, capabilities, imageToTensor } from "ferrule";

import { DETECTORS, bestBoxes } from "./detectors.js";

const TIMED_RUNS = 15;

const element = (id) => document.getElementById(id);
const show = (id, text) => (element(id).textContent = text);
const milliseconds = (time) => `${time.toFixed(time < 100 ? 1 : 0)} ms`;
const mebibytes = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
const percent = (fraction) => `${Math.round(100 * fraction)}%`;

/** The session of each detector that has been loaded, and how long that took. */
const loaded = new Map();
let boxes = null;
let queue = Promise.resolve();

function chosenDetector() {
  return DETECTORS[document.querySelector("#detector :checked").value];
}

function say(text, failed = false) {
  show("status", text);
  element("status").classList.toggle("failure", failed);
}

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, time: performance.now() - start };
}

async function load(detector, source) {
  const onProgress = (progress) => say(`Loading ${detector.name}: ${mebibytes(progress.loaded)}`);
  const { result, time } = await timed(() => Session.create(source, { worker: true, onProgress }));
  loaded.get(detector)?.session.dispose();
  loaded.set(detector, { session: result, loading: time });
}

function explainMissing(detector) {
  element("origin").href = detector.origin;
  show("origin", detector.origin.split("/").at(-1));
  element("missing").hidden = false;
}

/** The canvas shrinks the picture, since it smooths as it does so. */
function pixelsOf(picture, { width, height }) {
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  return context.getImageData(0, 0, width, height);
}

async function detect(detector, entry) {
  const { session } = entry;
  const pixels = pixelsOf(element("picture"), detector.picture);
  const feeds = { [session.inputs[0].name]: await imageToTensor(pixels, detector.picture) };
  const first = await timed(() => session.run(feeds));
  boxes = bestBoxes(detector.candidates(first.result));
  draw();
  show("first", milliseconds((entry.first ??= first.time)));

  const times = [];
  while (times.length < TIMED_RUNS) {
    times.push((await timed(() => session.run(feeds))).time);
  }
  const { peak, heap } = (await session.memory()).cpu;
  show("time", milliseconds(times.sort((a, b) => a - b)[Math.floor(TIMED_RUNS / 2)]));
  show("peak", mebibytes(peak));
  show("heap", mebibytes(heap));
}

async function update() {
  const detector = chosenDetector();
  boxes = null;
  draw();
  ["time", "peak", "loading", "first", "heap"].forEach((id) => show(id, "–"));
  show("model", detector.name);
  element("missing").hidden = true;
  if (!loaded.has(detector)) {
    await load(detector, detector.url).catch((error) => {
      if (error instanceof FileError) {
        explainMissing(detector);
      }
      throw error;
    });
  }
  const entry = loaded.get(detector);
  const { threads, threadsReason } = entry.session;
  show("loading", milliseconds(entry.loading));
  show("threads", threads);
  show("reason", threadsReason ? `One thread, because ${threadsReason}.` : "");
  say("Ready");
  if (!element("figure").hidden) {
    await detect(detector, entry);
  }
}

function boxElement({ label, kind, score, left, top, right, bottom }) {
  const box = document.createElement("div");
  box.className = top < 0.04 ? "box at-top" : "box";
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((part) => `${100 * part}%`).join(" ");
  box.style.setProperty("--hue", 160 + 47 * kind);
  box.appendChild(document.createElement("span")).textContent = `${label} ${percent(score)}`;
  return box;
}

function draw() {
  const threshold = element("threshold").valueAsNumber;
  const shown = boxes?.filter(({ score }) => score >= threshold) ?? [];
  show("percent", percent(threshold));
  element("boxes").replaceChildren(...shown.reverse().map(boxElement));
  if (boxes) {
    const noun = chosenDetector() === DETECTORS.faces ? "face" : "object";
    say(`Found ${shown.length || "no"} ${noun}${shown.length === 1 ? "" : "s"}`);
  }
}

async function showPicture(file) {
  const picture = Object.assign(new Image(), { id: "picture", alt: file.name });
  picture.src = URL.createObjectURL(file);
  try {
    await picture.decode();
  } catch (cause) {
    URL.revokeObjectURL(picture.src);
    throw new Error(`"${file.name}" is not a picture that this browser can read`, { cause });
  }
  URL.revokeObjectURL(element("picture").src);
  element("picture").replaceWith(picture);
  element("figure").style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
  element("figure").hidden = false;
  element("invitation").hidden = true;
}

/** Does one job at a time, so that an earlier picture's boxes never land on a later one. */
function enqueue(job) {
  queue = queue.then(job).catch((error) => say(error.message, true));
}

function receive([file]) {
  if (file) {
    enqueue(async () => {
      await (file.name.endsWith(".onnx") ? load(chosenDetector(), file) : showPicture(file));
      await update();
    });
  }
}

function onDrag(event) {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") {
    receive(event.dataTransfer.files);
  }
}

["dragover", "dragleave", "drop"].forEach((type) => addEventListener(type, onDrag));
addEventListener("paste", (event) => receive(event.clipboardData.files));
element("file").addEventListener("change", (event) => receive(event.target.files));
element("detector").addEventListener("change", () => enqueue(update));
element("threshold").addEventListener("input", draw);
show("instructions", capabilities().relaxedSimd ? "relaxed SIMD" : "SIMD");
enqueue(update);
