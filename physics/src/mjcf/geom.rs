//! The `geom` and `inertial` elements.

use super::Result;
use super::assets::{Assets, rgba};
use super::element::{Attribute, Element, Unsupported};
use super::settings::{Compiler, ORIENTATIONS, turn_from_z};
use crate::description::{Geom, Inertia};
use crate::geometry::{Directions, Shape, Tensor, Vector, from_wxyz, to_wxyz};

/// A geom as its class and its element leave it.
#[derive(Clone)]
pub(super) struct GeomRecord<'a> {
    /// All but the name and the shape.
    geom: Geom,
    kind: &'static str,
    size: [f64; 3],
    fit_scale: f64,
    material: Option<Attribute<'a>>,
    from_to: Option<Attribute<'a>>,
    mesh: Option<Attribute<'a>>,
    height_field: Option<Attribute<'a>>,
    unsupported: Unsupported<'a>,
}

impl Default for GeomRecord<'_> {
    fn default() -> Self {
        let geom = Geom::new(Shape::Plane);
        Self {
            geom,
            kind: "sphere",
            size: [0.0; 3],
            fit_scale: 1.0,
            material: None,
            from_to: None,
            mesh: None,
            height_field: None,
            unsupported: Unsupported::default(),
        }
    }
}

impl<'a> GeomRecord<'a> {
    /// Takes over the element's attributes, apart from `others`.
    pub fn apply(&mut self, element: &'a Element, others: &[&str], compiler: &Compiler) {
        let geom = &mut self.geom;
        geom.orientation = element.notes.keep(compiler.orientation(element)).flatten().unwrap_or(geom.orientation);
        // MuJoCo's masks are signed.
        let mask =
            |attribute: Attribute<'_>| attribute.integer().or_else(|_| attribute.integer().map(i32::cast_unsigned));
        element.each_attribute(others, &mut |attribute| {
            match attribute.name {
                "type" => self.kind = attribute.keyword(&Shape::KINDS.map(|kind| (kind, kind)))?,
                "size" => attribute.set_leading(&mut self.size)?,
                "pos" => attribute.set_all(&mut geom.position)?,
                "fromto" => self.from_to = element.get("fromto").or(self.from_to),
                "mass" => geom.mass = Some(attribute.array::<1>()?[0]),
                "density" => attribute.set(&mut geom.density)?,
                "contype" => geom.contype = mask(attribute)?,
                "conaffinity" => geom.conaffinity = mask(attribute)?,
                "condim" => geom.condim = attribute.integer()?,
                "priority" => geom.priority = attribute.integer()?,
                "margin" => attribute.set(&mut geom.margin)?,
                "gap" => attribute.set(&mut geom.gap)?,
                "friction" => attribute.set_leading(&mut geom.friction)?,
                "solref" => attribute.set_leading(&mut geom.softness.solref)?,
                "solimp" => attribute.set_leading(&mut geom.softness.solimp)?,
                "mesh" => self.mesh = element.get("mesh"),
                "hfield" => self.height_field = element.get("hfield"),
                "fitscale" => attribute.set(&mut self.fit_scale)?,
                "group" => geom.group = attribute.integer()?,
                "rgba" => geom.rgba = rgba(attribute).or(geom.rgba),
                "material" => self.material = element.get("material"),
                "adhesion" | "surfacevel" => self.unsupported.unless_zero(attribute)?,
                "fluidshape" => self.unsupported.set_keyword(attribute, &[("none", ())], &mut ()),
                "shellinertia" => geom.is_shell = attribute.truth()?,
                // MuJoCo ignores the first, and the other serves only what is refused.
                "solmix" | "fluidcoef" => {}
                name if ORIENTATIONS.contains(&name) => {}
                _ => attribute.other(),
            }
            Ok(())
        });
        element.childless();
    }

    /// The geom of an element that starts from this record.
    pub fn geom(&self, element: &'a Element, compiler: &Compiler, assets: &Assets) -> Result<Geom> {
        let mut record = self.clone();
        record.apply(element, &["name", "class"], compiler);
        record.unsupported.refuse();
        if let Some(from_to) = record.from_to {
            record.stretch(from_to)?;
        }
        record.fit(compiler, assets)?;
        let shape = record.shape(element, assets)?;
        let is_heavy = compiler.heavy_groups.contains(&f64::from(record.geom.group));
        let mass = if is_heavy { record.geom.mass } else { Some(0.0) };
        let rgba = record.geom.rgba.or_else(|| assets.material(record.material?.text));
        Ok(Geom { name: element.name(), shape, mass, rgba, ..record.geom })
    }

