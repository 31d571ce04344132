// Where the scene is seen from. The projection is parallel, so that lengths can be read off the picture.

// The azimuth from the −y side, and the elevation.
const VIEWS = { oblique: [0.6, 0.4], "0,2": [0, 0], "1,2": [Math.PI / 2, 0], "0,1": [0, Math.PI / 2] };
// A plane whose normal has less than this along the line of sight is drawn as a line.
const EDGE_ON = 0.02;
// How many frames of a track are looked at to fit it into the view.
const FRAMES_FITTED = 40;
// The share of the view that the bodies fill. The rest is for their names.
const FILL = 0.8;
// The camera follows bodies whose way is this many times as large as they are.
const FAR_TRAVEL = 2.5;
// Frames in which the bodies spread over this many times their median size are flying apart, and are not fitted.
const EXPLODED = 3;

// From the world to pixels: right, down and away.
class Lens {
  constructor([azimuth, elevation], centre, scale, width, height) {
    const right = [Math.cos(azimuth), Math.sin(azimuth), 0];
    const away = [-right[1] * Math.cos(elevation), right[0] * Math.cos(elevation), -Math.sin(elevation)];
    Object.assign(this, { axes: [right, cross(away, right), away], centre, scale, middle: [width / 2, height / 2, 0] });
  }

  direction(way) {
    return this.axes.map((axis) => dot(axis, way));
  }

  project(point) {
    return moved(this.middle, this.direction(minus(point, this.centre)), this.scale);
  }

  // The inverse of `project`, as a frame.
  inverse() {
    const axes = this.axes.map((axis) => axis.map((part) => part / this.scale));
    return { origin: minus(this.centre, turned({ axes }, this.middle)), axes };
  }
}

// The geoms that the camera looks at: those that move, or else any that have a size.
function subjectOf(geoms) {
  const shown = geoms.filter(({ geom }) => !geom.isHidden && !geom.surface.isPlane);
  const moving = shown.filter(({ geom }) => geom.moves);
  return moving.length ? moving : shown;
}

const meanOf = (geoms) => geoms.reduce((sum, { middle }) => moved(sum, middle, 1 / geoms.length), [0, 0, 0]);

class Camera {
  constructor(scene) {
    this.scene = scene;
    this.angles = VIEWS.oblique;
    this.follows = false;
  }

  // Measures a track, and tells whether it is better followed.
  survey(track) {
    const last = track.steps.length - 1;
    const indices = Array.from({ length: FRAMES_FITTED + 1 }, (_, k) => Math.round((k * last) / FRAMES_FITTED));
    const frames = [...new Set(indices)].map((index) => {
      const geoms = subjectOf(this.scene.geomsAt(track, index));
      const corners = geoms.length
        ? cornersOf(geoms)
        : [
            [-1, -1, -1],
            [1, 1, 1],
          ];
      return { corners, mean: meanOf(geoms), radius: boundsOf(corners).radius };
    });
    this.radius = frames.map(({ radius }) => radius).sort((a, b) => a - b)[frames.length >> 1];
    const whole = frames.filter(({ radius }) => radius <= EXPLODED * this.radius);
    this.followed = whole.flatMap(({ corners, mean }) => corners.map((corner) => minus(corner, mean)));

    const swept = frames.flatMap(({ corners }) => corners);
    const { middle, radius } = boundsOf(swept);
    const isNear = (point) => Math.hypot(...minus(point, middle)) < 2 * radius;
    const props = this.scene
      .geomsAt(track, 0)
      .filter((one) => !one.geom.surface.isPlane && cornersOf([one]).every(isNear));
    const targets = this.scene.targets.map((target) => target.map((part, k) => part ?? middle[k]));
    this.swept = [...swept, ...cornersOf(props.filter(({ geom }) => !geom.isHidden)), ...targets];
    // A lone ball would fill the view, and then nothing would be seen to move. A target should stay in view.
    const areSeveral = this.scene.bodies.filter((body) => body.moves).length > 1;
    return areSeveral && targets.length === 0 && radius > FAR_TRAVEL * this.radius;
  }

  // Fits the bodies into the view from the present angles.
  fit() {
    const points = this.follows ? this.followed : this.swept;
    const lens = new Lens(this.angles, [0, 0, 0], 1, 0, 0);
    const { middle, sizes } = boundsOf(points.map((point) => lens.project(point)));
    this.centre = placed(lens.inverse(), middle);
    this.sizes = sizes;
    this.zoom = 1;
  }

  lens(geoms, width, height) {
    const scale = this.zoom * FILL * Math.min(width / this.sizes[0], height / this.sizes[1]);
    const centre = this.follows ? moved(this.centre, meanOf(subjectOf(geoms)), 1) : this.centre;
    return new Lens(this.angles, centre, scale, width, height);
  }
}
