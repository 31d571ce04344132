//! Colours, and the pen of each estimator. No two share a colour or a marker, so either one tells them apart.

use std::fmt;

/// As `0xRRGGBB`, on a light page and on a dark one. It is printed as the first, which must be unique.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Color(u32, u32);

pub const PAPER: Color = Color(0xffffff, 0x16181c);
pub const INK: Color = Color(0x1a1a1a, 0xe8e8e8);
pub const GREY: Color = Color(0x787878, 0x9a9a9a);
pub const PALE: Color = Color(0xdadadb, 0x3c4047);

/// How many shades a map has.
pub const SHADES: usize = 10;

impl Color {
    /// From 0, which is nearly the paper, to [`SHADES`] less 1.
    pub fn shade(level: usize) -> Self {
        Self(0x010101 * (250 - 11 * level as u32), 0x010101 * (28 + 10 * level as u32))
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

/// The style rules for a dark page. Charts name their light colours, so that they are plain SVG as files too.
pub fn dark_rules() -> String {
    let pens = PENS.iter().map(|(_, color, _)| *color).chain(SPARE_COLORS);
    let colors = [PAPER, GREY, PALE].into_iter().chain(pens).chain((0..SHADES).map(Color::shade));
    let rule = |light: Color, part: &str| format!("[{part}=\"{light}\"] {{ {part}: #{:06x}; }}", light.1);
    let rules: String = colors.map(|color| format!("  {} {}\n", rule(color, "fill"), rule(color, "stroke"))).collect();
    format!("@media (prefers-color-scheme: dark) {{\n{rules}}}\n")
}

/// A path about the origin, and whether it is filled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker(pub &'static str, pub bool);

const CIRCLE: &str = "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z";
const SQUARE: &str = "m-3.5-3.5h7v7h-7z";
const DIAMOND: &str = "m0-5l5 5-5 5-5-5z";
const UP: &str = "m0-5l4.5 8.5h-9z";
const DOWN: &str = "m0 5l4.5-8.5h-9z";
const STAR: &str = "m0-6l1.6 3.9 4.1.3-3.2 2.7 1 4-3.5-2.2-3.5 2.2 1-4-3.2-2.7 4.1-.3z";
const BOW: &str = "m-4.5-4l9 8v-8l-9 8z";
const LEFT: &str = "m-5 0l8.5 4.5v-9z";
const RIGHT: &str = "m5 0l-8.5 4.5v-9z";

/// Near relatives share a shape: the first has it filled, and the second hollow, with a dashed line.
const PENS: [(&str, Color, Marker); 14] = [
    ("crisp", Color(0xd55e00, 0xff8a3d), Marker(SQUARE, true)),
    ("crisp-difference", Color(0x8c2d04, 0xd9a58a), Marker(SQUARE, false)),
    ("pathwise", Color(0xc98a00, 0xf5c542), Marker(UP, true)),
    ("bundled", Color(0x777700, 0xb5b545), Marker(UP, false)),
    ("score", Color(0x0072b2, 0x4da8e8), Marker(CIRCLE, true)),
    ("textbook", Color(0x5d6f99, 0xa3b3d9), Marker(CIRCLE, false)),
    ("difference", Color(0x009e73, 0x2fd0a2), Marker(DIAMOND, true)),
    ("least-squares", Color(0x1b5e20, 0x8fd16a), Marker(DIAMOND, false)),
    ("corrected", Color(0xcc79a7, 0xf0b3d6), Marker(DOWN, true)),
    ("subspace", Color(0x6a3d9a, 0xb083f0), Marker(DOWN, false)),
    ("crossing", Color(0x2aa7d6, 0x9ae4fa), Marker(BOW, true)),
    ("outcomes", Color(0x00696b, 0x3aa6a9), Marker(BOW, false)),
    ("auto", INK, Marker(STAR, true)),
    ("terms", Color(0xd81b60, 0xff5c93), Marker(STAR, false)),
];

/// For a user's own estimators. Three colours and four markers make twelve pens.
const SPARE_COLORS: [Color; 3] = [Color(0x3333dd, 0x8888ff), Color(0xaa00aa, 0xee66ee), Color(0x6b4f2a, 0xc2a070)];
const SPARE_MARKERS: [Marker; 4] = [Marker(LEFT, true), Marker(RIGHT, false), Marker(RIGHT, true), Marker(LEFT, false)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pen {
    pub color: Color,
    pub width: f64,
    /// SVG's `stroke-dasharray`.
    pub dashes: &'static str,
    pub marker: Marker,
}

impl Pen {
    /// For what is no estimator's.
    pub const GUIDE: Self = Self { dashes: "5 4", ..Self::solid(GREY, 1.2) };
    /// Its marker is a cross.
    pub const CROSS: Self = Self { marker: Marker("m-5.5-5.5l11 11m0-11l-11 11", false), ..Self::solid(INK, 2.0) };
    /// Its marker is a speck.
    pub const SPECK: Self = Self { marker: Marker("m-.3-.3h.6v.6h-.6z", true), ..Self::solid(GREY, 1.0) };

    pub const fn solid(color: Color, width: f64) -> Self {
        Self { color, width, dashes: "", marker: Marker(CIRCLE, true) }
    }

    /// The pen of an estimator, which is number `index` in its chart.
    pub fn of(estimator: &str, index: usize) -> Self {
        let spare = (SPARE_COLORS[index % SPARE_COLORS.len()], SPARE_MARKERS[index % SPARE_MARKERS.len()]);
        let known = PENS.iter().find(|(name, ..)| *name == estimator);
        let (color, marker) = known.map_or(spare, |&(_, color, marker)| (color, marker));
        Self { color, width: 1.8, dashes: if marker.1 { "" } else { "6 4" }, marker }
    }

    pub fn thin(self) -> Self {
        Self { width: 0.7, dashes: "", ..self }
    }

    pub fn dotted(self) -> Self {
        Self { width: 1.6, dashes: "1.5 3", ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_estimators_share_a_colour_or_a_marker() {
        let estimators = mollifier::estimators::all();
        let names = estimators.iter().map(|estimator| estimator.name()).chain(["textbook", "my own"]);
        let pens: Vec<Pen> = names.map(|name| Pen::of(name, 0)).collect();
        for (index, pen) in pens.iter().enumerate() {
            assert!(
                pens[..index].iter().all(|other| other.color != pen.color && other.marker != pen.marker),
                "{pen:?}"
            );
        }
    }
}
