//! Meshes and height fields.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Result;
use super::defaults::Defaults;
use super::element::{Attribute, Element};
use super::locate::invalid;
use super::settings::Compiler;
use crate::geometry::{HeightField, Mesh, Shape};

/// The most mesh vertices and grid points of a whole model.
const MAX_POINTS: usize = 10_000_000;

/// A mesh as its class and its element leave it.
#[derive(Clone)]
pub(super) struct MeshRecord {
    scale: [f64; 3],
}

impl Default for MeshRecord {
    fn default() -> Self {
        Self { scale: [1.0; 3] }
    }
}

impl MeshRecord {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &Element, others: &[&str]) {
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "scale" => attribute.set_all(&mut self.scale)?,
                "inertia" => attribute.keyword(&[("convex", ())])?,
                // The hull does not depend on these.
                "face" | "normal" | "texcoord" | "facetexcoord" | "smoothnormal" | "content_type" => {}
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    fn mesh(&self, element: &Element, compiler: &Compiler, folder: &Path) -> Result<Mesh> {
        let mut record = self.clone();
        record.apply(element, &["name", "class", "file", "vertex"]);
        match (element.get("file"), element.get("vertex")) {
            (Some(file), None) => {
                let path = compiler.asset_path(element, file.text, folder);
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let name = element.get("name").map_or(&*stem, |name| name.text);
                Mesh::load(name, &path, record.scale).map_err(|error| file.error(format_args!("is invalid: {error}")))
            }
            (None, Some(vertex)) => {
                let (name, numbers) = (element.required("name")?.text, vertex.numbers()?);
                let (vertices, []) = numbers.as_chunks() else {
                    return Err(vertex.error(format_args!("must hold 3 numbers a vertex, but holds {}", numbers.len())));
                };
                Mesh::scaled(name.into(), vertices, record.scale)
                    .map_err(|error| invalid(element, &error.field, &error))
            }
            _ => Err(element.error("needs either `file` or `vertex`")),
        }
    }
}

/// Shapes by their kind and name.
pub(super) struct Assets(HashMap<(&'static str, String), Shape>);

impl Assets {
    /// The main file is in `folder`.
    pub fn read<'a>(
        sections: impl Iterator<Item = &'a Element>,
        defaults: &Defaults<'_>,
        compiler: &Compiler,
        folder: &Path,
    ) -> Result<Self> {
        let (mut shapes, mut points) = (HashMap::new(), 0);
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
                        let Some(field) = element.notes.keep(height_field(element)) else { continue };
                        points += field.points();
                        (element.required("name")?.text.to_owned(), Shape::HeightField(Arc::new(field)))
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
        Ok(Self(shapes))
    }

    pub fn shape(&self, kind: &'static str, name: Attribute<'_>) -> Result<Shape> {
        match self.0.get(&(kind, name.text.to_owned())) {
            Some(shape) => Ok(shape.clone()),
            None if name.notes().is_clean() => Err(name.unknown(kind)),
            // The asset is likely to be in what was refused, and the model will not be used.
            None => Ok(Shape::Plane),
        }
    }
}

fn height_field(element: &Element) -> Result<HeightField> {
    element.allow(&["name", "nrow", "ncol", "size", "elevation"]);
    element.childless();
    let (rows, columns) = (element.required("nrow")?.integer()?, element.required("ncol")?.integer()?);
    let elevation = element.get("elevation").map_or(Ok(Vec::new()), Attribute::numbers)?;
    HeightField::new(rows, columns, element.required("size")?.array()?, &elevation)
        .map_err(|error| invalid(element, &error.field, &error))
}
