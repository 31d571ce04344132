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
        let (checksum, after) = after.split_first_chunk()?;
        // The pixels have a checksum of their own, and no other chunk is read.
        if matches!(kind, b"IHDR" | b"PLTE") && crc(&rest[4..8 + data.len()]) != u32::from_be_bytes(*checksum) {
            return None;
        }
        match kind {
            b"IHDR" => header = data,
            b"PLTE" => palette = data,
            b"IDAT" => packed.extend(data),
            b"IEND" => break,
            _ => {}
        }
        rest = after;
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

/// The CRC-32 of ISO 3309, which ends each chunk.
fn crc(bytes: &[u8]) -> u32 {
    let shift = |sum: u32, _| (sum >> 1) ^ (0xedb8_8320 * (sum & 1));
    !bytes.iter().fold(u32::MAX, |sum, &byte| (0..8).fold(sum ^ u32::from(byte), shift))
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

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Random;

    use super::{Elevation, binary, crc, png};

    /// The pass of each pixel in a tile of an interlaced image, as the PNG specification draws it.
    const TILE: [&[u8; 8]; 8] =
        [b"16462646", b"77777777", b"56565656", b"77777777", b"36463646", b"77777777", b"56565656", b"77777777"];
    /// Each type of colour, with its channels and its depths.
    const KINDS: [(u8, usize, &[usize]); 5] =
        [(0, 1, &[1, 2, 4, 8, 16]), (2, 3, &[8, 16]), (3, 1, &[1, 2, 4, 8]), (4, 2, &[8, 16]), (6, 4, &[8, 16])];

    fn chunk(kind: &[u8; 4], data: &[u8]) -> Vec<u8> {
        let named = [kind, data].concat();
        [&(data.len() as u32).to_be_bytes(), &named[..], &crc(&named).to_be_bytes()].concat()
    }

    fn filtered(filter: u8, line: &[u8], above: &[u8], stride: usize) -> Vec<u8> {
        let at = |bytes: &[u8], index: usize| bytes.get(index).map_or(0, |&byte| i32::from(byte));
        let difference = |index: usize| {
            let before = index.wrapping_sub(stride);
            let [a, b, c] = [at(line, before), at(above, index), at(above, before)];
            let [to_a, to_b, to_c] = [b - c, a - c, a + b - 2 * c].map(i32::abs);
            let b_or_c = if to_b <= to_c { b } else { c };
            let paeth = if to_a <= to_b.min(to_c) { a } else { b_or_c };
            (at(line, index) - [0, a, b, (a + b) / 2, paeth][usize::from(filter)]) as u8
        };
        std::iter::once(filter).chain((0..line.len()).map(difference)).collect()
    }

    /// An image of any kind that the format has, and its heights.
    fn random_image(random: &mut Random) -> (Vec<u8>, Elevation) {
        let (colour, channels, depths) = KINDS[random.random_range(0..KINDS.len())];
        let depth = depths[random.random_range(0..depths.len())];
        let [rows, columns] = [(); 2].map(|()| random.random_range(1..12_usize));
        let is_interlaced: bool = random.random();
        let palette: Vec<u8> = (0..3 << depth.min(8)).map(|_| random.random()).collect();
        let pixels: Vec<Vec<bool>> =
            (0..rows * columns).map(|_| (0..channels * depth).map(|_| random.random()).collect()).collect();
        let number = |bits: &[bool]| bits.iter().fold(0, |sum: u8, &bit| sum << 1 | u8::from(bit));
        let mut data = Vec::new();
        for pass in b'1'..=if is_interlaced { b'7' } else { b'1' } {
            let mut above = Vec::new();
            for row in 0..rows {
                let own = (0..columns).filter(|column| !is_interlaced || TILE[row % 8][column % 8] == pass);
                let bits: Vec<bool> = own.flat_map(|column| pixels[row * columns + column].clone()).collect();
                let line: Vec<u8> = bits.chunks(8).map(|bits| number(bits) << (8 - bits.len())).collect();
                if !line.is_empty() {
                    data.extend(filtered(random.random_range(0..5), &line, &above, (channels * depth).div_ceil(8)));
                    above = line;
                }
            }
        }
        let size = [columns, rows].map(|count| (count as u32).to_be_bytes()).concat();
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(&data, 0);
        let (first, second) = packed.split_at(random.random_range(0..packed.len()));
        let chunks = [
            b"\x89PNG\r\n\x1a\n".to_vec(),
            chunk(b"IHDR", &[&size[..], &[depth as u8, colour, 0, 0, is_interlaced.into()]].concat()),
            chunk(b"tEXt", b"Title\0a hill"),
            if colour == 3 { chunk(b"PLTE", &palette) } else { Vec::new() },
            chunk(b"IDAT", first),
            chunk(b"IDAT", second),
            chunk(b"IEND", &[]),
        ];
        let values = pixels.iter().map(|bits| number(&bits[..depth.min(8)]));
        let heights = values.map(|value| if colour == 3 { palette[3 * usize::from(value)] } else { value }.into());
        (chunks.concat(), Elevation { rows, columns, heights: heights.collect() })
    }

    #[test]
    fn an_image_gives_its_heights_and_a_damaged_one_no_others() {
        // The specification's empty last chunk.
        assert_eq!(crc(b"IEND"), 0xae42_6082);
        let mut random = Random::seed_from_u64(1);
        for _ in 0..200 {
            let (bytes, elevation) = random_image(&mut random);
            assert_eq!(png(&bytes).as_ref(), Some(&elevation));
            for _ in 0..10 {
                let at = random.random_range(0..bytes.len());
                let mut damaged = bytes.clone();
                damaged[at] ^= 1 << random.random_range(0..8);
                assert!([png(&damaged), png(&bytes[..at])].iter().flatten().all(|found| *found == elevation));
            }
        }
    }

    #[test]
    fn a_binary_field_starts_at_its_last_row_and_must_be_whole() {
        let heights = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(f32::to_le_bytes).concat();
        let bytes = [[2, 3].map(u32::to_le_bytes).concat(), heights].concat();
        assert_eq!(binary(&bytes).unwrap().heights, [4.0, 5.0, 6.0, 1.0, 2.0, 3.0]);
        assert!((0..bytes.len()).all(|end| binary(&bytes[..end]).is_none()));
        assert_eq!(binary(&[255; 8]), None);
    }
}
