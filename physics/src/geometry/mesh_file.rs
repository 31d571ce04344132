//! The vertices of OBJ and STL files. Faces do not matter to a convex hull.
//!
//! Gradients follow the file's vertices one by one, in `f64`, which rules out the libraries: `tobj` and `mesh-loader`
//! keep only the vertices that faces use, in the order of use; `obj-rs`, `stl_io` and `mesh-loader` round text to
//! `f32`; and `wavefront_obj` refuses a vertex with a fourth number.

use std::array::from_fn;
use std::collections::HashSet;
use std::path::Path;

use crate::source::{self, ReadError};

/// The vertices of a file, whose extension gives its format.
pub(super) fn vertices(path: &Path) -> Result<Vec<[f64; 3]>, ReadError> {
    let fail = |problem: &str| Err(ReadError::new(Some(path), None, problem));
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("obj") => listed(path, &source::read_text(path)?, "v"),
        Some("stl") => {
            let bytes = mollifier_text::read_bytes(path, source::MAX_BYTES as u64)
                .map_err(|problem| ReadError::new(Some(path), None, problem))?;
            // A binary file may begin with "solid" too, so its length decides.
            let mut vertices = match binary_stl(&bytes) {
                Some(vertices) => vertices,
                None => {
                    let text = mollifier_text::decode(bytes).to_ascii_lowercase();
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

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Random;

    use super::ReadError;
    use crate::geometry::Mesh;

    const CORNERS: [[f64; 3]; 4] = [[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.5, 0.0, 0.0], [0.0, 0.0, 2.0]];
    const TRIANGLES: [[usize; 3]; 4] = [[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]];
    const OBJ: &str =
        "# a tip\nmtllib lost.mtl\nv 0 0 0\nv 0 1 0 1\n\nvn 1 1 1\n v\t5E-1 0 0 # x\nv 0 0 +2. 1 0 0\nf 1 2 3\n";

    fn ascii_stl() -> String {
        let facet = |triangle: [usize; 3]| {
            let vertices = triangle.map(|corner| CORNERS[corner]).map(|[x, y, z]| format!("  vertex {x:e} {y} {z}\n"));
            format!("facet normal 0 0 0\n outer loop\n{} endloop\nendfacet\n", vertices.concat())
        };
        format!("solid tip\n{}endsolid tip\n", TRIANGLES.map(facet).concat())
    }

    fn binary_stl() -> Vec<u8> {
        let mut bytes = [format!("{:80}", "solid, though binary").as_bytes(), &4u32.to_le_bytes()].concat();
        for triangle in TRIANGLES {
            bytes.extend([0; 12]);
            bytes.extend(triangle.iter().flat_map(|&corner| CORNERS[corner]).flat_map(|x| (x as f32).to_le_bytes()));
            bytes.extend([0; 2]);
        }
        bytes
    }

    fn load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Mesh, ReadError> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Mesh::load("tip", folder.path().join(name), [1.0; 3])
    }

    #[test]
    fn every_format_gives_the_same_vertices() {
        assert_eq!(load("tip.stl", binary_stl()).unwrap().vertices(), CORNERS);
        for (name, text) in [("é 1.obj", OBJ.into()), ("tip.stl", ascii_stl()), ("TIP.STL", ascii_stl().to_uppercase())]
        {
            for text in [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', "\r"), text] {
                assert_eq!(load(name, text).unwrap().vertices(), CORNERS);
            }
        }
    }

    #[test]
    fn faults_name_the_cause() {
        let fault = |name: &str, bytes: &[u8]| load(name, bytes).unwrap_err().to_string();
        assert!(fault("a.obj", b"v 0 0 0\nv 1 2\n").ends_with("a.obj:2: `v` needs 3 numbers"));
        assert!(fault("a.obj", b"v 0,5 0 0\n").contains("with a point"));
        assert!(fault("a.obj", b"").contains("but number 0"));
        assert!(fault("a.ply", OBJ.as_bytes()).contains(".obj or .stl"));
        assert!(fault("a.stl", &binary_stl()[..234]).contains("not a whole STL file"));
        assert!(fault("a.stl", &ascii_stl().as_bytes()[..300]).contains("not a whole STL file"));
    }

    #[test]
    fn damaged_files_are_refused_or_finite() {
        let mut random = Random::seed_from_u64(1);
        let mut accepted = 0;
        for (name, bytes) in [("a.obj", OBJ.into()), ("a.stl", ascii_stl().into_bytes()), ("a.stl", binary_stl())] {
            for _ in 0..400 {
                let mut damaged = bytes.clone();
                for _ in 0..3 {
                    let byte =
                        if random.random() { random.random() } else { b"e9-\n\x7f\xff"[random.random_range(0..6)] };
                    damaged[random.random_range(0..bytes.len())] = byte;
                }
                if let Ok(mesh) = load(name, damaged) {
                    let solid = mesh.hull().solid;
                    assert!(solid.moments.iter().chain([&solid.volume]).all(|x| x.is_finite() && *x > 0.0), "{mesh:?}");
                    accepted += 1;
                }
            }
        }
        assert!((100..1_100).contains(&accepted), "{accepted}");
    }
}
