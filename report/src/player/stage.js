// One frame on the canvas: the geoms with their shadows, paths, targets, names and a scale.

// The most pixels of a picture in motion, and of one at rest.
const MOVING_PIXELS = 400_000;
const RESTING_PIXELS = 2_000_000;
// The pixels along a side of the view from above, which gives the shadows, for each pixel of the picture's.
const SHADOW_DETAIL = 0.5;
const SHADOW_LIGHT = 0.72;
// The light on every other square of a plane.
const SQUARE_LIGHT = 0.92;
// The share of a plane's own colour in its squares. The rest is the page's, so that bodies stand out in both themes.
const PLANE_OPACITY = 0.45;
// A name is tried at these distances from its body, in pixels, in eight directions.
const NAME_PLACES = [14, 30, 52, 80, 115, 160].flatMap((distance) =>
  [7, 5, 0, 4, 1, 3, 6, 2].map((eighth) => [
    distance,
    Math.cos((eighth * Math.PI) / 4),
    Math.sin((eighth * Math.PI) / 4),
  ]),
);
// More names would cover the picture. Any body is named when it is pointed at.
const MOST_NAMES = 40;

// The greatest length of 1, 2 or 5 times a power of ten that is within this one.
function roundLength(length) {
  const power = 10 ** Math.floor(Math.log10(length));
  return Number(((length >= 5 * power ? 5 : length >= 2 * power ? 2 : 1) * power).toPrecision(1));
}

class Stage {
  constructor(scene, camera, { canvas, names, scale }) {
    Object.assign(this, { scene, camera, canvas, scaleBar: scale, context: canvas.getContext("2d") });
    const shown = scene.geoms.filter((geom) => geom.moves && !geom.isHidden);
    const largest = (body) =>
      shown.filter((geom) => geom.body === body).sort((a, b) => b.surface.radius - a.surface.radius)[0];
    const anchors = scene.bodies.map((_, body) => largest(body)).filter(Boolean);
    anchors.sort((a, b) => scene.bodies[b.body].isGoal - scene.bodies[a.body].isGoal);
    this.labels = anchors.slice(0, MOST_NAMES).map((geom) => {
      const { name, isGoal } = scene.bodies[geom.body];
      const element = names.appendChild(document.createElement("span"));
      element.textContent = isGoal ? `◆ ${name}` : name;
      element.classList.toggle("goal", isGoal);
      return { geom, element, size: [element.offsetWidth, element.offsetHeight], place: NAME_PLACES[0] };
    });
    const goals = scene.bodies.flatMap((body, number) => (body.isGoal && body.moves ? [number] : []));
    this.traced = goals.length ? goals : anchors.slice(0, 1).map((geom) => geom.body);
  }

  draw(track, index, { isMoving, showsNames, showsHidden }) {
    const { clientWidth, clientHeight } = this.canvas;
    if (!clientWidth || !clientHeight) return;
    const most = isMoving ? MOVING_PIXELS : RESTING_PIXELS;
    this.ratio = Math.min(Math.max(devicePixelRatio, 2), Math.sqrt(most / (clientWidth * clientHeight)));
    this.resize(Math.ceil(clientWidth * this.ratio), Math.ceil(clientHeight * this.ratio));
    const all = this.scene.geomsAt(track, index);
    const geoms = all.filter(({ geom }) => showsHidden || !geom.isHidden);
    const lens = this.camera.lens(all, this.canvas.width, this.canvas.height);
    const square = roundLength(this.canvas.width / 5 / lens.scale);
    const { color: ink, backgroundColor: paper } = getComputedStyle(document.body);

    // From the side, scenery in front of the bodies is cut away.
    const corners = cornersOf(subjectOf(all)).map((corner) => lens.project(corner));
    const isFromSide = Math.abs(this.camera.angles[1]) < EDGE_ON && corners.length > 0;
    const near = isFromSide ? boundsOf(corners).low[2] : -Infinity;
    this.opaque.clear();
    this.translucent.clear();
    for (const one of geoms) {
      const raster = one.geom.opacity < 1 && !one.geom.surface.isPlane ? this.translucent : this.opaque;
      raster.draw(one, lens, one.geom.moves ? -Infinity : near);
    }
    this.paint(all, lens, this.castShadows(geoms), square, paper.match(/[\d.]+/g).map(Number));

    this.context.strokeStyle = ink;
    this.drawGuides(track, geoms, lens);
    this.labels.forEach(({ element }) => (element.hidden = !showsNames));
    if (showsNames) this.drawNames(all, lens);
    this.scaleBar.style.width = `${(square * lens.scale) / this.ratio}px`;
    this.scaleBar.textContent = `${square} m`;
    this.lens = lens;
  }

