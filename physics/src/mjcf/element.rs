//! Elements and attributes that know where they stand, and the values that attributes hold.

use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use super::Result;
use super::notes::Notes;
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
    /// Whether its file is not the main one.
    pub is_included: bool,
    /// The name, the value and the line of each.
    pub attributes: Vec<(String, String, usize)>,
    pub children: Vec<Element>,
    /// Those of the whole model.
    pub notes: Rc<Notes>,
}

impl Element {
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'_>> {
        self.attributes.iter().map(|(name, text, line)| Attribute { element: self, name, text, line: *line })
    }

    /// An element in the same place, with nothing in it.
    pub fn emptied(&self, tag: &str) -> Self {
        let Self { line, is_included, .. } = *self;
        let (attributes, children) = Default::default();
        Self {
            tag: tag.into(),
            file: self.file.clone(),
            line,
            is_included,
            attributes,
            children,
            notes: self.notes.clone(),
        }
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

    /// Reads each attribute but `others`, and notes the faults.
    pub fn each_attribute<'a>(&'a self, others: &[&str], read: &mut dyn FnMut(Attribute<'a>) -> Result<()>) {
        for attribute in self.attributes().filter(|attribute| !others.contains(&attribute.name)) {
            self.notes.keep(read(attribute));
        }
    }

    /// Refuses every attribute but these and the ignored ones.
    pub fn allow(&self, names: &[&str]) {
        self.attributes().filter(|attribute| !names.contains(&attribute.name)).for_each(Attribute::other);
    }

    pub fn not_both(&self, names: [&str; 2]) -> Result<()> {
        match names.map(|name| self.get(name)) {
            [Some(_), Some(second)] => Err(second.error(format_args!("cannot stand with `{}`", names[0]))),
            _ => Ok(()),
        }
    }

    /// Refuses every child but the ignored ones.
    pub fn childless(&self) {
        self.children.iter().for_each(|child| self.other(child));
    }

    /// Passes over a child that is ignored, and refuses any other.
    pub fn other(&self, child: &Element) {
        if !IGNORED_ELEMENTS.contains(&child.tag.as_str()) {
            self.notes.refuse(child.error(format_args!("is not supported in <{}>", self.tag)));
        }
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

impl<'a> Attribute<'a> {
    pub fn notes(self) -> &'a Notes {
        &self.element.notes
    }

    pub fn error(self, problem: impl Display) -> ReadError {
        let problem = format_args!("`{}` {problem}", source::shortened(self.name));
        ReadError { line: Some(self.line), ..self.element.error(problem) }
    }

    /// Passes over an attribute that is ignored, and refuses any other.
    pub fn other(self) {
        if !IGNORED_ATTRIBUTES.contains(&self.name) {
            self.notes().refuse(self.error("is not a supported attribute"));
        }
    }

    /// Refuses a value that MuJoCo takes.
    pub fn refuse(self) {
        self.notes().refuse(self.error(format_args!("is {:?}, which is not supported", source::shortened(self.text))));
    }

    pub fn warn(self, difference: &str) {
        self.notes().warn(self.error(difference));
    }

    pub fn is_zero(self) -> Result<bool> {
        Ok(self.numbers()?.iter().all(|&number| number == 0.0))
    }

    fn number(self, word: &str) -> Result<f64> {
        source::number(word).map_err(|problem| self.error(format_args!("is invalid: {problem}")))
    }

    pub fn numbers(self) -> Result<Vec<f64>> {
        self.text.split_whitespace().map(|word| self.number(word)).collect()
    }

    /// Exactly `N` numbers.
    pub fn array<const N: usize>(self) -> Result<[f64; N]> {
        self.exactly(self.numbers()?)
    }

    /// The ends of a range. One that is infinite becomes the largest number.
    pub fn range(self) -> Result<[f64; 2]> {
        let end = |word: &str| match word.parse::<f64>() {
            Ok(end) if end.is_infinite() && !word.contains(|letter: char| letter.is_ascii_digit()) => {
                Ok(f64::MAX.copysign(end))
            }
            _ => self.number(word),
        };
        self.exactly(self.text.split_whitespace().map(end).collect::<Result<_>>()?)
    }

    fn exactly<const N: usize>(self, numbers: Vec<f64>) -> Result<[f64; N]> {
        numbers.try_into().map_err(|numbers: Vec<f64>| {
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
        let numbers = self.numbers()?;
        let most = target.len();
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

    /// Checks a word that motion does not depend on.
    pub fn ignore_keyword(self, words: &[&str]) -> Result<()> {
        self.keyword(&words.iter().map(|&word| (word, ())).collect::<Vec<_>>())
    }

    /// Checks some numbers that motion does not depend on.
    pub fn ignore_numbers(self, most: usize) -> Result<()> {
        self.set_leading(&mut vec![0.0; most])
    }

    pub fn truth(self) -> Result<bool> {
        self.keyword(&[("true", true), ("false", false)])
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

/// The attributes of a class or an element whose values are not supported. They count only for an element that
/// is left with them.
#[derive(Clone, Default)]
pub(super) struct Unsupported<'a>(Vec<Attribute<'a>>);

impl<'a> Unsupported<'a> {
    pub fn unless(&mut self, attribute: Attribute<'a>, is_supported: bool) {
        self.0.retain(|earlier| earlier.name != attribute.name);
        self.0.extend((!is_supported).then_some(attribute));
    }

    pub fn unless_zero(&mut self, attribute: Attribute<'a>) -> Result<()> {
        self.unless(attribute, attribute.is_zero()?);
        Ok(())
    }

    /// Sets the first coefficient of a polynomial force, whose others must be zero.
    pub fn set_linear(&mut self, attribute: Attribute<'a>, target: &mut f64) -> Result<()> {
        let mut coefficients = [*target, 0.0, 0.0];
        attribute.set_leading(&mut coefficients)?;
        *target = coefficients[0];
        // A single number leaves the other coefficients as the class has them.
        if attribute.text.split_whitespace().count() > 1 {
            self.unless(attribute, coefficients[1..] == [0.0; 2]);
        }
        Ok(())
    }

    pub fn set_keyword<T: Copy>(&mut self, attribute: Attribute<'a>, choices: &[(&str, T)], target: &mut T) {
        let value = attribute.keyword(choices).ok();
        self.unless(attribute, value.is_some());
        *target = value.unwrap_or(*target);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|attribute| attribute.name == name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn refuse(&self) {
        self.0.iter().copied().for_each(Attribute::refuse);
    }
}
