// What the panels share: the page's data, its arrays, and a few canvas strokes.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const INK = "#1f2a3a", MUTED = "#8893a3", SOFT = "#5d6a7d", ACCENT = "#f0592b", FOLLOWED = "#1c8fa6";
const MISSING = 65535, UNKNOWN = -2;

const range = (n) => Array.from({ length: n }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const colourOf = (label) => DATA.labels[label]?.colour ?? MUTED;
const isKnown = (point) => point.every(Number.isFinite);

/** Nested arrays from what `pack` wrote. */
function unpack({ shape, low, step, codes }) {
  const bytes = atob(codes);
  let at = 0;
  const next = (column) => {
    const code = bytes.charCodeAt(at++) | (bytes.charCodeAt(at++) << 8);
    return code === MISSING ? NaN : low[column] + code * step[column];
  };
  const nest = ([size, ...rest]) => range(size).map((i) => (rest.length ? nest(rest) : next(i)));
  return nest(shape);
}

function unpackAll(record) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, value?.codes ? unpack(value) : value]));
}

/** The least and the greatest of the numbers that are known. */
function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low < high ? [low, high] : low === high ? [low - 0.5, low + 0.5] : [0, 1];
}

const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);

/** A cleared context that counts in CSS pixels. */
function blank(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineCap = pen.lineJoin = "round";
  pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return { pen, width, height };
}

/** Lines through points, lifted at each missing one. They are one stroke, so overlaps do not darken. */
function stroke(pen, lines, colour, width, alpha = 1, dashes = []) {
  pen.beginPath();
  for (const line of lines) {
    let isDown = false;
    for (const [x, y] of line) {
      const isHere = Number.isFinite(x + y);
      if (isHere) isDown ? pen.lineTo(x, y) : pen.moveTo(x, y);
      isDown = isHere;
    }
  }
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
  pen.setLineDash(dashes);
  pen.stroke();
}

function fill(pen, outline, colour, alpha = 1) {
  pen.beginPath();
  for (const [x, y] of outline) pen.lineTo(x, y);
  Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
  pen.fill();
}

function dot(pen, [x, y], radius, colour, alpha = 1) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour, globalAlpha: alpha });
  pen.fill();
}

function write(pen, text, x, y, align = "left", colour = SOFT) {
  Object.assign(pen, { fillStyle: colour, globalAlpha: 1, textAlign: align });
  pen.fillText(text, x, y);
}
