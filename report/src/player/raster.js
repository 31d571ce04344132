// Triangles into pixels, with a depth buffer. Pixels have their middles at whole coordinates.

// Towards the lamp: right, down and away, as the camera sees it.
const LAMP = [-0.36, -0.6, -0.714];
// The share of the light that comes from all sides.
const AMBIENT = 0.5;
const NOTHING = -1;

const lit = (cosine) => AMBIENT + (1 - AMBIENT) * Math.max(cosine, 0);

class Raster {
  constructor(width, height) {
    this.width = width;
    this.height = height;
    this.depths = new Float32Array(width * height);
    this.lights = new Float32Array(width * height);
    // The number of the nearest geom.
    this.owners = new Int32Array(width * height);
    // The x, y, depth and light of each vertex of one geom.
    this.points = new Float64Array(0);
  }

  clear() {
    this.depths.fill(Infinity);
    this.owners.fill(NOTHING);
  }

  // Draws the part of a geom that is at least as deep as `near`.
  draw({ geom, frame }, lens, near = -Infinity) {
    const origin = lens.project(frame.origin);
    const axes = frame.axes.map((axis) => lens.direction(axis));
    if (geom.surface.isPlane) {
      this.drawPlane(geom.number, origin, axes[2]);
      return;
    }
    const { vertices, normals, triangles } = geom.surface;
    const count = vertices.length / 3;
    if (this.points.length < 4 * count) this.points = new Float64Array(4 * count);
    const points = this.points;
    for (let k = 0; k < 3; k++) {
      const [x, y, z] = axes.map((axis) => axis[k] * lens.scale);
      for (let at = 0; at < count; at++) {
        points[4 * at + k] = origin[k] + x * vertices[3 * at] + y * vertices[3 * at + 1] + z * vertices[3 * at + 2];
      }
    }
    if (normals) {
      const [x, y, z] = axes.map((axis) => dot(axis, LAMP));
      for (let at = 0; at < count; at++) {
        points[4 * at + 3] = lit(x * normals[3 * at] + y * normals[3 * at + 1] + z * normals[3 * at + 2]);
      }
    }
    for (let at = 0; at < triangles.length; at += 3) {
      this.drawTriangle(geom.number, 4 * triangles[at], 4 * triangles[at + 1], 4 * triangles[at + 2], !!normals, near);
    }
  }

  // A plane is not drawn from behind, where it would hide everything.
  drawPlane(owner, origin, normal) {
    if (normal[2] > -EDGE_ON) return;
    const { width, height, depths, lights, owners } = this;
    const light = lit(dot(normal, LAMP));
    const slopeX = -normal[0] / normal[2];
    const slopeY = -normal[1] / normal[2];
    for (let y = 0, pixel = 0; y < height; y++) {
      let depth = origin[2] - slopeX * origin[0] + slopeY * (y - origin[1]);
      for (let x = 0; x < width; x++, pixel++, depth += slopeX) {
        if (depth < depths[pixel]) {
          depths[pixel] = depth;
          lights[pixel] = light;
          owners[pixel] = owner;
        }
      }
    }
  }

  // Both sides are drawn, since the faces of a mesh may run either way.
  drawTriangle(owner, a, b, c, isSmooth, near) {
    const { width, height, depths, lights, owners, points } = this;
    const ax = points[a],
      ay = points[a + 1];
    const bx = points[b],
      by = points[b + 1];
    const cx = points[c],
      cy = points[c + 1];
    const top = Math.max(Math.ceil(Math.min(ay, by, cy)), 0);
    const bottom = Math.min(Math.floor(Math.max(ay, by, cy)), height - 1);
    const area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax);
    if (top > bottom || area === 0 || Math.max(ax, bx, cx) < 0 || Math.min(ax, bx, cx) > width) return;

    const depthB = points[b + 2] - points[a + 2];
    const depthC = points[c + 2] - points[a + 2];
    const depthX = (depthB * (cy - ay) - depthC * (by - ay)) / area;
    const depthY = (depthC * (bx - ax) - depthB * (cx - ax)) / area;
    let light = points[a + 3],
      lightX = 0,
      lightY = 0;
    if (isSmooth) {
      lightX = ((points[b + 3] - light) * (cy - ay) - (points[c + 3] - light) * (by - ay)) / area;
      lightY = ((points[c + 3] - light) * (bx - ax) - (points[b + 3] - light) * (cx - ax)) / area;
    } else {
      light = lit((depthX * LAMP[0] + depthY * LAMP[1] - LAMP[2]) / Math.sqrt(depthX * depthX + depthY * depthY + 1));
    }
    for (let y = top; y <= bottom; y++) {
      // A row cuts two of the edges.
      const cutsAB = ay <= y !== by <= y;
      const cutsCA = cy <= y !== ay <= y;
      if (!cutsAB && !cutsCA) continue;
      const onAB = ax + ((y - ay) * (bx - ax)) / (by - ay);
      const onBC = bx + ((y - by) * (cx - bx)) / (cy - by);
      const onCA = cx + ((y - cy) * (ax - cx)) / (ay - cy);
      const one = cutsAB ? onAB : onBC;
      const other = cutsCA ? onCA : onBC;
      const right = Math.min(Math.max(one, other), width - 1);
      for (let x = Math.max(Math.ceil(Math.min(one, other)), 0); x <= right; x++) {
        const pixel = y * width + x;
        const depth = points[a + 2] + depthX * (x - ax) + depthY * (y - ay);
        if (depth < depths[pixel] && depth >= near) {
          depths[pixel] = depth;
          lights[pixel] = light + lightX * (x - ax) + lightY * (y - ay);
          owners[pixel] = owner;
        }
      }
    }
  }
}
