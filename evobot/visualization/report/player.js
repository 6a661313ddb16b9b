// Plays the recordings that recording.py encodes. It renders generic shapes, and has no simulation logic.
"use strict";
const getElement = (id) => document.getElementById(id);

async function decodeRecording(element) {
  const bytes = Uint8Array.from(atob(element.dataset.recording), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function drawShape(context, unitsPerPixel, [kind, color, size, text, ...quantized]) {
  const coordinates = quantized.map((value) => value / unitsPerPixel);
  const [x, y, width, height, radius] = coordinates;
  context.fillStyle = context.strokeStyle = color;
  context.beginPath();
  if (kind === "unclip") return context.restore();
  if (kind === "clip") {
    context.save();
    context.rect(x, y, width, height);
    return context.clip();
  }
  if (kind === "text" || kind === "bold") {
    context.font = `${kind === "bold" ? "bold " : ""}${size}px "DejaVu Sans", Verdana, sans-serif`;
    return context.fillText(text, x, y + height / 2, width + 1);
  }
  if (kind === "box") context.roundRect(x, y, width, height, radius);
  else if (kind === "oval" || kind === "halo") {
    context.ellipse(x + width / 2, y + height / 2, Math.abs(width / 2), Math.abs(height / 2), 0, 0, 2 * Math.PI);
  } else {
    for (let i = 0; i < coordinates.length; i += 2) context.lineTo(coordinates[i], coordinates[i + 1]);
    if (kind === "polygon") context.closePath();
  }
  if (kind === "halo") {
    const center = [x + width / 2, y + height / 2];
    const gradient = context.createRadialGradient(...center, 0, ...center, width / 2);
    gradient.addColorStop(0, color + Math.round(220 * size).toString(16).padStart(2, "0"));
    gradient.addColorStop(1, color + "00");
    context.fillStyle = gradient;
  }
  context.lineWidth = size;
  if (size && kind !== "halo") context.stroke();
  else context.fill();
}

function drawFrame(recording, index, canvases) {
  canvases.forEach((canvas, canvasIndex) => {
    const [width, height] = recording.sizes[canvasIndex];
    const context = canvas.getContext("2d");
    Object.assign(canvas, { width: 2 * width, height: 2 * height }); // resizing also clears the canvas
    Object.assign(context, { lineCap: "round", lineJoin: "round", textBaseline: "middle" }).scale(2, 2);
    let shapeIndex = 0;
    for (const delta of recording.frames[index][1 + canvasIndex]) {
      shapeIndex += delta;
      drawShape(context, recording.unitsPerPixel, recording.shapes[shapeIndex]);
    }
  });
}

let recording;
let seconds = 0;
let lastUpdateTime = null; // null while paused

function showFrame(index) {
  getElement("scrub").value = index;
  getElement("clock").textContent = `${recording.frames[index][0].toFixed(1)} s`;
  drawFrame(recording, index, [getElement("scene"), getElement("network")]);
}

function seekToFrame(index) {
  seconds = recording.frames[index][0];
  showFrame(index);
}

function setPlaying(isPlaying) {
  if (isPlaying && seconds >= recording.frames.at(-1)[0]) seekToFrame(0);
  lastUpdateTime = isPlaying ? performance.now() : null;
  getElement("play").textContent = isPlaying ? "Pause" : "Play";
}

function advancePlayback() {
  requestAnimationFrame(advancePlayback);
  if (lastUpdateTime === null) return;
  const now = performance.now();
  seconds += Math.min(now - lastUpdateTime, 200) / 1000 * getElement("speed").value;
  lastUpdateTime = now;
  const index = recording.frames.findLastIndex(([time]) => time <= seconds);
  if (index !== Number(getElement("scrub").value)) showFrame(index);
  if (index === recording.frames.length - 1) setPlaying(false);
}

async function selectEpisode(button) {
  recording = await decodeRecording(button);
  for (const other of buttons) other.setAttribute("aria-pressed", other === button);
  getElement("scrub").max = recording.frames.length - 1;
  const frameInterval = recording.frames[1]?.[0] - recording.frames[0][0]; // subsampled episodes play faster
  getElement("speed").value = frameInterval > 1 ? 16 : frameInterval > 0.25 ? 4 : 1;
  seekToFrame(0);
}

const buttons = getElement("episodes").querySelectorAll("button");
for (const button of buttons) button.onclick = () => selectEpisode(button).then(() => setPlaying(true));
getElement("play").onclick = () => recording && setPlaying(lastUpdateTime === null);
getElement("scrub").oninput = ({ target }) => recording && (setPlaying(false), seekToFrame(Number(target.value)));
if (buttons.length) selectEpisode(buttons[0]).then(advancePlayback);
if (getElement("paths")) decodeRecording(getElement("paths")).then((image) => drawFrame(image, 0, [getElement("paths")]));
