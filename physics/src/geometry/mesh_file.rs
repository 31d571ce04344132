//! The vertices and triangles of OBJ, STL and MSH files.
//!
//! Gradients follow the file's vertices one by one, in `f64`, which rules out the libraries: `tobj` and `mesh-loader`
//! keep only the vertices that faces use, in the order of use; `obj-rs`, `stl_io` and `mesh-loader` round text to
//! `f32`; and `wavefront_obj` refuses a vertex with a fourth number.

use std::array::from_fn;
use std::collections::HashMap;
use std::path::Path;
use std::str::SplitAsciiWhitespace;

use super::Vector;
use crate::source::{self, ReadError};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Triangle {
    pub corners: [usize; 3],
    /// In the fan of a concave polygon, it runs the other way, and takes away what the others cover in excess.
    pub is_backward: bool,
}

impl Triangle {
    pub fn new(corners: [usize; 3]) -> Self {
        Self { corners, is_backward: false }
    }
}

/// What a file holds. Each corner is one of the vertices.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub vertices: Vec<[f64; 3]>,
    pub triangles: Vec<Triangle>,
    /// Why there are no triangles, though it has faces. Its hull needs none.
    pub face_fault: Option<String>,
}

/// Reads a file. Its `format` is an extension in lower case, and by default the file's own.
pub(crate) fn read(path: &Path, format: Option<&str>) -> Result<Contents, ReadError> {
    let error = |problem: &str| ReadError::new(Some(path), None, problem);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match format.or(extension.to_str()) {
        Some("obj") => obj(path, &source::read_text(path)?),
        Some("stl") => stl(path, source::read_bytes(path)?),
        Some("msh") => msh(&source::read_bytes(path)?)
            .ok_or_else(|| error("is not a whole MSH file: its counts do not match its length or its faces")),
        _ => Err(error("is not a supported mesh file: the name must end in .obj, .stl or .msh")),
    }
}

