// The controls, and the one frame number that every panel is drawn from.

const LAYERS = ["forecast", "samples", "followed", "decoded"];
const NOMINAL_RATE = 30, PAUSE_BETWEEN_LOOPS = 0.5;

class Player {
  constructor() {
    this.slider = byId("time");
    this.chooser = byId("clip");
    this.latent = DATA.plane && new LatentView();
    this.request = null;
    this.listScenes();
    this.listen();
    this.open(0, 0.3);
    new ResizeObserver(() => this.layOut()).observe(byId("player"));
  }

  listScenes() {
    const groups = {};
    DATA.scenes.forEach(({ name, kind }, number) => {
      const holder = kind ? (groups[kind] ??= Object.assign(element("optgroup", this.chooser), { label: kind })) : this.chooser;
      element("option", holder, name).value = number;
    });
    // The bars name the colours of the model's actions; the key names any others.
    const nBars = DATA.scenes[0].probabilities?.shape[1] ?? 0;
    for (const { name, colour } of DATA.labels.slice(nBars, nBars + 40)) {
      const entry = element("span", byId("key"));
      element("i", entry).style.background = colour;
      entry.append(name);
    }
    byId("actions").hidden = !nBars;
    byId("space").hidden = !DATA.plane;
    byId("space").parentElement.hidden = !nBars && !DATA.plane;
  }

  listen() {
    const count = DATA.scenes.length, step = (by) => this.open((Number(this.chooser.value) + by + count) % count);
    this.chooser.addEventListener("change", () => step(0));
    byId("previous").addEventListener("click", () => step(-1));
    byId("next").addEventListener("click", () => step(1));
    byId("play").addEventListener("click", () => this.setPlaying(this.request === null));
    this.slider.addEventListener("input", () => {
      this.setPlaying(false);
      this.draw();
    });
    this.slider.addEventListener("keydown", (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      this.setPlaying(this.request === null);
    });
    for (const layer of LAYERS) byId(layer).addEventListener("change", () => this.draw());
    letTurn(byId("stage"), () => this.draw());
  }

  open(number, share = 0) {
    const scene = (this.scene = unpackAll(DATA.scenes[number]));
    this.chooser.value = number;
    this.slider.max = scene.nFrames - 1;
    this.slider.value = this.position = Math.floor(share * scene.nFrames);
    this.stage = scene.body ? new BodyView(scene) : new ChannelView(scene);
    this.bars = scene.probabilities && new Bars(byId("bars"), scene);
    Object.assign(byId("kind"), { textContent: scene.kind, className: `badge ${scene.kind}`, hidden: !scene.kind });
    for (const layer of LAYERS) byId(layer).parentElement.hidden = !scene[layer];
    byId("stage").parentElement.classList.toggle("turnable", Boolean(scene.body));
    byId("hint").hidden = !scene.body;
    const horizon = scene.leads.at(-1), shown = scene.nFrames * scene.stride;
    const ahead = scene.rate ? `${Number((horizon / scene.rate).toPrecision(2))} s` : `${horizon} frames`;
    byId("ahead").textContent = `Forecast, ${ahead} ahead${scene.body ? "" : ", with 90% interval"}`;
    byId("cut").textContent = shown < scene.clipFrames ? `It plays the first ${shown} of this recording's ${scene.clipFrames} frames.` : "";
    this.layOut();
  }

  layOut() {
    drawStrip(byId("strip"), this.scene);
    this.latent?.prepare(byId("latent"), this.scene);
    this.draw();
  }

  draw() {
    const { scene } = this, frame = Number(this.slider.value);
    const layers = Object.fromEntries(LAYERS.map((layer) => [layer, Boolean(scene[layer]) && byId(layer).checked]));
    this.stage.draw(byId("stage"), frame, layers);
    const leader = this.bars?.show(frame) ?? scene.truth[frame];
    this.latent?.draw(byId("latent"), scene, frame, colourOf(leader));
    const truth = DATA.labels[scene.truth[frame]], decision = scene.decisions?.[frame];
    byId("truth").textContent = truth ? `Labelled: ${truth.name}` : "";
    byId("decision").textContent =
      decision === UNKNOWN ? "unlike anything in training" : decision >= 0 ? `decided: ${DATA.labels[decision].name}` : "too early to decide";
    byId("clock").textContent = scene.seconds ? `${scene.seconds[frame].toFixed(2)} s` : `frame ${frame * scene.stride + 1}`;
  }

  setPlaying(isOn) {
    cancelAnimationFrame(this.request);
    byId("play").classList.toggle("playing", isOn);
    byId("play").setAttribute("aria-label", isOn ? "Pause" : "Play");
    this.position = Number(this.slider.value);
    this.request = isOn ? requestAnimationFrame((now) => this.advance(now, now)) : null;
  }

  advance(before, now) {
    const { nFrames, rate, stride } = this.scene, pace = (rate ?? NOMINAL_RATE) / stride;
    // A tab in the background gets no frames, and must not leap ahead when it returns.
    this.position += Math.min((now - before) / 1000, 0.25) * pace * Number(byId("speed").value);
    if (this.position >= nFrames + PAUSE_BETWEEN_LOOPS * pace) this.position = 0;
    const frame = Math.min(Math.floor(this.position), nFrames - 1);
    if (frame !== Number(this.slider.value)) {
      this.slider.value = frame;
      this.draw();
    }
    this.request = requestAnimationFrame((next) => this.advance(now, next));
  }
}

new Player();