  resize(width, height) {
    if (this.opaque?.width === width && this.opaque.height === height) return;
    Object.assign(this.canvas, { width, height });
    this.opaque = new Raster(width, height);
    this.translucent = new Raster(width, height);
    const side = Math.ceil(SHADOW_DETAIL * Math.sqrt(width * height));
    this.above = new Raster(side, side);
    this.image = this.context.createImageData(width, height);
  }

  // Draws what moves from straight above, and gives that view's lens.
  castShadows(geoms) {
    const moving = geoms.filter(({ geom }) => geom.moves);
    const { middle, sizes } = boundsOf(
      moving.length
        ? cornersOf(moving)
        : [
            [0, 0, 0],
            [1, 1, 1],
          ],
    );
    const side = this.above.width;
    const lens = new Lens(VIEWS["0,1"], middle, (side - 2) / Math.max(sizes[0], sizes[1]), side, side);
    this.above.clear();
    moving.forEach((one) => this.above.draw(one, lens));
    return lens;
  }

  // Gives each pixel its colour.
  paint(geoms, lens, sun, square, paper) {
    const { width, height, depths, lights, owners } = this.opaque;
    const { translucent, above } = this;
    const pixels = this.image.data;
    // Each of these is linear in a pixel's x, y and depth, and is given by the three slopes and a constant.
    const world = lens.inverse();
    const along = (way, origin, factor, offset) =>
      Float64Array.of(
        ...world.axes.map((axis) => factor * dot(axis, way)),
        factor * dot(minus(world.origin, origin), way) + offset,
      );
    const value = (line, x, y, depth) => line[0] * x + line[1] * y + line[2] * depth + line[3];
    const [sunX, sunY, sunDepth] = sun.axes.map((axis, k) =>
      along(axis, sun.centre, sun.scale, sun.middle[k] + (k < 2 ? 0.5 : 0)),
    );
    const looks = geoms.map(({ geom, frame }) => ({
      colour: Float64Array.from(geom.colour),
      opacity: geom.opacity,
      moves: geom.moves,
      squares: geom.surface.isPlane ? [0, 1].map((k) => along(frame.axes[k], frame.origin, 1 / square, 1e-6)) : null,
    }));
    const [paperRed, paperGreen, paperBlue] = paper;
    for (let y = 0, pixel = 0; y < height; y++) {
      for (let x = 0; x < width; x++, pixel++) {
        let red = paperRed,
          green = paperGreen,
          blue = paperBlue;
        const depth = depths[pixel];
        if (owners[pixel] !== NOTHING) {
          const { colour, moves, squares } = looks[owners[pixel]];
          let light = squares ? 1 : lights[pixel];
          if (
            squares &&
            (Math.floor(value(squares[0], x, y, depth)) + Math.floor(value(squares[1], x, y, depth))) & 1
          ) {
            light = SQUARE_LIGHT;
          }
          if (!moves) {
            const column = Math.floor(value(sunX, x, y, depth));
            const row = Math.floor(value(sunY, x, y, depth));
            const isInside = column >= 0 && row >= 0 && column < above.width && row < above.height;
            if (isInside && above.depths[row * above.width + column] < value(sunDepth, x, y, depth))
              light *= SHADOW_LIGHT;
          }
          const share = squares ? PLANE_OPACITY * (lights[pixel] + AMBIENT) : 1;
          red = light * (red + share * (colour[0] - red));
          green = light * (green + share * (colour[1] - green));
          blue = light * (blue + share * (colour[2] - blue));
        }
        if (translucent.depths[pixel] < depth) {
          const { colour, opacity } = looks[translucent.owners[pixel]];
          const light = translucent.lights[pixel];
          red += opacity * (light * colour[0] - red);
          green += opacity * (light * colour[1] - green);
          blue += opacity * (light * colour[2] - blue);
        }
        pixels[4 * pixel] = red;
        pixels[4 * pixel + 1] = green;
        pixels[4 * pixel + 2] = blue;
        pixels[4 * pixel + 3] = 255;
      }
    }
    this.context.putImageData(this.image, 0, 0);
  }

