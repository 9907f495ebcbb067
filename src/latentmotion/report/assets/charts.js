// The flat panels: channels, the latent space, and probabilities now and over time.

const CHANNEL_WINDOW = 240, MOST_BARS = 12;

class ChannelView {
  constructor(scene) {
    this.scene = scene;
    this.extents = scene.channels.map((_, channel) => extent(scene.recorded.map((row) => row[channel])));
  }

  draw(canvas, frame, layers) {
    const { pen, width, height } = blank(canvas), { scene } = this;
    const top = byId("stage").nextElementSibling.offsetHeight + 16, rowHeight = (height - top) / scene.channels.length;
    const leads = scene.forecast ? [0, ...scene.leads.map((lead) => lead / scene.stride)] : [0];
    const end = scene.nFrames - 1 + leads.at(-1), span = Math.max(Math.min(end, CHANNEL_WINDOW + leads.at(-1)), 1);
    const first = clamp(frame - 0.75 * CHANNEL_WINDOW, 0, Math.max(end - span, 0));
    const x = scale([first, first + span], 64, width - 16);
    scene.channels.forEach((name, channel) => {
      const roof = top + channel * rowHeight, y = scale(this.extents[channel], roof + 0.85 * rowHeight, roof + 0.3 * rowHeight);
      for (const value of this.extents[channel]) {
        stroke(pen, [[[64, y(value)], [width - 16, y(value)]]], MUTED, 1, 0.2);
        write(pen, String(Number(value.toPrecision(3))), 56, y(value) + 4, "right");
      }
      pen.save();
      pen.clip(new Path2D(`M62 ${roof}H${width - 14}v${rowHeight}H62Z`));
      this.drawChannel(pen, frame, layers, channel, leads, (time, value) => [x(time), y(value)]);
      pen.restore();
      write(pen, name, 64, roof + 0.3 * rowHeight - 5, "left", INK);
    });
  }

  drawChannel(pen, frame, layers, channel, leads, place) {
    const { scene } = this;
    const whole = (rows) => rows.map((row, time) => place(time, row[channel]));
    const ahead = (values, from = frame) =>
      [scene.recorded[from][channel], ...values].map((value, i) => place(from + leads[i], value));
    const own = (rows) => rows.map((row) => row[channel]);
    const recorded = whole(scene.recorded);
    stroke(pen, [recorded.slice(frame)], MUTED, 1.2, 0.45);
    if (layers.samples) {
      const draw = Math.floor(frame / scene.samplesLast);
      stroke(pen, scene.samples[draw].map((sample) => ahead(own(sample), draw * scene.samplesLast)), ACCENT, 0.8, 0.45);
    }
    if (layers.forecast) {
      const mean = own(scene.forecast[frame]), reach = own(scene.reach[frame]);
      const edge = (sign) => ahead(mean.map((value, i) => value + sign * reach[i]));
      fill(pen, [...edge(1), ...edge(-1).reverse()], ACCENT, 0.16);
      stroke(pen, [ahead(mean)], ACCENT, 2.2);
    }
    if (layers.decoded) stroke(pen, [whole(scene.decoded).slice(0, frame + 1)], ACCENT, 2);
    stroke(pen, [recorded.slice(0, frame + 1)], INK, 1.7);
    dot(pen, recorded[frame], 3.5, INK);
  }
}

class LatentView {
  constructor() {
    this.paths = DATA.paths.map(unpackAll);
    this.backdrop = document.createElement("canvas");
  }

