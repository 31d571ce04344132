//! Meshes, height fields and materials.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Result;
use super::defaults::Defaults;
use super::element::{Attribute, Element};
use super::locate::invalid;
use super::settings::{Compiler, Frame, frame};
use crate::error::InvalidModel;
use crate::geometry::elevation_file::{self, Elevation};
use crate::geometry::mesh_file::{self, Contents, Triangle};
use crate::geometry::{Filling, HeightField, Mesh, NO_ROTATION, Shape, rescale};
use crate::source::ReadError;

/// The most mesh vertices and grid points of a whole model.
const MAX_POINTS: usize = 10_000_000;

/// A mesh as its class and its element leave it.
#[derive(Clone)]
pub(super) struct MeshRecord {
    scale: [f64; 3],
    /// `None` for the hull.
    filling: Option<Filling>,
}

impl Default for MeshRecord {
    fn default() -> Self {
        Self { scale: [1.0; 3], filling: Some(Filling::Unsigned) }
    }
}

const FILLINGS: [(&str, Option<Filling>); 4] = [
    ("legacy", Some(Filling::Unsigned)),
    ("exact", Some(Filling::Signed)),
    ("convex", None),
    ("shell", Some(Filling::Shell)),
];

const MESH_FORMATS: [(&str, &str); 3] = [("model/obj", "obj"), ("model/stl", "stl"), ("model/vnd.mujoco.msh", "msh")];

impl MeshRecord {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &Element, others: &[&str]) {
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "scale" => attribute.set_all(&mut self.scale)?,
                "inertia" => self.filling = attribute.keyword(&FILLINGS)?,
                "maxhullvert" if attribute.integer::<i32>()? != -1 => {
                    attribute.warn("is ignored: a mesh collides as its whole hull, which holds MuJoCo's coarser one");
                }
                // A mesh reads these itself, so they stand in a class.
                "face" | "content_type" => attribute.warn("is ignored in a class, where MuJoCo refuses it"),
                "maxhullvert" | "normal" | "texcoord" | "facetexcoord" | "smoothnormal" => {}
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    fn mesh(&self, element: &Element, compiler: &Compiler, folder: &Path) -> Result<Mesh> {
        let mut record = self.clone();
        record.apply(element, &["name", "class", "file", "content_type", "vertex", "face", "refpos", "refquat"]);
        let (name, mut contents) = match (element.get("file"), element.get("vertex")) {
            (Some(file), None) => {
                let path = compiler.asset_path(element, file.text, folder);
                let contents = mesh_contents(&path, element.get("content_type"));
                (asset_name(element, &path), contents.map_err(|error| file.error(format_args!("is invalid: {error}")))?)
            }
            (None, Some(vertex)) => {
                let vertices = triples(vertex, "vertex")?;
                (element.required("name")?.text.to_owned(), Contents { vertices, ..Contents::default() })
            }
            _ => return Err(element.error("needs either `file` or `vertex`")),
        };
        let file_fault = element.get("file").zip(contents.face_fault.take()).map(|(file, fault)| file.error(fault));
        let given = element.get("face").map(|face| triangles(face, contents.vertices.len()));
        match given.or(file_fault.map(Err)) {
            Some(Ok(triangles)) => contents.triangles = triangles,
            Some(Err(fault)) => {
                record.do_without_faces(element, fault)?;
                contents.triangles.clear();
            }
            None => {}
        }
        if let Some(frame) = reference_frame(element)? {
            let moved = |vertex: [f64; 3]| frame.inverse_transform_point(&vertex.into()).into();
            contents.vertices.iter_mut().for_each(|vertex| *vertex = moved(*vertex));
        }
        if record.scale.iter().product::<f64>() < 0.0 {
            contents.triangles.iter_mut().for_each(|triangle| triangle.corners.reverse());
        }
        let located = |error: InvalidModel| match element.get("file") {
            Some(file) if error.field == "vertices" => file.error(format_args!("is invalid: {}: {error}", file.text)),
            _ => invalid(element, &error.field, &error),
        };
        rescale(&mut contents.vertices, record.scale).map_err(located)?;
        let mut mesh = Mesh::weighed(name, contents.vertices, &contents.triangles, record.filling).map_err(located)?;
        if let Err(fault) = mesh.check_weight() {
            record.do_without_faces(element, located(fault))?;
            mesh.weigh_as_hull();
        }
        Ok(mesh)
    }

