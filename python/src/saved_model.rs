//! A rigid-body model as a pickle holds it: whole, with its meshes and edits, and without its files.

use std::mem;
use std::sync::Arc;

use mollifier::rigid::{self, Description, Geom, HeightField, Kind, Mesh, RigidError, Shape};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::rigid::Model;

/// A description with each mesh and height field once, so that geoms which shared one still do.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedDescription {
    /// It has a plane in the place of each asset.
    rest: Description,
    assets: Vec<Asset>,
    /// For each geom, the number of its asset.
    uses: Vec<Option<usize>>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Asset {
    Mesh(#[serde(serialize_with = "write_mesh", deserialize_with = "read_mesh")] Arc<Mesh>),
    HeightField(#[serde(serialize_with = "write_field", deserialize_with = "read_field")] Arc<HeightField>),
}

fn write_mesh<S: Serializer>(mesh: &Mesh, serializer: S) -> Result<S::Ok, S::Error> {
    mesh.serialize(serializer)
}

fn read_mesh<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Mesh>, D::Error> {
    Mesh::deserialize(deserializer).map(Arc::new)
}

fn write_field<S: Serializer>(field: &HeightField, serializer: S) -> Result<S::Ok, S::Error> {
    field.serialize(serializer)
}

fn read_field<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<HeightField>, D::Error> {
    HeightField::deserialize(deserializer).map(Arc::new)
}

impl Asset {
    /// Takes the asset out of a geom, if it has one.
    fn take(geom: &mut Geom) -> Option<Self> {
        match mem::replace(&mut geom.shape, Shape::Plane) {
            Shape::Mesh(mesh) => Some(Self::Mesh(mesh)),
            Shape::HeightField(field) => Some(Self::HeightField(field)),
            plain => {
                geom.shape = plain;
                None
            }
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mesh(one), Self::Mesh(other)) => Arc::ptr_eq(one, other),
            (Self::HeightField(one), Self::HeightField(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    fn shape(&self) -> Shape {
        match self {
            Self::Mesh(mesh) => Shape::Mesh(mesh.clone()),
            Self::HeightField(field) => Shape::HeightField(field.clone()),
        }
    }
}

fn geoms(description: &mut Description) -> impl Iterator<Item = &mut Geom> {
    description.bodies.iter_mut().flat_map(|body| &mut body.geoms)
}

impl SavedDescription {
    pub fn new(description: &Description) -> Self {
        let mut rest = description.clone();
        let mut assets = Vec::<Asset>::new();
        let mut number = |asset: Asset| {
            assets.iter().position(|known| known.is(&asset)).unwrap_or_else(|| {
                assets.push(asset);
                assets.len() - 1
            })
        };
        let uses = geoms(&mut rest).map(|geom| Asset::take(geom).map(&mut number)).collect();
        Self { rest, assets, uses }
    }

    pub fn description(&self) -> Description {
        let mut description = self.rest.clone();
        for (geom, number) in geoms(&mut description).zip(&self.uses) {
            if let Some(number) = *number {
                geom.shape = self.assets[number].shape();
            }
        }
        description
    }
}

/// A model's parameters of each kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedNumbers(Vec<Vec<f64>>);

impl SavedNumbers {
    pub fn new(model: &rigid::Model) -> Self {
        Self(Kind::ALL.iter().map(|&kind| model.numbers(kind).to_vec()).collect())
    }

    fn restore(&self, model: &mut rigid::Model) -> Result<(), RigidError> {
        for (&kind, saved) in Kind::ALL.iter().zip(&self.0) {
            for (index, entry) in saved.chunks(kind.width).enumerate() {
                if model.numbers(kind).chunks(kind.width).nth(index) != Some(entry) {
                    model.set(kind, index, entry)?;
                }
            }
        }
        Ok(())
    }
}

/// Parameters that were set after compiling are not in the description, and must not change how soft constraints are.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedModel {
    description: SavedDescription,
    weighed: Option<SavedNumbers>,
    numbers: SavedNumbers,
}

impl From<Model> for SavedModel {
    fn from(Model { inner, weighed }: Model) -> Self {
        Self {
            description: SavedDescription::new(inner.description()),
            weighed: weighed.map(Arc::unwrap_or_clone),
            numbers: SavedNumbers::new(&inner),
        }
    }
}

impl TryFrom<SavedModel> for Model {
    type Error = RigidError;

    fn try_from(saved: SavedModel) -> Result<Self, RigidError> {
        let mut model = rigid::Model::new(saved.description.description())?;
        if let Some(weighed) = &saved.weighed {
            weighed.restore(&mut model)?;
            model.recompute_weights()?;
        }
        saved.numbers.restore(&mut model)?;
        Ok(Self { inner: Arc::new(model), weighed: saved.weighed.map(Arc::new) })
    }
}