/// Gives `take` the first word of each line and the others, without comments.
fn each_line(
    path: &Path,
    text: &str,
    take: &mut dyn FnMut(&str, SplitAsciiWhitespace<'_>) -> Result<(), String>,
) -> Result<(), ReadError> {
    source::lines(text).enumerate().try_for_each(|(index, line)| {
        let mut words = line.split('#').next().unwrap_or_default().split_ascii_whitespace();
        take(words.next().unwrap_or_default(), words)
            .map_err(|problem| ReadError::new(Some(path), Some(index + 1), problem))
    })
}

fn vertex(keyword: &str, mut words: SplitAsciiWhitespace<'_>) -> Result<[f64; 3], String> {
    let mut number = || words.next().ok_or_else(|| format!("`{keyword}` needs 3 numbers")).and_then(source::number);
    Ok([number()?, number()?, number()?])
}

/// As in MuJoCo, all the vertices count, and the faces of the first object or group that has any.
fn obj(path: &Path, text: &str) -> Result<Contents, ReadError> {
    let mut contents = Contents::default();
    let mut corners = Vec::new();
    let mut ends = vec![0];
    let mut is_first = true;
    each_line(path, text, &mut |keyword, words| {
        match keyword {
            "v" => contents.vertices.push(vertex(keyword, words)?),
            "o" | "g" => is_first &= corners.is_empty(),
            "f" if is_first => {
                for word in words {
                    // Vertices count from 1, or backwards from the last so far.
                    let corner = match word.split('/').next().unwrap_or_default().parse::<isize>() {
                        Ok(number @ 1..) => Some(number.unsigned_abs() - 1),
                        Ok(number @ ..=-1) => contents.vertices.len().checked_add_signed(number),
                        _ => None,
                    };
                    match corner {
                        Some(corner) => corners.push(corner),
                        None => contents.face_fault = Some(format!("has a face with {:?}", source::shortened(word))),
                    }
                }
                ends.push(corners.len());
            }
            _ => {}
        }
        Ok(())
    })?;
    let count = contents.vertices.len();
    if let Some(corner) = corners.iter().find(|&&corner| corner >= count) {
        contents.face_fault = Some(format!("has a face with the vertex {}, but only {count} vertices", corner + 1));
    }
    if contents.face_fault.is_none() {
        ends.windows(2).for_each(|run| contents.add_polygon(&corners[run[0]..run[1]]));
    }
    Ok(contents)
}

impl Contents {
    /// Cuts a polygon into a fan. That of a quadrilateral, which may be bent, takes the shorter diagonal.
    fn add_polygon(&mut self, corners: &[usize]) {
        let count = corners.len();
        let point = |index: usize| Vector::from(self.vertices[corners[index % count]]);
        let hub = usize::from(count == 4 && (point(1) - point(3)).norm() <= (point(0) - point(2)).norm());
        let blades = hub + 1..(hub + count).saturating_sub(1);
        let area = |blade: usize| (point(blade) - point(hub)).cross(&(point(blade + 1) - point(hub)));
        let whole: Vector = blades.clone().map(area).sum();
        self.triangles.extend(blades.map(|blade| Triangle {
            corners: [hub, blade, blade + 1].map(|index| corners[index % count]),
            is_backward: count > 4 && area(blade).dot(&whole) < 0.0,
        }));
    }
}

fn stl(path: &Path, bytes: Vec<u8>) -> Result<Contents, ReadError> {
    // A binary file may begin with "solid" too, so its length decides.
    let listed = binary_stl(&bytes).map_or_else(|| ascii_stl(path, bytes), Ok)?;
    let mut vertices = Vec::new();
    let mut numbers = HashMap::with_capacity(listed.len() / 4);
    let mut number = |vertex: &[f64; 3]| {
        // Adding zero turns −0 into 0.
        *numbers.entry(vertex.map(|x| (x + 0.0).to_bits())).or_insert_with(|| {
            vertices.push(*vertex);
            vertices.len() - 1
        })
    };
    let corners: Vec<usize> = listed.iter().map(&mut number).collect();
    Ok(Contents {
        vertices,
        triangles: corners.as_chunks().0.iter().copied().map(Triangle::new).collect(),
        face_fault: None,
    })
}

fn ascii_stl(path: &Path, bytes: Vec<u8>) -> Result<Vec<[f64; 3]>, ReadError> {
    let text = mollifier_text::decode(bytes).to_ascii_lowercase();
    if !(text.trim_start().starts_with("solid") && text.contains("endsolid")) {
        let problem = "is not a whole STL file: its length does not match the triangle count of a binary one, and \
                       it does not run from `solid` to `endsolid`";
        return Err(ReadError::new(Some(path), None, problem));
    }
    let mut vertices = Vec::new();
    each_line(path, &text, &mut |keyword, words| {
        if keyword == "vertex" {
            vertices.push(vertex(keyword, words)?);
        }
        Ok(())
    })?;
    Ok(vertices)
}

fn binary_vertex(bytes: &[u8; 12]) -> [f64; 3] {
    from_fn(|axis| f32::from_le_bytes(bytes.as_chunks().0[axis]).into())
}

/// After 80 bytes of header and a count, each triangle has a normal, three vertices and two spare bytes.
fn binary_stl(bytes: &[u8]) -> Option<Vec<[f64; 3]>> {
    let (count, rest) = bytes.get(80..)?.split_first_chunk()?;
    let (triangles, spare) = rest.as_chunks::<50>();
    (spare.is_empty() && triangles.len() as u64 == u64::from(u32::from_le_bytes(*count)))
        .then(|| triangles.iter().flat_map(|triangle| triangle[12..48].as_chunks().0).map(binary_vertex).collect())
}

/// MuJoCo's own format: the counts of vertices, normals, texture coordinates and faces, and then each of those lists.
fn msh(bytes: &[u8]) -> Option<Contents> {
    let whole = |bytes: &[u8], index: usize| u64::from(u32::from_le_bytes(bytes.as_chunks().0[index]));
    let (counts, rest) = bytes.split_at_checked(16)?;
    let [vertices, normals, coordinates, faces] = from_fn(|index| whole(counts, index));
    (rest.len() as u64 == 12 * (vertices + normals + faces) + 8 * coordinates).then_some(())?;
    let triangle = |bytes: &[u8; 12]| {
        let corners = from_fn(|index| whole(bytes, index) as usize);
        corners.iter().all(|&corner| corner < vertices as usize).then(|| Triangle::new(corners))
    };
    Some(Contents {
        vertices: rest[..12 * vertices as usize].as_chunks().0.iter().map(binary_vertex).collect(),
        triangles: rest[rest.len() - 12 * faces as usize..]
            .as_chunks()
            .0
            .iter()
            .map(triangle)
            .collect::<Option<_>>()?,
        face_fault: None,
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
        assert!(fault("a.ply", OBJ.as_bytes()).contains(".obj, .stl or .msh"));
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
                    let solid = mesh.solid();
                    assert!(solid.moments.iter().chain([&solid.volume]).all(|x| x.is_finite() && *x > 0.0), "{mesh:?}");
                    accepted += 1;
                }
            }
        }
        assert!((100..1_100).contains(&accepted), "{accepted}");
    }
}
