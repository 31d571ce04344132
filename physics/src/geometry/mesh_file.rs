//! The vertices of OBJ and STL files. Faces do not matter to a convex hull.

use std::array::from_fn;
use std::collections::HashSet;
use std::path::Path;

use crate::source::{self, ReadError};

/// The vertices of a file, whose extension gives its format.
pub(super) fn vertices(path: &Path) -> Result<Vec<[f64; 3]>, ReadError> {
    let fail = |problem: &str| Err(ReadError::new(Some(path), None, problem));
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("obj") => listed(path, &source::decode(&source::read(path)?), "v"),
        Some("stl") => {
            let bytes = source::read(path)?;
            // A binary file may begin with "solid" too, so its length decides.
            let mut vertices = match binary_stl(&bytes) {
                Some(vertices) => vertices,
                None => {
                    let text = source::decode(&bytes).to_ascii_lowercase();
                    if !(text.trim_start().starts_with("solid") && text.contains("endsolid")) {
                        return fail(
                            "is not a whole STL file: its length does not match the triangle count of a binary \
                             one, and it does not run from `solid` to `endsolid`",
                        );
                    }
                    listed(path, &text, "vertex")?
                }
            };
            let mut seen = HashSet::new();
            // Adding zero turns −0 into 0.
            vertices.retain(|vertex| seen.insert(vertex.map(|x| (x + 0.0).to_bits())));
            Ok(vertices)
        }
        _ => fail("is not a supported mesh file: the name must end in .obj or .stl"),
    }
}

/// The three numbers after `keyword` on each line that starts with it.
fn listed(path: &Path, text: &str, keyword: &str) -> Result<Vec<[f64; 3]>, ReadError> {
    let mut vertices = Vec::new();
    for (index, line) in source::lines(text).enumerate() {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        if words.next() == Some(keyword) {
            let mut number = || {
                let word = words.next().ok_or_else(|| format!("`{keyword}` needs 3 numbers"));
                word.and_then(source::number).map_err(|problem| ReadError::new(Some(path), Some(index + 1), problem))
            };
            vertices.push([number()?, number()?, number()?]);
        }
    }
    Ok(vertices)
}

/// After 80 bytes of header and a count, each triangle has a normal, three vertices and two spare bytes.
fn binary_stl(bytes: &[u8]) -> Option<Vec<[f64; 3]>> {
    let (count, rest) = bytes.get(80..)?.split_first_chunk()?;
    let (triangles, spare) = rest.as_chunks::<50>();
    (spare.is_empty() && triangles.len() as u64 == u64::from(u32::from_le_bytes(*count))).then(|| {
        let vertex = |bytes: &[u8; 12]| from_fn(|axis| f32::from_le_bytes(bytes.as_chunks().0[axis]).into());
        triangles.iter().flat_map(|triangle| triangle[12..48].as_chunks().0).map(vertex).collect()
    })
}
