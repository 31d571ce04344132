//! The `replicate` element, which is written out as frames before the model is read.

use std::collections::HashSet;

use super::Result;
use super::element::Element;
use super::settings::Compiler;
use super::xml::MAX_ELEMENTS;
use crate::geometry::{NO_ROTATION, Vector, from_wxyz};
use crate::source::MAX_BYTES;

/// The sections whose elements name parts of the tree. Tendons come first, since the others may name them too.
const LINKS: [&str; 4] = ["tendon", "equality", "actuator", "contact"];

/// Replaces each `replicate` of a model by its copies, and copies the elements that name its parts.
pub(super) fn expand(root: &mut Element) -> Result<()> {
    if !root.children.iter().any(holds_replicate) {
        return Ok(());
    }
    let compiler = &Compiler::read(root.children.iter().filter(|section| section.tag == "compiler"));
    let (links, mut others): (Vec<_>, Vec<_>) =
        root.children.drain(..).partition(|section| LINKS.contains(&section.tag.as_str()));
    let mut copier = Copier { compiler, links, elements: 0, bytes: 0 };
    for world in others.iter_mut().filter(|section| section.tag == "worldbody") {
        copier.expand(world)?;
    }
    root.children = others;
    root.children.append(&mut copier.links);
    Ok(())
}

fn holds_replicate(element: &Element) -> bool {
    element.tag == "replicate" || element.children.iter().any(holds_replicate)
}

struct Copier<'a> {
    compiler: &'a Compiler,
    links: Vec<Element>,
    /// What all copies have taken.
    elements: usize,
    bytes: usize,
}

/// Kinds of parts, with their names.
type Named = HashSet<(&'static str, String)>;

impl Copier<'_> {
    fn expand(&mut self, element: &mut Element) -> Result<()> {
        for child in &mut element.children {
            self.expand(child)?;
        }
        if element.tag == "replicate" { self.replicate(element) } else { Ok(()) }
    }

    /// Makes the element a frame that holds a frame for each copy.
    #[inline(never)]
    fn replicate(&mut self, element: &mut Element) -> Result<()> {
        element.allow(&["count", "sep", "offset", "euler", "childclass"]);
        let count = element.required("count")?;
        let count =
            Some(count.integer::<usize>()?).filter(|&it| it > 0).ok_or_else(|| count.error("must be positive"))?;
        let triple = |name: &str| element.get(name).map_or(Ok([0.0; 3]), |numbers| numbers.array());
        let offset = Vector::from(triple("offset")?);
        let euler = Vector::from(triple("euler")?);
        let separator = element.get("sep").map_or("", |separator| separator.text).to_owned();
        let is_single = |child: &&Element| matches!(child.tag.as_str(), "joint" | "freejoint" | "inertial");
        if let Some(child) = element.children.iter().find(is_single) {
            return Err(child.error("needs a <body> of its own in <replicate>"));
        }

        let mut named = Named::new();
        collect(element, &mut named);
        let links = self.take_links(&mut named);
        let outer = element.emptied("frame");
        let mut first = std::mem::replace(element, outer);
        element.attributes = first.attributes.drain(..).filter(|(name, ..)| name == "childclass").collect();
        let mut position = Vector::zeros();
        for index in 0..count {
            let suffix = format!("{separator}{index:0width$}", width = count.to_string().len());
            let mut frame = Element { tag: "frame".into(), ..self.copy(&first, &named, &suffix)? };
            for (name, numbers) in [("pos", position), ("euler", euler * index as f64)] {
                frame.attributes.push((name.into(), format!("{} {} {}", numbers.x, numbers.y, numbers.z), frame.line));
            }
            position += from_wxyz(self.compiler.orientation(&frame)?.unwrap_or(NO_ROTATION)) * offset;
            element.children.push(frame);
            for section in &links {
                let section = self.copy(section, &named, &suffix)?;
                self.links.push(section);
            }
        }
        Ok(())
    }

    /// Takes out the elements that name any of these parts, in sections of their own.
    fn take_links(&mut self, named: &mut Named) -> Vec<Element> {
        let mut sections = Vec::new();
        for tag in LINKS {
            for section in self.links.iter_mut().filter(|section| section.tag == tag) {
                let mut taken = section.emptied(tag);
                for link in std::mem::take(&mut section.children) {
                    let is_taken = names_any(&link, &|kind, name| named.contains(&(kind, name.to_owned())));
                    let is_other = |kind, name: &str| name != "world" && !named.contains(&(kind, name.to_owned()));
                    // MuJoCo drops these.
                    if is_taken && matches!(tag, "equality" | "actuator") && names_any(&link, &is_other) {
                        link.notes.refuse(link.error("cannot name parts both in a <replicate> and outside it"));
                    }
                    if is_taken { &mut taken } else { &mut *section }.children.push(link);
                }
                if tag == "tendon" {
                    collect(&taken, named);
                }
                sections.extend((!taken.children.is_empty()).then_some(taken));
            }
        }
        self.links.retain(|section| !section.children.is_empty() || !section.attributes.is_empty());
        sections
    }

    /// A copy in which its own names, and those of these parts, end in `suffix`.
    fn copy(&mut self, element: &Element, named: &Named, suffix: &str) -> Result<Element> {
        let mut copy = element.emptied(&element.tag);
        for (name, text, line) in &element.attributes {
            let is_name = !text.is_empty()
                && (name == "name" || kind(name).is_some_and(|kind| named.contains(&(kind, text.clone()))));
            copy.attributes.push((name.clone(), format!("{text}{}", if is_name { suffix } else { "" }), *line));
            self.bytes += name.len() + text.len() + suffix.len();
        }
        self.elements += 1;
        self.bytes += element.tag.len();
        if self.elements > MAX_ELEMENTS || self.bytes > MAX_BYTES {
            let limit = format!("{MAX_ELEMENTS} elements and {} MiB", MAX_BYTES >> 20);
            return Err(element.error(format_args!("is replicated beyond the limit of {limit}")));
        }
        for child in &element.children {
            copy.children.push(self.copy(child, named, suffix)?);
        }
        Ok(copy)
    }
}

/// The kind of part that a tag makes or an attribute names.
fn kind(word: &str) -> Option<&'static str> {
    Some(match word.trim_end_matches(['1', '2']) {
        "body" => "body",
        "joint" | "freejoint" | "jointinparent" => "joint",
        "geom" => "geom",
        "site" | "refsite" | "sidesite" => "site",
        "tendon" | "fixed" | "spatial" => "tendon",
        _ => return None,
    })
}

/// Adds the parts in an element that have names.
fn collect(element: &Element, named: &mut Named) {
    named.extend(kind(&element.tag).zip(element.get("name").map(|name| name.text.to_owned())));
    element.children.iter().for_each(|child| collect(child, named));
}

/// Whether an element or its children refer to a part whose kind and name pass the test.
fn names_any(link: &Element, test: &dyn Fn(&'static str, &str) -> bool) -> bool {
    link.attributes().any(|attribute| kind(attribute.name).is_some_and(|kind| test(kind, attribute.text)))
        || link.children.iter().any(|child| names_any(child, test))
}
