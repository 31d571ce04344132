//! XML text to a tree of elements, with each `include` replaced.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, escape};

use super::Result;
use super::element::Element;
use super::notes::Notes;
use crate::source::{self, MAX_BYTES, ReadError};

/// Room for the longest chain of bodies.
const MAX_DEPTH: usize = 1_024;
pub(super) const MAX_ELEMENTS: usize = 500_000;
const MAX_ATTRIBUTES: usize = 64;
const MAX_INCLUDES: usize = 1_000;
const MAX_INCLUDE_DEPTH: usize = 32;

/// The root of a model whose main file is in `folder`.
pub(super) fn document(text: &str, file: Option<&Path>, folder: &Path) -> Result<Element> {
    let files = file.map(identity).into_iter().collect();
    Parser { folder, files, notes: Rc::default(), bytes: 0, elements: 0, includes: 0 }.root(text, file, 0)
}

/// The same for every path to one file.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// A path as MJCF gives it, which may come from Windows.
pub(super) fn path(text: &str) -> PathBuf {
    text.replace('\\', "/").into()
}

/// What all the files of a model have used up.
struct Parser<'a> {
    folder: &'a Path,
    files: HashSet<PathBuf>,
    notes: Rc<Notes>,
    bytes: usize,
    elements: usize,
    /// How many includes are open.
    includes: usize,
}

impl Parser<'_> {
    /// The root of one file, whose elements lie `depth` deep.
    fn root(&mut self, text: &str, file: Option<&Path>, depth: usize) -> Result<Element> {
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err(ReadError::new(
                file,
                None,
                format_args!("the model is over the limit of {} MiB", MAX_BYTES >> 20),
            ));
        }
        let text = text.trim_start_matches('\u{feff}');
        let source = Source::new(text, file, self.includes > 0);
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut open = Vec::<Element>::new();
        let mut root = None;
        loop {
            let offset = reader.buffer_position() as usize;
            match reader.read_event().map_err(|error| source.malformed(offset, error))? {
                Event::Start(start) => {
                    let element = source.element(&start, offset, self.notes.clone())?;
                    self.elements += 1;
                    if root.is_some() {
                        return Err(element.error("stands after the end of the root element"));
                    } else if depth + open.len() >= MAX_DEPTH {
                        return Err(element.error(format_args!("is nested deeper than the limit of {MAX_DEPTH}")));
                    } else if self.elements > MAX_ELEMENTS {
                        return Err(element.error(format_args!("is over the limit of {MAX_ELEMENTS} elements")));
                    }
                    open.push(element);
                }
                Event::End(_) => match (open.pop(), open.len(), open.last_mut()) {
                    (Some(element), level, Some(parent)) if element.tag == "include" => {
                        parent.children.extend(self.include(&element, depth + level - 1)?);
                    }
                    (Some(element), _, Some(parent)) => parent.children.push(element),
                    (element, ..) => root = element,
                },
                Event::Eof => break,
                _ => {}
            }
        }
        match open.last() {
            Some(element) => Err(element.error("is never closed")),
            None => root.ok_or_else(|| ReadError::new(file, None, "holds no XML element, but needs <mujoco>")),
        }
    }

    fn include(&mut self, element: &Element, depth: usize) -> Result<Vec<Element>> {
        element.allow(&["file"]);
        element.childless();
        let attribute = element.required("file")?;
        // MuJoCo looks beside the main file, and then beside the file that includes.
        let name = path(attribute.text);
        let usual = self.folder.join(&name);
        let beside = element.file.as_deref().and_then(Path::parent).map(|folder| folder.join(&name));
        let path = beside.filter(|beside| !usual.exists() && beside.exists()).unwrap_or(usual);
        if !self.files.insert(identity(&path)) {
            return Err(attribute.error(format_args!("includes {} twice, or in a cycle", path.display())));
        } else if self.files.len() > MAX_INCLUDES {
            return Err(element.error(format_args!("is over the limit of {MAX_INCLUDES} files")));
        } else if self.includes >= MAX_INCLUDE_DEPTH {
            return Err(element.error(format_args!("is nested deeper than the limit of {MAX_INCLUDE_DEPTH} includes")));
        }
        let text = source::read_text(&path).map_err(|error| attribute.error(format_args!("is invalid: {error}")))?;
        self.includes += 1;
        let root = self.root(&text, Some(&path), depth)?;
        self.includes -= 1;
        Ok(root.children)
    }
}

/// One file, and where its lines end.
struct Source {
    file: Option<Rc<Path>>,
    is_included: bool,
    ends: Vec<usize>,
}

impl Source {
    fn new(text: &str, file: Option<&Path>, is_included: bool) -> Self {
        let ends = source::lines(text).scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { file: file.map(Rc::from), is_included, ends: ends.collect() }
    }

    fn line(&self, offset: usize) -> usize {
        self.ends.partition_point(|&end| end <= offset) + 1
    }

    fn malformed(&self, offset: usize, error: impl std::fmt::Display) -> ReadError {
        ReadError::new(self.file.as_deref(), Some(self.line(offset)), format_args!("malformed XML: {error}"))
    }

    /// The element whose `<` is at `offset`.
    fn element(&self, start: &BytesStart<'_>, offset: usize, notes: Rc<Notes>) -> Result<Element> {
        let tag = start.name().as_ref().to_owned();
        let file = self.file.clone();
        let line = self.line(offset);
        let mut element = Element {
            tag,
            file,
            line,
            is_included: self.is_included,
            attributes: Vec::new(),
            children: Vec::new(),
            notes,
        };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| element.error(format_args!("is malformed XML: {error}")))?;
            let key = attribute.key.as_ref();
            let line = self.line(offset + 1 + key.as_ptr().addr().saturating_sub(start.as_ptr().addr()));
            let name = key.to_owned();
            let raw = &*attribute.value;
            if let Some(earlier) = element.attributes().find(|earlier| earlier.name == name) {
                return Err(earlier.error("is given twice"));
            } else if element.attributes.len() == MAX_ATTRIBUTES {
                return Err(element.error(format_args!("is over the limit of {MAX_ATTRIBUTES} attributes")));
            }
            // MuJoCo takes a bare ampersand as it stands.
            let value = escape::unescape(raw).unwrap_or(raw.into()).into_owned();
            element.attributes.push((name, value, line));
        }
        Ok(element)
    }
}
