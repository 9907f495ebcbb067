// The body on its floor. Lengths are in body sizes, z is up, and the body starts facing along x.

const HOME = { yaw: -0.95, pitch: 0.2 };
const CAMERA_DISTANCE = 4.5, FOLLOWED_FRAMES = 20, FLOOR_TILE = 0.25, FLOOR_RADIUS = 1.3, HEAD_RADIUS = 0.058;
const SIDE_COLOURS = { 1: "#5b6f8e", 0: INK, "-1": INK };

const middle = (points) => [0, 1, 2].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
const distance = (a, b) => Math.hypot(...a.map((value, axis) => value - b[axis]));

class BodyView {
  static camera = { ...HOME };

  constructor(scene) {
    this.scene = scene;
    const { bones, isJointed } = scene.body;
    const middles = scene.recorded.map((pose) => middle(pose.filter(isKnown)));
    // The camera goes along with the body, but smoothly, so that a sway still shows.
    this.targets = middles.map((_, frame) => {
      const near = middles.slice(Math.max(0, frame - FOLLOWED_FRAMES), frame + FOLLOWED_FRAMES).filter(isKnown);
      return near.length ? middle(near) : [0, 0, 0];
    });
    const points = scene.recorded.flatMap((pose, frame) => {
      const [x, y] = this.targets[frame];
      return pose.filter(isKnown).map((p) => [Math.hypot(p[0] - x, p[1] - y), p[2]]);
    });
    // A stray marker must not shrink the body.
    const most = (axis) => Float32Array.from(points, (p) => p[axis]).sort()[Math.floor(0.998 * points.length)];
    this.radius = Math.max(0.5, most(0) || 0);
    this.top = Math.max(0.8, most(1) || 0) + 0.1;
    const parents = new Set(bones.map(([parent]) => parent));
    this.tips = isJointed ? bones.map(([, child]) => child).filter((child) => !parents.has(child)) : [];
  }

  /** From a place to [x, y, pixels per body size there]. */
  lens(frame, width, height) {
    const { yaw, pitch } = BodyView.camera, [targetX, targetY] = this.targets[frame];
    const zoom = Math.min((0.8 * height) / this.top, (0.44 * width) / this.radius);
    return ([x, y, z]) => {
      const across = (y - targetY) * Math.cos(yaw) - (x - targetX) * Math.sin(yaw);
      const nearer = (x - targetX) * Math.cos(yaw) + (y - targetY) * Math.sin(yaw), above = z - this.top / 2;
      const depth = CAMERA_DISTANCE - nearer * Math.cos(pitch) - above * Math.sin(pitch);
      const size = depth > 0.5 ? (zoom * CAMERA_DISTANCE) / depth : NaN;
      return [width / 2 + across * size, 0.48 * height - (above * Math.cos(pitch) - nearer * Math.sin(pitch)) * size, size];
    };
  }

  draw(canvas, frame, layers) {
    const { pen, width, height } = blank(canvas), { scene } = this;
    const see = this.lens(frame, width, height), unit = see([...this.targets[frame].slice(0, 2), this.top / 2])[2];
    const pose = scene.recorded[frame], limb = unit * (scene.body.isJointed ? 0.024 : 0.006);
    this.drawFloor(pen, see, this.targets[frame]);
    this.drawGhost(pen, pose.map(([x, y]) => see([x, y, 0])), INK, 1.6 * limb, 0.09, { isFlat: true });
    if (layers.samples) {
      const samples = scene.samples[Math.floor(frame / scene.samplesLast)];
      for (const sample of samples) this.drawGhost(pen, sample.map(see), ACCENT, 1.2, scene.body.isJointed ? 0.3 : 0.18);
    }
    if (layers.forecast) {
      const path = [pose, ...scene.forecast[frame]];
      stroke(pen, this.tips.map((tip) => path.map((later) => see(later[tip]))), ACCENT, 2, 0.8, [0.1, 5]);
      this.drawGhost(pen, path.at(-1).map(see), ACCENT, limb, 0.62);
    }
    if (layers.decoded) this.drawGhost(pen, scene.decoded[frame].map(see), ACCENT, limb, 0.62);
    this.drawBody(pen, pose.map(see), limb);
    if (layers.followed) this.drawGhost(pen, scene.followed[frame].map(see), FOLLOWED, 2, 1, { dashes: [4, 5] });
  }