    /// Warns that the hull is weighed because of a `fault` in the faces. That is an error if the file asks for the faces.
    fn do_without_faces(&self, element: &Element, fault: ReadError) -> Result<()> {
        if matches!(self.filling, Some(Filling::Signed | Filling::Shell)) {
            return Err(fault);
        }
        let problem = format!("{}; the mesh is weighed as its hull", fault.problem);
        element.notes.warn(ReadError { problem, ..fault });
        Ok(())
    }
}

/// Reads a mesh file as its `content_type` says, or else as its extension does.
fn mesh_contents(path: &Path, content_type: Option<Attribute<'_>>) -> Result<Contents> {
    let Some(content_type) = content_type else { return mesh_file::read(path, None) };
    let Ok(format) = content_type.keyword(&MESH_FORMATS) else {
        content_type.warn("is unknown, and MuJoCo refuses it: the file's extension decides");
        return mesh_file::read(path, None);
    };
    let has_vertices = |read: &Result<Contents>| read.as_ref().is_ok_and(|contents| !contents.vertices.is_empty());
    let as_declared = mesh_file::read(path, Some(format));
    if !has_vertices(&as_declared)
        && let as_named = mesh_file::read(path, None)
        && has_vertices(&as_named)
    {
        content_type.warn("is not the file's, and MuJoCo refuses it: the file's extension decides");
        return as_named;
    }
    as_declared
}

/// Its `name`, or else that of its file.
fn asset_name(element: &Element, path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    element.get("name").map_or(&*stem, |name| name.text).to_owned()
}

fn triples(attribute: Attribute<'_>, item: &str) -> Result<Vec<[f64; 3]>> {
    let numbers = attribute.numbers()?;
    match numbers.as_chunks() {
        (triples, []) => Ok(triples.to_vec()),
        _ => Err(attribute.error(format_args!("must hold 3 numbers a {item}, but holds {}", numbers.len()))),
    }
}

fn triangles(face: Attribute<'_>, vertices: usize) -> Result<Vec<Triangle>> {
    let faces = triples(face, "face")?;
    let is_vertex = |number: f64| number.fract() == 0.0 && (0.0..vertices as f64).contains(&number);
    match faces.as_flattened().iter().find(|&&number| !is_vertex(number)) {
        Some(number) => Err(face.error(format_args!("holds {number}, but {vertices} vertices are numbered from 0"))),
        None => Ok(faces.iter().map(|corners| Triangle::new(corners.map(|corner| corner as usize))).collect()),
    }
}

/// The frame that becomes the mesh's own, if it is not the one that the vertices are given in.
fn reference_frame(element: &Element) -> Result<Option<Frame>> {
    let position = element.get("refpos").map_or(Ok([0.0; 3]), Attribute::array)?;
    let orientation = element.get("refquat").map_or(Ok(NO_ROTATION), Attribute::array)?;
    if let Some(zero) = element.get("refquat").filter(|_| orientation == [0.0; 4]) {
        return Err(zero.error("does not give a direction"));
    }
    Ok((position != [0.0; 3] || orientation != NO_ROTATION).then(|| frame(position, orientation)))
}

/// The colour that an `rgba` gives. Motion does not depend on it, so one that cannot be read is passed over.
pub(super) fn rgba(attribute: Attribute<'_>) -> Option<[f32; 4]> {
    let mut rgba = [0.5, 0.5, 0.5, 1.0];
    attribute.set_leading(&mut rgba).ok()?;
    Some(rgba.map(|part| part.clamp(0.0, 1.0) as f32))
}

