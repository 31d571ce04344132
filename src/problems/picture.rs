//! What happens in a problem at one point, as plain data to draw.

/// A view of a simulation in a plane: what stands still, and the way that each moving thing went.
///
/// ```
/// use mollifier::{Picture, Problem, Shape, Trail};
///
/// let problem = Problem::new("slide", |x: &[f64]| (x[0] - 1.0).abs(), &[0.0], 0.1).with_picture(|x| {
///     let mut picture = Picture::new("distance (m)", "height (m)");
///     picture.shapes.push(Shape::Target([1.0, 0.0]));
///     picture.trails.push(Trail::new(vec![[0.0, 0.0], [x[0], 0.0]], 0.05));
///     Ok(picture)
/// });
/// assert_eq!(problem.picture(&[0.7])?.unwrap().trails[0].points[1], [0.7, 0.0]);
/// # Ok::<(), mollifier::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Picture {
    /// The labels of the horizontal and the vertical axis, which have the same scale.
    pub labels: [String; 2],
    /// What stands still.
    pub shapes: Vec<Shape>,
    /// What moves.
    pub trails: Vec<Trail>,
    /// The times of the trails' outlines, in seconds.
    #[doc(hidden)]
    pub moments: Vec<f64>,
}

impl Picture {
    /// An empty picture with these labels on its axes.
    pub fn new(horizontal: impl Into<String>, vertical: impl Into<String>) -> Self {
        Self {
            labels: [horizontal.into(), vertical.into()],
            shapes: Vec::new(),
            trails: Vec::new(),
            moments: Vec::new(),
        }
    }
}

/// Something that stands still in a [`Picture`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// An obstacle with this centre and radius.
    Disc([f64; 2], f64),
    /// An obstacle with these corners.
    Polygon(Vec<[f64; 2]>),
    /// A wall or a floor through these points. It may reach far outside the view.
    Line(Vec<[f64; 2]>),
    /// A place to reach.
    Target([f64; 2]),
}

/// The way that something went in a [`Picture`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trail {
    /// Its positions, from the start.
    pub points: Vec<[f64; 2]>,
    /// The radius of the disc that is drawn at its end, or 0 for a dot.
    pub radius: f64,
    /// What it is called in the picture; by default nothing.
    #[doc(hidden)]
    pub name: String,
    /// Whether the loss is about it, which a picture marks; by default not.
    #[doc(hidden)]
    pub is_goal: bool,
    /// For each of the picture's moments, the polygons that it covers. They take the place of the disc.
    #[doc(hidden)]
    pub outlines: Vec<Vec<Vec<[f64; 2]>>>,
}

impl Trail {
    /// The trail through these points, of something with this radius.
    pub fn new(points: Vec<[f64; 2]>, radius: f64) -> Self {
        Self { points, radius, name: String::new(), is_goal: false, outlines: Vec::new() }
    }
}
