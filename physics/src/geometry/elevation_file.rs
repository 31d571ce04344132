//! The heights in a PNG image, or in MuJoCo's binary format.
//!
//! The crate `png` would add five others to every user's build, for a decoder of which this needs one channel.

use std::path::Path;

use super::height_field::MAX_POINTS;
use crate::source::{self, ReadError};

/// Heights by rows, the first at +y.
#[derive(Debug, PartialEq)]
pub(crate) struct Elevation {
    pub rows: usize,
    pub columns: usize,
    pub heights: Vec<f64>,
}

/// Reads a file, which is an image if `is_png` says so, or else if its extension does.
pub(crate) fn read(path: &Path, is_png: Option<bool>) -> Result<Elevation, ReadError> {
    let bytes = source::read_bytes(path)?;
    let is_png = is_png.unwrap_or_else(|| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("png")));
    let found = if is_png { png(&bytes) } else { binary(&bytes) };
    found.ok_or_else(|| {
        let kind = if is_png { "PNG image" } else { "height field in MuJoCo's binary format" };
        ReadError::new(Some(path), None, format_args!("is not a whole {kind} of at most {MAX_POINTS} points"))
    })
}

fn points(rows: usize, columns: usize) -> Option<usize> {
    rows.checked_mul(columns).filter(|points| (1..=MAX_POINTS).contains(points))
}

/// The counts of rows and columns, and then the heights from −y.
fn binary(bytes: &[u8]) -> Option<Elevation> {
    let ([rows, columns, heights @ ..], []) = bytes.as_chunks() else { return None };
    let [rows, columns] = [rows, columns].map(|count| u32::from_le_bytes(*count) as usize);
    (heights.len() == points(rows, columns)?).then_some(())?;
    let heights = heights.rchunks(columns).flatten().map(|height| f32::from_le_bytes(*height).into()).collect();
    Some(Elevation { rows, columns, heights })
}

/// The first column and row of each pass of an interlaced image, and its steps along both.
const PASSES: [[usize; 4]; 7] =
    [[0, 0, 8, 8], [4, 0, 8, 8], [0, 4, 4, 8], [2, 0, 4, 4], [0, 2, 2, 4], [1, 0, 2, 2], [0, 1, 1, 2]];

/// As in MuJoCo, a height is the first 8 bits of a pixel's grey or red.
fn png(bytes: &[u8]) -> Option<Elevation> {
    let mut rest = bytes.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
    let mut header: &[u8] = &[];
    let mut palette: &[u8] = &[];
    let mut packed = Vec::new();
    while let Some((length, chunk)) = rest.split_first_chunk() {
        let (kind, chunk) = chunk.split_first_chunk()?;
        let (data, after) = chunk.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        match kind {
            b"IHDR" => header = data,
            b"PLTE" => palette = data,
            b"IDAT" => packed.extend(data),
            b"IEND" => break,
            _ => {}
        }
        // The checksum is passed over: the pixels have one of their own.
        rest = after.get(4..)?;
    }
    let (size, &[depth, colour, 0, 0, interlacing @ (0 | 1)]) = header.split_at_checked(8)? else { return None };
    let [columns, rows] = [0, 1].map(|index| u32::from_be_bytes(size.as_chunks().0[index]) as usize);
    let channels = match (colour, depth) {
        (0, 1 | 2 | 4 | 8 | 16) | (3, 1 | 2 | 4 | 8) => 1,
        (4, 8 | 16) => 2,
        (2, 8 | 16) => 3,
        (6, 8 | 16) => 4,
        _ => return None,
    };
    let bits = channels * usize::from(depth);
    let mut heights = vec![0.0; points(rows, columns)?];
    // A pixel takes at most 8 bytes, and a line of at least one pixel takes one more.
    let mut data = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, 9 * heights.len()).ok()?;
    let mut rest = &mut data[..];
    for &[left, top, across, down] in if interlacing == 1 { &PASSES[..] } else { &[[0, 0, 1, 1]] } {
        let length = ((left..columns).step_by(across).len() * bits).div_ceil(8);
        let mut above = &vec![0; length][..];
        for row in (top..rows).step_by(down).filter(|_| length > 0) {
            let (&mut filter, line) = rest.split_off_mut(..=length)?.split_first_mut()?;
            unfilter(filter, line, above, bits.div_ceil(8))?;
            for (pixel, column) in (left..columns).step_by(across).enumerate() {
                let value = (line[pixel * bits / 8] << (pixel * bits % 8)) >> 8u8.saturating_sub(depth);
                let red = if colour == 3 { *palette.get(3 * usize::from(value))? } else { value };
                heights[row * columns + column] = red.into();
            }
            above = line;
        }
    }
    Some(Elevation { rows, columns, heights })
}

/// Adds to each byte of a line what the filter predicts from the bytes a pixel to the left and above.
fn unfilter(filter: u8, line: &mut [u8], above: &[u8], stride: usize) -> Option<()> {
    for index in 0..line.len() {
        let before = |bytes: &[u8]| index.checked_sub(stride).map_or(0, |left| i16::from(bytes[left]));
        let neighbours @ [left, up, corner] = [before(line), above[index].into(), before(above)];
        let prediction = match filter {
            0 => 0,
            1 => left,
            2 => up,
            3 => (left + up) / 2,
            4 => neighbours.into_iter().min_by_key(|known| (left + up - corner - known).abs())?,
            _ => return None,
        };
        line[index] = line[index].wrapping_add(prediction as u8);
    }
    Some(())
}