pub(super) struct Assets {
    /// By their kind and name.
    shapes: HashMap<(&'static str, String), Shape>,
    /// The colour of each material that has one.
    materials: HashMap<String, [f32; 4]>,
}

impl Assets {
    /// The main file is in `folder`.
    pub fn read<'a>(
        sections: impl Iterator<Item = &'a Element>,
        defaults: &Defaults<'_>,
        compiler: &Compiler,
        folder: &Path,
    ) -> Result<Self> {
        let mut shapes = HashMap::new();
        let mut points = 0;
        let mut materials = HashMap::new();
        for section in sections {
            section.allow(&[]);
            for element in &section.children {
                let (name, shape) = match element.tag.as_str() {
                    "mesh" => {
                        let record = &defaults.select(element, "class", defaults.main()).mesh;
                        let Some(mesh) = element.notes.keep(record.mesh(element, compiler, folder)) else { continue };
                        points += mesh.vertices().len();
                        (mesh.name().to_owned(), Shape::Mesh(Arc::new(mesh)))
                    }
                    "hfield" => {
                        let Some((name, field)) = element.notes.keep(height_field(element, compiler, folder)) else {
                            continue;
                        };
                        points += field.points();
                        (name, Shape::HeightField(Arc::new(field)))
                    }
                    "material" => {
                        materials.extend(element.get("rgba").and_then(rgba).map(|rgba| (element.name(), rgba)));
                        continue;
                    }
                    _ => {
                        section.other(element);
                        continue;
                    }
                };
                if shapes.insert((shape.kind(), name.clone()), shape).is_some() {
                    return Err(element.error(format_args!("`name` must be unique, but {name:?} is repeated")));
                } else if points > MAX_POINTS {
                    return Err(element.error(format_args!("is over the limit of {MAX_POINTS} points in all assets")));
                }
            }
        }
        Ok(Self { shapes, materials })
    }

    pub fn material(&self, name: &str) -> Option<[f32; 4]> {
        self.materials.get(name).copied()
    }

    pub fn shape(&self, kind: &'static str, name: Attribute<'_>) -> Result<Shape> {
        match self.shapes.get(&(kind, name.text.to_owned())) {
            Some(shape) => Ok(shape.clone()),
            None if name.notes().is_clean() => Err(name.unknown(kind)),
            // The asset is likely to be in what was refused, and the model will not be used.
            None => Ok(Shape::Plane),
        }
    }
}

/// A height field and its name.
fn height_field(element: &Element, compiler: &Compiler, folder: &Path) -> Result<(String, HeightField)> {
    element.allow(&["name", "nrow", "ncol", "size", "elevation", "file", "content_type"]);
    element.childless();
    let (name, elevation) = if let Some(file) = element.get("file") {
        for other in ["nrow", "ncol", "elevation"].into_iter().filter_map(|name| element.get(name)) {
            if !other.is_zero()? {
                return Err(other.error("cannot stand with `file`"));
            }
        }
        let path = compiler.asset_path(element, file.text, folder);
        let formats = [("image/png", true), ("image/vnd.mujoco.hfield", false)];
        let is_png = element.get("content_type").map(|format| format.keyword(&formats)).transpose()?;
        let elevation = elevation_file::read(&path, is_png);
        (asset_name(element, &path), elevation.map_err(|error| file.error(format_args!("is invalid: {error}")))?)
    } else {
        let rows = element.required("nrow")?.integer()?;
        let columns = element.required("ncol")?.integer()?;
        let heights = element.get("elevation").map_or(Ok(Vec::new()), Attribute::numbers)?;
        (element.required("name")?.text.to_owned(), Elevation { rows, columns, heights })
    };
    let field =
        HeightField::new(elevation.rows, elevation.columns, element.required("size")?.array()?, &elevation.heights);
    Ok((name, field.map_err(|error| invalid(element, &error.field, &error))?))
}