  /** The other recordings change only with the scene or the panel's size, so they are drawn once. */
  prepare(canvas, scene) {
    const { pen, width, height } = blank(this.backdrop, canvas.clientWidth, canvas.clientHeight);
    const points = [...this.paths, scene].flatMap((path) => path.latent);
    const x = scale(extent(points.map((p) => p[0])), 28, width - 10), y = scale(extent(points.map((p) => p[1])), height - 28, 10);
    this.place = ([across, up]) => [x(across), y(up)];
    stroke(pen, [[[17, 2], [17, height - 17], [width - 2, height - 17]]], MUTED, 1, 0.5);
    const alpha = clamp(2.6 / Math.sqrt(this.paths.length), 0.25, 0.5);
    for (const { latent, truth } of this.paths) {
      const line = latent.map(this.place);
      for (let start = 0, stop = 1; stop <= line.length; stop++) {
        if (truth[stop] === truth[start]) continue;
        const colour = colourOf(truth[start]);
        if (DATA.isTable) for (const point of line.slice(start, stop)) dot(pen, point, 2, colour, 0.7);
        else stroke(pen, [line.slice(start, stop + 1)], colour, 1.2, alpha);
        start = stop;
      }
    }
    write(pen, DATA.plane[0], width / 2 + 8, height - 3, "center");
    pen.rotate(-Math.PI / 2);
    write(pen, DATA.plane[1], 8 - height / 2, 10, "center");
  }

  draw(canvas, scene, frame, colour) {
    const { pen, width, height } = blank(canvas);
    pen.drawImage(this.backdrop, 0, 0, width, height);
    const trail = scene.latent.slice(DATA.isTable ? frame : Math.max(0, frame - 120), frame + 1).map(this.place);
    stroke(pen, [trail], "#fff", 5.5, 0.85);
    stroke(pen, [trail], INK, 2.2);
    for (const [radius, shade] of [[8.5, INK], [7, "#fff"], [5.2, colour]]) dot(pen, trail.at(-1), radius, shade);
  }
}

/** Probabilities stacked over time, behind the slider; under them, the labels if they change. */
function drawStrip(canvas, scene) {
  const { pen, width, height: whole } = blank(canvas);
  const hasRuns = new Set(scene.truth).size > 1, height = hasRuns ? whole - 9 : whole;
  for (const [frame, label] of hasRuns ? scene.truth.entries() : []) {
    pen.fillStyle = colourOf(label);
    pen.fillRect(((frame - 0.5) * width) / (scene.nFrames - 1), scene.probabilities ? whole - 7 : 0, width, whole);
  }
  if (!scene.probabilities) return;
  const rows = scene.nFrames > 1 ? scene.probabilities : [...scene.probabilities, ...scene.probabilities];
  const x = scale([0, rows.length - 1], 0, width);
  let below = rows.map((_, frame) => [x(frame), height]);
  rows[0].forEach((_, label) => {
    const above = below.map(([across, y], frame) => [across, y - height * rows[frame][label]]);
    fill(pen, [...above, ...below.reverse()], colourOf(label), 0.85);
    below = above;
  });
}

function element(tag, parent, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** A bar for each action, in a fixed order; of very many, those that are likeliest somewhere in the scene. */
class Bars {
  constructor(holder, scene) {
    const peaks = scene.probabilities[0].map((_, label) => extent([0, 1e-9, ...scene.probabilities.map((row) => row[label])])[1]);
    this.labels = range(peaks.length).sort((a, b) => peaks[b] - peaks[a]).slice(0, MOST_BARS);
    this.scene = scene;
    holder.replaceChildren();
    const longest = Math.max(...this.labels.map((label) => DATA.labels[label].name.length));
    holder.style.setProperty("--names", `min(45%, ${0.62 * longest + 0.5}em)`);
    this.rows = this.labels.map(() => {
      const row = Object.assign(element("div", holder), { className: "bar" });
      return { row, name: element("span", row), bar: element("i", element("div", row)), share: element("span", row) };
    });
  }

  /** Returns the likeliest action, which always has a bar. */
  show(frame) {
    const shares = this.scene.probabilities[frame], leader = shares.indexOf(Math.max(...shares));
    const labels = [...new Set([leader, ...this.labels])].slice(0, MOST_BARS).sort((a, b) => a - b);
    this.rows.forEach(({ row, name, bar, share }, i) => {
      const label = labels[i];
      name.textContent = name.title = DATA.labels[label].name;
      Object.assign(bar.style, { width: `${100 * shares[label]}%`, background: colourOf(label) });
      share.textContent = `${Math.round(100 * shares[label])}%`;
      row.classList.toggle("leading", label === leader);
    });
    return leader;
  }
}