  stroke(points, width, dashes = []) {
    const context = this.context;
    context.lineWidth = width * this.ratio;
    context.setLineDash(dashes.map((length) => length * this.ratio));
    context.beginPath();
    points.forEach(([x, y]) => context.lineTo(x, y));
    context.stroke();
  }

  // Planes that are seen from their edge, paths and targets.
  drawGuides(track, geoms, lens) {
    const reach = this.canvas.width + this.canvas.height;
    for (const { frame } of geoms.filter(({ geom }) => geom.surface.isPlane)) {
      const normal = lens.direction(frame.axes[2]);
      if (Math.abs(normal[2]) > EDGE_ON) continue;
      const foot = moved(lens.middle, normal, dot(minus(lens.project(frame.origin), lens.middle), normal));
      this.stroke(
        [-reach, reach].map((length) => moved(foot, [normal[1], -normal[0], 0], length)),
        1.5,
      );
    }
    this.context.globalAlpha = 0.5;
    for (const body of this.traced) {
      this.stroke(
        track.steps.map((_, index) => lens.project(this.scene.bodyFrame(track, index, body).origin)),
        1,
      );
    }
    this.context.globalAlpha = 1;
    for (const target of this.scene.targets) {
      const at = lens.project(target.map((part, k) => part ?? lens.centre[k]));
      if (target.includes(null)) {
        const free = lens.direction(target.map((part) => Number(part === null)));
        this.stroke(
          [-reach, reach].map((length) => moved(at, free, length)),
          1,
          [4, 4],
        );
      }
      for (const slope of [-1, 1]) {
        this.stroke(
          [-6, 6].map((length) => moved(at, [1, slope, 0], length * this.ratio)),
          2,
        );
      }
    }
  }

  // The geom that is seen at a place on the canvas, in CSS pixels.
  geomAt(x, y) {
    if (!this.opaque) return undefined;
    const pixel = Math.floor(y * this.ratio) * this.opaque.width + Math.floor(x * this.ratio);
    const nearer = this.translucent.depths[pixel] < this.opaque.depths[pixel] ? this.translucent : this.opaque;
    return this.scene.geoms[nearer.owners[pixel]];
  }

  // Puts each name where it covers no other name and, if it can, no body. It stays where it was while that is free.
  drawNames(geoms, lens) {
    const { clientWidth, clientHeight } = this.canvas;
    const taken = [];
    for (const label of this.labels) {
      const [x, y] = lens.project(geoms[label.geom.number].middle).map((part) => part / this.ratio);
      if (!label.size[0]) label.size = [label.element.offsetWidth, label.element.offsetHeight];
      const [width, height] = label.size;
      const boxAt = (place) => {
        const [distance, cos, sin] = place;
        const left = x + distance * cos + ((Math.round(cos) - 1) * width) / 2;
        const top = y + distance * sin + ((Math.round(sin) - 1) * height) / 2;
        return { place, left, top, right: left + width, bottom: top + height };
      };
      const isFree = ({ left, top, right, bottom }) =>
        left >= 0 &&
        top >= 0 &&
        right <= clientWidth &&
        bottom <= clientHeight &&
        taken.every((other) => left > other.right || right < other.left || top > other.bottom || bottom < other.top);
      const coversNoBody = ({ left, top, bottom }) =>
        [0, 0.25, 0.5, 0.75, 1].every((share) =>
          [top, bottom].every((edge) => !this.geomAt(left + share * width, edge)?.moves),
        );
      const isSeen = x >= 0 && y >= 0 && x <= clientWidth && y <= clientHeight;
      const free = isSeen ? [label.place, ...NAME_PLACES].map(boxAt).filter(isFree) : [];
      const box = free.find(coversNoBody) ?? free[0];
      label.element.hidden = !box;
      if (!box) continue;
      taken.push(box);
      label.place = box.place;
      Object.assign(label.element.style, { left: `${box.left}px`, top: `${box.top}px` });
      const [distance, cos, sin] = box.place;
      this.stroke(
        [0, distance].map((length) => [(x + length * cos) * this.ratio, (y + length * sin) * this.ratio]),
        0.7,
      );
    }
  }
}
