//! The `replicate` element, which is written out as frames before the model is read.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Result;
use super::element::Element;
use super::settings::Compiler;
use super::xml::MAX_ELEMENTS;
use crate::geometry::{NO_ROTATION, Vector, from_wxyz};
use crate::source::MAX_BYTES;

/// The sections whose elements name parts of the tree. Tendons come first, since the others may name them too.
const LINKS: [&str; 4] = ["tendon", "equality", "actuator", "contact"];
/// Each level copies all those inside it again. With two copies at each, fewer than this pass the limit of elements.
const MAX_NESTING: usize = 32;

/// Replaces each `replicate` of a model by its copies, and copies the elements that name its parts.
pub(super) fn expand(root: &mut Element) -> Result<()> {
    if !root.children.iter().any(holds_replicate) {
        return Ok(());
    }
    let compiler = &Compiler::read(root.children.iter().filter(|section| section.tag == "compiler"));
    let (links, mut others): (Vec<_>, Vec<_>) =
        root.children.drain(..).partition(|section| LINKS.contains(&section.tag.as_str()));
    let mut copier = Copier { compiler, links: Links::default(), elements: 0, bytes: 0 };
    links.into_iter().for_each(|section| copier.links.push(section));
    for world in others.iter_mut().filter(|section| section.tag == "worldbody") {
        copier.expand(world, 0)?;
    }
    root.children = others;
    root.children.extend(copier.links.into_sections());
    Ok(())
}

fn holds_replicate(element: &Element) -> bool {
    element.tag == "replicate" || element.children.iter().any(holds_replicate)
}

struct Copier<'a> {
    compiler: &'a Compiler,
    links: Links,
    /// What all copies have taken.
    elements: usize,
    bytes: usize,
}

/// The kind of a part, and its name.
type Part = (&'static str, String);
type Named = HashSet<Part>;

impl Copier<'_> {
    /// The element lies in `nesting` replicates.
    fn expand(&mut self, element: &mut Element, nesting: usize) -> Result<()> {
        let nesting = nesting + usize::from(element.tag == "replicate");
        if nesting > MAX_NESTING {
            return Err(element.error(format_args!("is nested deeper than the limit of {MAX_NESTING} replicates")));
        }
        for child in &mut element.children {
            self.expand(child, nesting)?;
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
        let links = self.links.take(&mut named);
        let outer = element.emptied("frame");
        let mut first = std::mem::replace(element, outer);
        element.attributes = first.attributes.drain(..).filter(|(name, ..)| name == "childclass").collect();
        let mut position = Vector::zeros();
        for index in 0..count {
            let suffix = format!("{separator}{index:0width$}", width = count.to_string().len());
            self.bytes += suffix.len();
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

    /// A copy in which its own names, and those of these parts, end in `suffix`.
    fn copy(&mut self, element: &Element, named: &Named, suffix: &str) -> Result<Element> {
        let mut copy = self.childless_copy(element, named, suffix)?;
        for child in &element.children {
            copy.children.push(self.copy(child, named, suffix)?);
        }
        Ok(copy)
    }

    /// It is kept out of the recursion, whose frames must be small.
    #[inline(never)]
    fn childless_copy(&mut self, element: &Element, named: &Named, suffix: &str) -> Result<Element> {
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
        Ok(copy)
    }
}

/// The sections whose elements name parts, with an index, so that each `replicate` need not look through them all.
#[derive(Default)]
struct Links {
    /// Each without its children, and then those that have not been taken.
    sections: Vec<(Element, Vec<Option<Element>>)>,
    /// For each part, the number of the section and of the child that name it.
    users: HashMap<Part, Vec<[usize; 2]>>,
}

impl Links {
    fn push(&mut self, mut section: Element) {
        let links = std::mem::take(&mut section.children);
        for (index, link) in links.iter().enumerate() {
            for part in parts_in(link) {
                self.users.entry(part).or_default().push([self.sections.len(), index]);
            }
        }
        self.sections.push((section, links.into_iter().map(Some).collect()));
    }

    /// Takes out the elements that name any of these parts, in sections of their own. Their tendons join the parts.
    fn take(&mut self, named: &mut Named) -> Vec<Element> {
        let mut sections = Vec::new();
        for tag in LINKS {
            let users = named.iter().filter_map(|part| self.users.get(part)).flatten();
            let places =
                BTreeSet::from_iter(users.copied().filter(|&[section, _]| self.sections[section].0.tag == tag));
            for places in Vec::from_iter(places).chunk_by(|a, b| a[0] == b[0]) {
                let (section, links) = &mut self.sections[places[0][0]];
                let mut taken = section.emptied(tag);
                taken.children.extend(places.iter().filter_map(|&[_, index]| links[index].take()));
                let is_outside = |part: &Part| part.1 != "world" && !named.contains(part);
                for link in &taken.children {
                    // MuJoCo drops these.
                    if matches!(tag, "equality" | "actuator") && parts_in(link).iter().any(is_outside) {
                        link.notes.refuse(link.error("cannot name parts both in a <replicate> and outside it"));
                    }
                }
                if tag == "tendon" {
                    collect(&taken, named);
                }
                sections.extend((!taken.children.is_empty()).then_some(taken));
            }
        }
        sections
    }

    fn into_sections(self) -> impl Iterator<Item = Element> {
        let sections = self.sections.into_iter();
        sections.map(|(section, links)| Element { children: links.into_iter().flatten().collect(), ..section })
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

/// The parts that an element and its children refer to. Nothing deeper is read.
fn parts_in(link: &Element) -> Vec<Part> {
    let attributes = std::iter::once(link).chain(&link.children).flat_map(Element::attributes);
    attributes.filter_map(|attribute| Some((kind(attribute.name)?, attribute.text.to_owned()))).collect()
}