  drawFloor(pen, see, [x, y]) {
    const reach = Math.ceil(FLOOR_RADIUS / FLOOR_TILE), snap = (value) => Math.round(value / FLOOR_TILE);
    for (let i = snap(x) - reach; i <= snap(x) + reach; i++) {
      for (let j = snap(y) - reach; j <= snap(y) + reach; j++) {
        const fade = 1 - Math.hypot((i + 0.5) * FLOOR_TILE - x, (j + 0.5) * FLOOR_TILE - y) / FLOOR_RADIUS;
        const corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([a, b]) => see([(i + a) * FLOOR_TILE, (j + b) * FLOOR_TILE, 0]));
        if (fade > 0) fill(pen, corners, (i + j) % 2 ? "#b9c4d6" : "#ffffff", 0.7 * fade);
      }
    }
  }

  /** The head's middle and radius on the canvas: half way to its tip, if the skeleton has one. */
  head(points) {
    const { head, bones, isJointed } = this.scene.body;
    if (head === null || !isJointed) return null;
    const tips = bones.filter(([parent]) => parent === head).map(([, child]) => points[child]);
    const centre = middle([points[head], tips.length ? middle(tips) : points[head]]);
    return isKnown(centre) ? { centre, radius: HEAD_RADIUS * centre[2] } : null;
  }

  limbs() {
    const { head, bones, isJointed } = this.scene.body;
    return bones.filter(([parent]) => !isJointed || parent !== head);
  }

  drawGhost(pen, points, colour, width, alpha, { dashes = [], isFlat = false } = {}) {
    const head = isFlat ? null : this.head(points), isThin = width <= 2;
    pen.save();
    if (head) {
      const ring = range(25).map((i) => [Math.cos, Math.sin].map((f, axis) => head.centre[axis] + head.radius * f((i * Math.PI) / 12)));
      isThin ? stroke(pen, [ring], colour, width, alpha, dashes) : dot(pen, head.centre, head.radius, colour, alpha);
      // The neck stops at the head, or it would show through.
      const outside = new Path2D("M-1e5 -1e5H1e5V1e5H-1e5Z");
      outside.arc(head.centre[0], head.centre[1], head.radius, 0, 2 * Math.PI);
      pen.clip(outside, "evenodd");
    }
    const { isJointed } = this.scene.body;
    stroke(pen, this.limbs().map((bone) => bone.map((joint) => points[joint])), colour, isJointed ? width : width / 2, alpha, dashes);
    if (!isJointed) for (const point of points) dot(pen, point, 1.4 * width, colour, alpha);
    pen.restore();
  }

  drawBody(pen, points, limb) {
    const { sides, isJointed } = this.scene.body, head = this.head(points);
    const nearness = ([a, b]) => points[a][2] + points[b][2];
    const limbs = this.limbs().filter((bone) => Number.isFinite(nearness(bone))).sort((a, b) => nearness(a) - nearness(b));
    for (const [parent, child] of limbs) {
      const line = [points[parent], points[child]];
      stroke(pen, [line], isJointed ? SIDE_COLOURS[sides[child]] : MUTED, isJointed ? limb : limb / 2);
    }
    if (!isJointed) points.forEach((point, i) => dot(pen, point, 1.7 * limb, SIDE_COLOURS[sides[i]]));
    for (const [parent, child] of isJointed ? limbs : []) {
      if (distance(points[parent], points[child]) > 2.5 * limb) dot(pen, points[parent], 0.2 * limb, "#fff", 0.85);
    }
    if (head) dot(pen, head.centre, head.radius, INK);
  }
}

function letTurn(canvas, redraw) {
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    BodyView.camera.yaw -= 0.01 * event.movementX;
    BodyView.camera.pitch = clamp(BodyView.camera.pitch + 0.006 * event.movementY, 0, 1.5);
    redraw();
  });
  canvas.addEventListener("dblclick", () => {
    BodyView.camera = { ...HOME };
    redraw();
  });
}
