//! Text, strokes, markers and regions as SVG.

use crate::chart::{Paint, Point, Swatch};
use crate::html::escape;
use crate::style::{Color, Marker, PAPER, Pen};

/// At the width of a small phone, this is 11 pixels.
pub const FONT: f64 = 15.0;
pub const LINE: f64 = 17.0;
/// The width of a mean letter. The reader's font is not known, so this is that of a wide one.
const LETTER: f64 = 0.6 * FONT;
pub const SWATCH: Point = [26.0, 14.0];

pub fn text_width(text: &str) -> f64 {
    let letters = |letter: char| match letter {
        'i' | 'l' | 'j' | 't' | 'f' | 'r' | '.' | ',' | ':' | '-' | '(' | ')' | ' ' => 0.62,
        'm' | 'w' | '≤' | '◆' | 'A'..='Z' => 1.3,
        '\u{2e80}'.. => 1.7,
        _ => 1.05,
    };
    text.chars().map(letters).sum::<f64>() * LETTER
}

/// The text, or as much of it as fits into this width with an ellipsis.
pub fn shortened(text: &str, width: f64) -> String {
    if text_width(text) <= width {
        return text.to_owned();
    }
    let fitting =
        text.char_indices().map(|(end, _)| &text[..end]).take_while(|start| text_width(start) + FONT <= width);
    format!("{}…", fitting.last().unwrap_or_default())
}

/// Text whose middle is at this height. The `anchor` is SVG's.
pub fn text([x, y]: Point, anchor: &str, more: &str, text: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" dy=\".35em\" text-anchor=\"{anchor}\"{more}>{}</text>\n", escape(text))
}

fn pen_attributes(Pen { color, width, dashes, .. }: Pen) -> String {
    let dashes = if dashes.is_empty() { String::new() } else { format!(" stroke-dasharray=\"{dashes}\"") };
    format!(" stroke=\"{color}\" stroke-width=\"{width}\"{dashes}")
}

fn path(data: &str, attributes: &str, hover: &str) -> String {
    match (data, hover) {
        ("", _) => String::new(),
        (_, "") => format!("<path d=\"{data}\"{attributes}/>\n"),
        _ => format!("<path d=\"{data}\"{attributes}><title>{}</title></path>\n", escape(hover)),
    }
}

pub fn stroke(data: &str, pen: Pen) -> String {
    path(data, &format!(" fill=\"none\"{}", pen_attributes(pen)), "")
}

pub fn marker([x, y]: Point, Pen { color, marker: Marker(shape, is_filled), .. }: Pen, hover: &str) -> String {
    let fill = if is_filled { color } else { PAPER };
    path(&format!("M{x:.1} {y:.1}{shape}"), &format!(" fill=\"{fill}\" stroke=\"{color}\" stroke-width=\"1.5\""), hover)
}

pub fn region(data: &str, Paint { color, opacity, edge }: Paint, hover: &str) -> String {
    let edge = edge.map(pen_attributes).unwrap_or_default();
    path(data, &format!(" fill=\"{color}\" fill-opacity=\"{opacity:.2}\"{edge}"), hover)
}

pub fn tiles(data: &str, color: Color, hover: &str) -> String {
    path(data, &format!(" fill=\"{color}\" shape-rendering=\"crispEdges\""), hover)
}

/// A swatch whose left end is at this point.
pub fn swatch([x, y]: Point, swatch: Swatch) -> String {
    let [width, height] = SWATCH;
    let line = |pen: Pen| stroke(&format!("M{x} {y}h{width}"), pen);
    let point = |pen: Pen| marker([x + width / 2.0, y], pen, "");
    match swatch {
        Swatch::Line(pen) => line(pen),
        Swatch::Marker(pen) => point(pen),
        Swatch::Both(pen) => line(pen) + &point(pen),
        Swatch::Area(paint) => {
            let data = format!("M{} {}h{}v{}H{0}z", x + 1.0, y + 1.0 - height / 2.0, width - 2.0, height - 2.0);
            region(&data, paint, "")
        }
    }
}
