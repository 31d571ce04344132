// The page's data, and where its geoms are. A frame of reference is `{ origin, axes }`.

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
const moved = (point, way, length) => [
  point[0] + length * way[0],
  point[1] + length * way[1],
  point[2] + length * way[2],
];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

function frameOf([x, y, z, w, i, j, k]) {
  const axes = [
    [1 - 2 * (j * j + k * k), 2 * (i * j + w * k), 2 * (i * k - w * j)],
    [2 * (i * j - w * k), 1 - 2 * (i * i + k * k), 2 * (j * k + w * i)],
    [2 * (i * k + w * j), 2 * (j * k - w * i), 1 - 2 * (i * i + j * j)],
  ];
  return { origin: [x, y, z], axes };
}

const turned = ({ axes }, way) => [0, 1, 2].map((k) => axes[0][k] * way[0] + axes[1][k] * way[1] + axes[2][k] * way[2]);
const placed = (frame, point) => moved(frame.origin, turned(frame, point), 1);

// The least and the greatest of each coordinate.
function boundsOf(points) {
  const low = [Infinity, Infinity, Infinity];
  const high = [-Infinity, -Infinity, -Infinity];
  for (const point of points) {
    for (let k = 0; k < 3; k++) {
      low[k] = Math.min(low[k], point[k]);
      high[k] = Math.max(high[k], point[k]);
    }
  }
  const sizes = minus(high, low);
  return { low, high, sizes, middle: moved(low, sizes, 0.5), radius: Math.hypot(...sizes) / 2 };
}

function decoded(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Type(bytes.buffer);
}

function readSurface({ kind, vertices, triangles, cornerBytes }) {
  const numbers = decoded(vertices, Float32Array);
  const corners = Uint32Array.from(decoded(triangles, cornerBytes === 2 ? Uint16Array : Uint32Array));
  const points = Array.from({ length: numbers.length / 3 }, (_, at) => numbers.subarray(3 * at, 3 * at + 3));
  const { low, high, middle, radius } = boundsOf(points.length ? points : [[0, 0, 0]]);
  const box = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [0, 1, 2].map((k) => ((bits >> k) & 1 ? high : low)[k]));
  const normals = kind === "primitive" ? normalsOf(points, corners) : null;
  return { isPlane: kind === "plane", vertices: numbers, triangles: corners, normals, box, middle, radius };
}

// At each vertex, the mean of its triangles' normals.
function normalsOf(points, triangles) {
  const sums = points.map(() => [0, 0, 0]);
  for (let at = 0; at < triangles.length; at += 3) {
    const corners = triangles.subarray(at, at + 3);
    const [a, b, c] = Array.from(corners, (corner) => points[corner]);
    const normal = cross(minus(b, a), minus(c, a));
    const length = Math.hypot(...normal);
    if (length > 0) corners.forEach((corner) => (sums[corner] = moved(sums[corner], normal, 1 / length)));
  }
  return Float32Array.from(sums.flatMap((sum) => sum.map((part) => part / (Math.hypot(...sum) || 1))));
}

// For a geom without a colour of its own: one for each moving body in turn, from Okabe and Ito's palette.
const BODY_COLOURS = [
  [230, 159, 0],
  [86, 180, 233],
  [0, 158, 115],
  [204, 121, 167],
  [0, 114, 178],
  [213, 94, 0],
];
const SCENERY_COLOUR = [175, 178, 182];
// The opacity of a geom that is drawn only on request.
const HIDDEN_OPACITY = 0.5;

// A darker colour would show no shading, and be lost on a dark page.
const DARKEST = 0.38;

function lightened([red, green, blue]) {
  const lift = Math.max(DARKEST - Math.max(red, green, blue), 0);
  return [red, green, blue].map((part) => 255 * (part + lift));
}

class Scene {
  constructor(data) {
    Object.assign(this, data);
    const surfaces = data.surfaces.map(readSurface);
    const moving = this.bodies.filter((body) => body.moves);
    this.geoms = data.geoms.map((geom, number) => {
      const body = this.bodies[geom.body];
      const usual = body.moves ? BODY_COLOURS[moving.indexOf(body) % BODY_COLOURS.length] : SCENERY_COLOUR;
      const colour = geom.rgba ? lightened(geom.rgba) : usual;
      const opacity = geom.isHidden ? HIDDEN_OPACITY : geom.rgba?.[3] || 1;
      const surface = surfaces[geom.surface];
      return { ...geom, number, surface, colour, opacity, moves: body.moves, local: frameOf(geom.pose) };
    });
    this.tracks = data.tracks.map((track) => ({ ...track, poses: decoded(track.poses, Float32Array) }));
  }

  bodyFrame(track, index, body) {
    const first = 7 * (index * this.bodies.length + body);
    return frameOf(track.poses.subarray(first, first + 7));
  }

  // Each geom, with its frame in the world at an index into a track.
  geomsAt(track, index) {
    const frames = this.bodies.map((_, body) => this.bodyFrame(track, index, body));
    return this.geoms.map((geom) => {
      const body = frames[geom.body];
      const frame = {
        origin: placed(body, geom.local.origin),
        axes: geom.local.axes.map((axis) => turned(body, axis)),
      };
      return { geom, frame, middle: placed(frame, geom.surface.middle) };
    });
  }
}

// The corners of the boxes around some placed geoms.
const cornersOf = (geoms) =>
  geoms.flatMap(({ geom, frame }) => geom.surface.box.map((corner) => placed(frame, corner)));
