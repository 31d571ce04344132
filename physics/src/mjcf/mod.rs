//! The reader of MJCF, MuJoCo's model format. It works from an allow-list: what it neither reads nor knows to be
//! harmless is refused by name.

mod actuator;
mod assets;
mod defaults;
mod element;
mod equality;
mod force_law;
mod geom;
mod joint;
mod locate;
mod model;
mod names;
mod notes;
mod options;
mod pair;
#[cfg(test)]
mod properties;
mod replicate;
mod settings;
mod site;
mod tendon;
#[cfg(test)]
mod tests;
mod world;
mod xml;

use std::path::Path;

use crate::description::Description;
use crate::source::{self, ReadError};

type Result<T> = std::result::Result<T, ReadError>;

impl Description {
    /// Reads an MJCF file, with the files that it includes and its meshes.
    ///
    /// # Errors
    /// If a file cannot be read, the model is invalid, or it uses something that changes the physics and is not
    /// supported. The error has a line for each kind of fault, with the element or attribute, its file and its line.
    pub fn load(path: impl AsRef<Path>) -> std::result::Result<Self, ReadError> {
        let path = path.as_ref();
        read(&source::read_text(path)?, Some(path))
    }

    /// Reads MJCF from text. Files that it names are relative to the current directory.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn parse(text: &str) -> std::result::Result<Self, ReadError> {
        read(text, None)
    }
}

fn read(text: &str, file: Option<&Path>) -> Result<Description> {
    let folder = file.and_then(Path::parent).unwrap_or(Path::new(""));
    let mut root = xml::document(text, file, folder)?;
    replicate::expand(&mut root)?;
    model::describe(&root, folder)
}
