//! Elements and attributes that know where they stand, and the values that attributes hold.

use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use super::Result;
use crate::source::{self, ReadError};

/// Elements that motion does not depend on, wherever they stand.
const IGNORED_ELEMENTS: [&str; 12] = [
    "visual",
    "statistic",
    "size",
    "custom",
    "keyframe",
    "sensor",
    "site",
    "camera",
    "light",
    "texture",
    "material",
    "skin",
];

/// Attributes that motion does not depend on, wherever they stand.
const IGNORED_ATTRIBUTES: [&str; 5] = ["rgba", "material", "group", "user", "castshadow"];

pub(super) struct Element {
    pub tag: String,
    pub file: Option<Rc<Path>>,
    pub line: usize,
    /// The name, the value and the line of each.
    pub attributes: Vec<(String, String, usize)>,
    pub children: Vec<Element>,
}

impl Element {
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'_>> {
        self.attributes.iter().map(|(name, text, line)| Attribute { element: self, name, text, line: *line })
    }

    /// An attribute that is present and not empty.
    pub fn get(&self, name: &str) -> Option<Attribute<'_>> {
        self.attributes().find(|attribute| attribute.name == name && !attribute.text.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<Attribute<'_>> {
        self.get(name).ok_or_else(|| self.error(format_args!("needs the attribute `{name}`")))
    }

    /// Its `name`, or nothing.
    pub fn name(&self) -> String {
        self.get("name").map(|name| name.text.to_owned()).unwrap_or_default()
    }

    /// Refuses every attribute but these and the ignored ones.
    pub fn allow(&self, names: &[&str]) -> Result<()> {
        self.attributes().filter(|attribute| !names.contains(&attribute.name)).try_for_each(Attribute::other)
    }

    /// Refuses every child but the ignored ones.
    pub fn childless(&self) -> Result<()> {
        self.children.iter().try_for_each(|child| self.other(child))
    }

    /// Passes over a child that is ignored, and refuses any other.
    pub fn other(&self, child: &Element) -> Result<()> {
        if IGNORED_ELEMENTS.contains(&child.tag.as_str()) {
            return Ok(());
        }
        Err(child.error(format_args!("is not supported in <{}>", self.tag)))
    }

    pub fn error(&self, problem: impl Display) -> ReadError {
        ReadError::new(
            self.file.as_deref(),
            Some(self.line),
            format_args!("<{}> {problem}", source::shortened(&self.tag)),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Attribute<'a> {
    element: &'a Element,
    pub name: &'a str,
    pub text: &'a str,
    line: usize,
}

impl Attribute<'_> {
    pub fn error(self, problem: impl Display) -> ReadError {
        let problem = format_args!("`{}` {problem}", source::shortened(self.name));
        ReadError { line: Some(self.line), ..self.element.error(problem) }
    }

    /// Passes over an attribute that is ignored, and refuses any other.
    pub fn other(self) -> Result<()> {
        if IGNORED_ATTRIBUTES.contains(&self.name) { Ok(()) } else { Err(self.error("is not a supported attribute")) }
    }

    pub fn numbers(self) -> Result<Vec<f64>> {
        let number = |word| source::number(word).map_err(|problem| self.error(format_args!("is invalid: {problem}")));
        self.text.split_whitespace().map(number).collect()
    }

    /// Exactly `N` numbers.
    pub fn array<const N: usize>(self) -> Result<[f64; N]> {
        self.numbers()?.try_into().map_err(|numbers: Vec<f64>| {
            self.error(format_args!(
                "must hold {N} number{}, but holds {}",
                if N == 1 { "" } else { "s" },
                numbers.len()
            ))
        })
    }

    /// Sets all the numbers. An empty value sets none, as in MuJoCo.
    pub fn set_all<const N: usize>(self, target: &mut [f64; N]) -> Result<()> {
        if !self.text.trim().is_empty() {
            *target = self.array()?;
        }
        Ok(())
    }

    pub fn set(self, target: &mut f64) -> Result<()> {
        self.set_all(std::array::from_mut(target))
    }

    /// Sets as many leading numbers as there are.
    pub fn set_leading(self, target: &mut [f64]) -> Result<()> {
        let (numbers, most) = (self.numbers()?, target.len());
        if numbers.len() > most {
            return Err(self.error(format_args!("must hold at most {most} numbers, but holds {}", numbers.len())));
        }
        target[..numbers.len()].copy_from_slice(&numbers);
        Ok(())
    }

    pub fn integer<T: TryFrom<i64>>(self) -> Result<T> {
        let [number] = self.array()?;
        if number.fract() != 0.0 {
            return Err(self.error(format_args!("must be a whole number, but is {number:?}")));
        }
        let whole = (number.abs() < 1e15).then(|| T::try_from(number as i64).ok());
        let side = if number < 0.0 { "small" } else { "large" };
        whole.flatten().ok_or_else(|| self.error(format_args!("is {number:?}, which is too {side}")))
    }

    pub fn keyword<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        choices.iter().find(|(word, _)| *word == self.text.trim()).map(|&(_, value)| value).ok_or_else(|| {
            let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
            let text = source::shortened(self.text);
            self.error(format_args!("is {text:?}, which is not supported: use one of {}", words.join(", ")))
        })
    }

    /// `None` for `auto`.
    pub fn switch(self) -> Result<Option<bool>> {
        self.keyword(&[("true", Some(true)), ("false", Some(false)), ("auto", None)])
    }

    /// The error for a name that nothing has.
    pub fn unknown(self, kind: &str) -> ReadError {
        self.error(format_args!("is {:?}, but no {kind} has that name", source::shortened(self.text)))
    }
}
