//! How each estimator is drawn, in the palette of Okabe and Ito, which colour-blind readers can tell apart.

use plotters::style::RGBColor;

pub const INK: RGBColor = RGBColor(0, 0, 0);
pub const GREY: RGBColor = RGBColor(120, 120, 120);
pub const PALE: RGBColor = RGBColor(218, 218, 218);
const VERMILION: RGBColor = RGBColor(213, 94, 0);
const ORANGE: RGBColor = RGBColor(230, 159, 0);
const BLUE: RGBColor = RGBColor(0, 114, 178);
const GREEN: RGBColor = RGBColor(0, 158, 115);
const PURPLE: RGBColor = RGBColor(204, 121, 167);
const SKY: RGBColor = RGBColor(86, 180, 233);

#[derive(Clone, Copy, Debug)]
pub struct Pen {
    pub color: RGBColor,
    pub width: u32,
    pub is_dashed: bool,
}

impl Pen {
    /// For what is no estimator's.
    pub const GUIDE: Self = Self { color: GREY, width: 2, is_dashed: true };

    pub fn solid(color: RGBColor, width: u32) -> Self {
        Self { color, width, is_dashed: false }
    }

    /// The palette has too few colours, so an estimator's near relative gets its colour with dashes.
    pub fn of(estimator: &str) -> Self {
        let color = match estimator {
            "crisp" | "crisp-difference" => VERMILION,
            "pathwise" | "bundled" => ORANGE,
            "score" | "textbook" => BLUE,
            "difference" | "least-squares" => GREEN,
            "corrected" => PURPLE,
            "crossing" => SKY,
            "auto" => INK,
            _ => GREY,
        };
        Self {
            color,
            width: 4,
            is_dashed: ["crisp-difference", "bundled", "textbook", "least-squares"].contains(&estimator),
        }
    }

    pub fn thin(self) -> Self {
        Self::solid(self.color, 1)
    }
}