    /// Sets the pose and the length from two end points.
    fn stretch(&mut self, from_to: Attribute<'_>) -> Result<()> {
        let (position, orientation, half_length) = between(from_to)?;
        self.size = match self.kind {
            "capsule" | "cylinder" => [self.size[0], half_length, 0.0],
            "box" | "ellipsoid" => [self.size[0], self.size[0], half_length],
            kind => {
                return Err(from_to.error(format_args!("needs a capsule, cylinder, box or ellipsoid, not a {kind}")));
            }
        };
        if self.geom.position != [0.0; 3] {
            return Err(from_to.error("and `pos` both give the position"));
        }
        self.geom.position = position;
        self.geom.orientation = orientation;
        Ok(())
    }

    /// Gives a primitive that names a mesh the size and the frame that MuJoCo fits to it.
    fn fit(&mut self, compiler: &Compiler, assets: &Assets) -> Result<()> {
        let Some(name) = self.mesh.take_if(|_| !matches!(self.kind, "mesh" | "plane" | "hfield")) else {
            return Ok(());
        };
        if let Some(from_to) = self.from_to {
            return Err(from_to.error("cannot stand with `mesh`"));
        }
        let Shape::Mesh(mesh) = assets.shape("mesh", name)? else { return Ok(()) };
        let solid = mesh.solid();
        let (centre, size) = if compiler.fits_bounds {
            let bounds = mesh.bounds_along(solid.orientation);
            let [x, y, z] = bounds.half_sizes.into();
            let size = match self.kind {
                "sphere" => [x.max(y).max(z), 0.0, 0.0],
                "capsule" => [x.max(y), z - x.max(y), 0.0],
                "cylinder" => [x.max(y), z, 0.0],
                _ => [x, y, z],
            };
            (bounds.centre, size)
        } else {
            // The box that has the same moments.
            let [x, y, z] = solid.moments.map(|own| (1.5 * (solid.moments.iter().sum::<f64>() - 2.0 * own)).sqrt());
            let size = match self.kind {
                "sphere" => [(x + y + z) / 3.0, 0.0, 0.0],
                "capsule" => [(x + y) / 2.0, z - (x + y) / 4.0, 0.0],
                "cylinder" => [(x + y) / 2.0, z, 0.0],
                _ => [x, y, z],
            };
            (solid.centre, size)
        };
        self.size = size.map(|length| length * self.fit_scale);
        let frame = from_wxyz(self.geom.orientation);
        self.geom.position = (Vector::from(self.geom.position) + frame * centre).into();
        self.geom.orientation = to_wxyz(frame * solid.orientation);
        Ok(())
    }

    fn shape(&self, element: &Element, assets: &Assets) -> Result<Shape> {
        for (asset, kind) in [(self.mesh, "mesh"), (self.height_field, "hfield")] {
            match asset {
                Some(name) if self.kind != kind => {
                    return Err(name.error(format_args!("is supported only with type=\"{kind}\", not a {}", self.kind)));
                }
                Some(name) => return assets.shape(kind, name),
                None => {}
            }
        }
        let [radius, half_length, _] = self.size;
        Ok(match self.kind {
            "plane" => Shape::Plane,
            "sphere" => Shape::Sphere { radius },
            "capsule" => Shape::Capsule { radius, half_length },
            "ellipsoid" => Shape::Ellipsoid { radii: self.size },
            "cylinder" => Shape::Cylinder { radius, half_length },
            "box" => Shape::Box { half_sizes: self.size },
            kind => return Err(element.error(format_args!("needs the attribute `{kind}`"))),
        })
    }
}

/// The position, the orientation and the half length that a `fromto` gives.
pub(super) fn between(from_to: Attribute<'_>) -> Result<([f64; 3], [f64; 4], f64)> {
    let ends: [f64; 6] = from_to.array()?;
    let [from, to] = [0, 3].map(|first| Vector::from_fn(|axis, _| ends[first + axis]));
    let direction = (from - to).direction().ok_or_else(|| from_to.error("must hold two different points"))?;
    Ok((((from + to) / 2.0).into(), to_wxyz(turn_from_z(direction)), (from - to).norm() / 2.0))
}

/// The inertia that an `inertial` gives.
pub(super) fn inertial(element: &Element, compiler: &Compiler) -> Result<Inertia> {
    element.allow(&[&["pos", "mass", "diaginertia", "fullinertia"][..], &ORIENTATIONS].concat());
    element.childless();
    let [mass] = element.required("mass")?.array()?;
    let centre = element.required("pos")?.array()?;
    let moments = element.get("diaginertia");
    let orientation = compiler.orientation(element)?;
    if let Some(full) = element.get("fullinertia") {
        if moments.is_some() || orientation.is_some() {
            return Err(full.error("cannot stand with `diaginertia` or an orientation"));
        }
        let [xx, yy, zz, xy, xz, yz] = full.array()?;
        return Ok(Inertia::from_tensor(mass, centre, &Tensor::new(xx, xy, xz, xy, yy, yz, xz, yz, zz)));
    }
    let inertia = Inertia::new(mass, centre, moments.map_or(Ok([0.0; 3]), Attribute::array)?);
    Ok(Inertia { orientation: orientation.unwrap_or(inertia.orientation), ..inertia })
}
